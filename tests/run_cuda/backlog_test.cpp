#include "tools/run/cuda/backlog.hpp"

#include <gtest/gtest.h>

namespace corun::run::cuda {
namespace {

/// Gives a backlog a stream whose work ends at a made-up time, on a clock of its own.
class RunBacklog : public ::testing::Test {
 protected:
  static constexpr std::size_t window = hold_limits::driver_queue / 4;
  static constexpr double us_to_ask = 100;

  void give(unsigned windows, const void* to) {
    for (unsigned i = 0; i < windows; ++i) backlog.note_window(to, window);
  }

  /// Returns how long the backlog waited for a stream that needs `busy_us` more.
  double wait(double busy_us, double done_after_us = 1e9) {
    const double began_us = now_us;
    backlog.wait([&] { return (now_us += us_to_ask) >= began_us + busy_us; },
                 [&] { return now_us >= began_us + done_after_us; });
    return now_us - began_us;
  }

  static inline double now_us = 0;
  const int stream = 0;
  const int other_stream = 0;
  Backlog backlog{[] { return now_us; }};
};

TEST_F(RunBacklog, WaitsOnlyWhereTheDriverWouldHaveBlocked) {
  give(3, &stream);
  EXPECT_EQ(wait(1000), 0);
  give(1, &stream);
  EXPECT_EQ(wait(1000), 1000);
  give(2, &stream);
  EXPECT_EQ(wait(1000), 0) << "the stream was idle two windows ago";
  give(1, &stream);
  EXPECT_EQ(wait(1000, 300), 300);
}

TEST_F(RunBacklog, CountsAfreshInAnotherStreamOrBurst) {
  give(3, &stream);
  give(1, &other_stream);
  EXPECT_EQ(wait(1000), 0);
  give(3, &other_stream);
  give(8, nullptr);
  EXPECT_EQ(wait(1000), 0);
}

TEST_F(RunBacklog, WaitsOnlyOnceForWorkThatDoesNotEnd) {
  give(4, &stream);
  EXPECT_NEAR(wait(1e8), 1e6, 2 * us_to_ask);
  give(4, &stream);
  EXPECT_EQ(wait(1e8), 0);
}

}  // namespace
}  // namespace corun::run::cuda
