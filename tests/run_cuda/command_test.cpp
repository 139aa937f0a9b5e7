// Checks the `corun run` command: what it passes on, what it says, and its cache.

#include <csignal>

#include "run_cuda/fixture.hpp"

namespace corun::test {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

/// `subject count` makes this many launches.
constexpr unsigned counted_launches = 240;

class RunCommand : public RunFixture {
 protected:
  /// Runs `subject count` with a report, and returns how many launches were batched.
  std::uint64_t batched_launches(const std::string& corun = text(forced, "corun")) {
    last = shell(corun + " run --report report.json -- subject_opened count");
    EXPECT_EQ(last.status, 0) << last.out << last.err;
    return take_report()["batched_launches"].GetUint64();
  }

  /// Gives the test an empty cache, and a ptxas that leaves a mark when it runs.
  void start_afresh() {
    cache = scratch / "cache";
    fs::create_directories(scratch / "toolkit/bin");
    std::ofstream{scratch / "toolkit/bin/ptxas"} << "#!/bin/sh\n: >" << scratch / "compiled"
                                                 << "\nexec "
                                                 << here() / "../cuda/stand_in/toolkit/bin/ptxas"
                                                 << " \"$@\"\n";
    fs::permissions(scratch / "toolkit/bin/ptxas", fs::perms::owner_all);
  }

  /// Returns whether a run, which must batch, had to compile for that.
  bool compiles() {
    EXPECT_GT(batched_launches(text(forced, "CUDA_HOME=$PWD/toolkit corun")), 0) << last.err;
    return fs::remove(scratch / "compiled");
  }

