#include "runtime/queue_state.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <utility>

#include "runtime/check/checker.hpp"
#include "runtime/plan_state.hpp"
#include "runtime/tuner.hpp"
#include "support/errors.hpp"
#include "support/nvtx_range.hpp"
#include "support/scoped.hpp"
#include "support/warn.hpp"

namespace corun::detail {
namespace {

constexpr std::size_t largest_window = std::size_t{1} << 24;
// Enough to keep the device busy, and few enough that memory stays flat.
constexpr std::size_t windows_in_flight = 4;
constexpr std::size_t min_tasks_in_flight = 16384;

/// Reads an environment variable, for which empty means unset. An unknown value is an error.
template <class T>
T setting(const char* variable, T otherwise,
          std::initializer_list<std::pair<std::string_view, T>> choices) {
  const char* const given = std::getenv(variable);
  if (given == nullptr || *given == '\0') return otherwise;
  std::string names;
  for (const auto& [name, value] : choices) {
    if (name == given) return value;
    names += text(names.empty() ? "" : ", ", name);
  }
  reject(variable, " is \"", given, "\", but must be one of: ", names);
}

QueueOptions with_forced_strategy(QueueOptions options) {
  options.strategy = setting("CORUN_STRATEGY", options.strategy,
                             {{"automatic", Strategy::automatic},
                              {"serial", Strategy::serial},
                              {"streams", Strategy::streams},
                              {"graph", Strategy::graph},
                              {"batch", Strategy::batch}});
  return options;
}

bool check_is_wanted() { return setting("CORUN_CHECK", false, {{"0", false}, {"1", true}}); }

}  // namespace

QueueState::QueueState(std::shared_ptr<DeviceState> device, const QueueOptions& options)
    : device_{std::move(device)},
      options_{with_forced_strategy(options)},
      executor_{device_->guarded([&] {
        return device_->backend().make_executor(StagingSize::within(options.staging_bytes));
      })},
      tracker_{std::make_shared<SubmissionTracker>(device_)},
      builder_{*device_, options},
      limit_{options.window},
      footprints_{*device_, options_.strategy, check_is_wanted()} {
  if (options.window == 0 || options.window > largest_window) {
    reject("a queue's window holds 1 to ", largest_window, " operations, not ", options.window);
  }
  if (check_is_wanted()) {
    checker_ = std::make_unique<check::Checker>(*device_, *executor_, options_.strategy, stats_);
    builder_.keep_declarations();
    listener_ = device_->backend().held_work_listener();
  }
  builder_.exchange(tracker_->take_work());
  device_->watch(tracker_);
}

QueueState::~QueueState() {
  // A program may end with a reset. That is no failure, unless work was still waiting to be sent.
  const bool quiet =
      device_->backend().was_reset() ? builder_.work().tasks.empty() : device_->lost();
  try {
    finish();
  } catch (const std::exception& error) {
    if (!quiet) std::fprintf(stderr, "corun: a queue's work failed: %s\n", error.what());
  } catch (...) {
    std::fputs("corun: a function called by a queue threw\n", stderr);
  }
  tracker_->retire(tracker_->end());
}

void QueueState::require_open(const char* action) const {
  device_->process().check();
  if (phase_ != Phase::open) reject_phase(action);
}

void QueueState::reject_phase(const char* action) const {
  if (phase_ == Phase::capturing) reject("a queue cannot ", action, " while a graph is captured");
  reject("a queue cannot ", action,
         phase_ == Phase::recording ? " while it records a plan" : " from inside one of its calls");
}

void QueueState::require_own_api(const Handle& handle) const {
  if (handle.api != device_->backend().traits().api) {
    reject("that stream or event is of another API than ", device_->backend().info().id, "'s");
  }
}

// An upload that opens a window waits for nothing in it and goes first in any schedule, so the link
// can be at work while the rest is still being given and planned.
void QueueState::try_to_start_early() {
  constexpr std::uint64_t min_bytes = 1 << 20;
  Work& work = builder_.work();
  if (work.tasks.size() != 1 || work.started_early || phase_ != Phase::open ||
      options_.strategy != Strategy::automatic) {
    return;
  }
  const plan::Task& task = work.tasks.front();
  if (task.kind != plan::Task::Kind::pinned_upload || task.size < min_bytes || checker_) return;
  tuner_.note_no_wait();
  work.started_early = executor_->start_early(work.details.read<Copy>(task.detail));
}

const plan::LevelGroups& QueueState::group_window() {
  grouped_ = &schedule_cache_.find(window().input());
  return grouped_->group(planner_, window().input());
}

bool QueueState::add_capture(std::function<void(void*)> function, bool in_order,
                             std::span<const Use> uses, const CudaRuntime& runtime) {
  if (phase_ == Phase::submitting) reject_phase("add work");
  // The check would take the memory that a library keeps to itself for a missing declaration.
  Capture capture{.refusal = "CORUN_CHECK is on"};
  if (!checker_) {
    const Scoped phase{phase_, Phase::submitting};
    capture = device_->guarded([&] { return device_->backend().capture(function, runtime); });
  }
  if (capture.refusal.empty()) {
    add([&](WorkBuilder& to) { to.add_captured(capture, in_order, uses); });
    return true;
  }
  add([&](WorkBuilder& to) { to.add_call({Api::cuda, std::move(function)}, in_order, uses); });
  if (!std::exchange(has_warned_of_capture_, true)) {
    warn(text("a function is called at each run and not captured, because ", capture.refusal));
  }
  return false;
}

std::shared_ptr<Work> QueueState::collect(const std::function<void()>& submit) {
  require_open("record");
  const Scoped phase{phase_, Phase::recording};
  const Scoped limit{limit_, std::numeric_limits<std::size_t>::max()};
  auto window = builder_.exchange(std::make_shared<Work>());
  try {
    submit();
  } catch (...) {
    builder_.exchange(std::move(window));
    throw;
  }
  return builder_.exchange(std::move(window));
}

// Whatever goes wrong in here belongs to work that the caller has already handed over, so it is
// kept for that work's ticket and does not interrupt the call that happened to fill the window.
void QueueState::submit(Submission submission, PlanState* plan, RecordEvent record,
                        bool caller_waits) {
  const Scoped phase{phase_, Phase::submitting};
  const auto attempt = [&](auto step) {
    try {
      step();
    } catch (...) {
      if (!submission.failure) submission.failure = std::current_exception();
    }
  };
  tuner_.note_no_wait();
  attempt([&] { enqueue(submission, plan, caller_waits); });
  const bool timed = tuner_.note_submitted();
  if (timed || record == RecordEvent::yes || tracker_->needs_event()) {
    attempt([&] { submission.done = executor_->record_event(timed); });
  }
  submission.trial = tuner_.end_submission(submission.failure != nullptr);
  tracker_->add(std::move(submission));
}

void QueueState::enqueue(Submission& submission, PlanState* plan, bool caller_waits) {
  Work& work = *submission.work;
  plan::CachedSchedule* const grouped = std::exchange(grouped_, nullptr);
  if (plan == nullptr && work.tasks.empty()) return;
  if (plan == nullptr) footprints_.resolve(work);
  if (checker_) return checker_->run(work, plan != nullptr);

  // A plan keeps its schedule, its decision and its executables. A window has to get them now.
  plan::CachedSchedule& cached = plan != nullptr      ? plan->cached_schedule()
                                 : grouped != nullptr ? *grouped
                                                      : schedule_cache_.find(work.input());
  Decision decision = plan != nullptr ? plan->decision()
                                      : decide(*device_, options_, planner_, work, cached, false);
  const plan::LevelGroups& groups = cached.level_groups();
  const RunHints hints{caller_waits, plan == nullptr && groups.host_at_ends() &&
                                         !tracker_->may_change_sources(groups.host_ranges())};

  if (decision.sample) {
    submission.sample = std::move(decision.sample);
    submission.sample->run(*executor_, planner_, work, groups, decision.fixed,
                           [&](Executable& part, const plan::Schedule& schedule) {
                             execute(part, groups, schedule, hints);
                           });
  } else {
    const plan::Tuning::Pick pick = decision.next();
    // A plan builds once for many runs, so only a window's trial includes the time for that.
    const auto prepared = plan != nullptr ? plan->prepare(pick, *executor_) : nullptr;
    if (pick.trial) tuner_.start_trial(decision.tuning, *pick.trial, *executor_, tracker_->idle());
    if (prepared) {
      submission.prepared = prepared;
      prepared->fallbacks = execute(*prepared->executable, groups, prepared->schedule, hints);
    } else {
      const plan::Schedule& schedule = cached.schedule(planner_, work.input(), pick.choice);
      submission.executable = executor_->build_once({work, schedule});
      execute(*submission.executable, groups, schedule, hints);
    }
  }
  ++stats_.submissions;
}

plan::Fallbacks QueueState::execute(Executable& executable, const plan::LevelGroups& groups,
                                    const plan::Schedule& schedule, const RunHints& hints) {
  const RunResult result = executable.run(hints);
  stats_.device_launches += result.device_launches;
  stats_.launches += schedule.launches;
  stats_.batched_launches += schedule.batched_launches - result.fallbacks.unbatched_launches;
  stats_.copies += schedule.staged_copies;
  stats_.device_copies += schedule.staged_steps + result.extra_transfers;
  if (observer_) observer_(groups, schedule, result);
  return result.fallbacks;
}

void QueueState::announce_held_work() {
  Work& work = builder_.work();
  footprints_.resolve(work);
  for (; announced_ < work.tasks.size(); ++announced_) {
    const plan::Task& task = work.tasks[announced_];
    const auto accesses = work.accesses.of(announced_);
    HeldOperation held{.accesses = accesses.data(), .access_count = accesses.size()};
    if (task.kind == plan::Task::Kind::launch) {
      const KernelState& kernel = *work.kernels[task.config].kernel;
      held.kernel = kernel.name().c_str();
      held.arguments = work.details.at(task.detail) + sizeof(LaunchHeader);
      held.argument_bytes = kernel.layout()->argument_bytes;
    }
    listener_(this, &held);
  }
}

void QueueState::make_room() {
  device_->guarded([&] {
    tracker_->make_room(std::max(min_tasks_in_flight, windows_in_flight * options_.window));
  });
}

void QueueState::submit_window(RecordEvent record, bool caller_waits) {
  if (std::exchange(announced_, 0) > 0) listener_(this, nullptr);
  if (builder_.work().tasks.empty() && builder_.work().held.empty()) return;
  const NvtxRange nvtx_range{"corun: submit"};
  make_room();
  submit({builder_.exchange(tracker_->take_work()), true}, nullptr, record, caller_waits);
}

void QueueState::try_to_submit_short(bool caller_waits) {
  using Kind = plan::Task::Kind;
  Work& work = builder_.work();
  if (work.tasks.empty() || options_.strategy != Strategy::automatic || observer_ || checker_ ||
      !plan::is_too_short_to_plan(work.tasks)) {
    return;
  }
  device_->check_alive();
  const NvtxRange nvtx_range{"corun: submit"};
  std::exception_ptr failure;
  try {
    footprints_.resolve(work);
    const bool uploads = work.tasks.front().kind == Kind::upload;
    if (uploads) short_host_ranges_.take(work.input());
    const bool sources_are_final = uploads && !tracker_->may_change_sources(short_host_ranges_);
    if (!executor_->run_short(work, {caller_waits, sources_are_final})) return;
    const std::uint64_t launches = std::ranges::count(work.tasks, Kind::launch, &plan::Task::kind);
    stats_.launches += launches;
    stats_.device_launches += launches;
    stats_.copies += uploads ? 1 : 0;
    stats_.device_copies += uploads ? 1 : 0;
    ++stats_.submissions;
  } catch (...) {
    failure = std::current_exception();
  }
  tuner_.note_no_wait();
  bool has_grown = false;
  try {
    has_grown = tracker_->add_short(work, std::move(failure));
  } catch (...) {
    builder_.restart(false);  // Otherwise it would run twice.
    throw;
  }
  builder_.restart(false);
  if (has_grown) make_room();
}

void QueueState::run(PlanState& plan) {
  if (phase_ != Phase::capturing) require_open("run a plan");
  if (!plan.belongs_to(*this)) reject("a plan runs only on the queue that recorded it");
  if (phase_ == Phase::capturing) {
    capture_window();
    return add_to_capture(plan.work());
  }
  const NvtxRange nvtx_range{"corun: run a plan"};
  submit_window(RecordEvent::if_needed);
  device_->guarded([&] { tracker_->make_room(std::numeric_limits<std::size_t>::max()); });
  submit({.work = plan.work()}, &plan, RecordEvent::if_needed, false);
}

void QueueState::after(const TicketState& ticket) {
  require_open("wait for a ticket");
  ticket.tracker->device().check_not_reset();
  if (ticket.tracker == tracker_) return;
  submit_window(RecordEvent::if_needed);
  tracker_->note_foreign_wait();
  if (device_->guarded([&] { return executor_->wait_event(*ticket.event); })) return;
  ticket.tracker->device().guarded([&] { ticket.event->wait(); });
}

void QueueState::after(const Handle& event) {
  require_open("wait for an event");
  require_own_api(event);
  if (event.object == nullptr) reject("a queue cannot wait for a null event");
  submit_window(RecordEvent::if_needed);
  tracker_->note_foreign_wait();
  device_->guarded([&] { executor_->wait_native_event(event.object); });
}

std::shared_ptr<TicketState> QueueState::on(const Handle& stream,
                                            const std::function<void()>& submit) {
  require_open("enter a stream");
  require_own_api(stream);
  if (in_scope_) reject("scopes made by `on` do not nest");
  submit_window(RecordEvent::if_needed);
  tracker_->note_foreign_wait();
  device_->guarded([&] { executor_->wait_stream(stream.object); });

  const auto leave = [&] {
    auto ticket = flush();
    device_->guarded([&] { executor_->make_stream_wait(stream.object, *ticket->event); });
    return ticket;
  };
  try {
    const Scoped scope{in_scope_, true};
    submit();
  } catch (...) {
    // What was given before the exception still takes its place in the stream.
    despite_failure(leave);
    throw;
  }
  return leave();
}

void QueueState::on_any(const Handle& stream, const std::function<void()>& submit) {
  require_open("enter a stream");
  require_own_api(stream);
  if (in_scope_ || !device_->guarded([&] { return executor_->is_capturing(stream.object); })) {
    on(stream, submit);
    return;
  }
  if (!builder_.work().tasks.empty()) {
    reject("the queue holds earlier work, which a graph cannot wait for; finish it first");
  }
  const Scoped phase{phase_, Phase::capturing};
  const Scoped limit{limit_, std::numeric_limits<std::size_t>::max()};
  const Scoped capturing{capturing_stream_, stream.object};
  auto window = builder_.exchange(std::make_shared<Work>());
  try {
    submit();
    capture_window();
  } catch (...) {
    // What was given before the exception still takes its place in the stream.
    despite_failure([&] { capture_window(); });
    builder_.exchange(std::move(window));
    throw;
  }
  builder_.exchange(std::move(window));
}

void QueueState::capture_window() { add_to_capture(builder_.exchange(std::make_shared<Work>())); }

// A batch or a staged copy needs memory of the queue's, and to allocate that would end the capture.
void QueueState::add_to_capture(const std::shared_ptr<Work>& work) {
  using Kind = plan::Task::Kind;
  plan::Schedule schedule;
  for (const plan::Task& task : work->tasks) {
    if (task.kind == Kind::upload || task.kind == Kind::download ||
        (task.kind == Kind::call && work->calls[task.detail].api == Api::host)) {
      reject("a graph that is being captured cannot take host functions or unpinned host memory");
    }
    const auto index = static_cast<std::uint32_t>(schedule.order.size());
    schedule.order.push_back(index);
    schedule.steps.push_back({.first = index, .count = 1, .level = index});
    schedule.launches += task.kind == Kind::launch ? 1 : 0;
  }
  if (work->tasks.empty() && work->held.empty()) return;
  in_graphs_.push_back(work);
  const Scoped phase{phase_, Phase::submitting};
  device_->guarded([&] { executor_->add_to_capture(capturing_stream_, {*work, schedule}); });
  stats_.launches += schedule.launches;
  stats_.device_launches += schedule.launches;
  if (schedule.launches > 1 && !std::exchange(has_warned_of_graph_, true)) {
    warn("launches that are captured into a graph are not batched; a plan batches them");
  }
}

std::shared_ptr<TicketState> QueueState::flush() {
  require_open("flush");
  try_to_submit_short(false);
  submit_window(RecordEvent::if_needed);
  tuner_.note_no_wait();
  return tracker_->close_ticket(device_->guarded([&] { return executor_->record_event(false); }));
}

void QueueState::finish(Copying copying) {
  require_open("finish");
  const NvtxRange nvtx_range{"corun: finish"};
  try {
    try_to_submit_short(true);
    submit_window(RecordEvent::if_needed, copying == Copying::by_caller);
    builder_.restart(true);
    tuner_.before_wait();
    device_->guarded([&] { executor_->synchronize(); });
  } catch (const Error&) {
    // Even on a lost device, host functions and copies may be using what the caller now frees.
    despite_failure([&] { executor_->synchronize(); });
    tracker_->report(tracker_->end(), nullptr);
    throw;
  }
  tuner_.after_wait();
  const SubmissionTracker::Position end = tracker_->end();
  tracker_->retire(end);
  tracker_->report(end, nullptr);
}

}  // namespace corun::detail
