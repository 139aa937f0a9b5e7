// What the CUDA back end gives to the driver. These tests use only corun's public API.

#include <gmock/gmock.h>

#include <algorithm>
#include <chrono>
#include <set>
#include <thread>

#include <corun/cuda.hpp>

#include "conformance/fixture.hpp"
#include "cuda/on_stand_in/kernels.hpp"
#include "cuda/stand_in/stand_in.hpp"
#include "support/gate.hpp"

namespace corun::testing {
namespace {

int described_arguments = 0;

}  // namespace
}  // namespace corun::testing

// Only a launch that misses the inlined fast path describes its arguments to the library.
template <>
inline corun::detail::Argument corun::detail::describe(const testing::Watched& scalar) {
  ++testing::described_arguments;
  return {Argument::Kind::integer, sizeof scalar, &scalar};
}

namespace corun::testing {
namespace {

namespace driver = cuda_stand_in;
using driver::Operation;
using Kind = Operation::Kind;
using Operations = std::vector<Operation>;
using ::testing::Each;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::SizeIs;

/// What the driver has been given since the last time that one of these was made.
struct DriverLog {
  Operations operations = driver::take_operations();
  std::vector<std::string> calls = driver::take_calls();

  [[nodiscard]] std::size_t count(const char* call) const {
    return std::count(calls.begin(), calls.end(), call);
  }

  /// A kernel's name must hold `name`.
  [[nodiscard]] Operations all(Kind kind, const char* name = "") const {
    Operations found;
    for (const Operation& operation : operations) {
      if (operation.kind == kind && operation.name.find(name) != std::string::npos) {
        found.push_back(operation);
      }
    }
    return found;
  }

  /// The number of operations in each launch of a graph. Those outside graphs are left out.
  [[nodiscard]] std::vector<std::size_t> graph_sizes() const {
    std::vector<std::size_t> sizes;
    std::size_t last = 0;
    for (const Operation& operation : operations) {
      if (operation.graph_launch == 0) continue;
      if (std::exchange(last, operation.graph_launch) != last) sizes.push_back(0);
      ++sizes.back();
    }
    return sizes;
  }
};

using Sizes = std::vector<std::size_t>;

void clear_log() {
  driver::take_operations();
  driver::take_calls();
}

CUdeviceptr address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

bool concurrent(const Operation& a, const Operation& b) { return !a.precedes(b) && !b.precedes(a); }

/// Gives a test some words of device memory, and a copy on the host that says what they must be.
class CudaBackend : public ::testing::Test {
 protected:
  static constexpr unsigned slot_words = 16;
  static constexpr unsigned slots = 128;

  CudaBackend() {
    Queue queue{device};
    queue.copy(memory, expected);
    queue.finish();
    clear_log();
  }

  [[nodiscard]] unsigned* slot(unsigned index) const {
    return memory.address() + index * slot_words;
  }

  void expect_advance(unsigned index, unsigned salt, unsigned words = slot_words) {
    for (unsigned i = 0; i < words; ++i) {
      std::uint32_t& word = expected[index * slot_words + i];
      word = 31 * word + salt;
    }
  }

  /// Launches a kernel on one slot, and does the same to `expected`.
  void advance(Queue& queue, unsigned index, unsigned salt, unsigned grid = 2) {
    const unsigned words = grid * slot_words / 2;
    queue.launch(advance_words, blocks(grid, slot_words / 2), inout(slot(index), words), salt);
    expect_advance(index, salt, words);
  }

  /// Launches two independent kernels, and a third that reads what both wrote.
  void fork_and_join(Queue& queue, unsigned salt) {
    advance(queue, 0, salt);
    advance(queue, 1, salt + 1);
    queue.launch(mix_words, blocks(1, slot_words), in(slot(0), slot_words), in(slot(1), slot_words),
                 out(slot(2), slot_words));
    for (unsigned i = 0; i < slot_words; ++i) {
      expected[2 * slot_words + i] = 3 * expected[i] + expected[slot_words + i];
    }
  }

  static void expect_fork_and_join(const Operations& launches) {
    ASSERT_THAT(launches, SizeIs(3));
    EXPECT_THAT(launches[2].name, HasSubstr("mix_words"));
    EXPECT_TRUE(concurrent(launches[0], launches[1]));
    EXPECT_TRUE(launches[0].precedes(launches[2]));
    EXPECT_TRUE(launches[1].precedes(launches[2]));
  }