  Outcome last{};
};

TEST_F(RunCommand, ReturnsTheProgramsStatusAndStillReports) {
  const Outcome run =
      shell(text(forced, "corun run --report report.json -- subject_opened exit 42"));
  EXPECT_EQ(run.status, 42) << run.err;
  EXPECT_EQ(take_report()["launches"].GetUint(), 24);
}

TEST_F(RunCommand, EndsByTheSignalThatEndedTheProgram) {
  for (const int signal : {SIGTERM, SIGKILL}) {
    // A shell cannot tell a signal from a status above 128, but Python can.
    std::ofstream{scratch / "wait.py"} << "import subprocess, sys\n"
                                          "print(subprocess.call(sys.argv[1:]))";
    const Outcome run = shell(text(forced,
                                   "python3 wait.py corun run --report report.json -- "
                                   "subject_opened raise ",
                                   signal));
    EXPECT_EQ(run.out, text(-signal, '\n')) << run.err;
    EXPECT_GT(take_report()["batched_launches"].GetUint(), 0);
  }
}

TEST_F(RunCommand, PassesASignalOnToTheProgram) {
  const Outcome run = shell(
      "mkfifo ready\n"
      "corun run -- sh -c 'trap \"exit 7\" TERM; echo >ready; while sleep 0.02; do :; done' &\n"
      "read line <ready; kill -TERM $!; wait $!");
  EXPECT_EQ(run.status, 7) << run.err;
}

TEST_F(RunCommand, LeavesTheArgumentsAndTheStandardStreamsToTheProgram) {
  const Outcome run = shell(
      "echo in | corun run --quiet -- sh -c 'cat; printf \"[%s]\" \"$@\" >&2' sh --quiet '' -- 'a "
      "b'");
  EXPECT_EQ(run.status, 0);
  EXPECT_EQ(run.out, "in\n");
  EXPECT_EQ(run.err, "[--quiet][][--][a b]");
}

TEST_F(RunCommand, KeepsTheProgramsStatusWhenAStandardStreamIsClosed) {
  for (const char* closed : {"<&-", ">&-", "2>&-"}) {
    const Outcome run =
        shell(text(forced, "corun run --report report.json -- subject_opened exit 3 ", closed));
    EXPECT_EQ(run.status, 3) << closed << run.err;
    EXPECT_GT(take_report()["batched_launches"].GetUint(), 0) << closed;
  }
}

// The library has about as much of that storage as jemalloc.
TEST_F(RunCommand, StartsAProgramWhoseLibraryHasStaticThreadLocalStorage) {
  const Outcome run =
      shell(text("GLIBC_TUNABLES=glibc.malloc.arena_max=2 corun run --quiet -- env LD_PRELOAD=",
                 here() / "libstatic_tls.so", " printenv GLIBC_TUNABLES"));
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_EQ(run.err, "");
  EXPECT_THAT(run.out, StartsWith("glibc.malloc.arena_max=2"));
}

TEST_F(RunCommand, RefusesBadCommandLinesBeforeItRunsAnything) {
  const auto expect_refusal = [&](const std::string& command, int status, const char* words) {
    const Outcome run = shell(command);
    EXPECT_EQ(run.status, status) << command;
    EXPECT_THAT(run.err, HasSubstr(words));
    EXPECT_THAT(run.out, IsEmpty());
  };
  expect_refusal("corun run", 2, "usage: corun run");
  expect_refusal("corun run --report no/such.json -- echo ran", 2, "cannot write no/such.json");
  expect_refusal("corun run -- ./absent", 127, "cannot start ./absent");
  expect_refusal(": >plain; corun run -- ./plain", 126, "cannot start ./plain");
}

TEST_F(RunCommand, ReportsTheLaunchesThatTheDriverGot) {
  EXPECT_EQ(shell("subject_opened count").out, text(counted_launches, '\n'));
  const Outcome run = shell(text(forced, "corun run --report report.json -- subject_opened count"));
  const rapidjson::Document report = take_report();
  EXPECT_EQ(report["schema"].GetInt(), 1);
  EXPECT_EQ(report["launches"].GetUint(), counted_launches);
  EXPECT_EQ(run.out, text(report["device_launches"].GetUint(), '\n'));
  EXPECT_LT(report["device_launches"].GetUint(), counted_launches / 4);
  ASSERT_EQ(report["kernels"].Size(), 1);
  const auto& kernel = report["kernels"][0];
  EXPECT_STREQ(kernel["name"].GetString(), "advance");
  EXPECT_EQ(kernel["launches"].GetUint(), counted_launches);
  EXPECT_EQ(kernel["batched_launches"].GetUint(), report["batched_launches"].GetUint());
  EXPECT_THAT(run.err, StartsWith("corun: 240 launches went to the driver as "));
  EXPECT_THAT(run.err, HasSubstr(text(report["batched_launches"].GetUint(), " in batches")));
  EXPECT_EQ(std::ranges::count(run.err, '\n'), 3) << run.err;
}

TEST_F(RunCommand, RunsAChainThatRecursAsGraphsUnasked) {
  cache = scratch / "cache";  // An earlier run may have learned to pass the chain through.
  const Outcome run = shell("corun run --report report.json -- subject_opened chain");
  EXPECT_EQ(run.status, 0) << run.out << run.err;
  EXPECT_GT(take_report()["graphed_launches"].GetUint(), 0);
}

TEST_F(RunCommand, BuildsNoGraphForAShortBurst) {
  cache = scratch / "cache";
  const Outcome run = shell("corun run --report report.json -- subject_opened short_chain");
  EXPECT_EQ(run.status, 0) << run.out << run.err;
  const rapidjson::Document report = take_report();
  EXPECT_EQ(report["launches"].GetUint(), 32);
  EXPECT_EQ(report["graphed_launches"].GetUint(), 0);
}

TEST_F(RunCommand, HoldsALeadingMemsetOnlyWhileBatchesFollowIt) {
  EXPECT_EQ(shell("subject_opened memsets").out,
            "before launches: passed\nby themselves: passed\n");
  const Outcome run =
      shell(text(forced, "corun run --report report.json -- subject_opened memsets"));
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_EQ(run.out, "before launches: held\nby themselves: passed\n");
  EXPECT_GT(take_report()["batched_launches"].GetUint(), 0);
}

TEST_F(RunCommand, SaysWhyItCouldNotFollowAKernel) {
  const Outcome run = shell("corun run -- subject_opened a_query_of_a_function_fails");
  EXPECT_EQ(run.status, 0) << run.out;
  EXPECT_THAT(run.err, HasSubstr("were not counted: cannot find a kernel's module"));
}

TEST_F(RunCommand, HoldsNothingUnderTheSerialStrategy) {
  EXPECT_EQ(batched_launches("CORUN_STRATEGY=serial corun"), 0);
  EXPECT_EQ(last.out, text(counted_launches, '\n'));
  EXPECT_THAT(last.err, HasSubstr("holding was turned off"));
}

TEST_F(RunCommand, CheckPassesCorrectPrograms) {
  const std::string command = "subject_opened generated 0 4";
  const Outcome run = shell("corun run --check -- " + command);
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_EQ(run.out, shell(command).out);
}

TEST_F(RunCommand, CheckFindsAnIndexThatLeavesItsAllocation) {
  EXPECT_EQ(shell("subject_opened stray").status, 0);
  const Outcome run = shell("corun run --check --quiet -- subject_opened stray");
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, HasSubstr("store_at"));
}

