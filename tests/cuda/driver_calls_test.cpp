// Which way work takes, as the calls that reach the driver show. No test depends on a real time.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <numeric>
#include <random>
#include <span>
#include <thread>
#include <vector>

#include "backends/cuda/backend.hpp"
#include "backends/cuda/driver.hpp"
#include "runtime/device_state.hpp"
#include "runtime/internal.hpp"
#include "support/gate.hpp"
#include "support/seeds.hpp"

namespace corun::cuda {
namespace {

constexpr const char* kernel_text = R"(
__constant__ unsigned table[1024];
extern "C" __global__ void add(const unsigned* from, unsigned* to) { *to += *from; }
extern "C" __global__ void look_up(const unsigned* from, unsigned* to) {
  *to += *from + table[*to % 1024];
}
extern "C" __global__ void poll(const volatile unsigned* flag, unsigned* to) {
  while (*flag == 0) {}
  *to = 0;
})";

const Driver& unchanged() {
  static const Driver driver{installed_driver()};
  return driver;
}

struct CallCounts {
  std::atomic<int> host_functions;
  std::atomic<std::size_t> pinned_bytes;
  std::atomic<int> graph_launches;
  std::atomic<int> timings;
  std::atomic<int> copies;
};

CallCounts& counts() {
  static CallCounts counts;
  return counts;
}

class DriverCalls : public ::testing::Test {
 protected:
  using Values = std::vector<unsigned>;

  void SetUp() override {
    try {
      driver = std::make_shared<Driver>(installed_driver());
    } catch (const Error& error) {
      GTEST_SKIP() << "skipped: " << error.what();
    }
    driver->cuLaunchHostFunc = [](CUstream stream, CUhostFn function, void* data) {
      ++counts().host_functions;
      return unchanged().cuLaunchHostFunc(stream, function, data);
    };
    driver->cuMemHostAlloc = [](void** memory, std::size_t bytes, unsigned flags) {
      counts().pinned_bytes += bytes;
      return unchanged().cuMemHostAlloc(memory, bytes, flags);
    };
    driver->cuMemcpyAsync = [](CUdeviceptr to, CUdeviceptr from, std::size_t bytes,
                               CUstream stream) {
      ++counts().copies;
      return unchanged().cuMemcpyAsync(to, from, bytes, stream);
    };
    driver->cuGraphLaunch = [](CUgraphExec graph, CUstream stream) {
      ++counts().graph_launches;
      return unchanged().cuGraphLaunch(graph, stream);
    };
  }

  [[nodiscard]] Device open() const {
    auto device = detail::Internal::wrap<Device>(
        std::make_shared<detail::DeviceState>(open_device(driver, 0)));
    counts().host_functions = counts().graph_launches = counts().timings = 0;
    counts().pinned_bytes = 0;
    return device;
  }

  /// Gives windows of which no two are alike. Returns how many launches of the last were batched.
  static std::uint64_t batched_in_the_end(const Device& device, const char* name, int windows) {
    const Kernel kernel = device.compile(kernel_text, name);
    device.prepare(kernel);
    const auto x = device.alloc<unsigned>(5000);
    Queue queue{device};
    queue.fill(x, 1);
    std::uint64_t before = 0;
    for (int window = 0; window < windows; ++window) {
      before = queue.stats().batched_launches;
      for (int i = 1; i <= 1024 >> window; ++i) {
        queue.launch(kernel, blocks(1, 1), in(x.slice(0, 1)), inout(x.slice(i, 1)));
      }
      queue.finish();
    }
    return queue.stats().batched_launches - before;
  }

