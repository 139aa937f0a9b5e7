// The host's side of staging and of map, which needs no device.

#include <gtest/gtest.h>

#include <cstring>
#include <latch>
#include <numeric>
#include <thread>

#include "hal/staging.hpp"
#include "runtime/map/load_balancer.hpp"
#include "runtime/map/profile.hpp"
#include "support/worker.hpp"

namespace corun::detail {
namespace {

TEST(ThreadPool, RunsEachIndexOnceForSeveralCallers) {
  ThreadPool thread_pool{4};
  const auto count_up = [&] {
    std::vector<int> counts(50);
    for (int round = 0; round < 300; ++round)
      thread_pool.run(counts.size(), [&](std::size_t i) { ++counts[i]; });
    EXPECT_EQ(counts, std::vector<int>(50, 300));
  };
  std::thread other{count_up};
  count_up();
  other.join();
}

TEST(ThreadPool, HandsOnAnExceptionAndGoesOn) {
  ThreadPool thread_pool{4};
  EXPECT_THROW(thread_pool.run(100, [](std::size_t) { throw std::out_of_range{"no"}; }),
               std::out_of_range);
  std::atomic<int> calls = 0;
  thread_pool.run(100, [&](std::size_t) { ++calls; });
  EXPECT_EQ(calls, 100);
}

TEST(Worker, StartsMoreThreadsForJobsThatWaitAndRunsAllBeforeItEnds) {
  constexpr int threads = 3;
  std::latch all_posted{1};
  std::latch all_running{threads};
  std::atomic<int> done = 0;
  {
    Worker worker{threads};
    for (int i = 0; i < threads; ++i) worker.post([&] { all_posted.wait(); });
    for (int i = 0; i < threads; ++i) worker.post([&] { all_running.arrive_and_wait(); });
    for (int i = 0; i < 100; ++i) worker.post([&] { ++done; });
    all_posted.count_down();
  }
  EXPECT_EQ(done, 100);
}

TEST(StagedCopy, PacksAndUnpacksPiecesAcrossThreads) {
  std::vector<char> source(2'000'000);
  std::iota(source.begin(), source.end(), 0);
  std::vector<char> target(source.size());
  std::vector<std::byte> slot(source.size() + 4096);
  ThreadPool thread_pool{4};
  for (const bool upload : {true, false}) {
    StagedCopy staged{upload};
    for (std::size_t at = 0, size = 1; at < source.size();
         at += size, size = std::min(3 * size, source.size() - at)) {
      const Endpoint host{place_of(upload ? &source[at] : &target[at]), Endpoint::Memory::pageable};
      const Endpoint device{{nullptr, 4096 + 7 * at}, Endpoint::Memory::device};
      staged.add({upload ? device : host, upload ? host : device, size});
    }
    for (const auto& piece : staged.pieces()) EXPECT_EQ(piece.offset % 16, piece.device.at % 16);
    staged.move(slot.data(), thread_pool);
  }
  EXPECT_TRUE(target == source);
}

TEST(SlotRing, MakesDoWithTheSlotsThatPinnedMemoryAllowed) {
  SlotRing<int> ring{{100, 8}};
  int made = 0;
  const auto two_only = [&](std::size_t) {
    return made < 2 ? std::optional{made++} : std::nullopt;
  };
  for (int i = 0; i < 6; ++i) EXPECT_EQ(*ring.next(50, two_only), i % 2);
  EXPECT_EQ(SlotRing<int>({100, 8}).next(50, two_only), nullptr);
}

TEST(SlotRing, MakesNoMoreSlotsThanAreUsedBetweenTwoRewinds) {
  SlotRing<int> ring{{100, 8}};
  int made = 0;
  for (int i = 0; i < 12; ++i) {
    if (i % 3 == 0) ring.rewind();
    EXPECT_EQ(*ring.next(50, [&](std::size_t) { return std::optional{made++}; }), i % 3);
  }
}

/// The time of a whole race between sides of made-up speeds, over that of the faster one alone.
double cost_of_racing(double device_rate, double host_rate) {
  constexpr std::size_t rows = std::size_t{1} << 29;
  const auto time = [&](const LoadBalancer::Turn& turn) {
    return 100 + static_cast<double>(turn.rows) /
                     (turn.side == LoadBalancer::device ? device_rate : host_rate);
  };
  LoadBalancer balancer{rows};
  double total = 0;
  std::size_t dealt = 0;
  while (!balancer.finished()) {
    const LoadBalancer::Turn turn = balancer.next();
    balancer.record(turn, time(turn));
    total += time(turn);
    dealt += turn.rows;
  }
  EXPECT_EQ(dealt, rows);
  return total / std::min(time({LoadBalancer::device, rows}), time({LoadBalancer::host, rows}));
}

TEST(LoadBalancer, CostsLittleWhicheverSideIsFaster) {
  for (const double ratio : {1.0, 1.2, 2.5, 10.0, 200.0}) {
    EXPECT_LT(cost_of_racing(5000, 5000 / ratio), 1.08) << ratio;
    EXPECT_LT(cost_of_racing(5000 / ratio, 5000), 1.08) << ratio;
  }
}

TEST(LoadBalancer, FindsAFasterSideThatIsSlowToStart) {
  LoadBalancer balancer{std::size_t{1} << 29};
  while (!balancer.finished()) {
    const LoadBalancer::Turn turn = balancer.next();
    const auto rows = static_cast<double>(turn.rows);
    balancer.record(turn,
                    turn.side == LoadBalancer::device ? 900 + rows / 16000 : 10 + rows / 8000);
  }
  EXPECT_EQ(balancer.faster(), LoadBalancer::device);
}

TEST(MapProfile, LastsUntilMeasuringAgainIsCheap) {
  MapProfile profile{.measured_us = 900, .best_us = 900};
  int maps = 1;
  while (profile.holds_after(500)) ++maps;
  EXPECT_EQ(maps, 80);  // Then the 400 us that measuring cost are 1% of the time.
}

TEST(MapProfile, EndsWhenAMapIsMuchSlower) {
  EXPECT_FALSE((MapProfile{.measured_us = 900, .best_us = 900}.holds_after(2000)));
}

}  // namespace
}  // namespace corun::detail
