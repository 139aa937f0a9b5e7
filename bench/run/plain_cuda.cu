// Plain CUDA programs, which corun-bench times with and without `corun run`.
//
// The host computes what each should give. Every product in the kernels is by a power of two, so
// the bits are the same whether or not a compiler fuses it with a sum.

#include <unistd.h>

#include <fstream>
#include <random>
#include <utility>

#include "bench/kernels.cuh"
#include "bench/run/plain_cuda.cuh"

namespace corun::bench::plain {

__device__ inline float laplacian_at(const float* u, int side, int x, int y) {
  const auto at = [&](int dx, int dy) { return clamped(u, side, side, x + dx, y + dy); };
  return at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1) - 4 * at(0, 0);
}

/// One explicit step of the heat equation, on a square grid.
__global__ void diffuse(const float* u, float* next, int side, float rate) {
  const int x = THREAD_X;
  const int y = THREAD_Y;
  if (x >= side || y >= side) return;
  next[y * side + x] = u[y * side + x] + rate * laplacian_at(u, side, x, y);
}

// These three are one step of projected Jacobi iteration.

__global__ void residual(const float* u, const float* rhs, float* r, int side) {
  const int x = THREAD_X;
  const int y = THREAD_Y;
  if (x < side && y < side) r[y * side + x] = laplacian_at(u, side, x, y) - rhs[y * side + x];
}

__global__ void relax(float* u, const float* r, int n) {
  const int i = THREAD_X;
  if (i < n) u[i] += 0.125F * r[i];
}

__global__ void project(float* u, float least, int n) {
  const int i = THREAD_X;
  if (i < n) u[i] = fmaxf(u[i], least);
}

namespace {

constexpr dim3 tile{32, 16};

dim3 tiles(int width, int height) {
  return {(width + tile.x - 1) / tile.x, (height + tile.y - 1) / tile.y};
}

/// Returns `cell(at, i)` for each cell `i`, where `at(dx, dy)` gives a neighbour, or the edge.
template <class Cell>
std::vector<float> stencil(const std::vector<float>& grid, int width, int height, Cell cell) {
  std::vector<float> result(grid.size());
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const auto at = [&](int dx, int dy) {
        return grid[std::clamp(y + dy, 0, height - 1) * width + std::clamp(x + dx, 0, width - 1)];
      };
      result[y * width + x] = cell(at, y * width + x);
    }
  }
  return result;
}

template <class At>
float laplacian(const At& at) {
  return at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1) - 4 * at(0, 0);
}

std::vector<float> blurred(const std::vector<float>& pixels, int width, int height) {
  return stencil(pixels, width, height, [](const auto& at, int /*i*/) {
    float sum = 0;
    for (int dy = -1; dy <= 1; ++dy) {
      for (int dx = -1; dx <= 1; ++dx) sum += at(dx, dy);
    }
    return sum / 9;
  });
}

/// Images on the device, each with an output for its blur.
struct Images {
  struct Image {
    const float* src;
    float* dst;
    int width;
    int height;

    void launch(cudaStream_t stream) const {
      blur<<<tiles(width, height), tile, 0, stream>>>(src, dst, width, height);
    }
  };

  /// The sizes are drawn as in bench/workload.cpp. With `sliced`, all lie in one allocation.
  Images(int count, int min_side, int max_side, bool sliced) {
    std::mt19937 random{1};
    const auto side = [&] {
      return min_side + static_cast<int>(random() % (max_side - min_side + 1));
    };
    std::size_t all_pixels = 0;
    for (int i = 0; i < count; ++i) {
      all.push_back({nullptr, nullptr, side(), side()});
      all_pixels += all.back().width * all.back().height;
    }
    float* next = sliced ? allocate<float>(2 * all_pixels) : nullptr;
    const auto take = [&](std::size_t pixels) {
      return sliced ? std::exchange(next, next + pixels) : allocate<float>(pixels);
    };
    for (Image& image : all) {
      const auto seed = static_cast<unsigned>(outputs.size());
      const std::vector<float> pixels = noise(image.width * image.height, seed);
      image.src = upload(take(pixels.size()), pixels);
      image.dst = take(pixels.size());
      outputs.push_back({image.dst, std::vector<float>(pixels.size()),
                         blurred(pixels, image.width, image.height)});
    }
  }

  std::vector<Image> all;
  std::vector<Output<float>> outputs;
};

Images small_images(bool small, bool sliced = false) {
  return small ? Images{10, 4, 16, sliced} : Images{1000, 16, 128, sliced};
}

