// Two applications in which there is nothing to batch.

#include <array>

#include "bench/apps/app.hpp"
#include "bench/apps/kernels.hpp"
#include "bench/cuda/kernels.hpp"

namespace corun::bench::apps {
namespace {

constexpr dim3 tile{32, 16};

/// A 4K frame is toned, goes down three branches of different filters, and is put together again.
class Pipeline final : public AppOf<Pipeline> {
 public:
  Pipeline() {
    for (auto& frame : frames_) {
      for (float*& image : frame) image = memory.alloc<float>(pixels);
    }
  }

  /// Two sets of images take turns, as a camera's buffers do.
  void vary(unsigned seed) override { frame_ = seed % 2; }

  template <class To>
  void calls(To& to) const {
    const auto [blur, sharpen, tone] = cuda::kernels.filters;
    const auto [raw, toned, soft, softer, sharp, outline, result] = frames_[frame_];
    const auto filter = [&](auto kernel, const float* src, float* dst) {
      to.launch(kernel, covering(width, height, tile), tile, in(src, pixels), out(dst, pixels),
                width, height);
    };
    filter(tone, raw, toned);
    filter(blur, toned, soft);
    filter(blur, soft, softer);
    filter(sharpen, toned, sharp);
    filter(edges, toned, outline);
    to.launch(cuda::link_kernels.multiply, covering(pixels, 1, 256), 256, in(softer, pixels),
              in(sharp, pixels), in(outline, pixels), out(result, pixels), pixels);
  }

 private:
  static constexpr int width = 3840;
  static constexpr int height = 2160;
  static constexpr int pixels = width * height;

  std::array<std::array<float*, 7>, 2> frames_{};
  unsigned frame_ = 0;
};

/// Time steps of a small grid, each of which needs the last.
class Chain final : public AppOf<Chain> {
 public:
  void vary(unsigned seed) override { rate_ = 0.1F + static_cast<float>(seed % 64) / 640; }

  template <class To>
  void calls(To& to) const {
    for (int step = 0; step < steps; ++step) {
      to.launch(diffuse, covering(side, side, tile), tile, in(grids_[step % 2], cells),
                out(grids_[1 - step % 2], cells), side, side, rate_);
    }
  }

 private:
  static constexpr int steps = 200;
  static constexpr int side = 256;
  static constexpr int cells = side * side;

  std::array<float*, 2> grids_{memory.alloc<float>(cells), memory.alloc<float>(cells)};
  float rate_ = 0;
};

}  // namespace

std::unique_ptr<App> branching_pipeline() { return std::make_unique<Pipeline>(); }
std::unique_ptr<App> dependent_chain() { return std::make_unique<Chain>(); }

}  // namespace corun::bench::apps
