// Whole programs, with start-up and habits that span several causes. As in causes_test.cpp, each
// answer can be worked out by hand.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "explain/sketch.hpp"
#include "tools/explain/text.hpp"
#include "tools/trace/read.hpp"

namespace corun::explain {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

void expect_verdict(const Explanation& found, Cause verdict, double speedup) {
  EXPECT_EQ(name_of(found.verdict), name_of(verdict));
  EXPECT_NEAR(found.speedup, speedup, 0.02 * speedup);
}

/// Runs eight kernels of 1 ms, each on a stream of its own, with a wait after each.
void run_in_turn(Sketch& sketch, const std::string& name = "work") {
  for (Index i = 0; i < 8; ++i) sketch.run(i, 1000, {.name = name});
}

TEST(Phases, StartUpAndTheEndingAreSizedButNotJudged) {
  Sketch sketch;
  sketch.call(CallKind::setup, 100'000, none, "cuCtxCreate");
  for (int i = 0; i < 5; ++i) sketch.blocking_copy(OperationKind::upload, 4000);
  sketch.run(0, 30'000, {.name = "seed"});
  sketch.now += 250'000;  // The next kernel is compiled.
  run_in_turn(sketch);
  sketch.blocking_copy(OperationKind::download, 9000);

  const Explanation found = sketch.explain_all();
  expect_verdict(found, Cause::host_sync, 8);
  EXPECT_EQ(found.window_us, 8000);
  EXPECT_EQ(found.totals.kernels, 9);
  EXPECT_EQ(found.totals.span_us, 317'000);
  EXPECT_EQ(found.totals.busy_us, 67'000);
  EXPECT_THAT(
      found.notes,
      AllOf(Contains(HasSubstr("repeats, submitted from 400.000 to 407.000 ms")),
            Contains(HasSubstr("400 ms, of which 250 ms with no GPU call, 100 ms in cuCtx")),
            Contains(HasSubstr("The ending, not judged: 9.00 ms"))));

  const Explanation all = explain(sketch.trace, {.between = {{0, trace::longest}}});
  EXPECT_EQ(all.verdict, Cause::host_gap);
  EXPECT_EQ(all.window_us, 317'000);
  const auto part = std::pair{Sketch::nanos(400'000), Sketch::nanos(403'000)};
  expect_verdict(explain(sketch.trace, {.between = part}), Cause::host_sync, 4);
}

TEST(Phases, NothingToGainSaysIfMostOfTheWorkWasLeftOut) {
  for (const int copies : {3, 300}) {
    Sketch sketch;
    for (int i = 0; i < 3; ++i) sketch.run(0, 1000, {800});
    for (int i = 0; i < copies; ++i) sketch.blocking_copy(OperationKind::download, 6000.0 / copies);
    const Explanation found = sketch.explain_all();
    expect_verdict(found, Cause::device_full, 1);
    EXPECT_EQ(found.summary.find("But 300 more operations and 6.00 ms") != std::string::npos,
              copies == 300);
    EXPECT_EQ(found.summary.ends_with("no room for another."), copies == 3);
  }
}

TEST(Phases, APauseThatRecursIsJudged) {
  for (const int passes : {2, 3, 10}) {
    Sketch sketch;
    for (int pass = 0; pass < passes; ++pass) {
      sketch.now += 20'000;
      for (int i = 0; i < 10; ++i) sketch.run(0, 1000, {800});
    }
    const double work = 10.0 * passes;
    expect_verdict(sketch.explain_all(), Cause::host_gap, (work + 20 * (passes - 1)) / work);
  }
}

TEST(Phases, APauseAfterTheWarmUpIsNot) {
  Sketch sketch;
  for (int i = 0; i < 3; ++i) sketch.run(0, 1000, {800});
  sketch.now += 50'000;
  for (int i = 0; i < 40; ++i) sketch.run(0, 1000, {800});
  const Explanation found = sketch.explain_all();
  expect_verdict(found, Cause::device_full, 1);
  EXPECT_EQ(found.window_us, 40'000);
}

TEST(Phases, TwoLoopsAreJudgedTogetherUnlessACostlyLoadPartsThem) {
  for (const auto& [load, window] : {std::pair{100.0, 24'100.0}, {50'000.0, 16'000.0}}) {
    Sketch sketch;
    run_in_turn(sketch, "first");
    sketch.call(CallKind::setup, sketch.now + load, none, "cuModuleLoadData");
    run_in_turn(sketch, "second");
    run_in_turn(sketch, "second");
    EXPECT_EQ(sketch.explain_all().window_us, window);
  }
}

TEST(Phases, AFewLongLaunchesOutweighManyShortOnesBeforeThem) {
  Sketch sketch;
  for (int i = 0; i < 1000; ++i) sketch.run(0, 1, {.name = "fill"});
  sketch.now += 300'000;
  run_in_turn(sketch);
  EXPECT_EQ(sketch.explain_all().window_us, 8000);
}

TEST(Phases, ALoopThatLoadsNewArraysIsStartUp) {
  for (const bool are_new : {true, false}) {
    Sketch sketch;
    for (int i = 0; i < 8; ++i) {
      if (are_new || i == 0) sketch.call(CallKind::allocate, sketch.now);
      sketch.blocking_copy(OperationKind::upload, 5000);
      sketch.run(0, 100, {.name = "convert"});
    }
    run_in_turn(sketch);
    EXPECT_EQ(sketch.explain_all().window_us, are_new ? 8000 : 48'800);
  }
}

TEST(Phases, UploadsThatComeAgainOnlyForALastCheckAreStartUp) {
  for (const auto& [last_launches, judges_uploads] : {std::pair{2, false}, {40, true}}) {
    Sketch sketch;
    for (const int launches : {40, last_launches}) {
      for (int i = 0; i < 10; ++i) sketch.blocking_copy(OperationKind::upload, 2000);
      for (int i = 0; i < launches; ++i) sketch.run(0, 1000, {800});
    }
    EXPECT_EQ(sketch.explain_all().window_us, judges_uploads ? 120'000 : 40'000);
  }
}

TEST(Phases, WithoutKernelsTheCopiesThatRepeatAreJudged) {
  Sketch sketch;
  sketch.blocking_copy(OperationKind::upload, 1000);
  sketch.now += 200'000;
  for (int i = 0; i < 20; ++i) sketch.blocking_copy(OperationKind::upload, 1000);
  EXPECT_EQ(sketch.explain_all().window_us, 20'000);
}

TEST(Phases, OneAllocationIsNotTakenForAPauseThatRecurs) {
  Sketch sketch;
  sketch.run(0, 1);
  sketch.call(CallKind::allocate, sketch.now + 2000);
  for (int i = 0; i < 8; ++i) {
    sketch.run(0, 1000, {800});
    sketch.now += 2000;
  }
  expect_verdict(sketch.explain_all(), Cause::host_gap, 22 / 8.0);
}

TEST(Phases, CopiesThatAreSpreadOverStreamsAreJudged) {
  Sketch sketch;
  const auto copy_in_turn = [&](OperationKind kind, double start) {
    for (Index i = 0; i < 4; ++i, start += 3000) {
      sketch.copy(kind, i, start, start + 3000, start + 3000).pageable = true;
    }
  };
  copy_in_turn(OperationKind::upload, 0);
  for (Index i = 0; i < 4; ++i) sketch.kernel(i, 12'000, 13'000);
  copy_in_turn(OperationKind::download, 13'000);
  EXPECT_EQ(sketch.explain_all().window_us, 25'000);
}

TEST(Phases, APassThatWaitsForTheDriversCompilerIsWarmUp) {
  Sketch sketch;
  sketch.blocking_copy(OperationKind::upload, 10);
  sketch.kernel(0, 300'000, 301'000);
  sketch.call(CallKind::sync_queue, 301'000, 0);
  run_in_turn(sketch);
  const Explanation found = sketch.explain_all();
  expect_verdict(found, Cause::host_sync, 8);
  EXPECT_THAT(found.findings[0].evidence, HasSubstr("waited 7.00 ms in 7 calls"));
}

TEST(Phases, WhereNothingRepeatsTheKernelsAreJudged) {
  Sketch sketch;
  sketch.blocking_copy(OperationKind::upload, 50'000);
  for (int i = 0; i < 3; ++i) sketch.run(0, 1, {.name = "fill"});
  sketch.run(0, 1000, {.name = "a"});
  sketch.run(1, 1000, {.name = "b"});
  const Explanation found = sketch.explain_all();
  expect_verdict(found, Cause::host_sync, 2);
  EXPECT_EQ(found.window, "the main work");
}

TEST(Phases, ALoadThatWaitsForARunningKernelIsSetUp) {
  // The wait shows either on the device or on the host.
  for (const double load_ends : {10.0, 40'000.0}) {
    Sketch sketch;
    sketch.kernel(0, 0, 40'000, {.name = "service"});
    sketch.call(CallKind::setup, load_ends, none, "cuLibraryGetKernel");
    for (int i = 0; i < 4; ++i) {
      sketch.kernel(1, 40'000 + i * 5000, 45'000 + i * 5000, {.blocks = 50, .name = "compute"});
    }
    const Explanation found = sketch.explain_all();
    expect_verdict(found, Cause::setup_cost, 60 / 40.0);
    EXPECT_THAT(found.findings[0].fix, HasSubstr("CUDA_MODULE_LOADING=EAGER"));
  }
}

TEST(Advice, APlanMadeAtEveryCallIsPricedWhole) {
  for (const bool has_lines : {true, false}) {
    Sketch sketch;
    sketch.trace.sites = {{"a.cu", 10}, {"a.cu", 11}, {"a.cu", 12}};
    const auto at = [&](Index site) { sketch.site = has_lines ? site : none; };
    for (int pass = 0; pass < 10; ++pass) {
      at(0);
      sketch.now += 400;
      sketch.call(CallKind::setup, sketch.now + 1000, none, "cuModuleLoadData");
      sketch.call(CallKind::allocate, sketch.now + 1000);
      sketch.blocking_copy(OperationKind::upload, 1000).size = 8;
      at(1);
      sketch.kernel(0, sketch.now, sketch.now + 400, {.blocks = 800, .name = "vector_fft"});
      at(2);
      sketch.call(CallKind::setup, sketch.now + 1000, none, "cuModuleUnload");
      sketch.call(CallKind::free, sketch.now + 600);
    }
    const Explanation found = sketch.finish(sketch.now);
    expect_verdict(found, Cause::setup_cost, 5000 / 400.0);
    EXPECT_THAT(found.findings[0].fix, AllOf(HasSubstr("Keep the plan"), Not(HasSubstr("EAGER"))));
  }
}

TEST(Advice, KeepingAPlanMakesItsLaunchesAsCheapAsThoseOfCodeThatHasRun) {
  for (const int launches : {1, 2}) {
    Sketch sketch;
    for (int pass = 0; pass < 100; ++pass) {
      sketch.call(CallKind::setup, sketch.now + 900, none, "cuModuleLoadData");
      for (int i = 0; i < launches; ++i) {
        sketch.launch_us = i == 0 ? 100 : 8;
        const double start = sketch.now + sketch.launch_us;
        sketch.kernel(0, start, start + 1, {.name = "vector_fft"});
      }
    }
    // With no second launch to go by, a launch is taken to cost 5 us.
    const Explanation found = sketch.finish(sketch.now + 1);
    expect_verdict(found, Cause::setup_cost, launches == 1 ? 1000 / 5.0 : 1008 / 16.0);
  }
}

TEST(Advice, SetUpThatRecursIsNotToldToWarmUp) {
  for (const auto& [call, advice] : {std::pair{"cudaStreamCreate", "streams once"},
                                     {"cudaGraphInstantiate", "graph once"},
                                     {"cuModuleLoadData", "each module once"}}) {
    Sketch sketch;
    for (int pass = 0; pass < 10; ++pass) {
      sketch.call(CallKind::setup, sketch.now + 3000, none, call);
      sketch.run(0, 1000, {800});
    }
    const Explanation found = sketch.explain_all();
    expect_verdict(found, Cause::setup_cost, 37 / 10.0);
    EXPECT_THAT(found.findings[0].fix, HasSubstr(advice));
  }
}

TEST(Advice, DataThatGoesUpAndDownIsKeptOnTheDevice) {
  Sketch sketch;
  sketch.trace.framework = trace::Framework::numba;
  for (int pass = 0; pass < 10; ++pass) {
    sketch.blocking_copy(OperationKind::upload, 6000).size /= 2;
    sketch.run(0, 1000, {800});
    sketch.blocking_copy(OperationKind::download, 3000);
  }
  const Explanation found = sketch.explain_all();
  expect_verdict(found, Cause::transfer_bound, 10);
  EXPECT_THAT(found.findings[0].fix, HasSubstr("Keep it on the device: call cuda.to_device"));
  EXPECT_THAT(found.findings, Contains(::testing::Field(&Finding::evidence,
                                                        HasSubstr("held the host for 90.0 ms"))));
}

TEST(Advice, IsInTheUsersFrameworkAndNamesTheirLine) {
  for (const auto& [framework, advice] : {std::pair{trace::Framework::cuda, "cudaMemcpyAsync"},
                                          {trace::Framework::opencl, "clFinish"},
                                          {trace::Framework::pytorch, ".item()"},
                                          {trace::Framework::cupy, ".get(), float()"},
                                          {trace::Framework::numba, "copy_to_host()"},
                                          {trace::Framework::pyopencl, "cl.enqueue_copy"}}) {
    Sketch sketch;
    sketch.trace.framework = framework;
    sketch.trace.sites = {{"train.py", 12, "step"}};
    sketch.site = 0;
    run_in_turn(sketch);
    EXPECT_THAT(text_report(sketch.trace, sketch.explain_all()),
                AllOf(HasSubstr("Where    train.py:12 in step"), HasSubstr(advice)));
  }
}

TEST(Advice, NamesADataLoaderOnlyWhereThereIsOne) {
  for (const bool has_one : {true, false}) {
    Sketch sketch;
    sketch.trace.framework = trace::Framework::pytorch;
    sketch.trace.uses_data_loader = has_one;
    for (int pass = 0; pass < 5; ++pass) {
      sketch.now += 5000;
      sketch.run(0, 1000);
    }
    EXPECT_EQ(sketch.explain_all().findings[0].fix.find("DataLoader") != std::string::npos,
              has_one);
  }
}

/// Runs 16 solvers in one stream, each of 20 steps that take turns between two kernels of 100 us.
/// A launch takes 50 us, and every one reads a table. `place` gives a solver's own pointer.
Explanation run_solvers(const auto& place) {
  Sketch sketch;
  sketch.launch_us = 50;
  for (Index i = 0; i < 16 * 20; ++i) {
    const Index call =
        sketch.kernel(0, 50 + 100.0 * i, 150 + 100.0 * i, {.name = i % 2 == 0 ? "a" : "b"});
    sketch.trace.calls[call].lists_memory = true;
    const auto [allocation, offset] = place(i / 20);
    sketch.trace.pointers.push_back({call, 99, 0, true});
    sketch.trace.pointers.push_back({call, allocation, offset, false});
  }
  sketch.trace.batching = {{sketch.name("a"), ""}, {sketch.name("b"), ""}};
  return sketch.explain_all();
}

TEST(Chains, ThatAreIndependentGainWhatABatchWould) {
  for (const bool are_slices : {false, true}) {
    const Explanation found = run_solvers([&](Index solver) {
      return are_slices ? std::pair{0U, 4096U * solver} : std::pair{solver, 0U};
    });
    // The last solver is submitted after 30 us, and then takes 20 steps.
    expect_verdict(found, Cause::single_queue, 32'000 / 2030.0);
    EXPECT_THAT(found.findings[0].evidence, AllOf(HasSubstr("libcorun could batch"),
                                                  HasSubstr("streams alone would gain 1.8")));
    EXPECT_EQ(found.findings[0].evidence.find("do not overlap") != std::string::npos, are_slices);
  }
}

TEST(Chains, OneStrictChainIsNeverSaidToBatch) {
  expect_verdict(run_solvers([](Index) { return std::pair{0U, 0U}; }), Cause::none, 1);

  Sketch sketch;
  sketch.launch_us = 40;
  for (int i = 1; i <= 100; ++i) {
    const Index call = sketch.kernel(0, 40.0 * i, 40.0 * i + 10);
    sketch.trace.calls[call].lists_memory = true;
    sketch.trace.pointers.push_back({call, 1, 0, false});
  }
  sketch.trace.batching = {{sketch.name("work"), ""}};
  const Explanation found = sketch.explain_all();
  expect_verdict(found, Cause::launch_bound, 3970 / 1000.0);
  EXPECT_THAT(found.findings[0].evidence + found.findings[0].fix, Not(HasSubstr("batch")));
  EXPECT_THAT(found.summary, HasSubstr(": up to 4.0x"));
}

TEST(Damage, WorkWithNoCallsOrNoSizesIsNotSaidToHaveNothingToGain) {
  Sketch whole;
  for (int i = 0; i < 8; ++i) whole.run(0, 1000, {.name = std::to_string(i)});
  ASSERT_THAT(whole.explain_all().summary, Not(HasSubstr("does not show")));

  Sketch no_calls = whole;
  no_calls.trace.calls.clear();
  for (trace::Operation& kernel : no_calls.trace.operations) kernel.call = none;
  const Explanation found = no_calls.explain_all();
  EXPECT_THAT(found.summary, HasSubstr("does not show the calls"));
  EXPECT_THAT(found.run.summary, HasSubstr("too few of the launches"));

  whole.trace.devices[0].room = {};
  EXPECT_THAT(whole.explain_all().summary, HasSubstr("does not show whether these kernels"));
}

TEST(Damage, APartialTraceSaysSoFirstAndNamesNoCause) {
  Sketch sketch;
  run_in_turn(sketch);
  sketch.trace.is_partial = true;
  const Explanation found = sketch.explain_all();
  expect_verdict(found, Cause::none, 1);
  EXPECT_TRUE(found.findings.empty());
  EXPECT_EQ(found.totals.kernels, 8);
  EXPECT_THAT(text_report(sketch.trace, found), ::testing::StartsWith("This trace is partial"));
  EXPECT_THAT([&] { explain(sketch.trace, {"work"}); },
              ::testing::ThrowsMessage<trace::Unreadable>(HasSubstr("is partial")));
}

TEST(Notes, NameOneHugeCall) {
  Sketch sketch;
  sketch.run(0, 1000);
  sketch.call(CallKind::blocking_submit, 98'000, none, "hipMemcpyWithStream");
  for (int i = 0; i < 2; ++i) sketch.run(0, 1000);
  EXPECT_THAT(sketch.explain_all().notes,
              Contains(HasSubstr("hipMemcpyWithStream takes 97.0 ms of the trace's 100 ms")));
}

}  // namespace
}  // namespace corun::explain
