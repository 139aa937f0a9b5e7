// The code of the README and of docs/from-streams.md: each way must give the same bits.

#include <iostream>
#include <vector>

#include <corun/cuda.hpp>

#include "example.hpp"

__global__ void blur(const float* src, float* dst, int w, int h) {
  const int x = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const int y = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
  if (x < w && y < h) dst[y * w + x] = (src[y * w + x] + src[y * w + min(x + 1, w - 1)]) / 2;
}

namespace {

constexpr int count = 1000;
constexpr int side = 64;
constexpr std::size_t pixels = std::size_t{count} * side * side;

struct Image {
  const float* src;
  float* dst;
  int w;
  int h;
  dim3 grid;
};

using Images = std::vector<Image>;

void with_streams(const Images& images, const std::vector<cudaStream_t>& streams) {
  int next = 0;
  // Before: a few microseconds for each launch, on any number of streams.
  for (const Image& im : images)
    blur<<<im.grid, dim3(32, 16), 0, streams[next++ % 8]>>>(im.src, im.dst, im.w, im.h);
  cudaDeviceSynchronize();
}

void give(corun::Queue& queue, const Images& images) {
  // After: the same kernel, and a thousand launches run as one.
  for (const Image& im : images)
    queue.launch(blur, corun::blocks(im.grid, {32, 16}), corun::in(im.src, im.w * im.h),
                 corun::out(im.dst, im.w * im.h), im.w, im.h);
}

void in_your_stream(corun::Queue& queue, const Images& images, cudaStream_t stream,
                    std::vector<float>& host) {
  float* const results = images.front().dst;
  const std::size_t bytes = pixels * sizeof(float);
  cudaMemsetAsync(results, 0, bytes, stream);      // Yours, and first.
  queue.on(stream, [&] { give(queue, images); });  // Together, with no wait on the host.
  cudaMemcpyAsync(host.data(), results, bytes, cudaMemcpyDeviceToHost, stream);  // Yours, and last.
  cudaStreamSynchronize(stream);
}

void with_a_library(corun::Queue& queue, const Images& images) {
  float* const results = images.front().dst;
  const auto clear = [=](cudaStream_t stream) {
    cudaMemsetAsync(results, 0, pixels * sizeof(float), stream);  // Or cuBLAS, cuFFT, NPP...
  };
  queue.call(clear, corun::out(results, pixels));
  give(queue, images);
}

void with_a_plan(corun::Queue& queue, const Images& images) {
  const corun::Plan plan = queue.record([&] { give(queue, images); });
  for (int frame = 0; frame < 100; ++frame) queue.run(plan);
  queue.finish();
  std::cout << plan.report();
}

bool run() {
  const corun::Device gpu = corun::Device::open("cuda:0");
  gpu.prepare(blur);
  const auto src = gpu.alloc<float>(pixels);
  const auto dst = gpu.alloc<float>(pixels);
  std::vector<float> host(pixels);
  for (std::size_t i = 0; i < pixels; ++i) host[i] = static_cast<float>(i % 997);
  Images images;
  for (std::size_t first = 0; first < pixels; first += std::size_t{side} * side) {
    images.push_back({src.address() + first, dst.address() + first, side, side, {2, 4}});
  }
  std::vector<cudaStream_t> streams(8);
  for (cudaStream_t& stream : streams) example::check(cudaStreamCreate(&stream));

  corun::Queue queue{gpu};
  queue.copy(src, host);
  const auto result_of = [&](const auto& way) {
    queue.fill(dst, -1);
    queue.finish();
    way();
    queue.copy(host, dst);
    queue.finish();
    return host;
  };
  const auto expected = result_of([&] { with_streams(images, streams); });
  in_your_stream(queue, images, streams[0], host);
  const bool right = host == expected && result_of([&] { give(queue, images); }) == expected &&
                     result_of([&] { with_a_library(queue, images); }) == expected &&
                     result_of([&] { with_a_plan(queue, images); }) == expected;
  for (cudaStream_t stream : streams) cudaStreamDestroy(stream);
  return right;
}

}  // namespace

int main() { return example::main(run); }
