#include "plan/schedule_cache.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <set>

#include "plan/example.hpp"

namespace corun::plan {
namespace {

Example eight_launches(std::uint64_t first_slot = 0) {
  Example example;
  for (std::uint64_t i = 0; i < 8; ++i) example.launch(0, first_slot + i);
  return example;
}

/// Enough of a schedule to tell these apart: each step's number of tasks and its level.
auto key(const Schedule& schedule) {
  std::vector<std::array<std::uint32_t, 3>> steps;
  steps.reserve(schedule.steps.size());
  for (const Step& step : schedule.steps) steps.push_back({step.count, step.level, step.stream});
  return steps;
}

TEST(ScheduleCache, PlanAfreshWhateverAGlanceMisses) {
  using Change = std::function<void(Example&)>;
  const auto all_of_one_buffer = [](Example& e) {
    e.configs[0].batching = KernelConfig::Batching::refused;
    for (std::size_t i = 0; i < e.tasks.size(); ++i) {
      e.stream_accesses.add({0, 64, graph::Mode::write});
      e.stream_accesses.end_task();
    }
  };
  const auto one_conflict = [](Example& e) {
    e = {};
    for (const std::uint64_t slot : {0, 1, 2, 2, 4, 5, 6, 7}) e.launch(0, slot);
  };
  const Change refused = [](Example& e) {
    e.configs[0].batching = KernelConfig::Batching::refused;
  };
  const Change nothing = [](Example&) {};
  const std::pair<Change, Change> cases[] = {
      {nothing, one_conflict},
      {nothing, refused},
      {refused, all_of_one_buffer},
      {all_of_one_buffer, refused},
      {nothing, [](Example& e) { e.tasks[3].config = 1; }},
      {nothing, [](Example& e) { e.tasks[3].size = 1'000'000; }},
      {nothing, [](Example& e) { e.tasks[3].kind = Task::Kind::fill; }},
      {nothing, [](Example& e) { e.configs[0].max_allocations = 3; }},
      {nothing, [](Example& e) { e.configs[0].resident_blocks = 1; }}};

  const Choice choice{.batch = Choice::Batch::small, .streams = 4};
  int number = 0;
  for (const auto& [before, after] : cases) {
    SCOPED_TRACE(number++);
    Planner planner;
    ScheduleCache schedule_cache;
    const auto plan = [&](const Change& change, int times) {
      Example example = eight_launches();
      change(example);
      for (int i = 0; i < times; ++i) {
        CachedSchedule& cached = schedule_cache.find(example.input());
        cached.group(planner, example.input());
        EXPECT_EQ(key(cached.schedule(planner, example.input(), choice)),
                  key(example.schedule(choice)));
      }
      return key(example.schedule(choice));
    };
    const auto first = plan(before, 3);
    EXPECT_NE(first, plan(after, 1));
  }
}

TEST(ScheduleCache, OnlySmallTasksOfDifferentKindsAreTooShortToPlan) {
  using enum Task::Kind;
  const auto is_too_short = [](const std::vector<Task>& tasks) {
    return is_too_short_to_plan(tasks);
  };
  EXPECT_TRUE(is_too_short({{upload, 0, 1 << 30}}));
  EXPECT_TRUE(is_too_short({{upload, 0, 64}, {launch, 0, 1 << 30}, {download, 0, 64}}));
  EXPECT_FALSE(is_too_short({{launch, 0, 1}, {launch, 1, 1}}));
  EXPECT_FALSE(is_too_short({{upload, 0, 1 << 20}, {launch, 0, 1}}));
  EXPECT_FALSE(is_too_short({{call}, {launch, 0, 1}}));
}

TEST(ScheduleCache, GroupingInOrderKeepsTheOrderAndIsNotTakenForAPlan) {
  Example example = eight_launches();
  Planner planner;
  CachedSchedule cached{true};
  const Choice choice{.batch = Choice::Batch::small};
  const auto steps = [&] { return cached.schedule(planner, example.input(), choice).steps.size(); };
  cached.group(planner, example.input());
  EXPECT_EQ(steps(), 1);
  cached.group_in_order(example.input());
  EXPECT_EQ(steps(), 8);
  EXPECT_TRUE(std::ranges::is_sorted(cached.level_groups().order()));
  cached.group(planner, example.input());
  EXPECT_EQ(steps(), 1);
}

TEST(ScheduleCache, KeepABoundedNumberOfWindowsThatRecur) {
  ScheduleCache schedule_cache;
  const auto find = [&](std::uint64_t window) {
    return &schedule_cache.find(eight_launches(8 * window).input());
  };
  const CachedSchedule* const uncached = find(1000);
  std::set<const CachedSchedule*> kept;
  for (std::uint64_t window = 0; window < ScheduleCache::max_kept; ++window) {
    EXPECT_EQ(find(window), uncached);
    kept.insert(find(window));
  }
  EXPECT_EQ(kept.size(), ScheduleCache::max_kept);
  EXPECT_TRUE(kept.contains(find(0)));
  find(2000);
  find(2000);
  EXPECT_NE(find(0), uncached);
  for (std::uint64_t window = 3000; window < 3000 + ScheduleCache::max_kept; ++window) find(window);
  EXPECT_EQ(find(1), uncached) << "the least recently used makes room";
}

}  // namespace
}  // namespace corun::plan