  /// Finishes the queue, checks the memory, and returns what the driver got before the check.
  DriverLog finish(Queue& queue) {
    queue.finish();
    DriverLog log;
    Words actual(expected.size());
    EXPECT_EQ(cudaMemcpy(actual.data(), memory.address(), actual.size() * sizeof(unsigned),
                         cudaMemcpyDeviceToHost),
              cudaSuccess);
    EXPECT_EQ(actual, expected);
    clear_log();
    return log;
  }

  Device device = Device::open("cuda:0");
  Words expected = counting(std::size_t{slots} * slot_words);
  Buffer<unsigned> memory = device.alloc<unsigned>(expected.size());
};

// Launches in streams

TEST_F(CudaBackend, EachWindowAsksAgainAboutTheMemoryOfBareLaunchesThatRecur) {
  Queue queue{device, Strategy::batch};
  const auto launches_on_device = [&] {
    const std::uint64_t before = queue.stats().device_launches;
    for (unsigned i = 0; i < 4; ++i) {
      queue.launch(advance_words, blocks(1, slot_words), slot(i), 1U);
      expect_advance(i, 1);
    }
    queue.finish();
    return queue.stats().device_launches - before;
  };
  for (int window = 0; window < 3; ++window) EXPECT_EQ(launches_on_device(), 1);
  driver::fail("cuPointerGetAttributes", CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(launches_on_device(), 4);
  driver::stop_failing();
  EXPECT_EQ(launches_on_device(), 1);
}

TEST_F(CudaBackend, AnAllocationThatFillsAndCopiesShareIsLookedUpOnceInEachWindow) {
  Queue queue{device};
  const Buffer<unsigned> buffer = device.alloc<unsigned>(1024);
  unsigned* const words = buffer.address();
  for (int window = 0; window < 2; ++window) {
    driver::take_calls();
    queue.fill(words, 1U, 4);
    EXPECT_GT(DriverLog{}.count("cuPointerGetAttributes"), 0);
    queue.fill(words + 1020, 2U, 4);
    queue.copy(words + 4, buffer.slice(0, 4), 4);
    EXPECT_EQ(DriverLog{}.count("cuPointerGetAttributes"), 0);
    EXPECT_THROW(queue.fill(words + 1020, 3U, 5), Error);
    queue.finish();
  }
  // Nothing holds the memory of a copy that was rejected, so the caller may free it.
  EXPECT_THROW(queue.copy(words, words + 1, 4), Error);
  driver::take_calls();
  queue.fill(words, 1U, 4);
  EXPECT_GT(DriverLog{}.count("cuPointerGetAttributes"), 0);
}

TEST_F(CudaBackend, ACompiledKernelGetsItsShapeAndItsPackedArguments) {
  const Kernel kernel = device.compile(R"(
    extern "C" __global__ void store(char a, unsigned* x, short b, double c) {
      extern __shared__ unsigned room[];
      room[20000] = a + b + (unsigned)c;
      *x = room[20000];
    })",
                                       "store");
  Queue queue{device};
  queue.launch(kernel, blocks({2, 3, 4}, {5, 2, 1}).shared(80004), char{1}, out(slot(1), 1),
               short{20}, 300.0);
  expected[slot_words] = 321;
  const Operations launches = finish(queue).operations;
  ASSERT_THAT(launches, SizeIs(1));
  const Operation& launch = launches[0];
  EXPECT_EQ(launch.name, "store");
  EXPECT_EQ(launch.grid, (std::array{2U, 3U, 4U}));
  EXPECT_EQ(launch.block, (std::array{5U, 2U, 1U}));
  EXPECT_EQ(launch.shared_bytes, 80004);
  EXPECT_FALSE(launch.cooperative);
  EXPECT_EQ(launch.argument_at<unsigned*>(8), slot(1));
}

// The interpreter cannot synchronize a grid, so the kernel is told not to.
TEST_F(CudaBackend, AKernelThatSynchronizesItsGridIsLaunchedCooperativelyAndInNoGraph) {
  const Kernel kernel = device.compile(R"(
    #include <cooperative_groups.h>
    extern "C" __global__ void meet(unsigned*, int really) {
      if (really) cooperative_groups::this_grid().sync();
    })",
                                       "meet");
  for (const Strategy strategy : all_strategies) {
    Queue queue{device, strategy};
    for (unsigned i = 0; i < 4; ++i) queue.launch(kernel, blocks(2, 1), inout(slot(i), 1), 0);
    const Operations launches = finish(queue).operations;
    EXPECT_THAT(launches, SizeIs(4));
    EXPECT_THAT(launches, Each(Field(&Operation::cooperative, true)));
  }
}

TEST_F(CudaBackend, ACompiledKernelThatMayReachAGridSyncThroughAPointerIsLaunchedCooperatively) {
  const Kernel kernel = device.compile(R"(
    #include <cooperative_groups.h>
    __device__ __noinline__ void meet() { cooperative_groups::this_grid().sync(); }
    __device__ void (*hook)() = meet;
    extern "C" __global__ void call_hook(int really) { if (really) hook(); })",
                                       "call_hook");
  Queue queue{device};
  queue.launch(kernel, blocks(2, 1), 0);
  const Operations launches = finish(queue).operations;
  ASSERT_THAT(launches, SizeIs(1));
  EXPECT_TRUE(launches[0].cooperative);
}

