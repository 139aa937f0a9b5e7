// What the interposer knows about a kernel, whichever `cl_kernel` the program launches it through.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kernel/opencl_c/job_arguments.hpp"
#include "tools/run/counts.hpp"
#include "tools/run/opencl/device.hpp"

namespace corun::run::opencl {

/// Adds to a count that only the owner of the interposer's lock changes, which takes no atomic
/// read-modify-write.
inline void add_under_lock(Counter& counter, std::uint64_t count) {
  counter.value.store(counter.get() + count, std::memory_order_relaxed);
}

/// Counts the launches of a kernel for the report, which gets the commonest reason for no batch.
class LaunchCounter {
 public:
  explicit LaunchCounter(std::string_view kernel);

  void add_batched(std::uint64_t launches);
  void add_unbatched(std::uint64_t launches, std::string_view reason);
  /// The same for one launch and a reason that is a literal, which need not be compared again.
  void add_passed(std::string_view literal) {
    if (literal.data() == commonest_literal_) {
      add_under_lock(counts_.launches, 1);
      ++reasons_[commonest_].second;
      return;
    }
    add_unbatched(1, literal);
    if (reasons_[commonest_].first == literal) commonest_literal_ = literal.data();
  }
  /// The driver has refused a launch that `add_passed` counted.
  void remove_passed() { add_under_lock(counts_.launches, -1); }

 private:
  KernelCounts& counts_;
  std::vector<std::pair<std::string, std::uint64_t>> reasons_;
  std::size_t commonest_ = 0;
  const char* commonest_literal_ = nullptr;
};

/// The library's form of a kernel on one device. `prepare` fills it in, perhaps on another thread,
/// and nothing but `is_ready` and `context` may be read before that.
struct PreparedKernel {
  /// A launch's number of dimensions, the sides of its work-groups, and its local memory.
  using Shape = std::array<std::size_t, 5>;
  struct HeldLaunch {
    std::size_t task;  ///< This is its place in the library's window.
    Shape shape;
  };

  /// Analyses the kernel and compiles its batched form, which is slow. `inlined` is the program's
  /// source with its includes as they were at the build.
  void prepare(cl_program program, const std::string& name, std::string_view inlined) noexcept;

  std::shared_ptr<backend::Context> context;
  std::shared_ptr<LaunchCounter> counter;
  std::atomic<bool> is_ready = false;

  std::string obstacle;  ///< This says why no launch may be held, if that is so.
  std::shared_ptr<detail::KernelState> kernel;
  std::vector<opencl_c::Parameter> parameters;
  std::vector<detail::Mode> modes;  ///< This is what it may do through each parameter.
  bool requires_group_size = false;

  std::set<Shape> accepted_shapes;  ///< The driver has taken a launch of each of these.
  std::uint64_t window = 0;         ///< This is the last window that held a launch of it.
  HeldLaunch last_held{};           ///< This is the last such launch that had every check.
};

/// One kernel of one build of a program.
struct KernelCode {
  std::string name;
  std::uint64_t key;  ///< It is the same in every run of the program.
  std::shared_ptr<LaunchCounter> counter;
  std::uint64_t promising_launches = 0;  ///< This many looked as if a batch could take them.
  std::vector<std::shared_ptr<PreparedKernel>> prepared;  ///< There is one for each device.
};

}  // namespace corun::run::opencl
