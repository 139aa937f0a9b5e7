#include "tools/run/hold_policy.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace corun::run {
namespace {

// Held work needs a few spans to build its graphs and to tune, so it gets more before a verdict.
constexpr std::uint32_t spans_before_first_trial = 4;
constexpr std::uint32_t spans_before_first_costly_trial = 64;
constexpr unsigned spans_of_passing_trial = 3;
constexpr unsigned spans_of_holding_trial = 8;

constexpr float clearly_slower = 1.3F;
constexpr float margin_for_passing = 0.99F;
constexpr float margin_for_holding = 0.97F;

// Trials are spaced so that they cost about one part in this many of the time.
constexpr float time_for_each_trial = 100;
constexpr float max_spans_between_trials = 100'000;

void note_trial(History& history, float cost_us) {
  history.trial_us = history.trial_spans++ == 0 ? cost_us : std::min(history.trial_us, cost_us);
  const float usual_us = std::ranges::min(history.usual_us);
  const bool passes = history.prefers_passing == 0;
  const bool is_over = passes ? history.trial_spans >= spans_of_passing_trial ||
                                    history.trial_us > clearly_slower * usual_us
                              : history.trial_spans >= spans_of_holding_trial;
  if (!is_over) return;

  const bool wins =
      history.trial_us < (passes ? margin_for_passing : margin_for_holding) * usual_us;
  if (wins) history.prefers_passing = passes ? 1 : 0;
  const float loss = std::abs(history.trial_us - usual_us) / std::min(history.trial_us, usual_us);
  history.trials = std::min<std::uint8_t>(history.trials + 1, 10);
  const auto at_least = static_cast<float>(8U << history.trials);
  const float wanted = time_for_each_trial * loss * static_cast<float>(history.trial_spans);
  history.spans_between_trials =
      static_cast<std::uint32_t>(std::fmin(std::fmax(wanted, at_least), max_spans_between_trials));
  history.usual_spans = history.trial_spans = 0;
}

}  // namespace

HoldPolicy::HoldPolicy(Histories& histories, double command_us, double (*clock)())
    : histories_{histories}, command_us_{command_us}, clock_{clock} {}

void HoldPolicy::begin_burst(std::uint64_t key) {
  if (span_has_waited_) end_span();
  const History& history = histories_[key];
  burst_key_ = key;
  burst_is_long_ = history.burst_length >= min_burst;
  burst_is_worth_holding_ = history.is_worth_holding != 0;
  if (std::exchange(in_span_, true)) return;

  span_key_ = key;
  span_commands_ = 0;
  span_has_long_burst_ = false;
  span_counts_ = true;
  span_is_trial_ =
      history.usual_spans >= std::max(history.spans_between_trials, spans_before_first_trial);
  span_holds_ = (history.prefers_passing != 0) == span_is_trial_;
  span_began_us_ = clock_();
}

bool HoldPolicy::has_become_worth_holding() {
  discard_span();
  History& history = burst();
  if (std::uint64_t{history.commands} + burst_length_ <= hold_limits::commands_before_holding)
    return false;
  history.is_worth_holding = 1;
  return burst_is_worth_holding_ = true;
}

void HoldPolicy::end_burst() {
  if (burst_length_ == 0) return;
  History& history = burst();
  history.burst_length = burst_length_;
  if (burst_length_ >= min_burst) {
    history.commands += std::min(burst_length_, UINT32_MAX - history.commands);
    span_has_long_burst_ = true;
  }
  span_commands_ += std::exchange(burst_length_, 0);
}

// A program may wait for its streams one by one. What it does between those waits does not count.
void HoldPolicy::note_wait(double began_us) {
  if (!in_span_ || burst_length_ > 0) return;
  const double now = clock_();
  span_us_ =
      std::exchange(span_has_waited_, true) ? span_us_ + now - began_us : now - span_began_us_;
  History& history = histories_[span_key_];
  if (history.first_us == 0) history.first_us = cost_us();
  // The mark is kept for later runs, so one slow run among quick ones must not set it.
  const double each_us = history.first_us_last_run > 0
                             ? std::min(history.first_us, history.first_us_last_run)
                             : history.first_us;
  if (each_us * history.commands >= hold_limits::us_before_holding) history.is_worth_holding = 1;
}

float HoldPolicy::cost_us() const {
  return static_cast<float>(span_us_ / static_cast<double>(span_commands_));
}

void HoldPolicy::expect_gain() {
  History& history = histories_[span_key_];
  if (history.trials == 0) history.spans_between_trials = spans_before_first_costly_trial;
}

void HoldPolicy::end_span() {
  in_span_ = span_has_waited_ = false;
  if (!span_counts_ || !span_has_long_burst_) return;
  History& history = histories_[span_key_];
  if (span_is_trial_) {
    note_trial(history, cost_us());
  } else {
    note_usual(history);
  }
}

void HoldPolicy::note_usual(History& history) const {
  history.usual_us[history.usual_spans++ % history.usual_us.size()] = cost_us();
  // Passing through could not be this fast, so it needs no trial.
  if (span_holds_ && cost_us() < command_us_) history.usual_spans = 0;
}

}  // namespace corun::run