TEST_F(CudaBackend, SerialWorkIsOneStreamInTheOrderGiven) {
  Queue queue{device, Strategy::serial};
  for (unsigned i = 0; i < 6; ++i) advance(queue, i % 3, i);
  const DriverLog log = finish(queue);
  ASSERT_THAT(log.operations, SizeIs(6));
  EXPECT_THAT(log.operations, Each(Field(&Operation::stream, log.operations[0].stream)));
  for (unsigned i = 0; i < 6; ++i) EXPECT_EQ(log.operations[i].argument_at<unsigned>(8), i);
  EXPECT_EQ(log.count("cuStreamWaitEvent"), 0);
}

TEST_F(CudaBackend, StreamsOrderOnlyWhatDependsOnOtherWork) {
  Queue queue{device, Strategy::streams};
  fork_and_join(queue, 1);
  const DriverLog log = finish(queue);
  expect_fork_and_join(log.operations);
  EXPECT_EQ(log.graph_sizes(), Sizes{});
}

TEST_F(CudaBackend, EachWindowFollowsEveryStreamOfTheOneBefore) {
  for (const unsigned width : {3U, 20U}) {
    Queue queue{device, Strategy::streams};
    for (unsigned window = 0; window < 3; ++window) {
      for (unsigned i = 0; i < width; ++i) advance(queue, (i + window) % width, window);
      queue.flush();
    }
    const Operations launches = finish(queue).operations;
    ASSERT_THAT(launches, SizeIs(3 * width));
    for (unsigned a = 0; a < 3 * width; ++a) {
      for (unsigned b = 0; b < 3 * width; ++b) {
        EXPECT_EQ(launches[a].precedes(launches[b]), a / width < b / width) << a << ", " << b;
      }
    }
  }
}

TEST_F(CudaBackend, AFlushDoesNotWaitOnTheHost) {
  device.prepare(advance_words);
  for (const Strategy strategy : all_strategies) {
    Queue queue{device, strategy};
    clear_log();
    for (unsigned i = 0; i < 20; ++i) advance(queue, i % 10, i);
    queue.flush();
    EXPECT_THAT(DriverLog{}.calls, Each(::testing::Not(HasSubstr("Synchronize"))));
    finish(queue);
  }
}

TEST_F(CudaBackend, ASteadyLoopCreatesAndAllocatesNothing) {
  device.prepare(advance_words);
  for (const Strategy strategy : {Strategy::streams, Strategy::graph, Strategy::batch}) {
    Queue queue{device, strategy};
    for (unsigned round = 0; round < 4; ++round) {
      for (unsigned i = 0; i < 20; ++i) advance(queue, i % 10, round);
      const DriverLog log = finish(queue);
      if (round < 2) continue;
      EXPECT_THAT(log.calls, Each(::testing::Not(::testing::ContainsRegex(
                                 "Create|Alloc|Free|Destroy|Instantiate|Module|Pointer"))));
    }
  }
}

TEST_F(CudaBackend, LaunchesLikeAnEarlierOneTakeTheInlinedFastPath) {
  Queue queue{device, Strategy::serial};
  const auto launch = [&](unsigned index, unsigned grid, unsigned block) {
    queue.launch(advance_watched, blocks(grid, block), inout(slot(index), grid * block),
                 Watched{index});
    expect_advance(index, index, grid * block);
  };
  described_arguments = 0;
  for (unsigned i = 0; i < 50; ++i) launch(i, 1 + i % 2, 8);
  EXPECT_EQ(described_arguments, 1);
  launch(50, 1, 4);
  EXPECT_EQ(described_arguments, 2) << "another block must be checked in full";
  EXPECT_THAT(finish(queue).operations, SizeIs(51));
}

