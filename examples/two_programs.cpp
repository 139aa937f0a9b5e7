// Two different kernels, both named "work", from two OpenCL programs of our own. Do they overlap?
// Usage: two_programs

#define CL_TARGET_OPENCL_VERSION 120
#include <corun/opencl.hpp>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "example.hpp"

namespace {

constexpr const char* scramble_source = R"(
  __kernel void work(__global uint* result, uint steps) {
    uint v = 1;
    for (uint i = 0; i < steps; ++i) v = (v ^ (v >> 7)) * 1664525u + 1013904223u;
    *result = v;
  })";

constexpr const char* shift_source = R"(
  __kernel void work(__global uint* result, uint steps) {
    uint v = 1;
    for (uint i = 0; i < steps; ++i) v = (v ^ (v >> 13)) * 22695477u + i;
    *result = v;
  })";

constexpr cl_uint steps = 2'000'000;

std::vector<cl_uint> expected_results() {
  cl_uint a = 1;
  cl_uint b = 1;
  for (cl_uint i = 0; i < steps; ++i) {
    a = (a ^ (a >> 7U)) * 1664525U + 1013904223U;
    b = (b ^ (b >> 13U)) * 22695477U + i;
  }
  return {a, b};
}

// Plain OpenCL, as a program has it before it meets corun.

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

void check(cl_int status) {
  if (status != CL_SUCCESS) throw std::runtime_error{"OpenCL error " + std::to_string(status)};
}

cl_device_id find_device() {
  cl_uint count = 0;
  clGetPlatformIDs(0, nullptr, &count);
  std::vector<cl_platform_id> platforms(count);
  if (count > 0) check(clGetPlatformIDs(count, platforms.data(), nullptr));
  for (const auto type : {cl_device_type{CL_DEVICE_TYPE_GPU}, cl_device_type{CL_DEVICE_TYPE_ALL}}) {
    for (cl_platform_id platform : platforms) {
      cl_device_id device = nullptr;
      if (clGetDeviceIDs(platform, type, 1, &device, nullptr) == CL_SUCCESS) return device;
    }
  }
  throw corun::Error{corun::Error::Code::no_device, "no OpenCL device"};
}

Owned<cl_kernel> build(cl_context context, const char* source) {
  cl_int status = CL_SUCCESS;
  const Owned<cl_program> program{clCreateProgramWithSource(context, 1, &source, nullptr, &status),
                                  clReleaseProgram};
  check(status);
  check(clBuildProgram(program.get(), 0, nullptr, "", nullptr, nullptr));
  Owned<cl_kernel> kernel{clCreateKernel(program.get(), "work", &status), clReleaseKernel};
  check(status);
  return kernel;
}

void explain(double first_us, double second_us, double both_us) {
  std::printf("  the first alone  %8.0f us\n", first_us);
  std::printf("  the second alone %8.0f us\n", second_us);
  std::printf("  both             %8.0f us\n\n", both_us);
  const bool overlapped = first_us + second_us - both_us > std::min(first_us, second_us) / 2;
  std::puts(overlapped
                ? "They overlapped: they share no memory, and this driver runs two queues at once."
                : "They did not overlap, though they share no memory: the driver runs one queue at "
                  "a time,\nor other work holds the device. `corun probe` tells which.");
}

bool run() {
  cl_device_id id = find_device();
  cl_int status = CL_SUCCESS;
  const Owned<cl_context> context{clCreateContext(nullptr, 1, &id, nullptr, nullptr, &status),
                                  clReleaseContext};
  check(status);
  const Owned<cl_kernel> own_scramble = build(context.get(), scramble_source);
  const Owned<cl_kernel> own_shift = build(context.get(), shift_source);

  // corun knows a kernel by its object and not by its name, so these stay two.
  const corun::Device device = corun::opencl::borrow(context.get(), id);
  const corun::Kernel scramble = corun::opencl::borrow(device, own_scramble.get());
  const corun::Kernel shift = corun::opencl::borrow(device, own_shift.get());

  // A buffer each, because OpenCL lets only one queue at a time change a buffer.
  const corun::Buffer<cl_uint> a = device.alloc<cl_uint>(1);
  const corun::Buffer<cl_uint> b = device.alloc<cl_uint>(1);
  corun::Queue queue{device, corun::Strategy::streams};
  const auto first = [&] { queue.launch(scramble, corun::items(1, 1), corun::out(a), steps); };
  const auto second = [&] { queue.launch(shift, corun::items(1, 1), corun::out(b), steps); };
  const auto median_us = [&](const auto& submit) {
    return example::median_us([&] {
      submit();
      queue.finish();
    });
  };

  const double first_us = median_us(first);
  const double second_us = median_us(second);
  queue.fill(a, 0);
  queue.fill(b, 0);
  const corun::Plan plan = queue.record([&] {
    first();
    second();
  });
  const double both_us = median_us([&] { queue.run(plan); });

  std::printf("Two kernels named \"work\" on %s\n\n", device.info().name.c_str());
  explain(first_us, second_us, both_us);
  std::printf("\n%s", plan.report().c_str());

  std::vector<cl_uint> results(2);
  queue.copy(results.data(), a, 1);
  queue.copy(results.data() + 1, b, 1);
  queue.finish();
  return results == expected_results();
}

}  // namespace

int main() { return example::main(run); }