TEST_F(RunCommand, CheckNamesBothLinesWhenANativeCallOvertakesAQueuesWork) {
  for (const char* call :
       {"wait", "stream", "event", "download", "upload", "memset", "free", "texture"}) {
    const Outcome run = shell(text("corun run --check --quiet -- overtaker ", call));
    std::istringstream lines{run.out};
    int launch_line = 0;
    int call_line = 0;
    ASSERT_TRUE(lines >> launch_line >> call_line) << call << run.err;
    EXPECT_EQ(run.status, 1) << call;
    EXPECT_THAT(run.err, ::testing::ContainsRegex(
                             text("^corun: cu.*overtaker.cpp:", call_line,
                                  " .* launch of move_word, .*overtaker.cpp:", launch_line, ' ')));
  }
  const Outcome harmless = shell("corun run --check --quiet -- overtaker harmless");
  EXPECT_EQ(harmless.status, 0);
  EXPECT_EQ(harmless.err, "");
}

TEST_F(RunCommand, AddsUpTheProgramsProcesses) {
  const Outcome run = shell(text(forced,
                                 "corun run --report report.json -- sh -c "
                                 "'subject_opened count & subject_linked count && wait $!'"));
  EXPECT_EQ(run.status, 0) << run.err;
  const rapidjson::Document report = take_report();
  EXPECT_EQ(report["launches"].GetUint(), 2 * counted_launches);
  EXPECT_GT(report["batched_launches"].GetUint(), counted_launches);
}

TEST_F(RunCommand, AProcessThatOutlivesItStillGetsTheRightResults) {
  const Outcome run = shell(
      text("mkfifo go done\n", forced,
           "corun run -- sh -c '{ read line <go; subject_opened independent_streams >done; } &'\n"
           "echo >go; cat done"));
  EXPECT_EQ(run.out, "independent_streams: passed\n") << run.err;
}

TEST_F(RunCommand, GivesEachRankOfMpirunAReport) {
  if (shell("mpirun --version | grep -q 'Open MPI'").status != 0)
    GTEST_SKIP() << "skipped: no Open MPI";
  const Outcome run =
      shell(text(forced,
                 "mpirun --allow-run-as-root --oversubscribe --host localhost:2 -n 2 "
                 "corun run --report ranks -- subject_opened count"));
  ASSERT_EQ(run.status, 0) << run.err;
  for (const char* name : {"ranks/rank-0.json", "ranks/rank-1.json"}) {
    const rapidjson::Document report = take_report(name);
    EXPECT_EQ(report["launches"].GetUint(), counted_launches);
    EXPECT_GT(report["batched_launches"].GetUint(), 0);
  }
}