  std::shared_ptr<Driver> driver;
};

TEST_F(DriverCalls, ACopyAndAWaitPinNothingAndNeedNoHostFunction) {
  const Device device = open();
  for (const std::size_t size : {16, 1 << 16, 1 << 22}) {
    Values values(size, 3);
    Values result(size);
    const auto x = device.alloc<unsigned>(size);
    Queue queue{device};
    queue.copy(x, values);
    queue.copy(result, x);
    queue.finish();
    EXPECT_TRUE(result == values);
  }
  EXPECT_EQ(counts().pinned_bytes, 0);
  EXPECT_EQ(counts().host_functions, 0);
}

TEST_F(DriverCalls, ACopyMayStartInPinnedMemoryAndRunPastIt) {
  const Device device = open();
  CUcontext context = nullptr;
  ASSERT_EQ(unchanged().cuDevicePrimaryCtxRetain(&context, 0), CUDA_SUCCESS);
  unchanged().cuCtxPushCurrent(context);
  Values values(1 << 16, 3);
  Values result(values.size());
  ASSERT_EQ(unchanged().cuMemHostRegister(values.data(), 8192, 0), CUDA_SUCCESS);
  const auto x = device.alloc<unsigned>(values.size());
  Queue queue{device};
  queue.copy(x, values);
  queue.copy(result, x);
  queue.finish();
  EXPECT_TRUE(result == values);
  unchanged().cuMemHostUnregister(values.data());
  unchanged().cuCtxPopCurrent(&context);
  unchanged().cuDevicePrimaryCtxRelease(0);
}

TEST_F(DriverCalls, LargeCopiesAreStagedOnceThatRepaysThePinning) {
  const Device device = open();
  const Values values(1 << 22, 3);
  const auto x = device.alloc<unsigned>(values.size());
  Queue queue{device};
  for (int turn = 0; turn < 10; ++turn) {
    queue.copy(x, values);
    queue.finish();
  }
  EXPECT_GT(counts().pinned_bytes, 0);
}

TEST_F(DriverCalls, UploadsBetweenLaunchesNeedNoHostFunctionAndFitGraphs) {
  const Device device = open();
  const Kernel add = device.compile(kernel_text, "add");
  Values values(100);
  std::iota(values.begin(), values.end(), 1U);
  const auto x = device.alloc<unsigned>(2);
  Queue queue{device, Strategy::graph};
  queue.fill(x, 0);
  for (const unsigned& value : values) {
    queue.copy(x.slice(0, 1), &value, 1);
    queue.launch(add, blocks(1, 1), in(x.slice(0, 1)), inout(x.slice(1, 1)));
  }
  queue.flush();
  Values result(2);
  queue.copy(result, x);
  queue.finish();
  EXPECT_EQ(result, (Values{100, 5050}));
  EXPECT_EQ(counts().host_functions, 0);
  EXPECT_GT(counts().graph_launches, 0);
}

TEST_F(DriverCalls, AnUploadWaitsForAKernelThatPollsTheHost) {
  const Device device = open();
  const Kernel poll = device.compile(kernel_text, "poll");
  const auto x = device.alloc<unsigned>(1);
  for (const bool in_one_window : {true, false}) {
    PinnedVector<unsigned> flag(1, 0, device);
    Values value{1};
    Values result(1);
    Queue queue{device};
    queue.launch(poll, blocks(1, 1), in(flag.data(), 1), out(x));
    if (!in_one_window) queue.flush();
    queue.copy(x, value);
    queue.flush();
    value[0] = 7;
    std::atomic_ref{flag[0]} = 1;
    queue.copy(result, x);
    queue.finish();
    EXPECT_EQ(result[0], 7);
  }
}

TEST_F(DriverCalls, AnUploadWaitsForTheDefaultStream) {
  const Device device = open();
  CUcontext context = nullptr;
  ASSERT_EQ(unchanged().cuDevicePrimaryCtxRetain(&context, 0), CUDA_SUCCESS);
  unchanged().cuCtxPushCurrent(context);
  const auto x = device.alloc<unsigned>(1);
  for (const bool flushes : {true, false}) {
    Values value{1};
    Values result(1);
    Queue queue{device};
    // The pause gives an upload time to read too early. No result depends on its length.
    const auto write_late = [](void* target) {
      std::this_thread::sleep_for(std::chrono::milliseconds{20});
      *static_cast<unsigned*>(target) = 7;
    };
    unchanged().cuLaunchHostFunc(CU_STREAM_LEGACY, write_late, value.data());
    queue.copy(x, value);
    queue.copy(result, x);
    if (flushes) queue.flush();
    flushes ? void(unchanged().cuStreamSynchronize(CU_STREAM_LEGACY)) : queue.finish();
    EXPECT_EQ(result[0], 7) << flushes;
  }
  unchanged().cuCtxPopCurrent(&context);
  unchanged().cuDevicePrimaryCtxRelease(0);
}

TEST_F(DriverCalls, ALoneUploadWaitsForWhateverMayStillWriteItsSource) {
  enum class Writer : std::uint8_t { download, host_function, ticket, default_stream };
  const Device device = open();
  CUcontext context = nullptr;
  ASSERT_EQ(unchanged().cuDevicePrimaryCtxRetain(&context, 0), CUDA_SUCCESS);
  unchanged().cuCtxPushCurrent(context);
  // The pause gives an upload time to read too early. No result depends on its length.
  const auto write_late = [](void* target) {
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
    *static_cast<unsigned*>(target) = 7;
  };
  const auto x = device.alloc<unsigned>(1);
  const auto y = device.alloc<unsigned>(1);
  for (const Writer writer :
       {Writer::download, Writer::host_function, Writer::ticket, Writer::default_stream}) {
    Values value{1};
    Values result(1);
    Queue other{device};
    Queue queue{device};
    if (writer == Writer::download) {
      queue.fill(y, 7);
      queue.copy(value, y);
    } else if (writer == Writer::default_stream) {
      unchanged().cuLaunchHostFunc(CU_STREAM_LEGACY, write_late, value.data());
    } else {
      (writer == Writer::ticket ? other : queue).call([&] { write_late(value.data()); });
    }
    writer == Writer::ticket ? queue.after(other.flush()) : void(queue.flush());
    queue.copy(x, value);
    queue.finish();
    queue.copy(result, x);
    queue.finish();
    EXPECT_EQ(result[0], 7) << static_cast<int>(writer);
  }
  unchanged().cuCtxPopCurrent(&context);
  unchanged().cuDevicePrimaryCtxRelease(0);
}

TEST_F(DriverCalls, WindowsThatAreTooShortToPlanKeepTheOrderOfHostMemory) {
  constexpr unsigned cells = 2;
  const Device device = open();
  const Kernel add = device.compile(kernel_text, "add");
  const auto x = device.alloc<unsigned>(cells);
  Values host(cells, 1);
  Values expected_host = host;
  Values expected(cells, 2);
  std::mt19937 random{1};
  std::array kinds{0, 1, 2, 3};
  Queue queue{device};
  queue.fill(x, 2);
  for (unsigned window = 0; window < testing::seeds(500); ++window) {
    std::ranges::shuffle(kinds, random);
    for (const int kind : std::span{kinds}.first(1 + random() % kinds.size())) {
      const unsigned a = random() % cells;
      const unsigned b = random() % cells;
      if (kind == 0) {
        queue.copy(x.slice(a, 1), std::span{&host[b], 1});
        expected[a] = expected_host[b];
      } else if (kind == 1) {
        queue.copy(std::span{&host[b], 1}, x.slice(a, 1));
        expected_host[b] = expected[a];
      } else if (kind == 2) {
        queue.launch(add, blocks(1, 1), in(x.slice(b, 1)), inout(x.slice(a, 1)));
        expected[a] += expected[b];
      } else {
        queue.fill(x.slice(a, 1), window);
        expected[a] = window;
      }
    }
    if (random() % 2 == 0) {
      queue.flush();
    } else {
      queue.finish();
      ASSERT_EQ(host, expected_host) << "window " << window;
    }
  }
  queue.copy(host, x);
  queue.finish();
  EXPECT_EQ(host, expected);
}

// The uploads go round the ring of pinned memory many times, and some are too large for it.
TEST_F(DriverCalls, ShortWindowsInARowEachUploadTheirOwnWords) {
  const Device device = open();
  const Kernel add = device.compile(kernel_text, "add");
  constexpr unsigned most = 160;
  const auto memory = device.alloc<unsigned>(most + 1);
  unsigned* const x = memory.address();
  Values values(2000);
  std::iota(values.begin(), values.end(), 1U);
  unsigned expected = 0;
  std::mt19937 random{1};
  Queue queue{device};
  queue.fill(memory, 0);
  queue.finish();
  for (std::size_t first = 0; first + most <= values.size(); ++first) {
    const std::size_t count = 1 + random() % most;
    queue.copy(x, &values[first], count);
    queue.launch(add, blocks(1, 1), in(x + count - 1, 1), inout(x + most, 1));
    expected += values[first + count - 1];
    queue.flush();
  }
  unsigned sum = 0;
  queue.copy(&sum, x + most, 1);
  queue.finish();
  EXPECT_EQ(sum, expected);
  EXPECT_EQ(counts().host_functions, 0);
}

TEST_F(DriverCalls, ATicketAmongShortWindowsReleasesWhatItsWindowKeeps) {
  const Device device = open();
  const auto memory = device.alloc<unsigned>(1);
  const auto owner = std::make_shared<int>();
  Queue queue{device};
  Ticket ticket;
  for (unsigned window = 0; window < 5; ++window) {
    queue.fill(memory.address(), window, 1);
    if (window == 2) queue.keep(owner);
    window == 2 ? void(ticket = queue.flush()) : void(queue.flush());
  }
  ticket.wait();
  EXPECT_EQ(owner.use_count(), 1);
}

TEST_F(DriverCalls, AJobTableThatRecursIsNotUploadedAgain) {
  constexpr unsigned jobs = 12;
  const Device device = open();
  const Kernel add = device.compile(kernel_text, "add");
  device.prepare(add);
  const auto x = device.alloc<unsigned>(2 + jobs);
  Values expected(x.size());
  std::iota(expected.begin(), expected.end(), 1U);
  Queue queue{device, Strategy::batch};
  queue.copy(x, expected);
  queue.finish();
  // The tables differ only in which job reads the second word.
  const auto uploads_for = [&](unsigned odd_job) {
    counts().copies = 0;
    for (unsigned job = 0; job < jobs; ++job) {
      const unsigned from = job == odd_job ? 1 : 0;
      queue.launch(add, blocks(1, 1), in(x.slice(from, 1)), inout(x.slice(2 + job, 1)));
      expected[2 + job] += expected[from];
    }
    queue.flush();
    return counts().copies.load();
  };
  for (const unsigned odd_job : {5, 6, 7}) {
    EXPECT_EQ(uploads_for(odd_job), 1);
    EXPECT_EQ(uploads_for(odd_job), 1);
    EXPECT_EQ(uploads_for(odd_job), 0);
  }
  std::mt19937 random{1};
  for (int window = 0; window < 60; ++window) uploads_for(static_cast<unsigned>(random() % jobs));
  Values result(x.size());
  queue.copy(result, x);
  queue.finish();
  EXPECT_EQ(result, expected);
}

// The driver has one thread for host functions, which the first queue keeps to itself.
TEST_F(DriverCalls, ATicketDoesNotWaitForTheDriversThreadToUnpackASmallDownload) {
  const Device device = open();
  const auto x = device.alloc<unsigned>(16);
  testing::Gate gate;
  std::atomic<bool> began = false;
  std::atomic<bool> ended = false;
  Values result(x.size());
  Queue other{device};
  Queue queue{device};
  for (const unsigned value : {1U, 2U}) {  // The first round makes all that the second needs.
    if (value == 2) {
      other.call([&] { began = true, gate.pass(), ended = true; });
      other.flush();
      while (!began) std::this_thread::yield();
    }
    queue.fill(x, value);
    queue.copy(result, x);
    queue.flush().wait();
    EXPECT_EQ(result, Values(x.size(), value));
  }
  EXPECT_FALSE(ended);
  gate.open();
}

TEST_F(DriverCalls, LaterWorkSeesASmallDownloadThatNobodyWaitsFor) {
  const Device device = open();
  const auto x = device.alloc<unsigned>(16);
  Values result(x.size());
  Queue queue{device};
  Queue other{device};
  for (unsigned round = 1; round <= 100; ++round) {
    unsigned seen = 0;
    queue.fill(x, round);
    queue.copy(result, x);
    const Ticket ticket = queue.flush();
    Queue& reader = round % 2 == 0 ? queue : other;
    reader.after(ticket);
    reader.call([&] { seen = result.back(); }, in(result));
    reader.finish();
    ASSERT_EQ(seen, round);
  }
}

// A sample asks for the batch's time, and then for that of the separate launches.
template <int batch_ms, int separate_ms>
CUresult made_up_times(float* milliseconds, CUevent /*start*/, CUevent /*end*/) {
  *milliseconds = counts().timings++ % 2 == 0 ? batch_ms : separate_ms;
  return CUDA_SUCCESS;
}

TEST_F(DriverCalls, ASlowBatchIsNoticedThoughNoWindowRecurs) {
  driver->cuEventElapsedTime = made_up_times<1000, 1>;
  EXPECT_EQ(batched_in_the_end(open(), "add", 2), 512);
  EXPECT_EQ(batched_in_the_end(open(), "add", 5), 0);
  driver->cuEventElapsedTime = made_up_times<1, 1>;
  EXPECT_EQ(batched_in_the_end(open(), "add", 5), 64);
}

TEST_F(DriverCalls, AKernelWithManyConstantsIsBatchedOnlyAfterASample) {
  driver->cuEventElapsedTime = made_up_times<1000, 1>;
  EXPECT_LE(batched_in_the_end(open(), "look_up", 1), 512);
  EXPECT_EQ(batched_in_the_end(open(), "look_up", 2), 0);
  driver->cuEventElapsedTime = made_up_times<1, 1>;
  EXPECT_EQ(batched_in_the_end(open(), "look_up", 2), 512);
}

/// What the driver is made to say about all device memory, as if it had been freed and mapped anew.
enum class Mapping : std::uint8_t { as_allocated, aliased, one_page };

std::atomic<Mapping>& mapping() {
  static std::atomic<Mapping> mapping;
  return mapping;
}

CUresult made_up_mapping(unsigned count, CUpointer_attribute* which, void** answers,
                         CUdeviceptr address) {
  const CUresult status = unchanged().cuPointerGetAttributes(count, which, answers, address);
  for (unsigned i = 0; i < count; ++i) {
    const bool from_malloc = which[i] == CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE;
    if (mapping() == Mapping::aliased && from_malloc) *static_cast<unsigned*>(answers[i]) = 0;
    const bool is_size = which[i] == CU_POINTER_ATTRIBUTE_MAPPING_SIZE ||
                         which[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE;
    if (mapping() == Mapping::one_page && is_size) *static_cast<std::size_t*>(answers[i]) = 4096;
  }
  return status;
}

TEST_F(DriverCalls, ALaunchThatRecursIsABarrierWhileItsMemoryMayHaveTwoAddresses) {
  constexpr std::size_t launches = 64;
  mapping() = Mapping::as_allocated;
  driver->cuPointerGetAttributes = made_up_mapping;
  const Device device = open();
  const Kernel add = device.compile(kernel_text, "add");
  const auto buffer = device.alloc<unsigned>(std::size_t{1} << 20);
  unsigned* const x = buffer.address();
  unsigned* const second_page = x + 1024;
  Queue queue{device, Strategy::batch};
  queue.fill(buffer, 1);
  queue.finish();
  // Only the last two launches leave the first page. They may declare what they write there.
  const auto device_launches = [&](bool declares = false) {
    const std::uint64_t before = queue.stats().device_launches;
    for (std::size_t i = 1; i <= launches - 2; ++i) queue.launch(add, blocks(1, 1), x, x + i);
    for (unsigned* const to : {second_page, second_page + 1}) {
      declares ? queue.launch(add, blocks(1, 1), x, inout(to, 1))
               : queue.launch(add, blocks(1, 1), x, to);
    }
    queue.finish();
    return queue.stats().device_launches - before;
  };

  for (const Mapping changed : {Mapping::aliased, Mapping::one_page}) {
    mapping() = Mapping::as_allocated;
    for (int window = 0; window < 4; ++window) EXPECT_EQ(device_launches(), 1);
    mapping() = changed;
    for (int window = 0; window < 3; ++window) {
      EXPECT_EQ(device_launches(), changed == Mapping::aliased ? launches : 3);
    }
  }
  // A declaration vouches for its own launch, and not for a bare one with the same arguments.
  EXPECT_EQ(device_launches(true), 1);
  EXPECT_EQ(device_launches(), 3);
}

}  // namespace
}  // namespace corun::cuda
