// A thousand small images, one kernel launch for each: first on streams, then through corun.
// The kernel is the same in both, and so is every bit of the result.

#include <iostream>
#include <random>
#include <vector>

#include <corun/cuda.hpp>

#include "example.hpp"

__global__ void blur(const float* src, float* dst, int w, int h) {
  const int x = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const int y = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
  if (x >= w || y >= h) return;
  float sum = 0;
  for (int dy = -1; dy <= 1; ++dy) {
    for (int dx = -1; dx <= 1; ++dx) {
      sum += src[min(max(y + dy, 0), h - 1) * w + min(max(x + dx, 0), w - 1)];
    }
  }
  dst[y * w + x] = sum / 9;
}

namespace {

struct Image {
  float* src;
  float* dst;
  int w;
  int h;
};

std::vector<Image> make_images(int count) {
  std::mt19937 random{1};
  std::uniform_int_distribution<int> side{16, 128};
  std::uniform_real_distribution<float> shade{0, 1};
  std::vector<Image> images(count);
  for (Image& im : images) {
    im.w = side(random);
    im.h = side(random);
    std::vector<float> pixels(static_cast<std::size_t>(im.w) * im.h);
    for (float& pixel : pixels) pixel = shade(random);
    const std::size_t bytes = pixels.size() * sizeof(float);
    example::check(cudaMalloc(&im.src, bytes));
    example::check(cudaMalloc(&im.dst, bytes));
    example::check(cudaMemcpy(im.src, pixels.data(), bytes, cudaMemcpyHostToDevice));
  }
  return images;
}

/// Downloads every result and wipes it, so that the next way has to compute it again.
std::vector<float> take_results(const std::vector<Image>& images) {
  std::vector<float> all;
  for (const Image& im : images) {
    const std::size_t count = static_cast<std::size_t>(im.w) * im.h;
    all.resize(all.size() + count);
    example::check(cudaMemcpy(&all[all.size() - count], im.dst, count * sizeof(float),
                              cudaMemcpyDeviceToHost));
    example::check(cudaMemset(im.dst, 0, count * sizeof(float)));
  }
  return all;
}

double time_on_streams(std::vector<Image> images) {
  std::vector<cudaStream_t> streams(8);
  for (cudaStream_t& stream : streams) example::check(cudaStreamCreate(&stream));
  const double us = example::median_us([&] {
    for (std::size_t i = 0; i < images.size(); ++i) {
      Image& im = images[i];
      void* arguments[] = {&im.src, &im.dst, &im.w, &im.h};
      example::check(cudaLaunchKernel(blur, dim3((im.w + 31) / 32, (im.h + 15) / 16), dim3(32, 16),
                                      arguments, 0, streams[i % streams.size()]));
    }
    example::check(cudaDeviceSynchronize());
  });
  for (cudaStream_t stream : streams) example::check(cudaStreamDestroy(stream));
  return us;
}

bool run() {
  const corun::Device gpu = corun::Device::open("cuda:0");
  const std::vector<Image> images = make_images(1000);
  std::cout << "Blurring 1,000 small images on " << gpu.info().name << "\n\n";

  const double streams_us = time_on_streams(images);
  const std::vector<float> expected = take_results(images);

  corun::Queue queue{gpu};
  auto submit = [&] {
    for (const Image& im : images) {
      queue.launch(blur, corun::blocks({(im.w + 31) / 32, (im.h + 15) / 16}, {32, 16}),
                   corun::in(im.src, im.w * im.h), corun::out(im.dst, im.w * im.h), im.w, im.h);
    }
  };
  gpu.prepare(blur);  // Optional: without it, the first runs are unbatched.
  const double corun_us = example::median_us([&] {
    submit();
    queue.finish();
  });
  bool same = take_results(images) == expected;

  const corun::Plan plan = queue.record(submit);
  const double plan_us = example::median_us([&] {
    queue.run(plan);
    queue.finish();
  });
  same = same && take_results(images) == expected;

  example::print_time("8 streams", streams_us, streams_us);
  example::print_time("corun", corun_us, streams_us);
  example::print_time("corun, planned once", plan_us, streams_us);
  std::cout << '\n' << plan.report();

  for (const Image& im : images) {
    example::check(cudaFree(im.src));
    example::check(cudaFree(im.dst));
  }
  return same;
}

}  // namespace

int main() { return example::main(run); }
