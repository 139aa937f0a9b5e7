// The operations that a queue has collected, before they are planned.

#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include <corun/detail/memory.hpp>
#include <corun/detail/native.hpp>

#include "hal/allocation.hpp"
#include "hal/kernel.hpp"
#include "plan/graph/access.hpp"
#include "plan/task.hpp"
#include "support/arena.hpp"

namespace corun::detail {

/// One end of a copy, once the back end has said what kind of memory it is.
struct Endpoint {
  enum class Memory : std::uint8_t { device, pinned, pageable };

  Place place;
  Memory memory;

  [[nodiscard]] std::byte* host() const {
    return reinterpret_cast<std::byte*>(place.at);  // NOLINT(performance-no-int-to-ptr)
  }
};

/// A copy of contiguous bytes.
struct Copy {
  Endpoint to;
  Endpoint from;
  std::size_t bytes;
};

/// A fill of contiguous bytes with a pattern of up to 16.
struct Fill {
  Place to;
  std::size_t bytes;
  std::array<std::byte, 16> pattern;
  std::size_t pattern_bytes;
};

/// A function that the user has put among the work.
struct Call {
  Api api;
  /// It takes the native stream, or null if it runs on the host.
  std::function<void(void*)> function;
};

/// Memory that a launch reaches through one argument. CORUN_CHECK and reports need to know which.
struct Declaration {
  std::uint32_t task;
  std::uint32_t argument;  ///< Arguments are counted from 1.
  std::uint32_t part;      ///< From 1 if the argument has several, and otherwise 0.
  Use use;
  bool inferred = false;  ///< It comes from the launch's footprint, and not from the user.
};

/// A launch that has a bare argument. It is a barrier for as long as its footprint is not known.
struct BareLaunch {
  std::uint32_t task;
  std::uint64_t declared;        ///< Bit `i` is set if the user declared argument `i`, from 0.
  std::string_view why_unknown;  ///< This is empty while the kernel is being analysed.

  [[nodiscard]] bool declares(std::size_t argument) const {
    return argument < 64 && (declared >> argument & 1) != 0;
  }
};

/// Runs a Work's host functions and keeps what they throw. Several runs of a plan may be in flight,
/// but they go one after another, so a call's number tells which run its failure belongs to.
class HostCalls {
 public:
  /// These two are for the queue's thread. A back end notes each call that is sure to come.
  void note_enqueued() { ++enqueued_; }
  [[nodiscard]] std::uint64_t enqueued() const { return enqueued_; }

  /// For where nothing may throw: a driver's thread, or a worker.
  void run(const std::function<void(void*)>& function) noexcept {
    const std::uint64_t number = begun_++;
    try {
      function(nullptr);
    } catch (...) {
      const std::scoped_lock lock{mutex_};
      failures_[number] = std::current_exception();
    }
  }

  /// The first failure among the first `count` calls; it forgets them all.
  std::exception_ptr take_failure(std::uint64_t count) {
    if (count == 0) return nullptr;
    const std::scoped_lock lock{mutex_};
    const auto end = failures_.lower_bound(count);
    if (end == failures_.begin()) return nullptr;
    std::exception_ptr first = failures_.begin()->second;
    failures_.erase(failures_.begin(), end);
    return first;
  }

 private:
  std::uint64_t enqueued_ = 0;
  std::atomic<std::uint64_t> begun_ = 0;
  std::mutex mutex_;
  std::map<std::uint64_t, std::exception_ptr> failures_;
};

/// A window or a plan: its tasks, and everything that must live until they are done.
struct Work {
  /// A task's `detail` is an index into `calls`, or else an offset into `details`: of what the
  /// kernel encoded, or of a Copy or a Fill.
  std::vector<plan::Task> tasks;
  Arena details;
  std::vector<Call> calls;

  std::vector<plan::KernelConfig> configs;
  std::vector<ConfiguredKernel> kernels;  ///< There is one for each entry of `configs`.

  graph::Accesses accesses;
  graph::Accesses stream_accesses;  ///< It is empty where they would equal `accesses`.
  /// These are of the first launch of each kernel config or, if the queue is checked, of all.
  std::vector<Declaration> declarations;
  std::vector<BareLaunch> bare_launches;  ///< A launch leaves this once it has its footprint.

  std::vector<std::shared_ptr<void>> held;
  std::size_t slot_bytes = 0;
  /// Whether `Executor::start_early` has already put the first task in stream 0.
  bool started_early = false;
  mutable HostCalls host_calls;

  /// It has the accesses added since the last one.
  [[gnu::always_inline]] void add_task(const plan::Task& task, bool barrier) {
    // Field by field, since reading back as a whole what was just stored in parts would stall.
    plan::Task& stored = tasks.emplace_back();
    stored.kind = task.kind;
    stored.config = task.config;
    stored.size = task.size;
    stored.detail = task.detail;
    accesses.end_task(barrier);
  }

  [[nodiscard]] plan::Input input() const {
    return {tasks, configs, accesses, stream_accesses.tasks() > 0 ? stream_accesses : accesses,
            slot_bytes};
  }

  /// Lets go of what it holds, but keeps its memory for the next window.
  void clear() {
    clear_tasks();
    configs.clear();
    kernels.clear();
  }

  /// The same, but it keeps its kernel configs.
  void clear_tasks() {
    tasks.clear();
    details.truncate(0);
    calls.clear();
    accesses.clear();
    stream_accesses.clear();
    declarations.clear();
    bare_launches.clear();
    held.clear();
    started_early = false;
  }
};

}  // namespace corun::detail
