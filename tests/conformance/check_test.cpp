// CORUN_CHECK and CORUN_STRATEGY. Most kernels here are honest, and their declarations are not.

#include <thread>

#include "conformance/fixture.hpp"
#include "support/environment.hpp"

namespace corun::testing {
namespace {

// Declared with a count of 0, `runs` is out of the check's sight, and stands in for chance.
constexpr const char* fickle_source = R"(
  KERNEL fickle(GLOBAL uint* x, GLOBAL uint* runs, VALUE(uint) period, VALUE(uint) stray PLACE) {
    x[0] = ++*runs / period;
    if (stray != 0 && *runs == 1) x[stray] = 77;
  })";

TEST_P(Conformance, CheckCatchesAWriteToAnInput) {
  const Kernel advance = kernel("advance");
  const auto x = upload(Words(4, 1));
  Queue queue = checked_queue(device());
  queue.launch(advance, items(4), inout(x), 4U, 0U);
  queue.finish();
  queue.launch(advance, items(4), in(x), 4U, 1U);
  queue.launch(advance, items(4), inout(x), 4U, 2U);
  expect_finding(queue, {"a queue, launch 2 (advance) writes byte 0 of argument 1", "`in`"});
  EXPECT_EQ(download(queue, x), Words(4, (31 * 31 + 1) * 31 + 2));
}

TEST_P(Conformance, CheckCatchesAWritePastTheCountAndLeavesTheSerialResult) {
  const Kernel advance = kernel("advance");
  const auto x = upload(Words(4, 1));
  Queue queue = checked_queue(device());
  queue.launch(advance, items(4), inout(x, 2), 2U, 0U);
  queue.launch(advance, items(4), inout(x, 2), 3U, 1U);
  expect_finding(queue, {"launch 2 (advance) writes byte 8 of argument 1", "byte 0 to byte 7"});
  EXPECT_EQ(download(queue, x), (Words{962, 962, 32, 1}));
}

TEST_P(Conformance, CheckCatchesAStrayWriteThatSerialOrderHides) {
  const Kernel ripple = kernel("ripple");
  const auto from = upload(Words(2, 4));
  // It is covered up later; with 5, it does not even change anything.
  for (const std::uint32_t before : {0, 5}) {
    const auto x = upload(Words(2, before));
    Queue queue = checked_queue(device());
    queue.launch(ripple, items(1), in(from), out(x, 1), 2U);
    queue.fill(x.slice(1, 1), 9);
    expect_finding(queue, {"launch 1 (ripple) writes byte 4 of argument 2", "a fill writes there"});
    EXPECT_EQ(download(queue, x), (Words{5, 9}));
  }
}

TEST_P(Conformance, CheckCatchesAnUndeclaredReadWhereverTheWriterIs) {
  const Kernel ripple = kernel("ripple");
  enum Writer { before, after, undone_after };
  for (const Writer writer : {before, after, undone_after}) {
    const auto five = upload(Words(8, 5));
    const auto x = upload(Words(8, 0));
    const auto y = upload(Words(8, 0));
    Queue queue = checked_queue(device());
    const auto write = [&] { queue.launch(ripple, items(1), in(five), out(x.slice(7, 1)), 1U); };
    if (writer != after) write();
    queue.launch(ripple, items(1), in(x, 7), out(y), 8U);
    if (writer == after) write();
    if (writer == undone_after) {
      // Now both ends of the window hold what the reader saw, and only its middle does not.
      expect_finding(queue, {"launch 2 (ripple) reads"});
      queue.fill(x.slice(7, 1), 3);
      write();
      queue.launch(ripple, items(1), in(x, 7), out(y), 8U);
    }
    expect_finding(queue, {"(ripple) reads byte 28 of argument 1", "only byte 0 to byte 27",
                           "writes there", "result in argument 2"});
    EXPECT_EQ(download(queue, y).back(), writer == after ? 1 : 7);
  }
}

TEST_P(Conformance, CheckNamesTheLaunchOfAPlanAndTheRowOfARectangle) {
  const Kernel tile = kernel("tile");
  const auto image = upload(Words(64, 1));
  Queue queue = checked_queue(device());
  std::uint32_t width = 4;
  const auto submit = [&] {
    queue.launch(tile, items({4, 2}), inout(image, rect(4, 2, 4, 2, 32)), 8U, 4U, 2U, 4U, 2U);
    queue.launch(tile, items({4, 2}), inout(image, rect(0, 2, width, 2, 32)), 8U, 0U, 2U, 4U, 2U);
  };
  Plan plan = queue.record(submit);
  queue.run(plan);
  queue.finish();
  width = 3;
  plan.update(submit);
  queue.run(plan);
  expect_finding(queue, {"a plan, launch 2 (tile) writes byte 12 of row 2 of argument 1"});
  EXPECT_EQ(download(queue, image)[19], (7 + 3) * 7 + 3);
}

// Unbatched, OpenCL gives the kernel a copy of such a slice, and only a batch shows the write.
TEST_P(Conformance, CheckCatchesAWriteToAnUnalignedInputInItsBatchedForm) {
  const auto x = upload(Words(4, 1));
  Queue queue = checked_queue(device(), Strategy::automatic);
  queue.launch(kernel("advance"), blocks(1, 32), in(x.slice(1, 2)), 2U, 0U);
  expect_finding(queue, {"launch 1 (advance) writes byte 0 of argument 1"});
}

TEST_P(Conformance, CheckRunsCallsAndCopiesOnceAndSparesAliasesAndSums) {
  const Kernel ripple = kernel("ripple");
  const Kernel total = kernel("total");
  const auto x = upload(Words(2, 0));
  const auto sum = upload(Words{0});
  Words host{3, 4};
  int calls = 0;
  Queue queue = checked_queue(device());
  for (int round = 0; round < 2; ++round) {
    queue.copy(x, host);
    queue.launch(ripple, items(1), in(x), out(x), 2U);
    queue.launch(total, blocks(1, 32), in(x), accumulate(sum), 2U);
    queue.launch(total, blocks(1, 32), in(x), accumulate(sum), 1U);
    queue.copy(host, x);
    queue.call([&] { host[0] += 10 * ++calls; }, inout(host));
  }
  EXPECT_EQ(download(queue, sum), Words{(4 + 2 * 5) + 4 + (15 + 2 * 6) + 15});
  EXPECT_EQ(host, (Words{35, 6}));
  EXPECT_EQ(queue.stats().launches, 6);
}

TEST_P(Conformance, CheckDoesNotBlameAKernelThatIsNotDeterministic) {
  const Kernel fickle = compile(fickle_source, "fickle");
  for (const std::uint32_t period : {2, 3, 14}) {
    const auto x = upload(Words(2, 9));
    const auto runs = upload(Words{period - 2});
    Queue queue = checked_queue(device());
    queue.launch(fickle, items(1), out(x, 1), inout(runs, 0), period, 0U);
    queue.fill(x.slice(1, 1), 8);
    queue.finish();
    EXPECT_EQ(download(queue, x), (Words{0, 8})) << period;
    EXPECT_GE(download(queue, runs)[0] - (period - 2), 5) << "it was never suspected";
  }
}

TEST_P(Conformance, CheckKeepsAChangeThatNoLaunchRepeats) {
  const auto x = upload(Words(2, 9));
  const auto runs = upload(Words{0});
  Queue queue = checked_queue(device());
  queue.launch(compile(fickle_source, "fickle"), items(1), out(x, 1), inout(runs, 0), 1U, 1U);
  ::testing::internal::CaptureStderr();
  queue.finish();
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), ::testing::HasSubstr("outside the queue"));
  EXPECT_EQ(download(queue, x), (Words{1, 77}));
}

