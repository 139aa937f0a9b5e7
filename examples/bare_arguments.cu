// The README's example: launches that declare nothing, and give the same bits as on streams.

#include <numeric>
#include <vector>

#include <corun/cuda.hpp>

#include "example.hpp"

__global__ void blur(const float* src, float* dst, int w, int h) {
  const int x = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const int y = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
  if (x < w && y < h) dst[y * w + x] = (src[y * w + x] + src[y * w + min(x + 1, w - 1)]) / 2;
}

namespace {

struct Image {
  const float* src;
  float* dst;
  int w;
  int h;
  dim3 grid;
};

void with_streams(const std::vector<Image>& images) {
  std::vector<cudaStream_t> streams(8);
  for (cudaStream_t& stream : streams) example::check(cudaStreamCreate(&stream));
  int next = 0;
  // Before: a few microseconds for each launch, on any number of streams.
  for (const Image& im : images)
    blur<<<im.grid, dim3(32, 16), 0, streams[next++ % 8]>>>(im.src, im.dst, im.w, im.h);
  cudaDeviceSynchronize();
  for (cudaStream_t stream : streams) example::check(cudaStreamDestroy(stream));
}

void with_corun(corun::Queue& queue, const std::vector<Image>& images) {
  // After: the same kernel, and a thousand launches run as one.
  for (const Image& im : images)
    queue.launch(blur, corun::blocks(im.grid, {32, 16}), im.src, im.dst, im.w, im.h);
  queue.finish();
}

bool run() {
  constexpr int side = 64;
  constexpr std::size_t image_pixels = std::size_t{side} * side;
  const corun::Device gpu = corun::Device::open("cuda:0");
  gpu.prepare(blur);
  std::vector<float> host(1000 * image_pixels);
  std::iota(host.begin(), host.end(), 0.F);
  const auto src = gpu.alloc<float>(host.size());
  const auto dst = gpu.alloc<float>(host.size());
  std::vector<Image> images;
  for (std::size_t first = 0; first < host.size(); first += image_pixels) {
    images.push_back({src.address() + first, dst.address() + first, side, side, {2, 4}});
  }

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
  const std::vector<float> expected = result_of([&] { with_streams(images); });
  return result_of([&] { with_corun(queue, images); }) == expected;
}

}  // namespace

int main() { return example::main(run); }