std::vector<cudaStream_t> new_streams(std::size_t count) {
  std::vector<cudaStream_t> streams(count);
  std::generate(streams.begin(), streams.end(), new_stream);
  return streams;
}

void blur_on_streams(const Images& images, std::size_t count, bool small) {
  const std::vector<cudaStream_t> streams = new_streams(count);
  time_launches(images.outputs, small, [&] {
    for (std::size_t i = 0; i < images.all.size(); ++i) images.all[i].launch(streams[i % count]);
  });
}

void stream_per_image(bool small) {
  const Images images = small_images(small);
  time_launches(images.outputs, small, [&] {
    for (const Images::Image& image : images.all) {
      cudaStream_t stream = new_stream();
      image.launch(stream);
      check(cudaStreamDestroy(stream));
    }
  });
}

void wait_after_each_launch(bool small) {
  const Images images = small_images(small);
  cudaStream_t stream = new_stream();
  time_launches(images.outputs, small, [&] {
    for (const Images::Image& image : images.all) {
      image.launch(stream);
      check(cudaStreamSynchronize(stream));
    }
  });
}

void large_images(bool small) {
  const int side = small ? 20 : 4096;
  blur_on_streams({4, side, side, false}, 1, small);
}

unsigned end_of_chain(unsigned value, int steps) {
  for (int i = 0; i < steps; ++i) value = (value ^ (value >> 7U)) * 1664525U + 1013904223U;
  return value;
}

void chains(bool small) {
  const unsigned count = small ? 40 : 1024;
  const int steps = small ? 10 : 30'000;
  const std::vector<cudaStream_t> streams = new_streams(32);
  std::vector<Output<unsigned>> outputs;
  outputs.reserve(count);
  for (unsigned i = 0; i < count; ++i) {
    outputs.push_back({allocate<unsigned>(1), {0}, {end_of_chain(i, steps)}});
  }
  time_launches(outputs, small, [&] {
    for (unsigned i = 0; i < count; ++i) {
      chain<<<1, 1, 0, streams[i % streams.size()]>>>(outputs[i].memory, i, steps);
    }
  });
}

