// Checks that programs do under `corun run` what they do by themselves.

#include <cstdio>
#include <memory>
#include <vector>

#include "run_cuda/fixture.hpp"
#include "support/variable.hpp"
#include "tools/run/cuda/calls.hpp"

namespace corun::test {
namespace {

using ::testing::HasSubstr;

/// One line of `subject list`.
struct ListedScenario {
  std::string name;
  std::string shows;

  friend void PrintTo(const ListedScenario& scenario, std::ostream* stream) {
    *stream << scenario.name;
  }
};

std::vector<ListedScenario> list_scenarios() {
  std::istringstream lines{run("tests/run_cuda/subject_opened list").out};
  std::vector<ListedScenario> all;
  std::string process;
  for (ListedScenario next; lines >> next.name >> next.shows >> process;) all.push_back(next);
  return all;
}

class Unchanged : public RunFixture {
 protected:
  /// Returns what the command prints by itself, which must be a success.
  std::string native_output(const std::string& command) {
    const Outcome native = shell(command);
    EXPECT_EQ(native.status, 0) << native.out << native.err;
    return native.out;
  }

  /// `corun_run` is the start of a command line. Returns the summary.
  std::string expect_output(const std::string& corun_run, const std::string& command,
                            const std::string& output) {
    const Outcome held = shell(corun_run + " --report report.json -- " + command);
    EXPECT_EQ(held.status, 0) << corun_run << '\n' << held.err;
    EXPECT_EQ(held.out, output) << corun_run << '\n' << held.err;
    return held.err;
  }

  /// Returns why the scenario was skipped, or nothing.
  std::string try_scenario(const ListedScenario& scenario) {
    const std::string command = "subject_opened " + scenario.name;
    std::string output = native_output(command);
    if (output.find("skipped") != std::string::npos) return output;
    EXPECT_THAT(output, ::testing::EndsWith("passed\n"));

    const std::string summary = expect_output(text(forced, "corun run"), command, output);
    const rapidjson::Document report = take_report();
    const std::uint64_t batched = report["batched_launches"].GetUint64();
    const std::uint64_t graphed = report["graphed_launches"].GetUint64();
    if (scenario.shows == "staging") {
      EXPECT_THAT(summary, HasSubstr("were staged"));
    } else if (scenario.shows == "pooling") {
      EXPECT_THAT(summary, HasSubstr("from a pool"));
    } else {
      EXPECT_GT(scenario.shows == "batches"  ? batched
                : scenario.shows == "graphs" ? graphed
                                             : batched + graphed,
                0)
          << summary;
    }
    return {};
  }

  // In one process each scenario meets the streams, graphs and measurements that the others left.
  void try_scenarios_in_one_process() {
    const std::string command = "subject_linked shared";
    const std::string output = native_output(command);
    expect_output(text(forced, "corun run"), command, output);
    EXPECT_GT(take_report()["batched_launches"].GetUint64(), 0);
    expect_output("corun run", command, output);
  }

  void try_chains_that_never_recur() {
    cache = scratch / "cache";  // An earlier run may have learned to pass them through.
    expect_output("corun run", "subject_opened unlike", "");
    EXPECT_GT(take_report()["graphed_launches"].GetUint64(), 0);
  }