TEST_F(CudaBackend, ALoopThatFlushesEachLaunchTakesTheFastPathButAPlanDoesNotBeginWithIt) {
  Queue queue{device};
  const auto launch = [&](unsigned index) {
    queue.launch(advance_watched, blocks(1, 8), inout(slot(index), 8), Watched{index});
    expect_advance(index, index, 8);
  };
  described_arguments = 0;
  for (unsigned i = 0; i < 10; ++i) {
    launch(i);
    queue.flush();
  }
  EXPECT_EQ(described_arguments, 1);
  const Plan plan = queue.record([&] { launch(10); });
  EXPECT_EQ(described_arguments, 2) << "a plan's report needs the declarations";
  queue.run(plan);
  EXPECT_THAT(finish(queue).operations, SizeIs(11));
}

// Graphs

TEST_F(CudaBackend, APlanIsOneGraphThatEachRunLaunches) {
  Queue queue{device, Strategy::graph};
  const Plan plan = queue.record([&] { fork_and_join(queue, 1); });
  queue.run(plan);
  const DriverLog first = finish(queue);
  EXPECT_EQ(first.count("cuGraphInstantiate"), 1);
  EXPECT_EQ(first.graph_sizes(), Sizes{3});
  expect_fork_and_join(first.operations);
  EXPECT_THAT(plan.report(), HasSubstr("a graph of 2 branches"));

  static_cast<void>(queue.record([&] { fork_and_join(queue, 1); }));  // This updates `expected`.
  clear_log();
  queue.run(plan);
  const DriverLog second = finish(queue);
  EXPECT_EQ(second.graph_sizes(), Sizes{3});
  EXPECT_EQ(second.count("cuGraphInstantiate") + second.count("cuGraphAddKernelNode"), 0);
}

TEST_F(CudaBackend, ThePlanOfTheDefaultStrategyStartsAsAGraphOfBatches) {
  device.prepare(advance_words);
  Queue queue{device};
  const Plan plan = queue.record([&] {
    for (unsigned i = 0; i < 90; ++i) advance(queue, i % 30, i);
  });
  queue.run(plan);
  const DriverLog log = finish(queue);
  EXPECT_EQ(log.graph_sizes(), Sizes{3});
  EXPECT_THAT(log.all(Kind::kernel), SizeIs(3));
}

TEST_F(CudaBackend, AGraphHoldsCopiesAndFills) {
  PinnedVector<unsigned> pinned(slot_words, device);
  Queue queue{device, Strategy::graph};
  const Plan plan = queue.record([&] {
    queue.fill(slot(0), 7U, slot_words);
    std::fill_n(expected.begin(), slot_words, 7U);
    advance(queue, 0, 1);
    queue.copy(pinned, memory.slice(0, slot_words));
  });
  queue.run(plan);
  const DriverLog log = finish(queue);
  EXPECT_EQ(log.graph_sizes(), Sizes{3});
  EXPECT_THAT(log.all(Kind::memset), SizeIs(1));
  EXPECT_THAT(log.all(Kind::copy), SizeIs(1));
  EXPECT_THAT(pinned, Each(7 * 31 + 1));
}

TEST_F(CudaBackend, UpdatingAPlanUpdatesItsGraphUnlessTheEdgesChange) {
  Queue queue{device, Strategy::graph};
  Plan plan = queue.record([&] { fork_and_join(queue, 1); });
  queue.run(plan);
  clear_log();
  plan.update([&] { fork_and_join(queue, 5); });
  queue.run(plan);
  const DriverLog updated = finish(queue);
  EXPECT_EQ(updated.count("cuGraphInstantiate"), 0);
  EXPECT_EQ(updated.graph_sizes(), Sizes{3});

  plan.update([&] {
    for (unsigned i = 0; i < 3; ++i) advance(queue, 0, i);
  });
  queue.run(plan);
  const DriverLog rebuilt = finish(queue);
  EXPECT_EQ(rebuilt.count("cuGraphInstantiate"), 1);
  EXPECT_EQ(rebuilt.graph_sizes(), Sizes{3});
}

TEST_F(CudaBackend, AChainRunsAsCachedGraphsWhoseChangedNodesAreUpdated) {
  Queue queue{device, Strategy::graph};
  const auto submit = [&](unsigned salt, unsigned last_grid) {
    for (unsigned i = 0; i < 100; ++i)
      advance(queue, 0, i % 10 == 0 ? salt : i, i == 99 ? last_grid : 2);
    return finish(queue);
  };
  const Sizes segments{16, 32, 32, 20};
  const DriverLog first = submit(1, 2);
  EXPECT_EQ(first.graph_sizes(), segments);
  EXPECT_EQ(first.count("cuGraphInstantiate"), 4);

  const DriverLog same = submit(1, 2);
  EXPECT_EQ(same.graph_sizes(), segments);
  EXPECT_EQ(same.count("cuGraphInstantiate") + same.count("cuGraphExecKernelNodeSetParams"), 0);

  const DriverLog changed = submit(2, 1);
  EXPECT_EQ(changed.graph_sizes(), segments);
  EXPECT_EQ(changed.count("cuGraphInstantiate"), 0);
  EXPECT_EQ(changed.count("cuGraphExecKernelNodeSetParams"), 11);
}

