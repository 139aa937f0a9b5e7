// Adds two large host arrays. The kernel takes almost no time, so all that counts is the copying.
// Usage: host_add [DEVICE]

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

#include <corun/corun.hpp>

#include "example.hpp"

namespace {

constexpr const char* cuda_source = R"(
  __global__ void add(const unsigned* a, const unsigned* b, unsigned* c, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) c[i] = a[i] + b[i];
  })";

constexpr const char* metal_source = R"(
  kernel void add(device const uint* a, device const uint* b, device uint* c, constant int& n,
                  uint i [[thread_position_in_grid]]) {
    if (i < uint(n)) c[i] = a[i] + b[i];
  })";

constexpr const char* opencl_source = R"(
  __kernel void add(__global const uint* a, __global const uint* b, __global uint* c, int n) {
    int i = get_global_id(0);
    if (i < n) c[i] = a[i] + b[i];
  })";

bool run(const std::string& id) {
  using corun::in;
  using corun::out;
  const corun::Device device = corun::Device::open(id);
  const char* source = example::source_for(device, cuda_source, metal_source, opencl_source);
  const corun::Kernel add = device.compile(source, "add");

  const int n = device.info().is_gpu ? 1 << 25 : 1 << 22;
  std::vector<std::uint32_t> a(n);
  std::vector<std::uint32_t> b(n);
  std::vector<std::uint32_t> c(n);
  std::iota(a.begin(), a.end(), 1U);
  std::iota(b.begin(), b.end(), 1000U);
  std::cout << "c = a + b over " << n << " elements on " << device.info().name << "\n\n";

  // The usual way: whole arrays, copied by the driver, one step after another.
  corun::QueueOptions plain_options{corun::Strategy::serial};
  plain_options.staging_bytes = 0;
  corun::Queue plain{device, plain_options};
  const auto device_a = device.alloc<std::uint32_t>(n);
  const auto device_b = device.alloc<std::uint32_t>(n);
  const auto device_c = device.alloc<std::uint32_t>(n);
  const double plain_us = example::median_us([&] {
    plain.copy(device_a, a);
    plain.copy(device_b, b);
    plain.launch(add, corun::items(n, 256), in(device_a), in(device_b), out(device_c), n);
    plain.copy(c, device_c);
    plain.finish();
  });
  example::print_time("copy, kernel, copy", plain_us, plain_us);
  const std::vector<std::uint32_t> expected = c;

  // The same kernel as a map, which takes the host arrays as they are.
  corun::Queue queue{device};
  corun::MapReport report;
  const auto map_is_right = [&](const char* way, const corun::MapDomain& over) {
    std::fill(c.begin(), c.end(), 0U);
    const double us = example::median_us(
        [&] { report = queue.map(add, over, in(a), in(b), out(c), corun::chunk_length<int>); });
    example::print_time(way, us, plain_us);
    return c == expected;
  };
  // Given this too, corun measures both, and the faster gets the work.
  const auto add_on_host = [&](std::size_t first, std::size_t count) {
    for (std::size_t i = first; i < first + count; ++i) c[i] = a[i] + b[i];
  };
  const bool device_right = map_is_right("map", corun::elements(n));
  const bool either_right =
      map_is_right("map, or the CPU", corun::elements(n).on_host(add_on_host));
  std::cout << '\n' << report.text;
  return device_right && either_right;
}

}  // namespace

int main(int argc, char** argv) {
  return example::main([&] { return run(argc > 1 ? argv[1] : ""); });
}
