// A video loop on the caller's own stream. Each frame has 20 to 50 crops of changing sizes; each
// crop is filtered with that frame's __constant__ weights and then summed. The host reads frame
// N while the device works on frame N + 1.

#include <array>
#include <cstdint>
#include <iostream>
#include <random>
#include <vector>

#include <corun/cuda.hpp>

#include "example.hpp"
#include "video.cuh"

namespace {

constexpr int frames = 200;
constexpr int max_crops = 50;
constexpr int max_side = 128;

template <class T>
Pitched<T> make_image(int cols, int rows) {
  Pitched<T> image{nullptr, 0, cols, rows};
  example::check(cudaMallocPitch(&image.data, &image.step, cols * sizeof(T), rows));
  return image;
}

corun::Shape covering(int w, int h) { return corun::blocks({(w + 31) / 32, (h + 7) / 8}, {32, 8}); }

/// What the host and the device exchange for one frame. Two of them take turns.
struct Slot {
  std::array<float, 9> weights{};
  std::array<unsigned, max_crops> counts{};
  corun::Ticket done;
};

class Player {
 public:
  Player(const corun::Device& gpu, corun::Strategy strategy)
      : counts_{gpu.alloc<unsigned>(max_crops)}, queue_{gpu, strategy} {
    example::check(cudaStreamCreate(&stream_));
  }
  Player(const Player&) = delete;
  Player& operator=(const Player&) = delete;
  ~Player() {
    cudaStreamDestroy(stream_);
    cudaFree(frame_.data);
    cudaFree(sheet_.data);
  }

  /// Returns every crop's count, for every frame.
  std::vector<unsigned> play() {
    std::mt19937 random{1};
    std::array<Slot, 2> slots;
    std::vector<unsigned> all;
    for (int n = 0; n <= frames; ++n) {
      if (n < frames) start_frame(n, slots[n % 2], random);
      if (n == 0) continue;
      const Slot& previous = slots[(n - 1) % 2];
      previous.done.wait();
      all.insert(all.end(), previous.counts.begin(), previous.counts.end());
    }
    return all;
  }

 private:
  void start_frame(int number, Slot& slot, std::mt19937& random) {
    auto between = [&](int low, int high) {
      return std::uniform_int_distribution<int>{low, high}(random);
    };
    for (float& weight : slot.weights) weight = static_cast<float>(between(0, 100)) / 450;

    // Native work on the caller's stream, as a decoder would leave it.
    void* arguments[] = {&frame_, &number};
    example::check(cudaLaunchKernel(decode, dim3(60, 135), dim3(32, 8), arguments, 0, stream_));

    slot.done = queue_.on(stream_, [&] {
      queue_.copy(corun::symbol(weights), slot.weights);
      queue_.fill(counts_, 0);
      for (int i = 0, crops = between(20, max_crops); i < crops; ++i) {
        const int w = between(24, max_side);
        const int h = between(24, max_side);
        const auto src =
            frame_.crop(between(0, frame_.cols - w), between(0, frame_.rows - h), w, h);
        // Side by side in one image: their rows interleave, yet they are independent.
        const auto dst = sheet_.crop(i * max_side, 0, w, h);
        queue_.launch(filter, covering(w, h), corun::with(src, corun::in(src.data, pixels(src))),
                      corun::with(dst, corun::out(dst.data, pixels(dst))));
        queue_.launch(count_bright, covering(w, h),
                      corun::with(dst, corun::in(dst.data, pixels(dst))),
                      corun::accumulate(counts_.slice(i, 1)));
      }
      queue_.copy(slot.counts, counts_);
    });
  }

  Pitched<std::uint8_t> frame_ = make_image<std::uint8_t>(1920, 1080);
  Pitched<float> sheet_ = make_image<float>(max_crops * max_side, max_side);
  cudaStream_t stream_ = nullptr;
  corun::Buffer<unsigned> counts_;
  corun::Queue queue_;
};

bool run() {
  const corun::Device gpu = corun::Device::open("cuda:0");
  gpu.prepare(filter);
  gpu.prepare(count_bright);
  std::cout << "A 1080p frame with 20 to 50 crops on " << gpu.info().name << "\n\n";

  Player serial{gpu, corun::Strategy::serial};
  Player together{gpu, corun::Strategy::automatic};
  std::vector<unsigned> expected;
  std::vector<unsigned> counts;
  const double serial_us = example::median_us([&] { expected = serial.play(); }) / frames;
  const double corun_us = example::median_us([&] { counts = together.play(); }) / frames;
  example::print_time("one by one", serial_us, serial_us);
  example::print_time("corun", corun_us, serial_us);
  return counts == expected;
}

}  // namespace

int main() { return example::main(run); }