  void try_generated_programs(int usual_count) {
    constexpr int programs_in_a_process = 100;
    const std::string wanted = environment_variable("CORUN_TEST_PROGRAMS");
    const int count = wanted.empty() ? usual_count : std::stoi(wanted);
    for (int first = 0; first < count && !HasFailure(); first += programs_in_a_process) {
      const int end = std::min(count, first + programs_in_a_process);
      const std::string command = text("subject_opened generated ", first, ' ', end);
      const std::string hashes = native_output(command);
      EXPECT_EQ(std::ranges::count(hashes, '\n'), end - first);
      expect_output("corun run", command, hashes);
      expect_output(text(forced, "corun run"), command, hashes);
      const rapidjson::Document report = take_report();
      EXPECT_GT(report["batched_launches"].GetUint64(), 0);
      EXPECT_GT(report["graphed_launches"].GetUint64(), 0);
    }
  }
};

// NOLINTNEXTLINE(misc-multiple-inheritance): GoogleTest asks for it
class RunScenarioOnStandIn : public Unchanged,
                             public ::testing::WithParamInterface<ListedScenario> {};

TEST_P(RunScenarioOnStandIn, GivesTheSameResultsWithItsWorkHeld) {
  if (const std::string skip = try_scenario(GetParam()); !skip.empty()) GTEST_SKIP() << skip;
}

INSTANTIATE_TEST_SUITE_P(, RunScenarioOnStandIn, ::testing::ValuesIn(list_scenarios()),
                         [](const auto& test) { return test.param.name; });

using RunOnStandIn = Unchanged;

TEST_F(RunOnStandIn, ScenariosInOneProcessGiveTheSameResults) { try_scenarios_in_one_process(); }

// The spare graphs exist only with no forced strategy.
TEST_F(RunOnStandIn, NoCallWaitsForAKernelWithoutAForcedStrategy) {
  const std::string command = "subject_opened calls_beside_a_waiting_kernel";
  expect_output("corun run", command, native_output(command));
}

// A forced strategy would hold the loop's launches.
TEST_F(RunOnStandIn, ALoopThatWaitsAfterEveryLaunchIsRecognised) {
  const std::string command = "subject_opened waits_after_every_launch";
  EXPECT_THAT(expect_output("corun run", command, native_output(command)),
              HasSubstr("the program waits after every launch"));
}

TEST_F(RunOnStandIn, ALoopThatNoLongerWaitsAfterEveryLaunchIsNoticed) {
  const std::string command = "subject_opened waits_after_pairs";
  EXPECT_THAT(expect_output("corun run", command, native_output(command)),
              HasSubstr("its launches come only a few at a time"));
}

TEST_F(RunOnStandIn, ChainsThatNeverRecurRunAsGraphs) { try_chains_that_never_recur(); }

TEST_F(RunOnStandIn, GeneratedProgramsGiveTheSameBits) { try_generated_programs(24); }

// A launch that was held during such a capture would run at once, and be missing from the graph.
TEST(RunCalls, TheCapturesOfLaterDriversAreKnown) {
  using Effect = corun::run::cuda::CallTraits::Effect;
  for (const char* begin : {"cuStreamBeginRecaptureToGraph", "cuStreamBeginCaptureToCig_ptsz"}) {
    EXPECT_EQ(corun::run::cuda::traits_of(begin, false).effect, Effect::begins_capture) << begin;
  }
  EXPECT_EQ(corun::run::cuda::traits_of("cuStreamEndCaptureToCig", false).effect,
            Effect::ends_capture);
}

class RunOnGpu : public Unchanged {
 protected:
  void SetUp() override {
    uses_gpu = true;
    const Outcome probe = shell("subject_opened exit 0");
    if (probe.out.starts_with("skipped")) GTEST_SKIP() << probe.out;
  }
};

TEST_F(RunOnGpu, ScenariosGiveTheSameResultsWithTheirWorkHeld) {
  for (const ListedScenario& scenario : list_scenarios()) {
    SCOPED_TRACE(scenario.name);
    std::fputs(try_scenario(scenario).c_str(), stdout);
  }
}

TEST_F(RunOnGpu, ScenariosInOneProcessGiveTheSameResults) { try_scenarios_in_one_process(); }

TEST_F(RunOnGpu, ChainsThatNeverRecurRunAsGraphs) { try_chains_that_never_recur(); }

TEST_F(RunOnGpu, GeneratedProgramsGiveTheSameBits) { try_generated_programs(500); }

}  // namespace
}  // namespace corun::test
