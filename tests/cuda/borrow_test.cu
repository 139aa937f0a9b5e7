// corun among the user's own streams, events, memory and contexts.

#include <corun/corun.h>
#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#include "cuda/fixture.cuh"
#include "support/gate.hpp"

namespace corun::testing {
namespace {

__global__ void append_digit(int* x, int digit) { *x = *x * 10 + digit; }

/// A stream that stands still until its gate opens.
class HeldStream {
 public:
  explicit HeldStream(unsigned flags = cudaStreamNonBlocking) {
    check(cudaStreamCreateWithFlags(&stream_, flags));
    check(cudaLaunchHostFunc(
        stream_, [](void* gate) { static_cast<Gate*>(gate)->pass(); }, &gate_));
  }
  HeldStream(const HeldStream&) = delete;
  HeldStream& operator=(const HeldStream&) = delete;
  ~HeldStream() { cudaStreamDestroy(stream_); }

  [[nodiscard]] cudaStream_t get() const { return stream_; }

  void release_and_wait() {
    gate_.open();
    check(cudaStreamSynchronize(stream_));
  }

 private:
  Gate gate_;
  cudaStream_t stream_ = nullptr;
};

void append_natively(cudaStream_t stream, int* x, int digit) {
  std::array<void*, 2> arguments{static_cast<void*>(&x), &digit};
  check(cudaLaunchKernel(append_digit, 1, 1, arguments.data(), 0, stream));
}

TEST_F(Cuda, WorkTakesItsPlaceInTheCallersStreamWithNoHostWait) {
  auto* const x = upload<int>({0, 0});
  std::vector<int> seen(2);
  gpu().prepare(append_digit);
  Queue queue{gpu()};

  HeldStream stream;
  append_natively(stream.get(), x, 1);
  const Ticket ticket = queue.on(stream.get(), [&] {
    for (int i = 0; i < 2; ++i) queue.launch(append_digit, blocks(1, 1), inout(x + i, 1), 2);
    queue.copy(seen, x, 2);
  });
  append_natively(stream.get(), x, 3);
  EXPECT_FALSE(ticket.ready());

  stream.release_and_wait();
  EXPECT_EQ(seen, (std::vector{12, 2}));
  EXPECT_EQ(download(x, 2), (std::vector{123, 2}));
}

TEST_F(Cuda, AfterTakesANativeEvent) {
  auto* const x = upload<int>({0});
  gpu().prepare(append_digit);
  Queue queue{gpu()};
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event));

  HeldStream stream;
  append_natively(stream.get(), x, 1);
  check(cudaEventRecord(event, stream.get()));
  queue.after(event);
  queue.launch(append_digit, blocks(1, 1), inout(x, 1), 2);
  EXPECT_FALSE(queue.flush().ready());
  stream.release_and_wait();
  queue.finish();
  EXPECT_EQ(download(x, 1), std::vector{12});
  check(cudaEventDestroy(event));
}

TEST_F(Cuda, WorkKeepsItsOrderWithTheDefaultStream) {
  auto* const x = upload<int>({0});
  gpu().prepare(append_digit);
  Queue queue{gpu()};

  HeldStream blocking{cudaStreamDefault};
  append_natively(nullptr, x, 1);
  queue.launch(append_digit, blocks(1, 1), inout(x, 1), 2);
  queue.flush();
  append_natively(nullptr, x, 3);
  blocking.release_and_wait();
  EXPECT_EQ(download(x, 1), std::vector{123});
}

TEST_F(Cuda, ALibraryCallSitsBetweenBatches) {
  int* const x = upload(std::vector<int>(3));
  Queue queue{gpu(), Strategy::batch};
  const auto append_to_all = [&](int digit) {
    for (int i = 0; i < 3; ++i) queue.launch(append_digit, blocks(1, 1), inout(x + i, 1), digit);
  };
  append_to_all(1);
  queue.call([&](cudaStream_t stream) { append_natively(stream, x + 1, 2); }, inout(x, 3));
  append_to_all(3);
  queue.finish();
  EXPECT_EQ(download(x, 3), (std::vector{13, 123, 13}));
  EXPECT_EQ(queue.stats().device_launches, 2);
}

TEST_F(Cuda, PinnedAndManagedMemoryGoIntoGraphs) {
  int* pinned = nullptr;
  int* managed = nullptr;
  check(cudaMallocHost(&pinned, 2 * sizeof(int)));
  check(cudaMallocManaged(&managed, sizeof(int)));
  pinned[0] = 4;
  Queue queue{gpu(), Strategy::graph};
  const Plan plan = queue.record([&] {
    queue.copy(managed, pinned, 1);
    queue.launch(append_digit, blocks(1, 1), inout(managed, 1), 2);
    queue.copy(pinned + 1, managed, 1);
  });
  queue.run(plan);
  queue.finish();
  EXPECT_THAT(plan.report(), ::testing::HasSubstr("a graph of 1 branch"));
  EXPECT_EQ(pinned[1], 42);
  check(cudaFreeHost(pinned));
  check(cudaFree(managed));
}

__global__ void add_indexed(const int* table, const int* x, int* y, int n, long first) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < n) y[i] = x[i] + table[(first + i) % 2];
}

