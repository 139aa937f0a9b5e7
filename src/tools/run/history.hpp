// What `corun run` learns about a program, and keeps from one run to the next.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

namespace corun::run {

/// What is remembered of the work that begins with one kind of command. All zeros means nothing
/// yet. Every field is only a hint, so no value can change a result.
struct History {
  std::uint64_t key;
  std::uint32_t burst_length;       ///< The last burst had this many commands.
  std::uint32_t commands;           ///< Its bursts have had this many commands in this run.
  std::uint32_t commands_last_run;  ///< They had this many when the program last ran.
  /// These are the microseconds for each command of the first span, in this run and in the last.
  float first_us;
  float first_us_last_run;

  /// After a window without independent work, this many more are taken to be chains too.
  std::uint16_t chains_left;
  std::uint16_t chains_seen;

  std::uint8_t is_deep;  ///< It is not 0 if a burst loses by being cut into several windows.
  /// It is not 0 if the last window ran in order, and showed no sign of independent work.
  std::uint8_t looks_like_chain;

  std::uint8_t is_worth_holding;  ///< It is not 0 once there has been enough of this work.
  std::uint8_t prefers_passing;   ///< It is not 0 if holding has measured slower.
  std::uint8_t trials;            ///< This many trials of the other way have ended.
  std::uint16_t trial_spans;      ///< The present trial has timed this many spans.
  std::uint32_t usual_spans;      ///< This many spans have been timed since the last trial.
  std::uint32_t spans_between_trials;
  /// These are in microseconds for each command: the last spans, and the best of the trial.
  std::array<float, 3> usual_us;
  float trial_us;
};

/// A table of histories, in which a new key replaces the one that has its place.
struct Histories {
  std::array<History, 1024> entries;

  History& operator[](std::uint64_t key) {
    History& entry = entries[key % entries.size()];
    if (entry.key != key) entry = {.key = key};
    return entry;
  }
};
static_assert(std::is_trivial_v<Histories>, "the table lies in a mapped file");

}  // namespace corun::run
