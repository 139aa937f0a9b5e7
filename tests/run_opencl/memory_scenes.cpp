// Arguments, transfers, maps, sub-buffers, host memory, and releasing what held commands use.

#include <algorithm>
#include <atomic>

#include "run_opencl/scene.hpp"

namespace corun::test {
namespace {

TEST_F(Scene, AKernelThatCastsConstAwayWrites) {
  cl_mem source = new_buffer();
  for (cl_uint i = 0, word = 0; i < count; ++i) {
    set_arguments(rig().scribble, source, i + 1);
    launch(queue_, rig().scribble);
    word = word * 33 + i + 1;
    set_arguments(rig().absorb, buffers_[i], source, 0U);
    launch(queue_, rig().absorb);
    for (cl_uint& expected : expected_[i]) expected = expected * 31 + word;
  }
  wave();
}

TEST_F(Scene, FillsCopiesAndWritesKeepTheirPlaces) {
  const Words written(words, 5);
  cl_uint pattern = 9;
  wave();
  check(clEnqueueCopyBuffer(queue_, buffers_[0], buffers_[1], 0, 0, bytes, 0, nullptr, nullptr));
  expected_[1] = expected_[0];
  check(clEnqueueFillBuffer(queue_, buffers_[0], &pattern, sizeof pattern, 0, bytes, 0, nullptr,
                            nullptr));
  expected_[0].assign(words, std::exchange(pattern, 0));
  wave();
  check(clEnqueueWriteBuffer(queue_, buffers_[2], CL_FALSE, 0, bytes, written.data(), 0, nullptr,
                             nullptr));
  expected_[2] = written;
  wave();
  check(clFinish(queue_));
}

TEST_F(Scene, AWriteSendsWhatAnEarlierReadBrought) {
  Words host(words);
  cl_mem target = new_buffer();
  wave();
  check(clEnqueueReadBuffer(queue_, buffers_[0], CL_FALSE, 0, bytes, host.data(), 0, nullptr,
                            nullptr));
  check(clEnqueueWriteBuffer(queue_, target, CL_FALSE, 0, bytes, host.data(), 0, nullptr, nullptr));
  EXPECT_EQ(read(target), expected_[0]);
}

TEST_F(Scene, AMapShowsEarlierLaunchesAndLaterOnesSeeItsChanges) {
  wave();
  auto* const mapped =
      static_cast<cl_uint*>(create(clEnqueueMapBuffer, queue_, buffers_[0], CL_TRUE,
                                   CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, nullptr, nullptr));
  EXPECT_EQ(Words(mapped, mapped + words), expected_[0]);
  mapped[3] = expected_[0][3] = 77;
  check(clEnqueueUnmapMemObject(queue_, buffers_[0], mapped, 0, nullptr, nullptr));
  wave();
}

TEST_F(Scene, SubBuffersCountAgainstTheirParent) {
  const std::size_t step = std::max<std::size_t>(
      info<cl_uint>(clGetDeviceInfo, rig().device, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8, bytes);
  cl_mem parent = new_buffer(Words(2 * step / sizeof(cl_uint)));
  const auto part = [&](std::size_t offset) {
    const cl_buffer_region region{offset, bytes};
    return create(clCreateSubBuffer, parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region);
  };
  const std::array parts{part(0), part(step), part(step)};
  for (cl_mem target : {parts[0], parts[1], parent, parts[2], parts[0], parts[1]}) {
    set_arguments(rig().absorb, target, zeros_, 1U);
    launch(queue_, rig().absorb);
  }
  const Words thrice(words, (31 + 1) * 31 + 1);
  EXPECT_EQ(read(parent), thrice);
  EXPECT_EQ(read(parts[2]), thrice);
  for (cl_mem one : parts) check(clReleaseMemObject(one));
}

TEST_F(Scene, HostMemoryIsUpToDateAfterAMap) {
  Words host(words, 2);
  cl_mem buffer = create(clCreateBuffer, rig().context, CL_MEM_USE_HOST_PTR, bytes, host.data());
  wave();
  set_arguments(rig().absorb, buffer, zeros_, 1U);
  launch(queue_, rig().absorb);
  launch(queue_, rig().absorb);
  void* const mapped = create(clEnqueueMapBuffer, queue_, buffer, CL_TRUE, CL_MAP_READ, 0, bytes, 0,
                              nullptr, nullptr);
  EXPECT_EQ(host, Words(words, (2 * 31 + 1) * 31 + 1));
  check(clEnqueueUnmapMemObject(queue_, buffer, mapped, 0, nullptr, nullptr));
  check(clFinish(queue_));
  check(clReleaseMemObject(buffer));
}

TEST_F(Scene, FlushedWorkRunsWithoutAnotherCall) {
  Words host(words);
  wave();
  check(clEnqueueReadBuffer(queue_, buffers_[0], CL_FALSE, 0, bytes, host.data(), 0, nullptr,
                            nullptr));
  check(clFlush(queue_));
  const volatile cl_uint& last = host.back();
  EXPECT_TRUE(comes_true([&] { return last == expected_[0].back(); }));
  check(clFinish(queue_));
}

TEST_F(Scene, ArgumentsOutlastTheReleaseOfOtherBuffers) {
  std::vector<cl_mem> others(200);
  for (cl_mem& other : others)
    other = create(clCreateBuffer, rig().context, CL_MEM_READ_WRITE, bytes, nullptr);
  std::array<cl_kernel, count> kernels{};
  for (cl_uint i = 0; i < count; ++i) {
    kernels[i] = create(clCreateKernel, rig().program, "absorb");
    set_arguments(kernels[i], buffers_[i], new_buffer(Words(words, i + 1)), 0U);
  }
  for (cl_mem other : others) check(clReleaseMemObject(other));
  for (cl_uint i = 0; i < count; ++i) {
    launch(queue_, kernels[i]);
    check(clReleaseKernel(kernels[i]));
    for (cl_uint& expected : expected_[i]) expected = expected * 31 + i + 1;
  }
}

// The driver may give a released buffer's handle to the next one.
TEST_F(Scene, AnArgumentThatIsSetAgainMeansWhatItDoesNow) {
  cl_kernel kernel = create(clCreateKernel, rig().program, "absorb");
  for (cl_uint round = 1; round <= 8; ++round) {
    Words values(words, round);
    cl_mem source =
        create(clCreateBuffer, rig().context, CL_MEM_COPY_HOST_PTR, bytes, values.data());
    for (std::size_t i = 0; i < count; ++i) {
      set_arguments(kernel, buffers_[i], source, round / 3);
      launch(queue_, kernel);
      for (cl_uint& word : expected_[i]) word = word * 31 + round + round / 3;
    }
    // Oclgrind would read through the null pointer.
    if (!rig().is_oclgrind)
      check(clSetKernelArg(kernel, 2, sizeof round, nullptr), CL_INVALID_ARG_VALUE);
    check(clFinish(queue_));
    check(clReleaseMemObject(source));
  }
  check(clReleaseKernel(kernel));
}

TEST_F(Scene, AHeldLaunchKeepsABufferThatOnceHadASubBuffer) {
  wave();
  check(clFinish(queue_));
  cl_mem parent = create(clCreateBuffer, rig().context, CL_MEM_READ_WRITE, bytes, nullptr);
  const cl_buffer_region half{0, bytes / 2};
  check(clReleaseMemObject(
      create(clCreateSubBuffer, parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &half)));
  check(clEnqueueCopyBuffer(queue_, zeros_, parent, 0, 0, bytes, 0, nullptr, nullptr));
  set_arguments(rig().absorb, parent, zeros_, 1U);
  launch(queue_, rig().absorb);
  check(clReleaseMemObject(parent));
  EXPECT_EQ(read(new_buffer(Words(words, 100))), Words(words, 100));
}

TEST_F(Scene, WhatALaunchUsesMayBeReleasedAtOnce) {
  std::atomic<std::size_t> destroyed = 0;
  cl_command_queue queue = create(clCreateCommandQueue, rig().context, rig().device, 0);
  cl_event* const last = new_event();
  for (cl_uint i = 0; i < count; ++i) {
    Words values(words, i + 1);
    cl_mem source =
        create(clCreateBuffer, rig().context, CL_MEM_COPY_HOST_PTR, bytes, values.data());
    const auto note = [](cl_mem /*buffer*/, void* data) {
      ++*static_cast<decltype(&destroyed)>(data);
    };
    check(clSetMemObjectDestructorCallback(source, note, &destroyed));
    cl_kernel kernel = create(clCreateKernel, rig().program, "absorb");
    set_arguments(kernel, buffers_[i], source, 0U);
    launch(queue, kernel, i + 1 == count ? last : nullptr);
    check(clReleaseKernel(kernel));
    check(clReleaseMemObject(source));
    for (cl_uint& expected : expected_[i]) expected = expected * 31 + i + 1;
  }
  check(clFlush(queue));
  if (rig().is_oclgrind) check(clWaitForEvents(1, last));  // Its events do not keep their queue.
  check(clReleaseCommandQueue(queue));
  if (!rig().is_oclgrind) check(clWaitForEvents(1, last));
  EXPECT_TRUE(comes_true([&] { return destroyed == count; }));
}

}  // namespace
}  // namespace corun::test
