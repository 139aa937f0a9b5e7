// Gives launches with bare arguments their accesses, from the footprints of their kernels.

#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include <corun/queue.hpp>

#include "hal/work.hpp"
#include "runtime/allocation_cache.hpp"
#include "runtime/device_state.hpp"
#include "runtime/footprint_memo.hpp"

namespace corun::detail {

/// Evaluates the footprint of one launch of the work. Its regions are kept in `storage`.
footprint::Footprint footprint_of(const Work& work, std::uint32_t task,
                                  const FootprintProgram& kernel,
                                  std::vector<footprint::Region>& storage);

/// Turns the bare launches of some work from barriers into launches with accesses. That is left
/// until the work is planned, which gives the analysis of a new kernel the most time.
class FootprintResolver {
 public:
  /// A queue that is `checked`, or whose strategy is forced to overlap, waits for the analysis.
  FootprintResolver(DeviceState& device, Strategy strategy, bool checked);

  /// This form is for an interposer, which sees every free. It takes allocations from `find`, and
  /// remembers them until `forget_allocations`.
  using FindMemory = std::function<Allocation::Extent(std::uint64_t address, Granularity unit)>;
  FootprintResolver(DeviceState& device, bool checked, const FindMemory& find);
  void forget_allocations();
  /// The result is empty unless the address is in an allocation that has no other address.
  Allocation::Extent allocation_at(std::uint64_t address) { return allocations_.at(address); }

  /// Returns false if a kernel is still being analysed. Its launches then stay barriers.
  bool resolve(Work& work) { return work.bare_launches.empty() || resolve_bare_launches(work); }

 private:
  FootprintResolver(DeviceState& device, bool checked, const FindMemory& find, bool sees_frees,
                    bool waits);

  /// What one call of `resolve` knows about a kernel config.
  struct Config {
    bool asked = false;
    const FootprintProgram* program = nullptr;
    const FootprintMemo::KeyLayout* key_layout = nullptr;
    bool launched = false;  ///< One of its launches has been passed.
  };

  bool resolve_bare_launches(Work& work);
  void ask_for_program(const ConfiguredKernel& configured, Config& config);
  /// Returns why the launch has to stay a barrier, or nothing if it need not.
  std::string_view add_footprint(Work& work, const BareLaunch& launch, const Config& config);
  /// Fills `evaluated_`, or returns why the footprint is unknown.
  std::string_view evaluate(const Work& work, std::uint32_t task, const FootprintProgram& program);
  /// These three return false if the region is not all in memory that has just one address.
  bool add_access(Work& work, std::uint32_t task, const InferredAccess& inferred, bool declare,
                  Allocation::Extent& pages);
  bool add_allocations(const graph::Access& region);
  bool add_range(const graph::Access& region, Allocation::Extent& pages);

  DeviceState* device_;
  bool sees_frees_;
  bool waits_;
  bool checked_;

  graph::Accesses accesses_;
  std::vector<Config> configs_;
  std::vector<footprint::Region> regions_;
  std::vector<InferredAccess> evaluated_;
  FootprintMemo memo_;
  bool fills_memo_ = false;  ///< The first call does not, since most plans have no second.
  /// The work's memory stays allocated while it is held, but no longer. So these three are
  /// forgotten or renewed for each call, unless the caller sees frees. A range needs only its
  /// mapping, of which there are far fewer to ask the driver about. The third has, for each
  /// position in a footprint, the pages of the mapping that was last found there.
  AllocationCache allocations_;
  AllocationCache mappings_;
  std::vector<Allocation::Extent> last_pages_;
};

}  // namespace corun::detail