/// The program's only burst, in which the host gets far ahead of the device, is timed from its
/// start.
void one_burst(bool small) {
  std::vector<unsigned> expected(small ? 40 : 30'000);
  const int steps = small ? 10 : 3000;
  unsigned* const ends = on_device(expected);
  for (unsigned i = 0; i < expected.size(); ++i) expected[i] = end_of_chain(i, steps);
  const Stopwatch stopwatch;
  for (unsigned i = 0; i < expected.size(); ++i) chain<<<1, 1>>>(ends + i, i, steps);
  wait_for_device();
  const double us = stopwatch.us();
  require_right(holds(ends, expected));
  print_time(us);
}

/// Each solver takes all its steps before the next one starts.
void solvers(bool small) {
  const unsigned count = small ? 3 : 64;
  const int steps = small ? 2 : 16;
  const int side = small ? 6 : 32;
  const int n = side * side;
  constexpr float least = 0.25F;
  std::vector<Output<float>> solutions;
  std::vector<const float*> right_sides;
  std::vector<float*> residuals;
  for (unsigned solver = 0; solver < count; ++solver) {
    const std::vector<float> start = noise(n, solver);
    std::vector<float> rhs = noise(n, count + solver);
    for (float& value : rhs) value -= 0.5F;
    std::vector<float> u = start;
    for (int step = 0; step < steps; ++step) {
      u = stencil(u, side, side, [&](const auto& at, int i) {
        return std::max(at(0, 0) + 0.125F * (laplacian(at) - rhs[i]), float{least});
      });
    }
    solutions.push_back({allocate<float>(n), start, u});
    right_sides.push_back(on_device(rhs));
    residuals.push_back(allocate<float>(n));
  }
  cudaStream_t stream = new_stream();
  const unsigned blocks = (n + 255) / 256;
  time_launches(solutions, small, [&] {
    for (unsigned solver = 0; solver < count; ++solver) {
      float* u = solutions[solver].memory;
      float* r = residuals[solver];
      for (int step = 0; step < steps; ++step) {
        residual<<<tiles(side, side), tile, 0, stream>>>(u, right_sides[solver], r, side);
        relax<<<blocks, 256, 0, stream>>>(u, r, n);
        project<<<blocks, 256, 0, stream>>>(u, least, n);
      }
    }
  });
}

void dependent(bool small) {
  const int side = small ? 8 : 256;
  const int steps = small ? 4 : 200;  // An even count leaves the result where the start was.
  constexpr float rate = 0.125F;
  const std::vector<float> start = noise(side * side, 0);
  std::vector<float> end = start;
  for (int step = 0; step < steps; ++step) {
    end = stencil(end, side, side,
                  [&](const auto& at, int /*i*/) { return at(0, 0) + rate * laplacian(at); });
  }
  auto* from = allocate<float>(start.size());
  auto* to = allocate<float>(start.size());
  cudaStream_t stream = new_stream();
  time_launches<float>({{from, start, end}}, small, [&] {
    for (int step = 0; step < steps; ++step) {
      diffuse<<<tiles(side, side), tile, 0, stream>>>(from, to, side, rate);
      std::swap(from, to);
    }
  });
}

std::vector<float> values_to_copy(bool small) { return noise(small ? 1000 : 1U << 26U, 0); }

void copy_up(bool small) {
  const std::vector<float> values = values_to_copy(small);
  auto* memory = allocate<float>(values.size());
  time_and_check(
      {[&] { upload(memory, values); }, [&] { upload(memory, std::vector<float>(values.size())); },
       [&] { return holds(memory, values); }},
      small);
}

void copy_down(bool small) {
  const std::vector<float> values = values_to_copy(small);
  const float* memory = on_device(values);
  std::vector<float> copy(values.size());
  const std::size_t bytes = copy.size() * sizeof(float);
  time_and_check(
      {[&] { check(cudaMemcpy(copy.data(), memory, bytes, cudaMemcpyDeviceToHost)); },
       [&] { std::fill(copy.begin(), copy.end(), 0.F); }, [&] { return copy == values; }},
      small);
}

/// The least that a CUDA program does. The time that counts is that of the whole process.
void start_up(bool /*small*/) {
  const Stopwatch stopwatch;
  auto* result = on_device<unsigned>({0});
  chain<<<1, 1>>>(result, 1, 10);
  wait_for_device();
  require_right(holds(result, {end_of_chain(1, 10)}));
  print_time(stopwatch.us());
}

double resident_mib() {
  double size = 0;
  double resident = 0;
  if (!(std::ifstream{"/proc/self/statm"} >> size >> resident)) {
    throw std::runtime_error{"cannot read /proc/self/statm"};
  }
  return resident * static_cast<double>(sysconf(_SC_PAGESIZE)) / (1 << 20);
}

/// One loop with no wait. After its time it prints how resident memory grew after the first tenth.
void ten_million(bool small) {
  const unsigned launches = small ? 100 : 10'000'000;
  std::vector<unsigned> table(1021);
  std::generate(table.begin(), table.end(), std::mt19937{1});
  std::vector<unsigned> expected(small ? 16 : 1024);
  const unsigned* device_table = on_device(table);
  unsigned* slots = on_device(expected);
  cudaStream_t stream = new_stream();

  double warm_mib = 0;
  const Stopwatch stopwatch;
  for (unsigned i = 0; i < launches; ++i) {
    if (i == launches / 10) warm_mib = resident_mib();
    const std::size_t slot = i % expected.size();
    const auto index = static_cast<unsigned>(i % table.size());
    absorb<<<1, 1, 0, stream>>>(device_table, slots + slot, index);
    expected[slot] = expected[slot] * 31 + table[index];
  }
  const double growth_mib = resident_mib() - warm_mib;
  wait_for_device();
  const double us = stopwatch.us();
  require_right(holds(slots, expected));
  print_time(us);
  std::printf("%.1f MiB\n", growth_mib);
}

int run(int argc, char** argv) {
  return run_case(
      argc, argv,
      {{"images-8-streams", [](bool small) { blur_on_streams(small_images(small), 8, small); }},
       {"images-1-stream", [](bool small) { blur_on_streams(small_images(small), 1, small); }},
       {"images-slices", [](bool small) { blur_on_streams(small_images(small, true), 1, small); }},
       {"images-new-streams", stream_per_image},
       {"chains", chains},
       {"one-burst", one_burst},
       {"solvers", solvers},
       {"dependent", dependent},
       {"upload", copy_up},
       {"download", copy_down},
       {"images-large", large_images},
       {"wait-each", wait_after_each_launch},
       {"start-up", start_up},
       {"ten-million", ten_million}});
}

}  // namespace
}  // namespace corun::bench::plain

int main(int argc, char** argv) { return corun::bench::plain::run(argc, argv); }
