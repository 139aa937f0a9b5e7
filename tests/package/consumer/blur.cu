// The introductory CUDA program, word for word.

#include <algorithm>
#include <iostream>
#include <vector>

#include "exit_status.hpp"

// clang-format off
#include <corun/cuda.hpp>   // nvcc, C++17
__global__ void blur(const float* src, float* dst, int w, int h);   // the user's kernel, untouched
// clang-format on

__global__ void blur(const float* src, float* dst, int w, int h) {
  const int x = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const int y = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
  if (x < w && y < h) dst[y * w + x] = (src[y * w + x] + src[y * w + min(x + 1, w - 1)]) / 2;
}

namespace {

struct Image {
  float* src;
  float* dst;
  int w;
  int h;
};

void blur_all(const std::vector<Image>& images) {
  // clang-format off
  corun::Device gpu = corun::Device::open("cuda:0");
  corun::Queue queue{gpu};
  auto submit = [&] {
    for (const Image& im : images)                                    // memory from cudaMalloc
      queue.launch(blur, corun::blocks({(im.w + 31) / 32, (im.h + 15) / 16}, {32, 16}),
                   corun::in(im.src, im.w * im.h), corun::out(im.dst, im.w * im.h), im.w, im.h);
  };
  submit();
  queue.finish();                              // a thousand launches, run as one

  corun::Plan plan = queue.record(submit);     // plan once, run many times
  queue.run(plan);
  queue.finish();
  std::cout << plan.report();                  // what was chosen, and why
  // clang-format on
}

bool blurs() {
  constexpr int side = 40;
  constexpr int count = 100;
  const corun::Device gpu = corun::Device::open("cuda:0");
  std::vector<float> host(count * side * side, 3);
  const corun::Buffer<float> src = gpu.alloc<float>(host.size());
  const corun::Buffer<float> dst = gpu.alloc<float>(host.size());
  corun::Queue queue{gpu};
  queue.copy(src, host);
  queue.fill(dst, 0);
  queue.finish();

  std::vector<Image> images(count);
  for (int i = 0; i < count; ++i) {
    images[i] = {src.address() + i * side * side, dst.address() + i * side * side, side, side};
  }
  blur_all(images);

  queue.copy(host, dst);
  queue.finish();
  return std::all_of(host.begin(), host.end(), [](float value) { return value == 3; });
}

}  // namespace

int main() { return exit_status(blurs); }