TEST_F(CudaBackend, CachedGraphsKeepTheirBranchesAndTheirArgumentsInFlight) {
  Queue queue{device, Strategy::graph};
  for (unsigned round = 0; round < 3; ++round) {
    fork_and_join(queue, 10 * round);
    queue.flush();
  }
  const DriverLog log = finish(queue);
  EXPECT_EQ(log.count("cuGraphInstantiate"), 1);
  ASSERT_EQ(log.graph_sizes(), (Sizes{3, 3, 3}));
  expect_fork_and_join({log.operations.end() - 3, log.operations.end()});
}

TEST_F(CudaBackend, ACachedGraphIsNotReusedForOtherEdges) {
  Queue queue{device, Strategy::graph};
  for (const unsigned width : {4U, 1U, 2U}) {
    for (unsigned i = 0; i < 4; ++i) advance(queue, i % width, i);
    const DriverLog log = finish(queue);
    EXPECT_EQ(log.graph_sizes(), Sizes{4});
    EXPECT_EQ(log.count("cuGraphInstantiate"), 1);
  }
}

// Batches

TEST_F(CudaBackend, ABatchIsOneLaunchOfRewrittenPtxAfterTheUploadOfItsTable) {
  constexpr unsigned jobs = 100;
  Queue queue{device, Strategy::batch};
  for (unsigned i = 0; i < jobs; ++i) advance(queue, i, 1000 + i, 1 + i % 2);
  const Operations operations = finish(queue).operations;
  ASSERT_THAT(operations, SizeIs(2));
  const Operation& upload = operations[0];
  const Operation& launch = operations[1];
  EXPECT_EQ(upload.kind, Kind::copy);
  EXPECT_FALSE(upload.pageable);
  EXPECT_TRUE(upload.precedes(launch));
  EXPECT_EQ(launch.argument_at<CUdeviceptr>(0), upload.to);
  EXPECT_EQ(launch.grid, (std::array{jobs * 3 / 2, 1U, 1U}));
  EXPECT_EQ(launch.block, (std::array{slot_words / 2, 1U, 1U}));
  EXPECT_THAT(launch.name, ::testing::AllOf(HasSubstr("advance_words"), HasSubstr("batch")));
  EXPECT_THAT(*launch.ptx, ::testing::Not(HasSubstr("mix_words")));
  EXPECT_EQ(queue.stats().batched_launches, jobs);
  EXPECT_EQ(queue.stats().device_launches, 1);
}

TEST_F(CudaBackend, ABatchOfManyBlocksGivesEachRealBlockSeveral) {
  Queue queue{device, Strategy::batch};
  for (unsigned i = 0; i < slots; ++i) {
    queue.launch(advance_words, blocks({4, 4}, 1), inout(slot(i), slot_words), i);
    expect_advance(i, i);
  }
  const Operations launches = finish(queue).all(Kind::kernel);
  ASSERT_THAT(launches, SizeIs(1));
  EXPECT_LE(launches[0].grid[0], slots * slot_words / 2);
}

TEST_F(CudaBackend, TheDefaultStrategyBatchesEachLevelAndLoadsTheCodeOnce) {
  device.prepare(advance_words);
  clear_log();
  Queue queue{device};
  for (unsigned i = 0; i < 90; ++i) advance(queue, i % 30, i);
  const DriverLog log = finish(queue);
  EXPECT_THAT(log.all(Kind::kernel, "batch"), SizeIs(3));
  EXPECT_EQ(log.count("cuModuleLoadData"), 0);
}

