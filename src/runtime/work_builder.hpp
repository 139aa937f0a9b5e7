#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include <corun/queue.hpp>

#include "hal/work.hpp"
#include "runtime/device_state.hpp"
#include "runtime/launch_cache.hpp"

namespace corun::detail {

/// Checks the user's operations and adds them to a Work. One that is rejected leaves no trace.
class WorkBuilder {
 public:
  WorkBuilder(DeviceState& device, const QueueOptions& options);

  [[nodiscard]] Work& work() const { return *work_; }

  void keep_declarations() { keeps_declarations_ = true; }

  /// Goes on with `next`, and returns the work so far.
  std::shared_ptr<Work> exchange(std::shared_ptr<Work> next);

  /// Goes on with the same work, emptied. It keeps a few kernel configs, so that launches like the
  /// last ones stay on the fast path, unless it is to `release_kernels`.
  void restart(bool release_kernels);

  /// These two check a launch and then append it. An empty launch adds nothing. With a `form` other
  /// than 0, launches like this one may then take the fast path.
  void add_launch(const std::shared_ptr<KernelState>& kernel, const Geometry& geometry,
                  std::span<const Argument> arguments, std::uint64_t form = 0);
  void add_launch(const NativeKernel& kernel, const Geometry& geometry,
                  std::span<const Argument> arguments, std::uint64_t form);

  /// The fast path appends a launch that is like a cached one, and the caller packs its arguments.
  /// The result is null if the launch has to be checked. With `may_recall`, it may also be like one
  /// of an earlier window, and then its kernel config has no declarations for a report.
  ArgumentSlot add_cached_launch(const LaunchKey& key, std::span<const PlainRange> ranges,
                                 bool may_recall);

  /// Appends a launch that has the kernel config of an earlier task, with no check. `pack(room,
  /// add_access)` has to fill `bytes` bytes as the kernel would, and add a read or a write of each
  /// whole buffer. The caller keeps those alive.
  template <class Pack>
  void repeat_launch(std::size_t task, std::size_t bytes, std::uint64_t blocks, Pack pack) {
    const std::size_t detail = work_->details.size();
    bool declares_memory = false;
    all_or_nothing([&] {
      pack(work_->details.append(bytes), [&](const graph::Access& access) {
        work_->accesses.add(access);
        if (!traits_.shares_allocations) work_->stream_accesses.add(access);
        declares_memory = true;
      });
      end_repeated_launch(task, blocks, detail, declares_memory);
    });
  }

  void add_copy(const Span& to, const Span& from);
  void add_fill(const Span& to, std::span<const std::byte> pattern);
  void add_call(Call call, bool in_order, std::span<const Use> uses);
  /// Adds the commands of a call, each of which is ordered as the whole call would be.
  void add_captured(const Capture& capture, bool in_order, std::span<const Use> uses);

 private:
  struct ConfigKey {
    const KernelState* kernel = nullptr;
    BlockShape block;

    bool operator==(const ConfigKey&) const = default;
  };
  struct ConfigHash {
    std::size_t operator()(const ConfigKey& key) const;
  };

  /// Forgets what is known only of the present work, which must exist.
  void end_window(bool keeps_configs);
  void check_and_append(const std::shared_ptr<KernelState>& owner, const Geometry& geometry,
                        std::span<const Argument> arguments, const LaunchKey& key);
  [[gnu::noinline]] const LaunchCache::Entry* recall_launch(const LaunchKey& key);
  /// Returns whether they declare any memory.
  bool add_uses(std::span<const Argument> arguments);
  std::uint32_t config_of(const std::shared_ptr<KernelState>& owner, const BlockShape& block,
                          const LaunchKey& key, const std::optional<std::uint64_t>& declared);
  std::span<const Argument> declare_buffers(const KernelState& kernel,
                                            std::span<const Argument> arguments);
  std::uint32_t find_config(const std::shared_ptr<KernelState>& kernel, const BlockShape& block);
  [[gnu::noinline]] void add_declarations(std::span<const Argument> arguments);
  void end_repeated_launch(std::size_t task, std::uint64_t blocks, std::size_t detail,
                           bool declares_memory);
  void add_captured_launch(const Capture::Launch& launch, std::span<const Use> uses);
  /// A span within `device_memory` needs no query. Any other may replace that with its allocation.
  Endpoint locate(const Span& span, Allocation::Extent& device_memory);
  void add_target(const Place& place, std::size_t bytes, bool is_symbol);
  void add_ends(const Copy& copy, bool to_symbol);
  void add_use(const Use& use);
  void add_any_use(const Use& use);
  void add_access(const graph::Access& access, const Allocation* allocation = nullptr);
  void hold(Allocation& allocation);
  [[gnu::noinline]] void add_to_held(Allocation& allocation);
  void add_host_call(std::function<void(void*)> function);
  template <class Detail>
  void add_task(plan::Task::Kind kind, const Detail& detail, bool barrier = false);
  void end_task(const plan::Task& task, bool barrier);
  template <class Add>
  void all_or_nothing(Add add) {
    const std::size_t details_size = work_->details.size();
    try {
      add();
    } catch (...) {
      abandon_task(details_size);
      throw;
    }
  }
  void abandon_task(std::size_t details_size);

  DeviceState& device_;
  Backend& backend_;
  Backend::Traits traits_;
  bool relaxed_math_;
  bool keeps_declarations_ = false;
  std::size_t slot_bytes_;  ///< This is 0 where the device reads the host's memory by itself.
  std::shared_ptr<Work> work_;

  LaunchCache launch_cache_;
  std::vector<Argument> declared_arguments_;  ///< These two hold the result of `declare_buffers`.
  std::vector<Use> declared_uses_;

  std::unordered_map<ConfigKey, std::uint32_t, ConfigHash> configs_;
  /// This spares most buffers an atomic increment.
  std::array<const Allocation*, 16> recently_held_{};
  /// A copy or a fill of this window uses each of these device allocations, so the caller may not
  /// have freed them.
  Allocation::Extent last_target_{};
  Allocation::Extent last_source_{};
};

}  // namespace corun::detail
