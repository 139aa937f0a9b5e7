// CORUN_CHECK with what only CUDA has: raw pointers, structs that hold them, and variables.

#include "conformance/fixture.hpp"
#include "support/environment.hpp"

namespace corun::testing {
namespace {

struct Ends {
  std::uint32_t* from;
  std::uint32_t* to;
};

constexpr const char* pointer_source = R"(
  struct Ends { uint* from; uint* to; };
  __device__ uint tickets;
  KERNEL hand_over(Ends ends) { *ends.to = (*ends.from)++; }
  KERNEL peek(Ends ends) { *ends.to = *ends.from; }
  KERNEL take_ticket(uint* x) { *x = ++tickets; }
  KERNEL use_heap(uint** cell, uint* x) {
    if (*cell == nullptr) *(*cell = (uint*)malloc(4)) = 0;
    *x = ++**cell;
  }
  KERNEL float_sum(float* sum) { atomicAdd(sum, 1.0f / (1 + ID_X % 977)); }
  KERNEL tell_time(uint* x) { *x = (uint)clock64(); })";

TEST_P(Conformance, CheckWatchesRawPointersAndTheMemoryNextToThem) {
  if (!is_cuda()) GTEST_SKIP() << "it has no raw pointers";
  const Kernel advance = kernel("advance");
  const auto buffer = upload(Words(4, 1));
  std::uint32_t* const x = buffer.address();
  Queue queue = checked_queue(device(), Strategy::automatic);
  queue.launch(advance, items(4), in(x + 1, 1), 1U, 0U);
  expect_finding(queue, {"launch 1 (advance) writes byte 0 of argument 1", "`in`"});
  queue.launch(advance, items(4), inout(x, 2), 3U, 0U);
  expect_finding(queue, {"launch 2 (advance) writes byte 8 of argument 1"});
  queue.launch(advance, items(4), inout(buffer.slice(0, 1)), 1U, 0U);
  queue.launch(kernel("neighbours"), items(1), in(x + 1, 2), out(x + 3, 1));
  expect_finding(queue, {"launch 4 (neighbours) reads byte -4 of argument 1", "launch 3"});
  EXPECT_EQ(download(queue, buffer), (Words{961, 961, 31, 992}));
}

TEST_P(Conformance, CheckNamesTheRangeOfAStruct) {
  if (!is_cuda()) GTEST_SKIP() << "it has no raw pointers";
  const auto from = upload(Words{1});
  const auto to = upload(Words{0});
  const Ends ends{from.address(), to.address()};
  Queue queue = checked_queue(device(), Strategy::automatic);
  queue.launch(compile(pointer_source, "hand_over"), items(1),
               with(ends, out(ends.to, 1), in(ends.from, 1)));
  expect_finding(queue, {"(hand_over) writes byte 0 of range 2 of argument 1"});
  queue.fill(from, 5);
  queue.launch(compile(pointer_source, "peek"), items(1), with(ends, out(to)));
  expect_finding(queue, {"launch 2 (peek) reads", "a fill writes there", "result in argument 1"});
  EXPECT_EQ(download(queue, to), Words{5});
}

TEST_P(Conformance, CheckRewindsVariablesAndRunsWhatItCannotRewindOnce) {
  if (!is_cuda()) GTEST_SKIP() << "it has no raw pointers";
  const Kernel take_ticket = compile(pointer_source, "take_ticket");
  const Kernel use_heap = compile(pointer_source, "use_heap");
  const Kernel advance = kernel("advance");
  const auto x = upload(Words(3, 0));
  const auto cell = upload(std::vector<std::uint32_t*>{nullptr});
  PinnedVector<std::uint32_t> pinned(1, 1, device());
  Queue queue = checked_queue(device(), Strategy::automatic);
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < 2; ++i) queue.launch(take_ticket, items(1), out(x.slice(i, 1)));
    queue.launch(use_heap, items(1), inout(cell), out(x.slice(2, 1)));
    queue.launch(advance, items(1), inout(pinned.data(), 1), 1U, 0U);
    // Too much is declared, which is no fault.
    queue.launch(advance, items(1), inout(x.address(), std::size_t{1} << 40), 0U, 0U);
  }
  EXPECT_EQ(download(queue, x), (Words{3, 4, 2}));
  EXPECT_EQ(pinned[0], 961);
}

TEST_P(Conformance, CheckDoesNotBlameFloatAtomicsOrTheClock) {
  if (!is_cuda()) GTEST_SKIP() << "the kernels are CUDA's";
  const Kernel float_sum = compile(pointer_source, "float_sum");
  const Kernel tell_time = compile(pointer_source, "tell_time");
  const auto sums = upload(std::vector<float>(32, 0));
  const auto times = upload(Words(32, 0));
  Queue queue = checked_queue(device(), Strategy::automatic);
  for (int i = 0; i < 32; ++i) {
    queue.launch(float_sum, blocks(1 + i * i, 256), inout(sums.slice(i, 1)));
    queue.launch(tell_time, items(1), out(times.slice(i, 1)));
  }
  EXPECT_NEAR(download(queue, sums)[0], 6.1243, 0.001);
}

}  // namespace
}  // namespace corun::testing
