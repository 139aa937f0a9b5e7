#include "plan/batch_speeds.hpp"

#include <gtest/gtest.h>

namespace corun::plan {
namespace {

struct Course {
  int samples = 0;
  int slower_windows = 0;
};

/// Plays windows of 100 launches, in whose samples a batch takes `ratio` times as long.
Course follow_advice(BatchSpeeds& speeds, int windows, bool may_be_slower, double ratio) {
  Course course;
  for (int i = 0; i < windows; ++i) {
    const auto [slower, wants_sample] = speeds.advise(1, 100, may_be_slower, true);
    course.slower_windows += slower ? 1 : 0;
    course.samples += wants_sample ? 1 : 0;
    if (wants_sample) speeds.record(1, {4, {40 * ratio, 0}, {40, 0}, 1, 0});
  }
  return course;
}

TEST(BatchSpeeds, OneOffWorkIsNotSampledAndAFastBatchRarely) {
  BatchSpeeds speeds;
  EXPECT_EQ(follow_advice(speeds, 2, false, 0.1).samples, 0);
  const Course course = follow_advice(speeds, 1000, false, 0.1);
  EXPECT_EQ(course.samples, 2);
  EXPECT_EQ(course.slower_windows, 0);
}

TEST(BatchSpeeds, ASlowBatchIsGivenUpAfterThreeWindows) {
  BatchSpeeds speeds;
  const Course course = follow_advice(speeds, 1000, false, 10);
  EXPECT_EQ(course.slower_windows, 997);
  EXPECT_LE(course.samples, 4);
}

TEST(BatchSpeeds, ASuspectIsNotBatchedUntilASampleClearsIt) {
  BatchSpeeds slow;
  EXPECT_EQ(follow_advice(slow, 30, true, 10).slower_windows, 30);
  BatchSpeeds fast;
  EXPECT_EQ(follow_advice(fast, 30, true, 1.1).slower_windows, 1);
}

TEST(BatchSpeeds, OneNoisySampleIsSoonMadeGood) {
  BatchSpeeds speeds;
  follow_advice(speeds, 3, false, 3);
  EXPECT_LE(follow_advice(speeds, 100, false, 0.1).slower_windows, 4);
}

TEST(BatchSpeeds, TheTimeThatTheHostTakesToEnqueueCountsOnlyAgainstSeparateLaunches) {
  using Times = BatchSpeeds::Sample::Times;
  const auto is_slower = [](Times batch, Times separate) {
    BatchSpeeds speeds;
    speeds.record(1, {40, batch, separate, 5, 2});
    return speeds.advise(1, 100, false, false).slower;
  };
  EXPECT_TRUE(is_slower({200, 5}, {16, 8}));
  EXPECT_FALSE(is_slower({200, 150}, {16, 8}));
  EXPECT_FALSE(is_slower({200, 5}, {16, 40}));
  EXPECT_TRUE(is_slower({2000, 150}, {16, 40}));
}

TEST(BatchSpeeds, ABatchHasToLoseThreeNoisySamplesInARow) {
  BatchSpeeds speeds;
  const auto advice_after = [&](double ratio) {
    speeds.record(1, {4, {40 * ratio, 0}, {40, 0}, 1, 0, true});
    return speeds.advise(1, 100, false, true);
  };
  follow_advice(speeds, 2, false, 0.1);
  for (const double last : {0.1, 10.0}) {
    EXPECT_FALSE(advice_after(10).slower);
    EXPECT_FALSE(advice_after(10).slower);
    EXPECT_EQ(advice_after(last).slower, last > 1);
  }
}

TEST(BatchSpeeds, ANoisyLossIsSampledAgainInTheNextWindow) {
  BatchSpeeds speeds;
  follow_advice(speeds, 2, false, 0.1);
  ASSERT_TRUE(speeds.advise(1, 100, false, true).wants_sample);
  speeds.record(1, {4, {400, 0}, {40, 0}, 1, 0, true});
  EXPECT_TRUE(speeds.advise(1, 100, false, true).wants_sample);
}

TEST(BatchSpeeds, OneSampleIsUnderWayAtATime) {
  BatchSpeeds speeds;
  EXPECT_FALSE(speeds.advise(1, 100, true, false).wants_sample);
  EXPECT_TRUE(speeds.advise(1, 100, true, true).wants_sample);
  EXPECT_FALSE(speeds.advise(1, 100, true, true).wants_sample);
  speeds.cancel(1);
  EXPECT_TRUE(speeds.advise(1, 100, true, true).wants_sample);
}

}  // namespace
}  // namespace corun::plan