// A multiply and an add that the assembler may fuse take another way to their batched form.
TEST_F(CudaBackend, CompiledFloatingPointCodeIsBatched) {
  const Kernel kernel = device.compile(R"(
    extern "C" __global__ void scale(unsigned* x, float a, float b) {
      const float product = a * b;
      x[0] = (unsigned)(x[0] - product);
      if (a > 2) x[1] = (unsigned)(x[1] + product);
    })",
                                       "scale");
  Queue queue{device, Strategy::batch};
  for (unsigned i = 1; i <= 4; ++i) {
    queue.launch(kernel, blocks(1, 1), inout(slot(i), 2), static_cast<float>(i), 3.0F);
    expected[i * slot_words] -= 3 * i;
    if (i > 2) expected[i * slot_words + 1] += 3 * i;
  }
  EXPECT_THAT(finish(queue).all(Kind::kernel), SizeIs(1));
}

TEST_F(CudaBackend, BatchesInFlightDoNotShareATable) {
  Queue queue{device, Strategy::batch};
  for (unsigned round = 0; round < 12; ++round) {
    for (unsigned i = 0; i < 8; ++i) advance(queue, i, 100 * round + i);
    queue.flush();
  }
  EXPECT_THAT(finish(queue).all(Kind::kernel, "batch"), SizeIs(12));
}

TEST_F(CudaBackend, APlanUploadsItsTablesOnce) {
  Queue queue{device, Strategy::batch};
  const Plan plan = queue.record([&] {
    for (unsigned i = 0; i < 8; ++i) advance(queue, i, 3);
  });
  for (unsigned i = 0; i < 8; ++i) expect_advance(i, 3);
  queue.run(plan);
  queue.run(plan);
  const DriverLog log = finish(queue);
  EXPECT_THAT(log.all(Kind::kernel, "batch"), SizeIs(2));
  EXPECT_THAT(log.all(Kind::copy), SizeIs(1));
}

// Copies and fills

TEST_F(CudaBackend, AFillIsAMemsetIfItsPatternAllows) {
  Queue queue{device, Strategy::serial};
  queue.fill(slot(0), 0x05050505U, 3);
  queue.fill(slot(1), 0x01020304U, 3);
  queue.fill(reinterpret_cast<std::uint64_t*>(slot(2) + 2), 0x800000009, 2);
  std::fill_n(&expected[0], 3, 0x05050505U);
  std::fill_n(&expected[slot_words], 3, 0x01020304U);
  std::ranges::copy(std::array{9U, 8U, 9U, 8U}, &expected[2 * slot_words + 2]);
  const Operations operations = finish(queue).operations;
  ASSERT_THAT(operations, SizeIs(3));
  EXPECT_EQ(operations[0].element_bytes, 1);
  EXPECT_EQ(operations[1].element_bytes, 4);
  EXPECT_EQ(operations[2].kind, Kind::kernel);
}

TEST_F(CudaBackend, ALargePinnedUploadStartsBeforeItsWindowIsSubmitted) {
  PinnedVector<unsigned> pinned(1 << 18, device);
  pinned.back() = 5;
  const auto large = device.alloc<unsigned>(pinned.size());
  Queue queue{device};
  queue.copy(large, pinned);
  const Operations early = DriverLog{}.operations;
  ASSERT_THAT(early, SizeIs(1));
  EXPECT_EQ(early[0].from, address(pinned.data()));

  advance(queue, 1, 1);
  queue.copy(memory.slice(0, 1), large.slice(large.size() - 1, 1));
  expected[0] = 5;
  const DriverLog log = finish(queue);
  ASSERT_THAT(log.operations, SizeIs(2));
  EXPECT_TRUE(early[0].precedes(log.all(Kind::copy).at(0)));
  EXPECT_TRUE(concurrent(early[0], log.all(Kind::kernel).at(0)));
}

TEST_F(CudaBackend, ALargeCopyGoesInChunksThroughARingOfPinnedSlots) {
  constexpr std::size_t staging_bytes = 1 << 20;
  const Words source = counting(staging_bytes);
  Words back(source.size());
  const auto large = device.alloc<unsigned>(source.size());
  Queue queue{device, {.staging_bytes = staging_bytes}};
  queue.copy(large, source);
  queue.copy(back, large);
  queue.flush();
  const DriverLog log = finish(queue);
  EXPECT_TRUE(back == source);

  const Operations copies = log.all(Kind::copy);
  EXPECT_THAT(copies, Each(Field(&Operation::pageable, false)));
  EXPECT_THAT(log.all(Kind::host_function), SizeIs(copies.size()));
  std::set<CUdeviceptr> pinned;
  std::size_t bytes = 0;
  for (const Operation& copy : copies) {
    const bool uploads = copy.to - address(large.address()) < 4 * source.size();
    if (copy.bytes == copies[0].bytes) pinned.insert(uploads ? copy.from : copy.to);
    bytes += copy.bytes;
  }
  EXPECT_EQ(bytes, 2 * 4 * source.size());
  EXPECT_GT(pinned.size(), 1);
  EXPECT_LE(pinned.size() * copies.at(0).bytes, staging_bytes);
}