TEST_F(Cuda, MapTakesTheProgramsOwnKernelAndDevicePointers) {
  const int* const table = upload<int>({10, 20});
  const std::vector<int> x(100'001, 1);
  std::vector<int> y(x.size());
  Queue{gpu()}.map(add_indexed, elements(x.size()).device_bytes(50'000), in(table, 2), in(x),
                   out(y), chunk_length<int>, chunk_offset<long>);
  for (std::size_t i = 0; i < y.size(); ++i) ASSERT_EQ(y[i], i % 2 == 0 ? 11 : 21);
}

TEST_F(Cuda, WhatCannotWorkIsRejectedAtTheCall) {
  auto* const x = upload<int>({0});
  const std::vector<int> large(std::size_t{1} << 28);
  Queue queue{gpu()};
  expect_invalid({"out of range"}, [&] { queue.copy(x, large, large.size()); });
  expect_invalid({"append_digit", "no global offset"},
                 [&] { queue.launch(append_digit, items(1).offset(1), inout(x, 1), 1); });

  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  expect_invalid({"do not nest"}, [&] { queue.on(stream, [&] { queue.on(stream, [] {}); }); });
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  expect_invalid({"cannot be captured"}, [&] { queue.on(stream, [] {}); });
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphDestroy(graph));
  check(cudaStreamDestroy(stream));
}

template <class Function>
Function* driver_function(const char* name, unsigned version = CUDA_VERSION) {
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &function, version, cudaEnableDefault));
  return reinterpret_cast<Function*>(function);
}

TEST_F(Cuda, ABorrowedContextIsUsedWithoutBecomingCurrent) {
  const auto get_current = driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  auto* const x = upload<int>({1});
  CUcontext context = nullptr;
  ASSERT_EQ(get_current(&context), CUDA_SUCCESS);
  std::thread{[&] {
    Queue queue{cuda::borrow(context)};
    queue.fill(x, 2, 1);
    queue.finish();
    CUcontext current = context;
    EXPECT_EQ(get_current(&current), CUDA_SUCCESS);
    EXPECT_EQ(current, nullptr);
  }}.join();
  EXPECT_EQ(download(x, 1), std::vector{2});
}

TEST_F(Cuda, TheCApiWorksInTheCallersOwnContext) {
  const auto ok = [](corun_status status) { ASSERT_EQ(status, CORUN_OK) << corun_last_error(); };
  CUcontext context = nullptr;
  using Create = CUresult(CUcontext*, unsigned flags, CUdevice);  // Later versions take more.
  ASSERT_EQ(driver_function<Create>("cuCtxCreate", 11000)(&context, 0, 0), CUDA_SUCCESS);
  int* x = nullptr;
  check(cudaMalloc(&x, sizeof(int)));  // In that context, which is current.
  ASSERT_EQ(driver_function<decltype(cuCtxPopCurrent)>("cuCtxPopCurrent")(&context), CUDA_SUCCESS);

  corun_device* device = nullptr;
  corun_kernel* twice = nullptr;
  corun_queue* queue = nullptr;
  EXPECT_EQ(corun_cuda_borrow_context(nullptr, &device), CORUN_ERROR_INVALID);
  ok(corun_cuda_borrow_context(context, &device));
  ok(corun_device_compile(device, R"(extern "C" __global__ void twice(int* x) { *x *= 2; })",
                          "twice", nullptr, &twice));
  ok(corun_queue_create(device, CORUN_STRATEGY_BATCH, 0, &queue));

  int number = 21;
  const corun_range on_host = corun_pointer(&number, sizeof number);
  const corun_range on_device = corun_pointer(x, sizeof number);
  const corun_shape one_thread{CORUN_BLOCKS, 1, {1}, {1}, {}, 0};
  const corun_argument argument = corun_access(CORUN_INOUT, on_device);
  ok(corun_queue_copy(queue, on_device, on_host));
  ok(corun_queue_launch(queue, twice, &one_thread, &argument, 1));
  ok(corun_queue_copy(queue, on_host, on_device));
  ok(corun_queue_finish(queue));
  EXPECT_EQ(number, 42);

  corun_queue_release(queue);
  corun_kernel_release(twice);
  corun_device_release(device);
  EXPECT_EQ(driver_function<decltype(cuCtxDestroy)>("cuCtxDestroy")(context), CUDA_SUCCESS);
}

__global__ void stray(int* x) { x[std::size_t{1} << 44] = 1; }

/// Returns an exit status: 0 if the fault was reported as it should be, and all was torn down.
int survive_a_fault() {
  const Device gpu = Device::open("cuda:0");
  const Buffer<int> x = gpu.alloc<int>(2);
  Queue queue{gpu};
  Queue bystander{gpu};
  const Plan plan = queue.record([&] { queue.fill(x, 0); });
  queue.run(plan);
  queue.launch(append_digit, blocks(1, 1), inout(x.slice(0, 1)), 1);
  queue.launch(stray, blocks(1, 1), inout(x.slice(1, 1)));
  const Ticket ticket = queue.flush();

  int told = 0;
  const std::vector<std::function<void()>> uses{
      [&] { ticket.wait(); }, [&] { queue.finish(); }, [&] { queue.run(plan); },
      [&] { bystander.fill(x, 1); }, [&] { static_cast<void>(gpu.alloc<int>(1)); }};
  for (const auto& use : uses) {
    try {
      use();
    } catch (const Error& error) {
      if (error.code() == Error::Code::device_lost) ++told;
      std::fprintf(stderr, "%s\n", error.what());
    }
  }
  return told == static_cast<int>(uses.size()) && ticket.ready() ? 0 : 1;
}

// A fault poisons its process, so it gets one of its own.
TEST_F(Cuda, AFaultListsTheKernelsInFlightAndMarksTheDeviceLost) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  EXPECT_EXIT(std::exit(survive_a_fault()), ::testing::ExitedWithCode(0),
              "cuda:0 is lost: .*Kernels in flight: .*append_digit, .*stray");
}

}  // namespace
}  // namespace corun::testing
