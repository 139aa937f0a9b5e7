// Launches that declare nothing, so that their order comes from footprints.

#include <algorithm>
#include <numeric>

#include "cuda/fixture.cuh"
#include "support/environment.hpp"
#include "support/expect_error.hpp"

namespace corun::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using Words = std::vector<unsigned>;

struct View {
  const unsigned* from;
  unsigned* to;
  int count;
};

__device__ unsigned counter;

__global__ void fold_into(const unsigned* from, unsigned* to, int count) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < count) to[i] = 31 * to[i] + from[i];
}

__global__ void fold_view(View view) {
  const int i = static_cast<int>(threadIdx.x);
  if (i < view.count) view.to[i] = 31 * view.to[i] + view.from[i];
}

__global__ void fold_by_address(const unsigned* from, std::uint64_t to) {
  auto* const target = reinterpret_cast<unsigned*>(to);  // NOLINT(performance-no-int-to-ptr)
  target[threadIdx.x] = 31 * target[threadIdx.x] + from[threadIdx.x];
}

__global__ void fold_gathered(const unsigned* from, const unsigned* index, unsigned* to) {
  to[threadIdx.x] = 31 * to[threadIdx.x] + from[index[threadIdx.x]];
}

__global__ void fold_from_behind(const unsigned* from, const unsigned* back, unsigned* to) {
  *to = 31 * *to + *(from - *back);
}

__global__ void advance_tile(unsigned* tile, unsigned w, unsigned h, unsigned pitch) {
  const unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < w && y < h) tile[y * pitch + x] = 31 * tile[y * pitch + x] + 1;
}

__global__ void advance_pointed_at(unsigned* const* cell, unsigned salt) {
  **cell = 31 * **cell + salt;
}

__global__ void advance_one(unsigned* x, const unsigned* optional_salt) {
  *x = 31 * *x + (optional_salt != nullptr ? *optional_salt : 1);
}

__global__ void draw_number(unsigned* x) { *x = ++counter; }

// It writes at `to` + `cursor` - `begin`, where either of the first two could be the pointer.
__global__ void copy_at_cursor(const char* begin, const char* cursor, char* to) {
  to[cursor - begin] = *cursor;
}

template <class Function>
__global__ void for_each_thread(Function function) {  // NOLINT(*-unnecessary-value-param)
  function(threadIdx.x);
}

void launch_fold_lambda(Queue& queue, const unsigned* from, unsigned* to, unsigned count) {
  const auto lambda = [=] __device__(unsigned i) {
    if (i < count) to[i] = 31 * to[i] + from[i];
  };
  queue.launch(for_each_thread<std::remove_const_t<decltype(lambda)>>, blocks(1, 8), lambda);
}

void launch_portable_lambda(Queue& queue, const unsigned* from, unsigned* to, bool declares) {
  auto lambda = [=] __host__ __device__(unsigned i) { to[i] = 31 * to[i] + from[i]; };
  const auto kernel = for_each_thread<decltype(lambda)>;
  declares ? queue.launch(kernel, blocks(1, 5), with(lambda, in(from, 5), inout(to, 5)))
           : queue.launch(kernel, blocks(1, 5), lambda);
}

/// A view in the style of Kokkos, which counts its copies on the host.
class CountedView {
 public:
  CountedView(unsigned* words, int* copies) : words_{words}, copies_{copies} { ++*copies_; }
  __host__ __device__ CountedView(const CountedView& other)
      : words_{other.words_}, copies_{other.copies_} {
    count(1);
  }
  CountedView& operator=(const CountedView&) = delete;
  __host__ __device__ ~CountedView() { count(-1); }

  [[nodiscard]] unsigned* data() const { return words_; }
  [[nodiscard]] static std::size_t size() { return 5; }
  __device__ void operator()(unsigned i) const { words_[i] = 31 * words_[i] + i; }

 private:
  __host__ __device__ void count([[maybe_unused]] int change) const {
#ifndef __CUDA_ARCH__
    *copies_ += change;
#endif
  }

  unsigned* words_;
  int* copies_;
};

Words counting_from(unsigned first, std::size_t count) {
  Words words(count);
  std::iota(words.begin(), words.end(), first);
  return words;
}

void fold(Words& words, int from, int to, int count) {
  for (int i = 0; i < count; ++i) words[to + i] = 31 * words[to + i] + words[from + i];
}