TEST_F(CudaBackend, ManySmallCopiesAreCarriedByOneKernelEachWay) {
  std::vector<Words> pieces(20, Words(3, 9));
  std::vector<Words> back(pieces.size(), Words(3));
  Queue queue{device, Strategy::streams};
  for (unsigned i = 0; i < pieces.size(); ++i) {
    pieces[i][1] = i;
    queue.copy(slot(i) + i % 4, pieces[i], 3);
    std::ranges::copy(pieces[i], &expected[i * slot_words + i % 4]);
    queue.copy(back[i], slot(i) + i % 4, 3);
  }
  queue.flush();
  const DriverLog log = finish(queue);
  EXPECT_EQ(back, pieces);
  EXPECT_THAT(log.all(Kind::kernel), SizeIs(2));
  EXPECT_THAT(log.all(Kind::copy), SizeIs(0));
}

TEST_F(CudaBackend, APlanWithSmallCopiesOfOrdinaryMemoryIsStillAGraph) {
  Words source(slot_words);
  Words back(slot_words);
  Queue queue{device, Strategy::graph};
  const Plan plan = queue.record([&] {
    queue.copy(slot(0), source, slot_words);
    advance(queue, 0, 1);
    queue.copy(back, slot(0), slot_words);
  });
  for (const unsigned value : {2U, 3U}) {
    std::ranges::fill(source, value);
    std::fill_n(expected.begin(), slot_words, 31 * value + 1);
    queue.run(plan);
    EXPECT_EQ(finish(queue).graph_sizes(), Sizes{3});
    EXPECT_THAT(back, Each(31 * value + 1));
  }
}

TEST_F(CudaBackend, AMapCopiesUnlessTheDeviceSharesTheHostsMemory) {
  for (const int integrated : {0, 1}) {
    driver::set_attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED, integrated);
    Words words(1024, 1);
    Queue queue{Device::open("cuda:1")};
    queue.map(advance_words, elements(words.size()), inout(words), 2U);
    EXPECT_THAT(words, Each(33));
    const DriverLog log;
    const Operation launch = log.all(Kind::kernel, "advance_words").at(0);
    EXPECT_EQ(launch.argument_at<unsigned*>(0) == words.data(), integrated == 1);
    EXPECT_EQ(log.count("cuMemHostRegister"), integrated);
    EXPECT_EQ(log.count("cuMemHostUnregister"), integrated);
  }
}

// Failures of the driver

TEST_F(CudaBackend, LaunchesRunOneByOneIfTheirBatchedFormDoesNotLoad) {
  driver::fail("cuLinkComplete", CUDA_ERROR_UNKNOWN);
  Queue queue{device, Strategy::batch};
  const Plan plan = queue.record([&] {
    for (unsigned i = 0; i < 4; ++i) advance(queue, i, i);
  });
  queue.run(plan);
  EXPECT_THAT(finish(queue).all(Kind::kernel), SizeIs(4));
  EXPECT_THAT(plan.report(), HasSubstr("4 not batched"));
}

TEST_F(CudaBackend, WorkRunsInStreamsIfItsGraphCannotBeMade) {
  for (const char* call : {"cuGraphCreate", "cuGraphAddKernelNode", "cuGraphInstantiate"}) {
    SCOPED_TRACE(call);
    driver::fail(call, CUDA_ERROR_OUT_OF_MEMORY);
    Queue queue{device, Strategy::graph};
    queue.run(queue.record([&] { fork_and_join(queue, 1); }));
    fork_and_join(queue, 2);
    const DriverLog log = finish(queue);
    EXPECT_GE(log.count(call), 2);
    EXPECT_EQ(log.graph_sizes(), Sizes{});
    driver::stop_failing();
  }
}

TEST_F(CudaBackend, WorkKeepsItsOrderIfThereIsNoMemoryForEventsOrStreams) {
  Queue queue{device, Strategy::streams};
  driver::fail("cuEventCreate", CUDA_ERROR_OUT_OF_MEMORY);
  driver::fail("cuStreamCreate", CUDA_ERROR_OUT_OF_MEMORY, 0, 1);
  fork_and_join(queue, 1);
  const DriverLog on_one_stream = finish(queue);
  EXPECT_EQ(on_one_stream.count("cuStreamCreate"), 1);
  EXPECT_THAT(on_one_stream.all(Kind::kernel), SizeIs(3));

  fork_and_join(queue, 2);
  const DriverLog without_events = finish(queue);
  EXPECT_GE(without_events.count("cuEventCreate"), 1);
  expect_fork_and_join(without_events.all(Kind::kernel));
}

