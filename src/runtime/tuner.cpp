#include "runtime/tuner.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "support/clock.hpp"

namespace corun::detail {
namespace {

using Batch = plan::Choice::Batch;

/// The state of the compilations that some work could gain from.
struct Compilers {
  bool busy = false;      ///< A batched form that the work could use is not ready yet.
  bool finished = false;  ///< One has become ready since its kernel config was described.
};

Compilers start_compilers(Work& work, const plan::LevelGroups& level_groups, Batch batch,
                          bool relaxed_math) {
  using Batching = plan::KernelConfig::Batching;
  Compilers state;
  for (const bool wait : {false, true}) {  // All start before the first is waited for.
    state.busy = false;
    for (const plan::Group& group : level_groups.groups()) {
      if (!plan::wants_batch(group, batch)) continue;
      plan::KernelConfig& config = work.configs[group.config];
      const ConfiguredKernel& configured = work.kernels[group.config];
      if (config.batching == Batching::refused) configured.kernel->note_missed_batch();
      if (config.batching != Batching::not_compiled) continue;
      configured.kernel->compile_batched(wait);
      configured.kernel->describe(configured.block, relaxed_math, config);
      (config.batching == Batching::not_compiled ? state.busy : state.finished) = true;
    }
    if (!state.busy || batch != Batch::every) break;
  }
  return state;
}

}  // namespace

Decision decide(DeviceState& device, const QueueOptions& options, plan::Planner& planner,
                Work& work, plan::CachedSchedule& cached, bool replayed) {
  if (options.strategy == Strategy::automatic && !replayed &&
      plan::is_too_short_to_plan(work.tasks)) {
    cached.group_in_order(work.input());
    return {};
  }
  const plan::LevelGroups& level_groups = cached.group(planner, work.input());
  if (options.strategy == Strategy::serial) return {{.as_given = true}};

  Compilers compilers;
  if (options.strategy == Strategy::automatic || options.strategy == Strategy::batch) {
    const Batch batch = options.strategy == Strategy::batch ? Batch::every : Batch::all;
    compilers = start_compilers(work, level_groups, batch, options.batch_relaxed_math);
    // Only now is it known how much fits one batch.
    if (compilers.finished) cached.group(planner, work.input());
  }

  const plan::Concurrency concurrency =
      device.backend().concurrency(level_groups.has_independent_tasks());
  const plan::PlanContext context{level_groups, work.configs, concurrency, replayed};
  if (options.strategy != Strategy::automatic) {
    const Batch batch = options.strategy == Strategy::batch ? Batch::every : Batch::none;
    return {plan::spread(context, batch, options.strategy == Strategy::graph)};
  }
  // A plan's own trials show whether its batches are slower.
  auto sample = replayed ? nullptr : BatchSample::review(work, level_groups, concurrency);
  if (compilers.busy || sample) {
    return {.fixed = plan::spread(context, Batch::small, false),
            .provisional = true,
            .sample = std::move(sample)};
  }
  return {.tuning = device.tunings().find(context)};
}

Trial::Trial(std::shared_ptr<plan::Tuning> tuning, std::size_t candidate,
             std::shared_ptr<Event> start)
    : tuning_{std::move(tuning)},
      candidate_{candidate},
      start_{std::move(start)},
      began_us_{now_us()} {}

Trial::~Trial() {
  if (tuning_) tuning_->cancel(candidate_);
}

void Trial::note_submitted() { submitted_us_ = now_us(); }

bool Trial::just_submitted() const {
  constexpr double a_moment_us = 20;
  return now_us() - submitted_us_ < a_moment_us;
}

void Trial::end_now() { record(now_us() - began_us_); }

// A busy device hides the host's time from the events, yet a loop is as slow as the slower one.
void Trial::end_at(const Event& done) {
  try {
    record(std::max(submitted_us_ - began_us_, done.microseconds_since(*start_)));
  } catch (const Error&) {
    lose();
  }
}

void Trial::lose() { record(std::numeric_limits<double>::infinity()); }

void Trial::record(double microseconds) {
  if (tuning_) std::exchange(tuning_, nullptr)->record(candidate_, microseconds);
}

void Tuner::start_trial(std::shared_ptr<plan::Tuning> tuning, std::size_t candidate,
                        Executor& executor, bool queue_is_idle) {
  const bool by_clock = caller_waits_at_once_ && queue_is_idle;
  starting_ = std::make_unique<Trial>(std::move(tuning), candidate,
                                      by_clock ? nullptr : executor.record_event(true));
}

bool Tuner::note_submitted() {
  if (starting_) starting_->note_submitted();
  return starting_ && starting_->uses_events();
}

std::unique_ptr<Trial> Tuner::end_submission(bool failed) {
  if (starting_ && failed) std::exchange(starting_, nullptr)->lose();
  if (starting_ && !starting_->uses_events()) clocked_ = std::exchange(starting_, nullptr);
  return std::exchange(starting_, nullptr);
}

void Tuner::note_no_wait() {
  if (clocked_) caller_waits_at_once_ = false;
  clocked_.reset();
}

void Tuner::before_wait() {
  if (clocked_ && !clocked_->just_submitted()) note_no_wait();
}

void Tuner::after_wait() {
  if (clocked_) std::exchange(clocked_, nullptr)->end_now();
}

}  // namespace corun::detail