TEST_P(Conformance, CheckLetsEachThreadHaveItsPartOfABuffer) {
  const Kernel ripple = kernel("ripple");
  const auto x = upload(Words(2, 0));
  std::array queues{checked_queue(device()), checked_queue(device())};
  const auto count = [&](int own) {
    for (int i = 0; i < 20; ++i) {
      queues[own].launch(ripple, items(1), in(x.slice(own, 1)), out(x.slice(own, 1)), 1U);
      queues[own].finish();
    }
  };
  ::testing::internal::CaptureStderr();
  std::thread other{count, 1};
  count(0);
  other.join();
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              ::testing::Not(::testing::HasSubstr("CORUN_CHECK")));
  EXPECT_EQ(download(queues[0], x), Words(2, 20));
}

TEST_P(Conformance, TheEnvironmentOverridesAQueuesStrategy) {
  const Kernel advance = kernel("advance");
  const auto x = upload(Words(2, 0));
  Queue queue = queue_under("CORUN_STRATEGY", "serial", device(), {Strategy::batch});
  const Plan plan = queue.record([&] {
    for (int i = 0; i < 2; ++i) queue.launch(advance, items(1), inout(x.slice(i, 1)), 1U, 1U);
  });
  queue.run(plan);
  EXPECT_EQ(download(queue, x), Words(2, 1));
  EXPECT_EQ(queue.stats().device_launches, 2);
  EXPECT_THAT(plan.report(), ::testing::HasSubstr("one by one, in the order given"));
}

TEST_P(Conformance, ASerialMapLeavesTheHostOut) {
  Words x(1000, 1);
  const MapDomain over =
      elements(x.size()).on_host([](std::size_t, std::size_t) { ADD_FAILURE(); });
  queue_under("CORUN_STRATEGY", "serial", device())
      .map(kernel("advance"), over, inout(x), chunk_length<unsigned>, 2U);
  EXPECT_EQ(x, Words(1000, 33));
}

TEST_P(Conformance, AMistypedVariableGetsItsChoices) {
  expect_invalid({"CORUN_STRATEGY is \"Serial\"", "automatic, serial, streams, graph, batch"},
                 [&] { queue_under("CORUN_STRATEGY", "Serial", device()); });
  expect_invalid({"CORUN_CHECK is \"yes\"", "0, 1"},
                 [&] { queue_under("CORUN_CHECK", "yes", device()); });
  const auto x = upload(Words{1});
  Queue queue = queue_under("CORUN_CHECK", "0", device());
  queue.launch(kernel("advance"), items(1), in(x), 1U, 0U);
  queue.finish();
  EXPECT_EQ(download(queue, x), Words{31});
}

}  // namespace
}  // namespace corun::testing
