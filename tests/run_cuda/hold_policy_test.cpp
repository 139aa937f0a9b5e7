#include "tools/run/hold_policy.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace corun::run {
namespace {

/// Gives the policy a program whose costs are made up, on a clock of its own.
class RunHoldPolicy : public ::testing::Test {
 protected:
  static constexpr double command_us = 1.5;
  static constexpr unsigned long_burst = 50;

  /// Runs one burst and a wait. Returns how many of its commands were held.
  unsigned span(unsigned commands, double held_us = 1, double passed_us = 3,
                std::uint64_t key = 1) {
    unsigned held = 0;
    for (unsigned i = 0; i < commands; ++i) held += policy.should_hold(key) ? 1 : 0;
    policy.end_burst();
    const double began_us = now_us;
    now_us += held * held_us + (commands - held) * passed_us;
    policy.note_wait(began_us);
    return held;
  }

  /// Returns how many of that many spans were held.
  unsigned held_spans(unsigned spans, double held_us, double passed_us, std::uint64_t key = 1) {
    unsigned held = 0;
    for (unsigned i = 0; i < spans; ++i)
      held += span(long_burst, held_us, passed_us, key) > 0 ? 1 : 0;
    return held;
  }

  static inline double now_us = 0;
  Histories histories{};
  HoldPolicy policy{histories, command_us, [] { return now_us; }};
};

TEST_F(RunHoldPolicy, NeverHoldsShortBursts) {
  for (int i = 0; i < 100; ++i) ASSERT_EQ(span(HoldPolicy::min_burst - 1), 0);
}

TEST_F(RunHoldPolicy, ExpectsABurstToBeLikeTheLastThatBeganAsItDoes) {
  EXPECT_EQ(span(long_burst), long_burst - HoldPolicy::min_burst);
  EXPECT_EQ(span(long_burst), long_burst);
  EXPECT_EQ(span(1, 1, 3, 2), 0);
  EXPECT_EQ(span(1), 1);
  EXPECT_EQ(span(1), 0);
}

TEST_F(RunHoldPolicy, WorkIsWorthHoldingOnceThereHasBeenMuchOfItOrItHasTakenLong) {
  const auto is_worth_holding = [&](std::uint64_t key) {
    policy.should_hold(key);
    const bool is_worth = policy.is_worth_holding();
    policy.end_burst();
    policy.note_wait(now_us);
    return is_worth;
  };
  span(hold_limits::commands_before_holding - long_burst, 1, 1, 1);
  EXPECT_FALSE(is_worth_holding(1));
  span(long_burst, 1, 1, 1);
  EXPECT_TRUE(is_worth_holding(1));

  EXPECT_FALSE(is_worth_holding(2));
  span(8, 1000, 1000, 3);
  EXPECT_TRUE(is_worth_holding(3));
}

TEST_F(RunHoldPolicy, ASlowRunMarksWorkAsWorthHoldingOnlyIfTheLastWasNotQuick) {
  constexpr float slow_us = 1000;
  histories[1].first_us_last_run = 1;
  span(8, slow_us, slow_us, 1);
  EXPECT_EQ(histories[1].is_worth_holding, 0);

  histories[2].first_us_last_run = slow_us;
  span(8, 1, 1, 2);
  EXPECT_EQ(histories[2].is_worth_holding, 0);

  histories[3].first_us_last_run = slow_us;
  span(8, slow_us, slow_us, 3);
  EXPECT_EQ(histories[3].is_worth_holding, 1);
}

TEST_F(RunHoldPolicy, NeedsNoTrialIfPassingThroughCouldNotBeFaster) {
  EXPECT_EQ(held_spans(1000, command_us / 2, 3), 1000);
}

TEST_F(RunHoldPolicy, LosesLessThanThreePercentToTheBetterWay) {
  constexpr unsigned spans = 2000;
  constexpr double passed_us = 4;
  std::uint64_t key = 0;
  for (const double held_us : {1.6, 2.0, 3.5, 3.95, 4.05, 4.5, 8.0}) {
    const double began_us = now_us;
    held_spans(spans, held_us, passed_us, ++key);
    EXPECT_LT(now_us - began_us, 1.03 * spans * long_burst * std::min(held_us, passed_us))
        << held_us;
  }
}

TEST_F(RunHoldPolicy, ChangesItsMindWhenTheProgramChanges) {
  held_spans(100, 5, 4);
  EXPECT_LT(held_spans(100, 5, 4), 20);
  held_spans(1000, 2, 4);
  EXPECT_GT(held_spans(100, 2, 4), 80);
}

TEST_F(RunHoldPolicy, DoesNotJudgeHoldingBySpansThatWereDiscarded) {
  for (int i = 0; i < 100; ++i) {
    policy.should_hold(1);
    policy.discard_span();
    ASSERT_GT(span(long_burst, 100, 3), 0);
  }
}

TEST_F(RunHoldPolicy, PutsOnlyTheFirstTrialOffWhenItExpectsAGain) {
  const auto spans_before_trial = [&](std::uint64_t key, bool expects_gain) {
    unsigned spans = 0;
    for (; spans < 1000 && span(long_burst, 2, 2.1, key) > 0; ++spans) {
      if (expects_gain) policy.expect_gain();
    }
    while (span(long_burst, 2, 2.1, key) == 0) continue;
    return spans;
  };
  EXPECT_EQ(spans_before_trial(1, false), 4);
  EXPECT_EQ(spans_before_trial(2, true), 64);
  EXPECT_EQ(spans_before_trial(2, true), spans_before_trial(1, false));
}

TEST_F(RunHoldPolicy, StartsFromWhatAnEarlierRunLearned) {
  held_spans(30, 8, 4);
  EXPECT_FALSE((HoldPolicy{histories, command_us, [] { return now_us; }}.should_hold(1)));
  held_spans(30, 1, 4, 2);
  EXPECT_TRUE((HoldPolicy{histories, command_us, [] { return now_us; }}.should_hold(2)));
}

}  // namespace
}  // namespace corun::run
