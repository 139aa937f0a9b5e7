// A kernel as the runtime sees it, and the packed form of its launches.

#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <corun/detail/arguments.hpp>
#include <corun/shape.hpp>

#include "kernel/footprint/footprint.hpp"
#include "plan/batch_speeds.hpp"
#include "plan/graph/access.hpp"
#include "plan/task.hpp"

#include "support/arena.hpp"
#include "support/process.hpp"

namespace corun::detail {

/// A launch's packed arguments follow it.
struct LaunchHeader {
  std::array<std::uint32_t, 3> grid;
  std::uint32_t shared_bytes;
};

/// How a kernel's launches are kept, where its driver takes the arguments as one block of bytes.
struct ArgumentLayout {
  using Sides = std::array<std::size_t, 3>;

  Sides largest_grid;
  std::size_t argument_bytes = 0;
  std::vector<std::uint32_t> offsets;

  /// Whether the grid is neither empty, for a 0 wraps, nor too large.
  [[nodiscard]] bool takes(const Sides& grid) const {
    return grid[0] - 1 < largest_grid[0] && grid[1] - 1 < largest_grid[1] &&
           grid[2] - 1 < largest_grid[2];
  }

  /// Appends a launch whose sizes have been checked, and returns where its arguments go.
  std::byte* add(const Sides& grid, std::size_t shared_bytes, Arena& arena) const {
    const auto narrow = [](std::size_t size) { return static_cast<std::uint32_t>(size); };
    std::byte* const to = arena.append(sizeof(LaunchHeader) + argument_bytes);
    new (to)
        LaunchHeader{{narrow(grid[0]), narrow(grid[1]), narrow(grid[2])}, narrow(shared_bytes)};
    return to + sizeof(LaunchHeader);
  }
};

/// What launches of one kernel must have in common to share a batch.
struct BlockShape {
  std::array<std::uint32_t, 3> threads{};  ///< It is zeros if the driver chooses.
  std::uint32_t variant = 0;               ///< Whatever else the back end needs to be equal.

  [[nodiscard]] std::uint64_t count() const {
    return std::uint64_t{threads[0]} * threads[1] * threads[2];
  }
  // The default would call memcmp, which stalls on a shape that was just stored in parts.
  bool operator==(const BlockShape& other) const {
    return threads[0] == other.threads[0] && threads[1] == other.threads[1] &&
           threads[2] == other.threads[2] && variant == other.variant;
  }
};

/// All that it takes to evaluate the footprints of one loaded kernel.
struct FootprintProgram {
  std::string refusal;  ///< Why the kernel was not analysed; empty if it was.
  footprint::Program program;
  std::vector<std::uint64_t> variables;  ///< These are the addresses of the program's variables.
};

/// A kernel as the runtime sees it. Each back end derives its own. It is safe for several threads.
class KernelState : public std::enable_shared_from_this<KernelState> {
 public:
  /// What checking a launch has found out about its shape.
  struct CheckedLaunch {
    BlockShape block;
    std::uint64_t blocks;  ///< This is 0 for an empty launch.
  };

  /// State that a kernel reaches other than through its arguments.
  struct ImplicitAccesses {
    std::vector<graph::Access> accesses;
    std::vector<std::string> names;  ///< For reports, there is one for each access.
    bool unknown = false;            ///< There may be more, so each launch is a barrier.
    bool has_effects = false;        ///< It does what cannot be undone, such as printing.
  };

  KernelState(const void* domain, std::string name) : domain_{domain}, name_{std::move(name)} {}
  KernelState(const KernelState&) = delete;
  KernelState& operator=(const KernelState&) = delete;
  virtual ~KernelState() = default;

  /// No two kernels of a process have the same id, whereas an address can be used again.
  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] const void* domain() const { return domain_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const ImplicitAccesses& implicit() const { return implicit_; }
  [[nodiscard]] const Process& process() const { return process_; }

  [[nodiscard]] double compile_us() const { return compile_us_; }
  void set_compile_us(double microseconds) { compile_us_ = microseconds; }
  /// Each of these returns whether this is the first time.
  bool note_mapped() { return !mapped_.exchange(true); }

  bool note_unknown_footprint() { return !had_unknown_footprint_.exchange(true); }
  bool note_narrow_declaration() { return !had_narrow_declaration_.exchange(true); }

  plan::BatchSpeeds& batch_speeds() { return batch_speeds_; }

  /// Rejects a launch that cannot run. Errors need not name the kernel, since the caller adds that.
  virtual CheckedLaunch check(const Geometry& geometry, std::span<const Argument> arguments) = 0;

  /// Appends what the back end needs in order to run a checked launch later.
  virtual void pack(const Geometry& geometry, const BlockShape& block,
                    std::span<const Argument> arguments, Arena& arena) = 0;

  /// It returns null unless that is how `pack` writes, and the device takes raw pointers as they
  /// are.
  [[nodiscard]] virtual const ArgumentLayout* layout() const { return nullptr; }

  /// Fills in all but `kernel`, `identity` and `threads`. Its strings live as long as the kernel.
  virtual void describe(const BlockShape& block, bool relaxed_math,
                        plan::KernelConfig& config) const = 0;

  /// Starts compiling the batched form in the background, once, and perhaps waits for it.
  virtual void compile_batched(bool wait) = 0;
  /// It is refused, and some of its launches could have shared a batch.
  virtual void note_missed_batch() {}

  /// Starts the footprint analysis in the background, once, and perhaps waits for it. The result is
  /// null until that is done, and always on a device that takes no raw pointers.
  virtual const FootprintProgram* footprint_program(bool /*wait*/) { return nullptr; }

  /// Whether it is certain that the kernel cannot write that buffer through that argument.
  [[nodiscard]] virtual bool only_reads(std::size_t /*argument*/,
                                        const Allocation& /*buffer*/) const {
    return false;
  }

  /// Does now all that would otherwise be done in the background.
  void prepare() {
    footprint_program(false);
    compile_batched(true);
    footprint_program(true);
  }

  virtual std::shared_ptr<Allocation> symbol(std::string_view variable) = 0;

 protected:
  void set_implicit(ImplicitAccesses implicit) { implicit_ = std::move(implicit); }

 private:
  static inline std::atomic<std::uint64_t> next_id = 0;

  std::uint64_t id_ = next_id++;
  const void* domain_;
  std::string name_;
  ImplicitAccesses implicit_;
  double compile_us_ = 0;
  std::atomic<bool> mapped_ = false;
  std::atomic<bool> had_unknown_footprint_ = false;
  std::atomic<bool> had_narrow_declaration_ = false;

  plan::BatchSpeeds batch_speeds_;
  Process process_;
};

/// The kernel and the block shape behind a `plan::KernelConfig`.
struct ConfiguredKernel {
  std::shared_ptr<KernelState> kernel;
  BlockShape block;
};

}  // namespace corun::detail
