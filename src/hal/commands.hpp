// The typed commands that a back end receives. A schedule is lowered to them once, so that no back
// end needs to know how a Work stores its tasks.

#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <variant>
#include <vector>

#include "hal/staging.hpp"
#include "hal/work.hpp"
#include "plan/schedule.hpp"
#include "support/errors.hpp"

namespace corun::detail {

/// One launch of a kernel.
struct KernelLaunch {
  const ConfiguredKernel* configured;
  const std::byte* packed;  ///< This is what `KernelState::pack` wrote.
  std::uint64_t blocks;
};

inline KernelLaunch launch_of(const Work& work, const plan::Task& task) {
  return {&work.kernels[task.config], work.details.at(task.detail), task.size};
}

/// Independent launches of one kernel config, which are to run as one launch of its batched form.
class BatchLaunch {
 public:
  BatchLaunch(const Work& work, std::span<const std::uint32_t> tasks, bool coarsened)
      : work_{&work}, tasks_{tasks}, coarsened_{coarsened} {}

  [[nodiscard]] std::size_t size() const { return tasks_.size(); }

  [[nodiscard]] KernelLaunch operator[](std::size_t index) const {
    return launch_of(*work_, work_->tasks[tasks_[index]]);
  }

  [[nodiscard]] BatchLaunch slice(std::size_t first, std::size_t count) const {
    return {*work_, tasks_.subspan(first, count), coarsened_};
  }

  [[nodiscard]] const plan::KernelConfig& config() const {
    return work_->configs[work_->tasks[tasks_.front()].config];
  }

  /// Whether one block of the batch may do the work of several of the launches' blocks.
  [[nodiscard]] bool coarsened() const { return coarsened_; }

 private:
  const Work* work_;
  std::span<const std::uint32_t> tasks_;
  bool coarsened_;
};

/// A function of the user's that enqueues work of its own. It is given the native stream.
struct LibraryCall {
  const std::function<void(void*)>* enqueue;
};

/// A function that the host runs when the stream reaches it.
struct HostCall {
  const std::function<void(void*)>* function;
  HostCalls* calls;

  /// What the function throws is kept for the ticket that covers it.
  void run() const noexcept { calls->run(*function); }
};

/// The place of a copy that `Executor::start_early` has already enqueued.
struct StartedCopy {};

using Command = std::variant<KernelLaunch, BatchLaunch, Copy, Fill, StagedCopy, LibraryCall,
                             HostCall, StartedCopy>;

/// Throws `error` again, with the number of operations that it kept from running.
[[noreturn]] void fail_after(std::size_t enqueued_tasks, std::size_t all_tasks, const Error& error);

/// A schedule with one command for each of its steps. The commands point into the work and the
/// schedule, and they keep their addresses when the list is moved.
class CommandList {
 public:
  CommandList(const Work& work, const plan::Schedule& schedule);

  [[nodiscard]] const plan::Schedule& schedule() const { return *schedule_; }
  [[nodiscard]] std::span<const Command> commands() const { return commands_; }
  [[nodiscard]] HostCalls& host_calls() const { return work_->host_calls; }
  /// Whether the work's first copy was started early, in this list or before it.
  [[nodiscard]] bool started_early() const { return work_->started_early; }

  [[nodiscard]] bool has_staged_copy(bool upload) const {
    bool found = false;
    for_each<StagedCopy>([&](const StagedCopy& copy) { found |= copy.upload() == upload; });
    return found;
  }

  /// Calls `visit` with each command of that type, in order.
  template <class Type, class Visit>
  void for_each(Visit visit) const {
    for (const Command& command : commands_) {
      if (const Type* found = std::get_if<Type>(&command)) visit(*found);
    }
  }

  /// Enqueues the commands on in-order streams that are tied together by events, as CUDA and OpenCL
  /// have them. Stream 0 carries the order from one list to the next. `add(stream, command)`
  /// enqueues one command, and `target` has these members:
  ///
  ///   open(count)           gets that many streams ready.
  ///   fork(count)           makes the other streams wait for stream 0.
  ///   join(count)           makes stream 0 wait for the others. If that fails, nothing more goes
  ///                         into stream 0 until it succeeds.
  ///   signal(step, stream)  records the end of that step.
  ///   await(step, stream)   makes the stream wait for the end of that step.
  template <class Target, class Add>
  void enqueue(Target& target, Add add) const;

 private:
  const Work* work_;
  const plan::Schedule* schedule_;
  std::vector<Command> commands_;
};

template <class Target, class Add>
void CommandList::enqueue(Target& target, Add add) const {
  const plan::Schedule& schedule = *schedule_;
  unsigned opened = 1;
  std::size_t enqueued_tasks = 0;
  const auto join = [&] { target.join(opened); };
  try {
    target.open(schedule.streams);
    opened = schedule.streams;
    if (schedule.needs_fork) target.fork(schedule.streams);
    for (std::uint32_t index = 0; index < schedule.steps.size(); ++index) {
      const plan::Step& step = schedule.steps[index];
      for (const std::uint32_t earlier : schedule.waits_of(step))
        target.await(earlier, step.stream);
      std::visit([&](const auto& command) { add(step.stream, command); }, commands_[index]);
      enqueued_tasks += step.count;
      if (step.signals) target.signal(index, step.stream);
    }
  } catch (const Error& error) {
    despite_failure(join);
    fail_after(enqueued_tasks, schedule.order.size(), error);
  } catch (...) {  // A library call threw this, and its user gets it back unchanged.
    despite_failure(join);
    throw;
  }
  join();
}

}  // namespace corun::detail