/// Launches a fold with its arguments in one of six forms. The last takes its count from the shape.
void launch_fold(Queue& queue, int form, const Shape& shape, const Buffer<unsigned>& buffer,
                 int from, int to, int count) {
  unsigned* const x = buffer.address();
  if (form == 0) queue.launch(fold_into, shape, x + from, x + to, count);
  if (form == 1) queue.launch(fold_into, shape, in(x + from, count), x + to, count);
  if (form == 2) queue.launch(fold_into, shape, in(x + from, count), inout(x + to, count), count);
  if (form == 3) queue.launch(fold_into, shape, buffer.slice(from, 1), buffer.slice(to, 1), count);
  if (form == 4) queue.launch(fold_view, shape, View{x + from, x + to, count});
  if (form == 5)
    queue.launch(fold_by_address, shape, x + from, reinterpret_cast<std::uint64_t>(x + to));
}

class BareArguments : public Cuda {
 protected:
  /// Records the work with the batch strategy, runs it once, and returns its report.
  std::string run(const std::function<void(Queue&)>& submit) {
    Queue queue{gpu(), Strategy::batch};
    const Plan plan = queue.record([&] { submit(queue); });
    queue.run(plan);
    queue.finish();
    device_launches = queue.stats().device_launches;
    return plan.report();
  }

  std::uint64_t device_launches = 0;
};

TEST_F(BareArguments, AdjacentSlicesShareABatchThoughTheGridIsRoundedUp) {
  Words expected = counting_from(1, 20 * 11);
  unsigned* const x = upload(expected);
  const std::string report = run([&](Queue& queue) {
    for (int to = 11; to < 20 * 11; to += 11) {
      queue.launch(fold_into, blocks(2, 8), x, x + to, 11);
      fold(expected, 0, to, 11);
    }
  });
  EXPECT_EQ(download(x, expected.size()), expected);
  EXPECT_EQ(device_launches, 1) << report;
}

TEST_F(BareArguments, TilesOfOneImageShareABatch) {
  constexpr int pitch = 15;
  Words expected = counting_from(1, std::size_t{pitch} * 6);
  unsigned* const image = upload(expected);
  const std::string report = run([&](Queue& queue) {
    for (const int corner : {0, 5, 10, 45, 50, 55}) {
      queue.launch(advance_tile, blocks({2, 2}, {4, 2}), image + corner, 5, 3, pitch);
    }
  });
  for (unsigned& word : expected) word = 31 * word + 1;
  EXPECT_EQ(download(image, expected.size()), expected);
  EXPECT_EQ(device_launches, 1) << report;
}

TEST_F(BareArguments, LambdasAreOrderedByThePointersThatTheyCapture) {
  Words expected = counting_from(1, 25);
  unsigned* const x = upload(expected);
  const std::string report = run([&](Queue& queue) {
    for (const auto& [from, to] : {std::pair{0, 5}, {0, 10}, {5, 15}, {10, 20}}) {
      launch_fold_lambda(queue, x + from, x + to, 5);
      fold(expected, from, to, 5);
    }
  });
  EXPECT_EQ(download(x, expected.size()), expected);
  EXPECT_EQ(device_launches, 2) << report;
}

TEST_F(BareArguments, LambdasForBothHostAndDeviceAreBatched) {
  Words expected = counting_from(1, 25);
  unsigned* const x = upload(expected);
  const std::string report = run([&](Queue& queue) {
    for (const auto& [from, to] : {std::pair{0, 5}, {0, 10}, {5, 15}, {10, 20}}) {
      launch_portable_lambda(queue, x + from, x + to, to == 10);
      fold(expected, from, to, 5);
    }
  });
  EXPECT_EQ(download(x, expected.size()), expected);
  EXPECT_EQ(device_launches, 2) << report;
}

TEST_F(BareArguments, AViewThatCountsReferencesLivesUntilItsLaunchIsDone) {
  Words expected = counting_from(1, 15);
  unsigned* const x = upload(expected);
  int copies = 0;
  Queue queue{gpu(), Strategy::batch};
  for (int first = 0; first < 15; first += 5) {
    queue.launch(for_each_thread<CountedView>, blocks(1, 5), CountedView{x + first, &copies});
    for (int i = 0; i < 5; ++i) expected[first + i] = 31 * expected[first + i] + i;
  }
  EXPECT_EQ(copies, 3);
  queue.finish();
  EXPECT_EQ(copies, 0);
  EXPECT_EQ(download(x, expected.size()), expected);
  EXPECT_EQ(queue.stats().device_launches, 1);
}

