#include "hal/commands.hpp"

namespace corun::detail {
namespace {

StagedCopy staged_copy_of(const Work& work, std::span<const std::uint32_t> tasks) {
  StagedCopy staged{work.tasks[tasks.front()].kind == plan::Task::Kind::upload};
  for (const std::uint32_t task : tasks)
    staged.add(work.details.read<Copy>(work.tasks[task].detail));
  return staged;
}

Command lower(const Work& work, const plan::Schedule& schedule, const plan::Step& step) {
  using Kind = plan::Task::Kind;
  const auto tasks = schedule.tasks_of(step);
  if (step.batch) return BatchLaunch{work, tasks, schedule.choice.coarsened};
  if (tasks.front() == 0 && work.started_early) return StartedCopy{};
  const plan::Task& task = work.tasks[tasks.front()];
  switch (task.kind) {
    case Kind::launch:
      return launch_of(work, task);
    case Kind::pinned_upload:
    case Kind::copy:
      return work.details.read<Copy>(task.detail);
    case Kind::fill:
      return work.details.read<Fill>(task.detail);
    case Kind::upload:
    case Kind::download:
      return staged_copy_of(work, tasks);
    case Kind::call:
      break;
  }
  const Call& call = work.calls[task.detail];
  if (call.api == Api::host) return HostCall{&call.function, &work.host_calls};
  return LibraryCall{&call.function};
}

}  // namespace

CommandList::CommandList(const Work& work, const plan::Schedule& schedule)
    : work_{&work}, schedule_{&schedule} {
  commands_.reserve(schedule.steps.size());
  for (const plan::Step& step : schedule.steps) commands_.push_back(lower(work, schedule, step));
}

void fail_after(std::size_t enqueued_tasks, std::size_t all_tasks, const Error& error) {
  fail(error.code(), error.what(), "; ", all_tasks - enqueued_tasks, " of ", all_tasks,
       " operations submitted together did not run");
}

}  // namespace corun::detail