TEST_F(RunCommand, WorksInsideCorunRecord) {
  EXPECT_GT(batched_launches(text(forced, "corun record -o trace.json -- corun")), 0) << last.err;
  EXPECT_TRUE(fs::exists(scratch / "trace.json"));
}

TEST_F(RunCommand, WorksInsideItself) {
  EXPECT_GT(batched_launches(text(forced, "corun run -- corun")), 0) << last.err;
}

TEST_F(RunCommand, SaysWhenThereIsNoDriverAndRunsTheProgram) {
  const Outcome run =
      shell(text("env -u LD_LIBRARY_PATH ", no_devices, " corun run -- subject_opened count"));
  EXPECT_EQ(run.status, 77);
  EXPECT_EQ(run.out, "skipped, because there is no CUDA device\n");
  EXPECT_THAT(run.err, HasSubstr("`corun devices`"));
}

TEST_F(RunCommand, SaysThatASetuidProgramRunsAsItIs) {
  const fs::path program = scratch / "echo";
  fs::copy_file("/bin/echo", program);
  if (chown(program.c_str(), getuid() + 1, getgid()) != 0) GTEST_SKIP() << "skipped: it needs root";
  fs::permissions(program, fs::perms::set_uid, fs::perm_options::add);
  const Outcome run = shell("corun run -- ./echo ran");
  EXPECT_EQ(run.status, 0);
  EXPECT_EQ(run.out, "ran\n");
  EXPECT_THAT(run.err, HasSubstr("is setuid or setgid"));
}

TEST_F(RunCommand, SaysWhenItsHooksCannotLoadAndRunsTheProgram) {
  const fs::path folder = scratch / "a folder";
  const fs::path hooks = folder / "libcorun-run-cuda.so";
  fs::create_directory(folder);
  for (const char* name : {"corun", "libcorun-run-audit.so"})
    fs::copy_file(programs() / name, folder / name);
  const std::string copy =
      text(forced, "LD_LIBRARY_PATH=$LD_LIBRARY_PATH:", programs(), ' ', folder / "corun");
  const auto expect_unhooked = [&](const char* words) {
    EXPECT_EQ(batched_launches(copy), 0);
    EXPECT_EQ(last.out, text(counted_launches, '\n'));
    EXPECT_THAT(last.err, ::testing::ContainsRegex(text("CUDA calls ran as they are.*", words)));
  };
  expect_unhooked("is neither in");
  fs::copy_file(programs() / hooks.filename(), hooks);
  EXPECT_GT(batched_launches(copy), 0) << last.err;
  fs::resize_file(hooks, fs::file_size(hooks) / 2);
  expect_unhooked("is damaged");
  std::ofstream{hooks} << std::string(4096, '\0');
  expect_unhooked("does not load");
}

TEST_F(RunCommand, ASecondRunTakesItsKernelsFromTheCacheUnlessThatIsDamaged) {
  start_afresh();
  EXPECT_TRUE(compiles());
  EXPECT_FALSE(compiles());
  for (const auto& entry : fs::directory_iterator{cache / "corun"}) {
    fs::resize_file(entry, entry.file_size() - 1);
  }
  EXPECT_TRUE(compiles());
  EXPECT_THAT(last.err, Not(HasSubstr("Nothing is kept")));
}

TEST_F(RunCommand, IgnoresACacheThatOthersCanWrite) {
  start_afresh();
  EXPECT_TRUE(compiles());
  fs::permissions(cache / "corun", fs::perms::others_write, fs::perm_options::add);
  EXPECT_TRUE(compiles());
  EXPECT_THAT(last.err, HasSubstr("Nothing is kept for the next run: another user can write"));
}

}  // namespace
}  // namespace corun::test
