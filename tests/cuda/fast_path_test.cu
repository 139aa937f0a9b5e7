// A launch that is like an earlier one takes a fast path, which must change nothing but the time.

#include <numeric>

#include "cuda/fixture.cuh"

namespace corun::testing {
namespace {

__global__ void count_threads(int* count) { atomicAdd(count, 1); }

__global__ void after_neighbour(unsigned* x) { x[0] = 3 * x[-1] + 1; }

struct alignas(16) Wide {
  short low;
  double high;
};

struct Target {
  char tag;
  double* sums;
};

__global__ void add_up(char a, double b, short c, Wide wide, bool twice, Target target, float d) {
  *target.sums = (a + b + c + wide.low + wide.high + target.tag + d) * (twice ? 2 : 1);
}

__global__ void read_shared_size(unsigned* bytes) {
  unsigned size = 0;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(size));
  *bytes = size;
}

__device__ int tickets;
__global__ void take_ticket(int* mine) { *mine = tickets++; }

TEST_F(Cuda, AlikeLaunchesGetTheirOwnArgumentsOfAnySizeAndAlignment) {
  constexpr int jobs = 50;
  double* const sums = upload(std::vector<double>(jobs));
  std::vector<double> expected;
  Queue queue{gpu()};
  for (int i = 0; i < jobs; ++i) {
    const Wide wide{static_cast<short>(200 * i), 1e6 * i};
    const Target target{static_cast<char>(2 * i), sums + i};
    queue.launch(add_up, blocks(1, 1), i, 0.5 * i, 100 * i, value(wide), i % 2 == 1,
                 with(target, out(sums + i, 1)), 0.25 * i);
    expected.push_back((1e6 + 303.75) * i * (1 + i % 2));
  }
  queue.finish();
  EXPECT_EQ(download(sums, jobs), expected);
}

TEST_F(Cuda, AlikeLaunchesKeepTheirOrderInWindowsOfAnySize) {
  constexpr int jobs = 40;
  std::vector<unsigned> expected{0};
  for (int i = 0; i < jobs; ++i) expected.push_back(3 * expected.back() + 1);
  for (const std::size_t window : {1, 2, 5, 40}) {
    unsigned* const x = upload(std::vector<unsigned>(jobs + 1));
    Queue queue{gpu(), {Strategy::batch, window}};
    for (int i = 1; i <= jobs; ++i)
      queue.launch(after_neighbour, blocks(1, 1), inout(x + i, range(-1, 2)));
    EXPECT_EQ(queue.stats().submissions, jobs / window);
    queue.finish();
    EXPECT_EQ(queue.stats().device_launches, jobs);
    EXPECT_EQ(download(x, jobs + 1), expected);
  }
}

TEST_F(Cuda, AlikeLaunchesAreOrderedByTheirKernelsVariables) {
  constexpr int jobs = 20;
  int* const taken = upload(std::vector<int>(jobs));
  Queue queue{gpu(), Strategy::batch};
  queue.fill(symbol(tickets), 0);
  for (int i = 0; i < jobs; ++i) queue.launch(take_ticket, blocks(1, 1), out(taken + i, 1));
  queue.finish();
  std::vector<int> expected(jobs);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(download(taken, jobs), expected);
}

TEST_F(Cuda, LaunchesOfOtherBlocksOrSharedMemoryAreNotAlike) {
  constexpr int jobs = 120;
  int* const counts = upload(std::vector<int>(jobs));
  unsigned* const sizes = upload(std::vector<unsigned>(jobs));
  std::vector<int> expected_counts;
  std::vector<unsigned> expected_sizes;
  Queue queue{gpu()};
  for (int i = 0; i < jobs; ++i) {
    const int j = i / 3;
    const Dim block{1 + j % 3, 1 + j % 2, 1 + j % 5};
    queue.launch(count_threads, blocks({1 + i % 3, 2, 1 + i % 2}, block), inout(counts + i, 1));
    expected_counts.push_back((1 + i % 3) * 2 * (1 + i % 2) *
                              static_cast<int>(block.x * block.y * block.z));
    expected_sizes.push_back(256U << i % 2);
    queue.launch(read_shared_size, blocks(1, 1).shared(expected_sizes.back()), out(sizes + i, 1));
  }
  queue.finish();
  EXPECT_EQ(download(counts, jobs), expected_counts);
  EXPECT_EQ(download(sizes, jobs), expected_sizes);
}

TEST_F(Cuda, ABadLaunchIsRejectedAfterGoodOnesLikeIt) {
  int* const count = upload<int>({0});
  Queue queue{gpu()};
  const auto launch = [&](const Shape& shape, int* to) {
    queue.launch(count_threads, shape, inout(to, 1));
  };
  launch(blocks(0, 8), count);
  launch(blocks(1, 8), count);
  launch(blocks(2, 8), count);
  launch(blocks({1, 0}, 8), count);
  launch(items(16, 8), count);
  expect_invalid({"too large"}, [&] { launch(blocks({1, 65536}, 8), count); });
  expect_invalid({"too large"}, [&] { launch(blocks(1LL << 32 | 1, 8), count); });
  expect_invalid({"no global offset"}, [&] { launch(blocks(1, 8).offset(1), count); });
  expect_invalid({"shared memory"}, [&] { launch(blocks(1, 8).shared(1 << 30), count); });
  expect_invalid({"null pointer"}, [&] { launch(blocks(1, 8), nullptr); });
  queue.call([&](cudaStream_t) {
    expect_invalid({"inside one of its calls"}, [&] { launch(blocks(1, 8), count); });
  });
  queue.finish();
  EXPECT_EQ(download(count, 1), std::vector{40});
  EXPECT_EQ(queue.stats().launches, 3);
}

TEST_F(Cuda, LaunchesOnABufferOrARectangleAreStillCheckedAfterGoodOnesLikeThem) {
  const Buffer<int> counts = gpu().alloc<int>(4);
  int* const raw = counts.address();
  Queue queue{gpu()};
  queue.fill(counts, 0);
  const auto launch = [&](const Shape& shape, const auto& use) {
    queue.launch(count_threads, shape, use);
  };
  launch(blocks(1, 8), inout(counts.slice(0, 1)));
  launch(blocks({2, 3}, 8), inout(counts.slice(1, 1)));
  launch(blocks(1, 4), inout(counts.slice(2, 1)));
  launch(blocks(0, 8), inout(counts.slice(2, 1)));
  launch(items(16, 8), inout(counts.slice(2, 1)));
  launch(blocks(5, 8), inout(raw + 3, 1));
  launch(blocks(2, 8), inout(raw, rect(1, 2, 2 * sizeof(int))));
  const auto first = inout(counts.slice(0, 1));
  expect_invalid({"too large"}, [&] { launch(blocks({1, 65536}, 8), first); });
  expect_invalid({"no global offset"}, [&] { launch(blocks(1, 8).offset(1), first); });
  expect_invalid({"shared memory"}, [&] { launch(blocks(1, 8).shared(1 << 30), first); });
  expect_invalid({"out of range"}, [&] { launch(blocks(1, 8), inout(counts, range(3, 2))); });
  expect_invalid({"pitch"}, [&] { launch(blocks(1, 8), inout(raw, rect(1, 2, 1))); });
  queue.finish();
  EXPECT_EQ(download(raw, 4), (std::vector{24, 48, 20, 40}));
  EXPECT_EQ(queue.stats().launches, 6);
}

TEST_F(Cuda, APlanThatIsRecordedAmidAWindowSharesNoLaunchWithIt) {
  int* const counts = upload<int>({0, 0});
  Queue queue{gpu()};
  const auto twice = [&](int threads, int* to) {
    for (int i = 0; i < 2; ++i) queue.launch(count_threads, blocks(1, threads), inout(to, 1));
  };
  twice(1, counts);
  twice(10, counts);
  const Plan plan = queue.record([&] { twice(10, counts + 1); });
  twice(10, counts);
  queue.run(plan);
  queue.finish();
  EXPECT_EQ(download(counts, 2), (std::vector{42, 20}));
}

}  // namespace
}  // namespace corun::testing