TEST_F(BareArguments, RandomLaunchesOfEveryFormKeepTheirOrder) {
  constexpr int size = 160;
  constexpr int most = 8;
  const Words reversed{7, 6, 5, 4, 3, 2, 1, 0};
  const unsigned* const index = upload(reversed);
  std::mt19937 random{11};
  const auto below = [&](int end) { return static_cast<int>(random() % end); };
  for (const Strategy strategy :
       {Strategy::automatic, Strategy::streams, Strategy::graph, Strategy::batch}) {
    Words expected = counting_from(1, size);
    const Buffer<unsigned> buffer = gpu().alloc<unsigned>(size);
    unsigned* const x = buffer.address();
    Queue queue{gpu(), {.strategy = strategy, .window = 48}};
    queue.copy(buffer, expected);
    queue.finish();
    for (int step = 0; step < 150; ++step) {
      const int from = below(size - most);
      const int to = below(size - most);
      if (std::abs(from - to) < most) continue;
      const int form = below(7);
      const int count = form < 5 ? 1 + below(most) : most;
      if (form < 6) {
        launch_fold(queue, form, blocks(1, most), buffer, from, to, count);
        fold(expected, from, to, count);
      } else {
        queue.launch(fold_gathered, blocks(1, most), x + from, index, x + to);
        for (int i = 0; i < most; ++i) fold(expected, from + most - 1 - i, to + i, 1);
      }
    }
    queue.finish();
    EXPECT_EQ(download(x, size), expected);
  }
}

TEST_F(BareArguments, LaunchesThatRecurWithAnotherCountGetAnotherFootprint) {
  Words expected = counting_from(1, 24);
  unsigned* const x = upload(expected);
  Queue queue{gpu(), Strategy::batch};
  for (const int count : {4, 4, 4, 5, 4, 5}) {
    const std::uint64_t before = queue.stats().device_launches;
    for (const int to : {8, 12}) {
      queue.launch(fold_into, blocks(1, 8), x, x + to, count);
      fold(expected, 0, to, count);
    }
    queue.finish();
    EXPECT_EQ(queue.stats().device_launches - before, count == 4 ? 1 : 2);
  }
  EXPECT_EQ(download(x, expected.size()), expected);
}

TEST_F(BareArguments, ALaunchWithAnUnknownFootprintKeepsItsPlaceAndIsReported) {
  unsigned* const x = upload(Words{1});
  unsigned* const* const cells = upload(std::vector<unsigned*>{x, x});
  ::testing::internal::CaptureStderr();
  const std::string report = run([&](Queue& queue) {
    queue.launch(advance_pointed_at, blocks(1, 1), cells, 2U);
    queue.launch(advance_one, blocks(1, 1), x, nullptr);
    queue.launch(advance_pointed_at, blocks(1, 1), cells + 1, 3U);
  });
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              HasSubstr("advance_pointed_at overlaps nothing"));
  EXPECT_EQ(download(x, 1), Words{(33 * 31 + 1) * 31 + 3});
  EXPECT_THAT(report, HasSubstr("3 levels"));
  EXPECT_THAT(report, HasSubstr("2 kept in order by an unknown footprint"));
}

TEST_F(BareArguments, HostMemoryMayHaveTwoAddressesSoItsLaunchesKeepTheirOrder) {
  unsigned* host = nullptr;
  check(cudaMallocHost(&host, 2 * sizeof(unsigned)));
  host[0] = host[1] = 1;
  const std::string report = run([&](Queue& queue) {
    for (const int i : {0, 1}) queue.launch(advance_one, blocks(1, 1), host + i, nullptr);
  });
  EXPECT_EQ(Words(host, host + 2), Words(2, 32));
  EXPECT_THAT(report, HasSubstr("two addresses"));
  check(cudaFreeHost(host));
}

TEST_F(BareArguments, ANullPointerThatTheKernelTestsCostsNothing) {
  unsigned* const x = upload(Words(4, 1));
  const unsigned* const absent = nullptr;
  const std::string report = run([&](Queue& queue) {
    for (int i = 0; i < 4; ++i) queue.launch(advance_one, blocks(1, 1), x + i, absent);
  });
  EXPECT_EQ(download(x, 4), Words(4, 32));
  EXPECT_EQ(device_launches, 1) << report;
}

TEST_F(BareArguments, AnIndexMayBeSubtractedFromTheStartOrTheEndOfAnAllocation) {
  unsigned* const from = upload(Words{5, 6});
  const unsigned* const back = upload(Words{0, 1});
  unsigned* const to = upload(Words(2, 1));
  const std::string report = run([&](Queue& queue) {
    for (const int i : {0, 1}) queue.launch(fold_from_behind, blocks(1, 1), from, back, to + i);
  });
  EXPECT_EQ(device_launches, 1) << report;

  run([&](Queue& queue) {
    queue.launch(advance_one, blocks(1, 1), from + 1, nullptr);
    queue.launch(fold_from_behind, blocks(1, 1), from + 2, back + 1, to);
  });
  EXPECT_EQ(download(to, 2), (Words{36 * 31 + 187, 36}));
}

