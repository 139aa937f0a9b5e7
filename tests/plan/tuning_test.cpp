#include "plan/tuning.hpp"

#include <gtest/gtest.h>

#include <map>

namespace corun::plan {
namespace {

/// Runs a tuning on made-up times, keyed by lanes; returns how often each choice ran.
std::map<unsigned, int> play(Tuning& tuning, const std::map<unsigned, double>& times, int runs) {
  std::map<unsigned, int> counts;
  for (int i = 0; i < runs; ++i) {
    const Tuning::Pick pick = tuning.next();
    ++counts[pick.choice.lanes];
    if (pick.trial) tuning.record(*pick.trial, times.at(pick.choice.lanes));
  }
  return counts;
}

Candidate on(unsigned lanes) { return {{.lanes = lanes}}; }

TEST(Tuning, SettlesOnTheFastestAndDropsTheHopelessEarly) {
  Tuning tuning{{on(1), on(2), on(3)}, 0};
  const auto counts = play(tuning, {{1, 100}, {2, 90}, {3, 500}}, 30);
  EXPECT_TRUE(tuning.leader().settled);
  EXPECT_EQ(tuning.leader().choice.lanes, 2);
  EXPECT_EQ(counts.at(3), 4);
}

TEST(Tuning, NeverTriesWhatCannotWin) {
  Tuning tuning{{on(1),
                 {.choice = {.lanes = 2}, .floor_us = 150},
                 {.choice = {.lanes = 3}, .ceiling_us = 50}},
                0};
  EXPECT_EQ(play(tuning, {{1, 100}}, 30).size(), 1);
}

TEST(Tuning, ATieGoesToTheFirstGuess) {
  Tuning tuning{{on(1), on(2)}, 0};
  play(tuning, {{1, 100}, {2, 99.5}}, 30);
  EXPECT_EQ(tuning.leader().choice.lanes, 1);
}

TEST(Tuning, OneOffWorkIsNotTimed) {
  Tuning tuning{{on(1), on(2)}, 2};
  EXPECT_FALSE(tuning.next().trial);
  EXPECT_FALSE(tuning.next().trial);
  EXPECT_TRUE(tuning.next().trial);
}

TEST(Tuning, KeepsToTheGuessWhileResultsAreOutstanding) {
  Tuning tuning{{on(1), on(2)}, 0};
  for (int i = 0; i < 20; ++i) EXPECT_EQ(tuning.next().choice.lanes, 1);
  EXPECT_FALSE(tuning.leader().settled);
}

}  // namespace
}  // namespace corun::plan
