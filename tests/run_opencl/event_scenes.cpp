// Events, wait lists, markers, barriers, callbacks and threads.

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "run_opencl/scene.hpp"

namespace corun::test {
namespace {

TEST_F(Scene, AWaitForAnEventCoversTheCommandsBeforeIt) {
  Words found(words);
  cl_event* const last = new_event();
  wave();
  check(clEnqueueReadBuffer(queue_, buffers_[0], CL_FALSE, 0, bytes, found.data(), 0, nullptr,
                            nullptr));
  const Words after_one_wave = expected_[0];
  wave(queue_, last);
  check(clWaitForEvents(1, last));
  EXPECT_EQ(found, after_one_wave);
  check(status_of(*last), CL_COMPLETE);
}

TEST_F(Scene, AnEventTellsOfItsCommand) {
  cl_event* const launched = new_event();
  cl_event* const filled = new_event();
  const cl_uint zero = 0;
  wave(queue_, launched);
  check(clEnqueueFillBuffer(queue_, zeros_, &zero, sizeof zero, 0, bytes, 0, nullptr, filled));
  check(clRetainEvent(*launched));
  check(clReleaseEvent(*launched));
  check(info<cl_int>(clGetEventInfo, *launched, CL_EVENT_COMMAND_TYPE), CL_COMMAND_NDRANGE_KERNEL);
  check(info<cl_int>(clGetEventInfo, *filled, CL_EVENT_COMMAND_TYPE), CL_COMMAND_FILL_BUFFER);
  EXPECT_EQ(info<cl_command_queue>(clGetEventInfo, *launched, CL_EVENT_COMMAND_QUEUE), queue_);
  EXPECT_EQ(info<cl_context>(clGetEventInfo, *launched, CL_EVENT_CONTEXT), rig().context);
  check(clFlush(queue_));
  EXPECT_TRUE(comes_true([&] { return status_of(*launched) == CL_COMPLETE; }));
}

/// The driver's own functions, which no hook sees.
const cl_icd_dispatch& driver_of(cl_event event) {
  return **reinterpret_cast<const cl_icd_dispatch* const*>(event);
}

cl_int status_in_driver(cl_event event) {
  return info<cl_int>(driver_of(event).clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS);
}

// NVIDIA's driver gets slower with every user event that is left unset.
TEST_F(Scene, EventsThatAreKeptAreNotLeftUnfinishedInTheDriver) {
  if (rig().is_oclgrind) GTEST_SKIP() << "skipped: Oclgrind's events have no table of functions";
  std::vector<cl_event> events(1000);
  for (std::size_t i = 0; i < events.size(); ++i) {
    if (i % 200 == 0) wave();
    check(clEnqueueMarkerWithWaitList(queue_, 0, nullptr, &events[i]));
  }
  EXPECT_EQ(read(buffers_[0], events), expected_[0]);
  for (cl_event event : events) {
    check(status_in_driver(event), CL_COMPLETE);
    check(clReleaseEvent(event));
  }
}

// A map is never held, so it stands for the commands that the driver itself has.
TEST_F(Scene, AFinishCoversBothTheHeldCommandsOfItsQueueAndTheOthers) {
  cl_command_queue other = new_queue();
  for (int turn = 0; turn < 3; ++turn) {
    cl_event mapped = nullptr;
    void* const host = create(clEnqueueMapBuffer, other, zeros_, CL_FALSE, CL_MAP_READ, 0, bytes, 0,
                              nullptr, &mapped);
    wave(other);
    check(clFlush(other));
    check(clFinish(other));
    EXPECT_EQ(status_of(mapped), CL_COMPLETE);
    check(clReleaseEvent(mapped));

    // This follows a window, and the queue has nothing held after it.
    cl_event unmapped = nullptr;
    check(clEnqueueUnmapMemObject(other, zeros_, host, 0, nullptr, &unmapped));
    check(clFlush(other));
    EXPECT_TRUE(comes_true([&] { return status_of(unmapped) == CL_COMPLETE; }));
    check(clReleaseEvent(unmapped));
    check(clFinish(other));

    // Only the wait for the window orders these launches before the reads of the other queue.
    wave(other);
    check(clFlush(other));
    check(clFinish(other));
    for (std::size_t i = 0; i < count; ++i) EXPECT_EQ(read(buffers_[i]), expected_[i]) << i;
  }
}

TEST_F(Scene, AWaitListOrdersTwoQueues) {
  cl_event* const first = new_event();
  cl_event* const second = new_event();
  wave(queue_, first);
  check(clFlush(queue_));
  cl_command_queue other = new_queue();
  wave(other, second, {*first});
  check(clFlush(other));
  EXPECT_EQ(read(buffers_[0], {*second}), expected_[0]);
}

TEST_F(Scene, MarkersAndBarriersOrderAnOutOfOrderQueue) {
  cl_command_queue unordered = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  cl_event* const marker = new_event();
  cl_event* const barrier = new_event();
  wave(unordered);
  check(clEnqueueBarrierWithWaitList(unordered, 0, nullptr, nullptr));
  wave(unordered);
  check(clEnqueueBarrierWithWaitList(unordered, 0, nullptr, barrier));
  wave(unordered);
  check(clEnqueueMarkerWithWaitList(unordered, 0, nullptr, marker));
  check(info<cl_int>(clGetEventInfo, *marker, CL_EVENT_COMMAND_TYPE), CL_COMMAND_MARKER);
  check(clFlush(unordered));
  EXPECT_EQ(read(buffers_[0], {*marker}), expected_[0]);
  check(status_of(*barrier), CL_COMPLETE);
}

TEST_F(Scene, AUserEventHoldsBackOnlyWhatWaitsForIt) {
  if (rig().is_oclgrind) GTEST_SKIP() << "skipped: Oclgrind cannot hold work back";
  cl_command_queue other = new_queue();
  cl_mem held_back = new_buffer();
  cl_event* const gate = new_event();
  cl_event* const behind = new_event();
  wave();
  *gate = create(clCreateUserEvent, rig().context);
  set_arguments(rig().absorb, held_back, zeros_, 7U);
  launch(other, rig().absorb, behind, {*gate});
  wave();
  EXPECT_EQ(read(buffers_[0]), expected_[0]);
  EXPECT_GT(status_of(*behind), CL_RUNNING);
  check(clSetUserEventStatus(*gate, CL_COMPLETE));
  EXPECT_EQ(read(held_back, {*behind}), Words(words, 7));
}

/// What a callback was given, and what it should launch.
struct Seen {
  std::atomic<int> calls = 0;
  cl_event event = nullptr;
  cl_int status = CL_QUEUED;
  const Words* host = nullptr;
  Words host_then;

