// The benchmark's method, on a device made of a vector.

#include <algorithm>
#include <functional>
#include <numeric>
#include <set>
#include <stdexcept>
#include <utility>

#include <gmock/gmock.h>

#include "bench/apps/models.hpp"
#include "bench/measure.hpp"
#include "bench/sample.hpp"

namespace corun::bench {
namespace {

using testing::ElementsAre;

Workload make(std::string_view name) {
  return std::ranges::find(recipes(), name, &Recipe::name)->make();
}

/// Writes each launch's seed to its array, and then lets `spoil` at the memory.
class Writer final : public Variant {
 public:
  using Spoil = std::function<void(std::vector<Word>& memory, const std::vector<Word>& before)>;

  Writer(std::string name, Group group, std::vector<Word>& memory, Spoil spoil)
      : Variant{std::move(name), group}, memory_{memory}, spoil_{std::move(spoil)} {}

  void submit(Launches launches) override {
    const std::vector<Word> before = memory_;
    std::vector<Word>& order = orders.emplace_back();
    for (const Launch& launch : launches) order.push_back(memory_[launch.dst] = launch.seed);
    if (spoil_) spoil_(memory_, before);
  }
  void wait() override {}

  std::vector<std::vector<Word>> orders;

 private:
  std::vector<Word>& memory_;
  Spoil spoil_;
};

class HostRig final : public Rig {
 public:
  Variants native_variants() override { return {}; }
  void submit(Queue& /*queue*/, Launches /*launches*/) override {}
  void wipe_outputs() override { std::ranges::fill(memory, wiped); }
  std::span<const Word> read_outputs() override { return memory; }

  std::vector<Word> memory;
};

class BenchMethod : public testing::Test {
 protected:
  Writer& enter(const char* name, Group group, Writer::Spoil spoil = {}) {
    variants_.push_back(std::make_unique<Writer>(name, group, rig_.memory, std::move(spoil)));
    return dynamic_cast<Writer&>(*variants_.back());
  }

  Result run() {
    // With days to spend, only the counts end a phase.
    const Effort effort{.warm_up_runs = 7,
                        .warm_up_us = 1e12,
                        .timed_runs = 20,
                        .timed_us = 1e12,
                        .min_timed_runs = 1};
    const Workload workload = make("chains-short");
    rig_.memory.resize(workload.arrays.size());
    return measure(workload, rig_, variants_, effort);
  }

 private:
  HostRig rig_;
  Variants variants_;
};

void skip_a_launch(std::vector<Word>& memory, const std::vector<Word>& before) {
  memory.back() = before.back();
}

TEST_F(BenchMethod, GivesEveryVariantTheSameOrdersAndNoneTwice) {
  const Writer& native = enter("serial", Group::native);
  const Writer& ours = enter("corun", Group::corun);
  const Result result = run();
  EXPECT_TRUE(result.verified());
  EXPECT_TRUE(result.ratio(Group::native, Group::corun));
  EXPECT_EQ(result.timings.at(1).warm_up_runs, 7U);
  EXPECT_EQ(result.timings.at(1).timed_runs, 20U);
  EXPECT_EQ(std::vector(native.orders.begin() + 1, native.orders.end()),
            ours.orders);  // After the reference.
  EXPECT_EQ(std::set(ours.orders.begin(), ours.orders.end()).size(), 27U);
}

TEST_F(BenchMethod, OneWrongBitWithholdsThatTimeAndEveryRatio) {
  enter("serial", Group::native);
  enter("flips", Group::native, [](auto& memory, const auto&) { memory[500] ^= 1U; });
  enter("corun", Group::corun);
  const Result result = run();
  EXPECT_FALSE(result.verified());
  EXPECT_THAT(result.wrong, ElementsAre("flips"));
  EXPECT_EQ(result.timings.size(), 2U);
  EXPECT_FALSE(result.ratio(Group::native, Group::corun));
}

TEST_F(BenchMethod, NoVariantPassesOnWhatAnotherWrote) {
  enter("serial", Group::native);
  enter("corun", Group::corun, skip_a_launch);
  EXPECT_THAT(run().wrong, ElementsAre("corun"));
}

TEST_F(BenchMethod, RefusesAReferenceThatLeavesOutputUnwritten) {
  enter("serial", Group::native, skip_a_launch);
  EXPECT_THROW(run(), std::runtime_error);
}

TEST(BenchPercentile, IsTheNearestRankOfAHundredRunsOrMore) {
  std::vector<Sample> samples;
  for (int us = 200; us > 101; --us) samples.push_back({0, static_cast<double>(us)});
  EXPECT_FALSE(percentile_99(samples));
  samples.push_back({0, 101});
  EXPECT_EQ(percentile_99(samples), 199);
}

// The counts that torchvision publishes for these models.
TEST(BenchWorkloads, TheModelsHaveTheirRealSizes) {
  const auto total = [](const apps::TensorSizes& sizes) {
    return std::pair{sizes.size(), std::reduce(sizes.begin(), sizes.end())};
  };
  EXPECT_THAT(total(apps::efficientnet_b1()), testing::Pair(301, 7'794'184));
  EXPECT_THAT(total(apps::resnet_101()), testing::Pair(314, 44'549'160));
}

TEST(BenchWorkloads, CuttingKeepsWholeJobsAndOnlyTheirArrays) {
  Workload workload = make("images-stages");
  workload.cut_at(1);
  EXPECT_EQ(workload.jobs.size(), 1U);
  EXPECT_EQ(workload.arrays.size(), 4U);
}

TEST(BenchWorkloads, ShufflingKeepsAJobsStagesTogetherAndInOrder) {
  const std::vector<Launch> launches = make("images-stages").shuffled(3);
  ASSERT_EQ(launches.size(), 3000U);
  for (std::size_t i = 0; i < launches.size(); ++i) {
    ASSERT_EQ(launches[i].job, i / 3);
    ASSERT_EQ(launches[i].kernel, static_cast<KernelId>(i % 3));
    ASSERT_TRUE(i % 3 == 0 || launches[i].src == launches[i - 1].dst);
  }
}

}  // namespace
}  // namespace corun::bench
