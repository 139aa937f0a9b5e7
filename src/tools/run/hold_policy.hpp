// Decides by measurement whether a program's commands are held.
#pragma once

#include <cstdint>

#include "intercept/hold_limits.hpp"
#include "tools/run/history.hpp"

namespace corun::run {

/// Says for each command whether to hold it or to pass it through. It has no lock of its own.
///
/// A burst is a run of commands that could be held, with no other call between them. Only long
/// bursts are held, and a burst is expected to be as long as the last that began as it does.
///
/// A span lasts from the first command after a wait to the end of the waits that follow it. Spans
/// that begin alike are timed, and now and then some go the other way as a trial.
class HoldPolicy {
 public:
  static constexpr std::uint32_t min_burst = hold_limits::min_burst;

  /// No command costs the host less than `command_us` when it is passed through. `clock` gives
  /// microseconds.
  HoldPolicy(Histories& histories, double command_us, double (*clock)());

  /// Call it for every command that could be held. `key` tells its kind, such as its kernel and
  /// block shape, and should be the same in each run of the program.
  bool should_hold(std::uint64_t key) {
    if (burst_length_++ == 0) begin_burst(key);
    return span_holds_ && (burst_is_long_ || burst_length_ > min_burst);
  }

  /// Whether there has been enough work like the present burst to repay its first windows. If not,
  /// the caller passes the command through, so the span says nothing about holding.
  bool is_worth_holding() { return burst_is_worth_holding_ || has_become_worth_holding(); }

  /// It is false while holding is taken to be slower, or passing through is on trial.
  [[nodiscard]] bool span_holds() const { return span_holds_; }

  /// Call it at every call that flushes, and when the deadline does.
  void end_burst();

  /// The program has just waited for the device, in a call that it made at `began_us`.
  void note_wait(double began_us);

  /// A kernel is still being analysed or compiled, so this span says nothing about holding.
  void discard_span() { span_counts_ = false; }

  /// Commands of this span ran together. Passing them through may take many times as long, so the
  /// first trial of that is put off.
  void expect_gain();

  /// The history of the present burst, or else of the last one.
  History& burst() { return histories_[burst_key_]; }

 private:
  void begin_burst(std::uint64_t key);
  bool has_become_worth_holding();
  void end_span();
  void note_usual(History& history) const;
  /// This is the span's time for each of its commands.
  [[nodiscard]] float cost_us() const;

  Histories& histories_;
  double command_us_;
  double (*clock_)();

  std::uint64_t burst_key_ = 0;
  std::uint32_t burst_length_ = 0;
  bool burst_is_long_ = false;
  bool burst_is_worth_holding_ = false;

  std::uint64_t span_key_ = 0;
  std::uint64_t span_commands_ = 0;
  double span_began_us_ = 0;
  double span_us_ = 0;
  bool in_span_ = false;
  bool span_has_waited_ = false;
  bool span_has_long_burst_ = false;
  bool span_counts_ = false;
  bool span_is_trial_ = false;
  bool span_holds_ = true;
};

}  // namespace corun::run