TEST_F(CudaBackend, ATinyUploadRunsIfThereIsNoMemoryForItsRing) {
  Queue queue{device};
  queue.flush();  // This makes the event for the ticket.
  driver::fail("cuEventCreate", CUDA_ERROR_OUT_OF_MEMORY);
  const unsigned value = expected[0] = 77;
  queue.copy(slot(0), &value, 1);
  queue.flush().wait();
  driver::stop_failing();
  finish(queue);
}

TEST_F(CudaBackend, AFailedQueryAmongShortWindowsBelongsToOneTicket) {
  Queue queue{device};
  const auto step = [&](unsigned salt) {
    advance(queue, 0, salt);
    return queue.flush();
  };
  queue.fill(memory.slice(0, 1), expected[0] = 5);
  queue.flush();
  std::this_thread::sleep_for(std::chrono::milliseconds{1});  // The queue asks only now and then.
  driver::fail("cuEventQuery", CUDA_ERROR_UNKNOWN, 0, 1);
  const Ticket failed = step(1);
  const Ticket later = step(2);
  for (int time = 0; time < 2; ++time)
    expect_error(Error::Code::driver, {"CUDA_ERROR_UNKNOWN"}, [&] { failed.wait(); });
  later.wait();
  finish(queue);
}

TEST_F(CudaBackend, ACachedGraphThatCannotBeUpdatedIsNotLaunched) {
  Queue queue{device, Strategy::graph};
  fork_and_join(queue, 1);
  finish(queue);
  driver::fail("cuGraphExecKernelNodeSetParams", CUDA_ERROR_UNKNOWN, 1, 1);
  fork_and_join(queue, 3);
  EXPECT_EQ(finish(queue).graph_sizes(), Sizes{});
  fork_and_join(queue, 3);
  EXPECT_EQ(finish(queue).graph_sizes(), Sizes{3});
}

TEST_F(CudaBackend, AFailedLaunchIsReportedByName) {
  Queue queue{device, Strategy::serial};
  advance(queue, 0, 1);
  queue.launch(mix_words, blocks(1, 1), in(slot(0), 1), in(slot(1), 1), out(slot(2), 1));
  driver::fail("cuLaunchKernelEx", CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, 1);
  expect_error(Error::Code::driver, {"mix_words", "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"},
               [&] { queue.finish(); });
  finish(queue);
}

// Two devices

TEST_F(CudaBackend, EachDeviceRunsItsOwnWorkAndLeavesTheCallersContextCurrent) {
  const Device second = Device::open("cuda:1");
  EXPECT_NE(second.info().name, device.info().name);
  const auto there = second.alloc<unsigned>(4);
  ASSERT_EQ(cudaSetDevice(0), cudaSuccess);
  CUcontext before = nullptr;
  cuCtxGetCurrent(&before);
  for (const Strategy strategy : all_strategies) {
    Words back(there.size());
    Queue queue{second, strategy};
    queue.fill(there, 1);
    for (unsigned i = 0; i < 4; ++i) {
      queue.launch(advance_words, blocks(1, 1), inout(there.slice(i, 1)), i);
    }
    queue.copy(back, there);
    queue.finish();
    EXPECT_EQ(back, (Words{31, 32, 33, 34}));
    EXPECT_THAT(DriverLog{}.operations, Each(Field(&Operation::device, 1)));
  }
  CUcontext after = nullptr;
  cuCtxGetCurrent(&after);
  EXPECT_EQ(after, before);
  expect_invalid({"another device"}, [&] { Queue{device}.fill(there, 0); });
}

TEST_F(CudaBackend, OneDeviceFollowsAnothersTicketWithNoWaitOnTheHost) {
  const Device second = Device::open("cuda:1");
  const auto there = second.alloc<unsigned>(1);
  Gate gate;
  Queue producer{second};
  Queue consumer{device};
  producer.call([&] { gate.pass(); });
  producer.fill(there, 77);
  consumer.after(producer.flush());
  consumer.copy(slot(0), there.address(), 1);
  expected[0] = 77;
  EXPECT_FALSE(consumer.flush().ready());
  gate.open();
  const DriverLog log = finish(consumer);
  EXPECT_TRUE(log.all(Kind::memset).at(0).precedes(log.all(Kind::copy).at(0)));
}

}  // namespace
}  // namespace corun::testing
