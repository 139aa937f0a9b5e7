// The gain of corun run. Each answer follows from the costs that docs/explain.md lists.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>

#include "explain/sketch.hpp"
#include "tools/explain/text.hpp"

namespace corun::explain {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;

/// Launches a kernel of 1 us, which starts as its call of 4 us returns.
Index launch_short(Sketch& sketch, Index queue = 0) {
  sketch.launch_us = 4;
  return sketch.kernel(queue, sketch.now + 4, sketch.now + 5);
}

/// Explains, as a range, the second of two passes that each call `step` 1,024 times and then wait.
Explanation second_pass(Sketch& sketch, const std::function<void(Index)>& step) {
  for (int pass = 0; pass < 2; ++pass) {
    const double start = sketch.now;
    for (Index i = 0; i < 1024; ++i) step(i);
    sketch.call(CallKind::sync_device, sketch.now + 1);
    sketch.trace.ranges = {{Sketch::nanos(start), Sketch::nanos(sketch.now), sketch.name("pass")}};
    sketch.now += 1;
  }
  return explain(sketch.trace, {"pass", Request::Timelines::coarse});
}

/// The sketch of a recording that has the PTX of its kernel.
Sketch recorded() {
  Sketch sketch;
  sketch.trace.batching = {{sketch.name("work"), ""}};
  return sketch;
}

Explanation independent_launches(Sketch& sketch) {
  return second_pass(sketch, [&](Index i) {
    launch_short(sketch);
    sketch.touch({.allocation = i, .bytes = 64});
  });
}

// The host holds the launches and makes one, and the device fits 80 of them at a time.
constexpr double batched_us = 1024 * 0.15 + 3 + 1024 / 80.0;
// Of 32 graphs, the first is new and so saves nothing. The rest run at the device's pace.
constexpr double graphs_us = 32 * 4 + 32 * 0.65 + 3 + 992;

void expect_gain(const RunGain& run, double speedup, const std::string& words) {
  EXPECT_NEAR(run.speedup, speedup, 0.03 * speedup) << run.summary;
  EXPECT_THAT(run.summary, HasSubstr(words));
}

TEST(RunGain, IndependentLaunchesAreBatchedAndTheReportEndsWithThat) {
  Sketch sketch = recorded();
  const Explanation found = independent_launches(sketch);
  expect_gain(found.run, 4096 / batched_us, "by running independent");
  EXPECT_EQ(found.run.at_most, found.run.speedup);
  EXPECT_THAT(text_report(sketch.trace, found, {120}), EndsWith('\n' + found.run.summary + '\n'));
}

TEST(RunGain, AChainIsReplayedAsGraphs) {
  Sketch sketch = recorded();
  const Explanation found = second_pass(sketch, [&](Index) {
    launch_short(sketch);
    sketch.touch({.bytes = 64});
  });
  expect_gain(found.run, 4096 / graphs_us, "by replaying launches as graphs.");
  EXPECT_EQ(found.run.at_most, found.run.speedup);
}

TEST(RunGain, AKernelWithNoPtxIsNeverBatched) {
  Sketch sketch;
  sketch.trace.batching = {{sketch.name("work"), "it has no PTX", true}};
  const Explanation found = second_pass(sketch, [&](Index) { launch_short(sketch); });
  expect_gain(found.run, 4096 / graphs_us, "graphs");
  EXPECT_EQ(found.run.at_most, found.run.speedup);
}

TEST(RunGain, WhatAnImportedTraceLeavesOpenIsOnlyAnUpperBound) {
  Sketch sketch;
  const Explanation found = second_pass(sketch, [&](Index) { launch_short(sketch); });
  expect_gain(found.run, 4096 / graphs_us, "if its kernels have PTX");
  EXPECT_NEAR(found.run.at_most, 4096 / batched_us, 0.5);
}

TEST(RunGain, TheProgramsOwnTimeStays) {
  for (const double own_us : {6, 60}) {
    Sketch sketch;
    sketch.trace.framework = trace::Framework::pytorch;
    const Explanation found = second_pass(sketch, [&](Index) {
      sketch.now += own_us;
      launch_short(sketch);
    });
    expect_gain(found.run, (own_us + 4) / (own_us + 1),
                own_us < 10 ? "from a second thread" : "nothing here: most of the time between");
  }
}

TEST(RunGain, OpenClChargesForBuffersAndPreparesOnlyKernelsThatRunOften) {
  for (const bool is_cpu : {false, true}) {
    Sketch sketch = recorded();
    sketch.trace.framework = trace::Framework::opencl;
    if (is_cpu) sketch.trace.devices[0].room = {.sm_count = 80, .threads = 256, .blocks = 1};
    const Explanation found = second_pass(sketch, [&](Index i) {
      const Index call = launch_short(sketch);
      sketch.trace.calls[call].lists_memory = true;
      sketch.trace.pointers.push_back({call, i, 0, false});
    });
    expect_gain(found.run, is_cpu ? 1 : 4096 / (batched_us + 1024 * 0.9),
                is_cpu ? "too few times" : "together");
  }
}

TEST(RunGain, AStreamForEachLaunchComesFromAPool) {
  Sketch sketch = recorded();
  const Explanation found = second_pass(sketch, [&](Index i) {
    sketch.call(CallKind::setup, sketch.now + 8, none, "cudaStreamCreate");
    launch_short(sketch, i % 8);
    sketch.touch({.allocation = i, .bytes = 64});
    sketch.call(CallKind::setup, sketch.now + 4, none, "cudaStreamDestroy");
  });
  expect_gain(found.run, 1024 * 16 / (batched_us + 2048 * 0.05), "pooling streams and running");
}

TEST(RunGain, LargePageableCopiesAreStagedOnceThatRepaysThePinning) {
  for (const auto& [copies, gain] : {std::pair{8, 1.0}, {16, 2 / (1 + (64 << 20) / 30e3 / 8000)}}) {
    Sketch sketch;
    for (int i = 0; i < copies; ++i) {
      sketch.blocking_copy(OperationKind::download, 8000).size = 64 << 20;
    }
    const RunGain without_link = sketch.finish(sketch.now).run;
    expect_gain(without_link, 1, gain > 1 ? "if the link" : "nothing");
    EXPECT_NEAR(without_link.at_most, gain, 0.01);
    sketch.trace.devices[0].link_bytes_per_ns = 50;
    expect_gain(explain(sketch.trace, {"all"}).run, gain, gain > 1 ? "by staging" : "too few");
  }
}

TEST(RunGain, IsNothingWhereLaunchesPassThrough) {
  using Change = std::function<void(trace::Trace&)>;
  const auto each_call = [](const auto& change) -> Change {
    return [=](trace::Trace& trace) { std::ranges::for_each(trace.calls, change); };
  };
  const std::pair<Change, const char*> cases[] = {
      {[](trace::Trace& trace) { trace.queues[0].has_priority = true; }, "priorities"},
      {[](trace::Trace& trace) { trace.queues[0].is_per_thread = true; }, "per-thread"},
      {[](trace::Trace& trace) { trace.names.at(1) = "cudaGraphLaunch"; }, "already in graphs"},
      {[](trace::Trace& trace) { trace.names.at(1) = "hipLaunchKernel"; }, "ROCm"},
      {each_call([](trace::Call& call) { call.has_attributes = true; }), "attributes"}};
  for (const auto& [change, reason] : cases) {
    Sketch sketch = recorded();
    independent_launches(sketch);
    change(sketch.trace);
    expect_gain(explain(sketch.trace, {"pass"}).run, 1, reason);
  }
}

TEST(RunGain, ACallBetweenLaunchesFlushesThemUnlessItIsAQuery) {
  for (const auto& [kind, name] : {std::pair{CallKind::record, "cudaEventRecord"},
                                   {CallKind::other, "cudaMallocAsync"},
                                   {CallKind::other, "cudaGetLastError"}}) {
    Sketch sketch = recorded();
    const Explanation found = second_pass(sketch, [&](Index i) {
      launch_short(sketch);
      sketch.touch({.allocation = i, .bytes = 64});
      sketch.call(kind, sketch.now, none, name);
    });
    const bool flushes = std::string_view{name} != "cudaGetLastError";
    expect_gain(found.run, flushes ? 1 : 4096 / batched_us, flushes ? "a few at a time" : "about");
  }
}

TEST(RunGain, IsNothingOnAFullDeviceAndUnsaidOfAPartialTrace) {
  Sketch sketch = recorded();
  for (int i = 0; i < 32; ++i) sketch.kernel(0, 1000.0 * i, 1000.0 * (i + 1), {80});
  EXPECT_THAT(sketch.finish(32'000).run.summary,
              AllOf(HasSubstr("would gain nothing"), HasSubstr("nothing to spare")));
  sketch.trace.is_partial = true;
  EXPECT_EQ(sketch.explain_all().run.summary, "");
}

}  // namespace
}  // namespace corun::explain
