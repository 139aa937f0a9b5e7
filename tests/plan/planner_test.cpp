#include "plan/planner.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <bitset>

#include "plan/candidates.hpp"
#include "plan/example.hpp"
#include "plan/report.hpp"
#include "support/random_accesses.hpp"
#include "support/seeds.hpp"

namespace corun::plan {
namespace {

using Batch = Choice::Batch;
using graph::Mode;
using ::testing::HasSubstr;

/// Fails unless every task runs once, and after each earlier task that it conflicts with.
void check_order(const Schedule& schedule, const graph::Accesses& accesses) {
  using Steps = std::bitset<128>;
  std::vector<Steps> before(schedule.steps.size());
  std::vector<Steps> streams(schedule.streams);
  std::vector<int> step_of(accesses.tasks(), -1);
  for (std::size_t index = 0; index < schedule.steps.size(); ++index) {
    const Step& step = schedule.steps[index];
    ASSERT_LT(step.stream, schedule.streams);
    const bool starts_stream = step.stream != 0 && streams[step.stream].none();
    ASSERT_TRUE(!starts_stream || step.wait_count > 0 || schedule.needs_fork);
    for (const std::uint32_t other : schedule.waits_of(step)) {
      ASSERT_TRUE(other < index && schedule.steps[other].signals);
      streams[step.stream] |= Steps{before[other]}.set(other);
    }
    before[index] = streams[step.stream];
    streams[step.stream].set(index);
    for (const std::uint32_t task : schedule.tasks_of(step)) {
      ASSERT_EQ(std::exchange(step_of[task], static_cast<int>(index)), -1);
    }
  }
  ASSERT_TRUE(std::ranges::is_sorted(schedule.steps, {}, &Step::level));
  const testing::Oracle oracle{accesses};
  for (std::uint32_t task = 0; task < accesses.tasks(); ++task) {
    ASSERT_NE(step_of[task], -1);
    for (std::uint32_t earlier = 0; earlier < task; ++earlier) {
      ASSERT_TRUE(!oracle.conflict(earlier, task) || before[step_of[task]][step_of[earlier]]);
      ASSERT_TRUE(!oracle.conflict(earlier, task) ||
                  schedule.steps[step_of[earlier]].level < schedule.steps[step_of[task]].level);
    }
  }
}

TEST(Planner, EveryChoiceKeepsEveryDependency) {
  for (unsigned seed = 0; seed < testing::seeds(100); ++seed) {
    SCOPED_TRACE(seed);
    Example work;
    work.slot_bytes = seed % 2 == 0 ? 20000 : 0;
    work.configs[2].batching = KernelConfig::Batching::refused;
    work.accesses = testing::random_accesses(seed, {100, 20 + 5 * seed, {64}, seed % 3});
    std::mt19937 random{seed};
    for (int i = 0; i < 100; ++i) {
      const auto kind =
          random() % 3 == 0 ? static_cast<Task::Kind>(random() % 7) : Task::Kind::launch;
      work.tasks.push_back({kind, static_cast<std::uint32_t>(random() % 3), 1 + random() % 10000});
    }
    for (const unsigned streams : {1, 4})
      check_order(work.schedule({.streams = streams, .as_given = true}), work.accesses);
    for (const Batch batch : {Batch::none, Batch::small, Batch::all, Batch::every}) {
      for (const unsigned streams : {1, 3, 32})
        check_order(work.schedule({batch, streams}), work.accesses);
    }
  }
}

TEST(Planner, AChainForEachOfManyImagesBecomesThreeLaunches) {
  Example work;
  for (std::uint32_t i = 0; i < 3000; ++i) work.launch(i % 3, i / 3);
  const Schedule schedule = work.guess();
  ASSERT_EQ(schedule.steps.size(), 3);
  EXPECT_EQ(schedule.batched_launches, 3000);
  EXPECT_EQ(schedule.streams, 1);
}

TEST(Planner, StepsShareALevelUnlessTheOrderIsKept) {
  Example work;
  for (std::uint32_t i = 0; i < 300; ++i) work.launch(i % 3, i / 3);
  EXPECT_EQ(work.schedule({}).steps.back().level, 2);
  EXPECT_EQ(work.schedule({.as_given = true}).steps.back().level, 299);
}

TEST(Planner, IndependentChainsNeedNoEvents) {
  Example work;
  for (std::uint32_t i = 0; i < 300; ++i) work.launch(i % 3, i / 3);
  const Schedule schedule = work.schedule({Batch::none, 8});
  EXPECT_EQ(schedule.streams, 8);
  EXPECT_TRUE(schedule.waits.empty());
}

TEST(Planner, ALargeLaunchGoesFirstAndAloneBesideTheBatch) {
  Example work;
  for (std::uint32_t i = 0; i < 50; ++i) work.launch(0, i);
  work.launch(0, 50, 100000);
  const Schedule schedule = work.guess();
  ASSERT_EQ(schedule.steps.size(), 2);
  EXPECT_THAT(schedule.tasks_of(schedule.steps[0]), ::testing::ElementsAre(50));
  EXPECT_TRUE(schedule.steps[1].batch);
  EXPECT_EQ(schedule.streams, 2);
}

TEST(Planner, NoBatchExceedsTheLargestGrid) {
  Example work;
  for (std::uint32_t i = 0; i < 9; ++i) work.launch(0, i, std::uint64_t{1} << (i == 4 ? 33 : 29));
  const Schedule schedule = work.schedule({Batch::every});
  EXPECT_EQ(schedule.batched_launches, 8);
  for (const Step& step : schedule.steps) EXPECT_EQ(step.count, step.batch ? 2 : 1);
}

TEST(Planner, SlicesOfOneAllocationShareABatchButNotTwoStreams) {
  Example work;
  for (std::uint32_t i = 0; i < 10; ++i) {
    work.launch(0, i);
    work.stream_accesses.add({0, 80, Mode::write});
    work.stream_accesses.end_task();
  }
  EXPECT_EQ(work.schedule({Batch::small, 8}).steps.size(), 1);
  EXPECT_EQ(work.schedule({Batch::none, 8}).streams, 1);
}

TEST(Planner, UploadKernelDownloadForEachImageBecomesAPipeline) {
  Example work;
  work.slot_bytes = 1 << 20;
  for (std::uint32_t i = 0; i < 300; ++i) {
    work.launch(0, i / 3);
    if (i % 3 != 1)
      work.tasks.back() = {i % 3 == 0 ? Task::Kind::upload : Task::Kind::download, 0, 100000};
  }
  const Schedule schedule = work.guess();
  ASSERT_EQ(schedule.steps.size(), 30);
  EXPECT_TRUE(schedule.waits.empty());
  for (std::size_t i = 0; i < 30; ++i) {
    EXPECT_EQ(schedule.steps[i].count, 10);
    EXPECT_EQ(schedule.steps[i].batch, i % 3 == 1);
    EXPECT_EQ(schedule.steps[i].stream, i / 3 % 4);
  }
}

TEST(Planner, PinnedUploadsKeepAStreamWhichTheLastJobThenTakes) {
  Example work;
  for (std::uint32_t i = 0; i < 4; ++i) {
    work.launch(0, i / 2);
    if (i % 2 == 0) work.tasks.back() = {Task::Kind::pinned_upload, 0, 100000};
  }
  const Schedule schedule = work.schedule({.streams = 4, .as_given = true});
  std::vector<std::uint32_t> streams;
  streams.reserve(schedule.steps.size());
  for (const Step& step : schedule.steps) streams.push_back(step.stream);
  EXPECT_THAT(streams, ::testing::ElementsAre(0, 1, 0, 0));
  EXPECT_FALSE(schedule.needs_fork);
}

TEST(Planner, NoCandidateIsAGraphIfTheHostTakesPart) {
  Example work;
  work.launch(0, 0);
  work.launch(1, 1);
  const auto is_graph = [](const Candidate& candidate) { return candidate.choice.graph; };
  EXPECT_TRUE(std::ranges::any_of(candidates(work.context(true)), is_graph));
  work.tasks[1].kind = Task::Kind::call;
  EXPECT_TRUE(std::ranges::none_of(candidates(work.context(true)), is_graph));
}

TEST(Planner, ManyUnbatchedLaunchesMayTryKeptGraphsButAPipelineMayNot) {
  const auto is_graph = [](const Candidate& candidate) { return candidate.choice.graph; };
  Example work;
  for (int i = 0; i < 4; ++i) work.launch(0, 0);
  EXPECT_TRUE(std::ranges::none_of(candidates(work.context()), is_graph));
  for (int i = 0; i < 40; ++i) work.launch(0, 0);
  EXPECT_TRUE(std::ranges::any_of(candidates(work.context()), is_graph));
  work.slot_bytes = 4 << 20;
  for (const int i : {0, 10, 20})
    work.tasks[i] = {.kind = Task::Kind::pinned_upload, .size = 4 << 20};
  EXPECT_TRUE(std::ranges::none_of(candidates(work.context()), is_graph));
}

TEST(Planner, AFewShortLaunchesStartOnOneStreamAndMayTryMore) {
  Example work;
  work.launch(0, 0);
  work.launch(1, 1);
  work.configs[0].is_short = true;
  EXPECT_EQ(work.guess().streams, 2U);
  work.configs[1].is_short = true;
  EXPECT_EQ(work.guess().streams, 1U);
  EXPECT_TRUE(std::ranges::any_of(candidates(work.context()), [](const Candidate& candidate) {
    return candidate.choice.streams == 2;
  }));
  work.tasks[1].size = 2 * work.configs[1].resident_blocks;
  EXPECT_EQ(work.guess().streams, 2U);
}

TEST(Planner, APipelineIsNotTriedOnOneStream) {
  const auto has_one_stream = [](const Candidate& candidate) {
    return candidate.choice.streams == 1;
  };
  Example work;
  for (std::uint32_t i = 0; i < 6; ++i) work.launch(0, i / 2);
  EXPECT_TRUE(std::ranges::any_of(candidates(work.context()), has_one_stream));
  work.slot_bytes = 4 << 20;
  for (const int i : {0, 2, 4})
    work.tasks[i] = {.kind = Task::Kind::pinned_upload, .size = 4 << 20};
  EXPECT_TRUE(std::ranges::none_of(candidates(work.context()), has_one_stream));
}

TEST(Planner, TheSignatureIgnoresAddressesAndSmallChangesOfSize) {
  const auto signature = [](std::uint32_t config, std::uint64_t first_slot, std::uint64_t blocks) {
    Example work;
    for (std::uint32_t i = 0; i < 10; ++i) work.launch(config, first_slot + i, blocks);
    return work.context().level_groups.signature(work.configs);
  };
  EXPECT_EQ(signature(0, 0, 80), signature(0, 500, 85));
  EXPECT_NE(signature(0, 0, 80), signature(0, 0, 400));
  EXPECT_NE(signature(0, 0, 80), signature(1, 0, 80));
}

TEST(Planner, TheReportSaysWhyEachKernelIsNotBatched) {
  Example work;
  work.configs[1].batching = KernelConfig::Batching::refused;
  work.configs[1].reason = "it uses clusters";
  for (std::uint32_t i = 0; i < 12; ++i) work.launch(i % 3, i, i % 3 == 2 ? 100000 : 10);
  const std::string said = report(work.context(), {}, work.guess(), {}, nullptr, false, "stream");
  EXPECT_THAT(said, HasSubstr("a: 4 launches of 256 threads a block\n    4 in 1 batch"));
  EXPECT_THAT(said, HasSubstr("4 not batched: it uses clusters"));
  EXPECT_THAT(said, HasSubstr("4 not batched: each fills the device"));
}

TEST(Report, SaysWhatRanAfterAFallback) {
  Example work;
  for (std::uint64_t slot = 0; slot < 4; ++slot) work.launch(0, slot);
  const Schedule schedule = work.schedule({.batch = Choice::Batch::small, .graph = true});
  const auto said = [&](const Fallbacks& fallbacks) {
    return report(work.context(true), {}, schedule, fallbacks, nullptr, true, "stream");
  };
  EXPECT_THAT(said({}), HasSubstr(": batched, in a graph of 1 branch."));
  EXPECT_THAT(said({}), ::testing::Not(HasSubstr("Fallback")));
  EXPECT_THAT(said({"it is too large"}), HasSubstr(": batched, on 1 stream."));
  EXPECT_THAT(said({"it is too large"}), HasSubstr("ran without one: it is too large."));
  EXPECT_THAT(said({{}, 4, "memory is full"}), HasSubstr(": a graph of 1 branch."));
  EXPECT_THAT(said({{}, 4, "memory is full"}),
              HasSubstr("4 launches of those batches ran one by one"));
}

}  // namespace
}  // namespace corun::plan
