// The portable introductory program, word for word.

#include <algorithm>
#include <iostream>
#include <vector>

#include <corun/corun.hpp>  // any C++17 compiler, no GPU headers

#include "exit_status.hpp"

#ifdef EXPECTED_STANDARD
static_assert(__cplusplus == EXPECTED_STANDARD);
#endif

namespace {

constexpr const char* source = R"(
  __kernel void scale(__global float* x, float factor) { x[get_global_id(0)] *= factor; })";

bool scales() {
  std::vector<float> host(1024, 1.5F);

  // clang-format off
  corun::Device device = corun::Device::open("opencl:0");   // open() alone takes the best device
  corun::Kernel scale = device.compile(source, "scale");    // the back end's own language
  corun::Buffer<float> x = device.alloc<float>(host.size());
  corun::Queue queue{device};
  queue.copy(x, host);                                      // destination, source: any contiguous range
  for (std::size_t i = 0; i < host.size(); i += 128)
    queue.launch(scale, corun::items({128}, {64}), corun::inout(x.slice(i, 128)), 2.0f);
  queue.copy(host, x);
  queue.finish();
  std::cout << queue.stats().device_launches;               // failures throw corun::Error
  // clang-format on

  return std::all_of(host.begin(), host.end(), [](float value) { return value == 3; });
}

}  // namespace

int main() { return exit_status(scales); }