TEST_F(BareArguments, ADeclarationWinsOverTheFootprint) {
  unsigned* const x = upload(Words(4, 1));
  const unsigned* const index = upload(Words{0});
  const auto gather = [&](auto declare) {
    return run([&](Queue& queue) {
      for (const int to : {1, 2, 3})
        queue.launch(fold_gathered, blocks(1, 1), declare(x), index, x + to);
    });
  };
  EXPECT_THAT(gather([](const unsigned* from) { return from; }),
              HasSubstr("its first launch reads the memory of argument 1, which the next writes"));
  EXPECT_EQ(device_launches, 3);
  gather([](const unsigned* from) { return in(from, 1); });
  EXPECT_EQ(device_launches, 1);
  EXPECT_EQ(download(x, 4), (Words{1, 993, 993, 993}));
}

TEST_F(BareArguments, ADeclaredPointerInAnIndexDoesNotHideTheBarePointerThatIsIndexed) {
  const char* const from = upload(std::vector{'a', 'b'});
  char* const middle = upload(std::vector{'-', '-'});
  char* const to = upload(std::vector{'-', '-'});
  const std::string report = run([&](Queue& queue) {
    queue.launch(copy_at_cursor, blocks(1, 1), from, in(from + 1, 1), middle);
    queue.launch(copy_at_cursor, blocks(1, 1), middle, in(middle + 1, 1), to);
  });
  EXPECT_THAT(report, HasSubstr("2 levels"));
  EXPECT_EQ(download(to, 2), (std::vector{'-', 'b'}));
}

TEST_F(BareArguments, APointerIsRefusedForAFloatingPointParameter) {
  const Kernel scale = gpu().compile(
      "extern \"C\" __global__ void scale(double* x, double by) { *x *= by; }", "scale");
  double* const x = upload(std::vector{1.0, 2.0});
  Queue queue{gpu()};
  expect_invalid({"argument 2 is a pointer"}, [&] { queue.launch(scale, blocks(1, 1), x, x + 1); });
}

TEST_F(BareArguments, TheReportNamesAVariableThatKeepsLaunchesInOrder) {
  unsigned* const x = upload(Words(3));
  const std::string report = run([&](Queue& queue) {
    queue.fill(symbol(counter), 0U);
    for (int i = 0; i < 3; ++i) queue.launch(draw_number, blocks(1, 1), x + i);
  });
  EXPECT_EQ(download(x, 3), (Words{1, 2, 3}));
  EXPECT_THAT(report, ::testing::ContainsRegex("each launch writes `.*counter`"));
}

TEST_F(BareArguments, APlanThatIsRecordedDuringTheAnalysisIsPlannedAgainAfterIt) {
  unsigned* const x = upload(Words(8, 1));
  Queue queue{gpu()};
  const Plan plan = queue.record([&] {
    for (int i = 0; i < 8; ++i) queue.launch(advance_one, blocks(1, 1), x + i, nullptr);
  });
  queue.run(plan);
  gpu().prepare(advance_one);
  queue.run(plan);
  queue.finish();
  EXPECT_EQ(download(x, 8), Words(8, 993));
  EXPECT_THAT(plan.report(), HasSubstr("8 launches in 1 level"));
}

TEST_F(BareArguments, CheckFindsAnIndexThatLeavesItsAllocation) {
  const unsigned* const from = upload(Words{5});
  unsigned* const low = upload(Words{1});
  unsigned* const high = upload(Words{1});
  const auto [base, other] = std::minmax(low, high);
  const unsigned* const index = upload(Words{static_cast<unsigned>(other - base)});
  if (other - base > UINT32_MAX) GTEST_SKIP() << "the allocations are too far apart";
  unsigned* const result = upload(Words{0});
  Queue queue = checked_queue(gpu(), Strategy::streams);
  queue.launch(fold_into, blocks(1, 1), from, other, 1);
  queue.launch(fold_gathered, blocks(1, 1), base, index, result);
  expect_finding(queue, {"launch 2 (", "fold_gathered) reads", "launch 1"});
}

TEST_F(BareArguments, CheckWarnsOfADeclarationThatIsNarrowerThanTheFootprint) {
  unsigned* const x = upload(Words(32, 1));
  const auto warning_for = [&](int declared) {
    Queue queue = checked_queue(gpu(), Strategy::streams);
    ::testing::internal::CaptureStderr();
    queue.launch(fold_into, blocks(1, 8), in(x, declared), x + 16, 6);
    queue.finish();
    return ::testing::internal::GetCapturedStderr();
  };
  EXPECT_THAT(warning_for(6), Not(HasSubstr("CORUN_CHECK")));
  EXPECT_THAT(warning_for(5), HasSubstr("may read byte 20 of argument 1"));
}

}  // namespace
}  // namespace corun::testing