  static void note(cl_event event, cl_int /*status*/, void* self) {
    Seen& seen = *static_cast<Seen*>(self);
    seen.event = event;
    seen.status = status_of(event);
    seen.host_then = *seen.host;
    ++seen.calls;
  }
};

TEST_F(Scene, ACallbackGetsItsOwnEventAfterItsCommand) {
  Words found(words);
  Seen seen{.host = &found};
  cl_event event = nullptr;
  wave();
  check(clEnqueueReadBuffer(queue_, buffers_[0], CL_FALSE, 0, bytes, found.data(), 0, nullptr,
                            &event));
  check(clSetEventCallback(event, CL_COMPLETE, Seen::note, &seen));
  check(clReleaseEvent(event));
  check(clFlush(queue_));
  ASSERT_TRUE(comes_true([&] { return seen.calls > 0; }));
  EXPECT_EQ(seen.event, event);
  check(seen.status, CL_COMPLETE);
  EXPECT_EQ(seen.host_then, expected_[0]);
}

TEST_F(Scene, CallbacksComeForEveryStatus) {
  std::atomic<int> calls = 0;
  const auto note = [](cl_event /*event*/, cl_int /*status*/, void* data) {
    ++*static_cast<decltype(&calls)>(data);
  };
  cl_event* const event = new_event();
  wave(queue_, event);
  for (const cl_int when : {CL_SUBMITTED, CL_RUNNING, CL_COMPLETE}) {
    check(clSetEventCallback(*event, when, note, &calls));
  }
  check(clFinish(queue_));
  EXPECT_TRUE(comes_true([&] { return calls == 3; }));
}

// PoCL keeps a finished command's event locked while it calls back for the commands behind it, and
// giving it a command that waits for that event takes the same lock.
TEST_F(Scene, ACallbackForASubmissionMayCallOpenClWhileCommandsAreGiven) {
  if (rig().is_oclgrind) GTEST_SKIP() << "skipped: Oclgrind has no threads of its own";
  struct Shared {
    std::thread::id main = std::this_thread::get_id();
    std::atomic<bool> has_begun = false;
    std::atomic<bool> has_ended = false;
  } shared;
  const auto linger = [](cl_event event, cl_int /*status*/, void* data) {
    Shared& given = *static_cast<Shared*>(data);
    given.has_begun = true;
    if (std::this_thread::get_id() != given.main)
      std::this_thread::sleep_for(std::chrono::milliseconds{50});
    check(clRetainEvent(event));
    check(clReleaseEvent(event));
    given.has_ended = true;
  };
  cl_program program = rig().build(R"(
    kernel void dawdle(volatile global uint* p) { for (int i = 0; i < 1000000; ++i) p[0] += i; })");
  cl_kernel slow = create(clCreateKernel, program, "dawdle");
  cl_command_queue other = new_queue();
  cl_event* const first = new_event();
  cl_event* const behind = new_event();
  set_arguments(slow, new_buffer());
  launch(queue_, slow);
  wave(queue_, first);
  check(clEnqueueMigrateMemObjects(other, 1, &zeros_, 0, 1, first, behind));
  check(clSetEventCallback(*behind, CL_SUBMITTED, linger, &shared));
  check(clFlush(queue_));
  check(clFlush(other));
  ASSERT_TRUE(comes_true([&] { return shared.has_begun.load(); }));
  wave();
  EXPECT_TRUE(comes_true([&] { return shared.has_ended.load(); }));
  check(clReleaseKernel(slow));
  check(clReleaseProgram(program));
}

// Each launch multiplies and adds alike, so their order does not show, but a lost update does.
TEST_F(Scene, ThreadsAndCallbacksShareAnInOrderQueue) {
  if (rig().is_oclgrind) GTEST_SKIP() << "skipped: Oclgrind takes calls from one thread only";
  constexpr int rounds = 40;
  struct Shared {
    cl_command_queue queue;
    cl_kernel kernel;
    std::atomic<int> calls = 0;
  };
  cl_mem target = new_buffer();
  cl_kernel own = create(clCreateKernel, rig().program, "absorb");
  set_arguments(own, target, zeros_, 1U);
  Shared shared{queue_, own};
  const auto launch_again = [](cl_event /*event*/, cl_int /*status*/, void* data) {
    launch(static_cast<Shared*>(data)->queue, static_cast<Shared*>(data)->kernel);
    ++static_cast<Shared*>(data)->calls;
  };
  wave();
  std::thread other{[&] {
    for (int i = 0; i < rounds; ++i) {
      cl_event event = nullptr;
      launch(queue_, own, &event);
      if (i % 2 == 0) check(clSetEventCallback(event, CL_COMPLETE, launch_again, &shared));
      check(clReleaseEvent(event));
      static_cast<void>(read(zeros_));
    }
  }};
  for (int i = 0; i < rounds; ++i) {
    wave();
    launch(queue_, own);
  }
  other.join();
  ASSERT_TRUE(comes_true([&] { return shared.calls == rounds / 2; }));
  cl_uint word = 0;
  for (int i = 0; i < 2 * rounds + rounds / 2; ++i) word = word * 31 + 1;
  EXPECT_EQ(read(target), Words(words, word));
  check(clReleaseKernel(own));
}

TEST_F(Scene, AProfiledEventHasItsTimes) {
  cl_command_queue profiled = new_queue(CL_QUEUE_PROFILING_ENABLE);
  cl_event* const event = new_event();
  wave(profiled, event);
  check(clWaitForEvents(1, event));
  const auto start = info<cl_ulong>(clGetEventProfilingInfo, *event, CL_PROFILING_COMMAND_START);
  EXPECT_GT(start, 0U);
  EXPECT_GE(info<cl_ulong>(clGetEventProfilingInfo, *event, CL_PROFILING_COMMAND_END), start);
}

// These make `corun run` stop holding for good, so each needs a process of its own.
using LastScene = Scene;

TEST_F(LastScene, ANativeKernelFollowsTheLaunchesBeforeIt) {
  const auto abilities = info<cl_device_exec_capabilities>(clGetDeviceInfo, rig().device,
                                                           CL_DEVICE_EXECUTION_CAPABILITIES);
  if ((abilities & CL_EXEC_NATIVE_KERNEL) == 0) GTEST_SKIP() << "skipped: no native kernels";
  struct Arguments {
    void* memory;
    cl_uint* first_word;
  };
  cl_uint first_word = 0;
  Arguments arguments{buffers_.data(), &first_word};
  const void* place = static_cast<const void*>(&arguments.memory);
  const auto peek = [](void* data) {
    const Arguments& given = *static_cast<Arguments*>(data);
    *given.first_word = *static_cast<cl_uint*>(given.memory);
  };
  cl_event* const event = new_event();
  wave(queue_, event);
  check(clEnqueueNativeKernel(queue_, peek, &arguments, sizeof arguments, 1, buffers_.data(),
                              &place, 1, event, nullptr));
  check(clFinish(queue_));
  EXPECT_EQ(first_word, expected_[0][0]);
  wave(queue_, nullptr, {*event});
}

void require_that_holding_has_stopped() {
  const std::uint64_t before = batched_launches();
  cl_command_queue queue = create(clCreateCommandQueue, rig().context, rig().device, 0);
  std::array<cl_mem, 8> buffers{};
  for (cl_mem& buffer : buffers) buffer = create(clCreateBuffer, rig().context, 0, bytes, nullptr);
  for (cl_mem buffer : buffers) {
    set_arguments(rig().absorb, buffer, buffer, 0);
    launch(queue, rig().absorb);
  }
  check(clFinish(queue));
  for (cl_mem buffer : buffers) check(clReleaseMemObject(buffer));
  check(clReleaseCommandQueue(queue));
  if (batched_launches() == before) return;
  std::fputs("FAILED: launches were batched in an exit handler\n", stderr);
  std::_Exit(1);
}

// The handler stands for the destructor of a static object that the driver's compiler makes late.
TEST_F(LastScene, HoldingEndsBeforeAnyExitHandlerThoughTheMainThreadNeverLaunched) {
  std::thread{[&] {
    for (int i = 0; i < 3; ++i) wave();
    check(clFinish(queue_));
  }}.join();
  if (is_under_corun()) std::atexit(require_that_holding_has_stopped);
}

// An extension's function takes its wait list straight to the driver, as this read does.
TEST_F(LastScene, AnEventServesAnExtensionThatIsLookedUpLater) {
  cl_command_queue other = new_queue();
  cl_event* const event = new_event();
  for (int i = 0; i < 200; ++i) wave();
  wave(queue_, event);
  check(clFlush(queue_));
  auto* const platform = info<cl_platform_id>(clGetDeviceInfo, rig().device, CL_DEVICE_PLATFORM);
  if (clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueCommandBufferKHR") == nullptr &&
      clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueAcquireGLObjects") == nullptr) {
    GTEST_SKIP() << "skipped: no extension enqueues commands";
  }
  const std::array queues{new_queue(), other};
  std::array found{Words(words), Words(words)};
  for (const int i : {0, 1}) {
    check(driver_of(*event).clEnqueueReadBuffer(queues[i], buffers_[0], CL_FALSE, 0, bytes,
                                                found[i].data(), 1, event, nullptr));
    check(clFlush(queues[i]));
  }
  for (const int i : {0, 1}) {
    check(clFinish(queues[i]));
    EXPECT_EQ(found[i], expected_[0]) << i;
  }
}

}  // namespace
}  // namespace corun::test
