// One frame of examples/video.cu, from decoding it until its counts are on the host.

#include <random>
#include <vector>

#include "bench/apps/app.hpp"
#include "bench/apps/kernels.hpp"

namespace corun::bench::apps {
namespace {

class Video final : public AppOf<Video> {
 public:
  Video() {
    void* address = nullptr;
    cuda::check(cudaGetSymbolAddress(&address, video_kernels.weights), "cudaGetSymbolAddress");
    weights_ = static_cast<float*>(address);
    memory.start_piece(weights_);
    for (int i = 0; i < max_crops; ++i) {
      memory.start_piece(sheet_.crop(i * max_side, 0, 1, 1).data);
      memory.start_piece(counts_ + i);
    }
  }

  void vary(unsigned seed) override {
    std::minstd_rand random{seed + 1};
    random.discard(2);  // The first values of neighbouring seeds are alike.
    const auto between = [&](int low, int high) {
      return low + static_cast<int>(random() % (high - low + 1));
    };
    number_ = static_cast<int>(seed);
    for (int i = 0; i < taps; ++i) host_weights_[i] = static_cast<float>(between(0, 100)) / 450;
    crops_.resize(between(20, max_crops));
    for (auto& crop : crops_) {
      const int w = between(24, max_side);
      const int h = between(24, max_side);
      const int x = between(0, frame_.cols - w);
      crop = frame_.crop(x, between(0, frame_.rows - h), w, h);
    }
  }

  [[nodiscard]] bool is_steady() const override { return false; }

  template <class To>
  void calls(To& to) const {
    constexpr dim3 block{32, 8};
    to.launch(video_kernels.decode, covering(frame_.cols, frame_.rows, block), block,
              with(frame_, out(frame_.data, pixels(frame_))), number_);
    to.copy(weights_, host_weights_, taps * sizeof(float));
    to.clear(counts_, max_crops * sizeof(unsigned));
    for (int i = 0; i < std::ssize(crops_); ++i) {
      const auto& src = crops_[i];
      const auto dst = sheet_.crop(i * max_side, 0, src.cols, src.rows);
      const dim3 grid = covering(src.cols, src.rows, block);
      // corun sees for itself that the filter reads the weights; the others must be told.
      to.launch(video_kernels.filter, grid, block,
                with(src, in(src.data, pixels(src)), in(weights_, taps)),
                with(dst, out(dst.data, pixels(dst))));
      to.launch(video_kernels.count_bright, grid, block, with(dst, in(dst.data, pixels(dst))),
                accumulate(counts_ + i, 1));
    }
    to.copy(host_counts_, counts_, max_crops * sizeof(unsigned));
  }

 private:
  static constexpr int max_crops = 50;
  static constexpr int max_side = 128;
  static constexpr int taps = 9;

  template <class T>
  Pitched<T> make_image(int cols, int rows) {
    const std::size_t step = (cols * sizeof(T) + 511) / 512 * 512;
    return {memory.alloc<T>(step / sizeof(T) * rows), step, cols, rows};
  }

  Pitched<std::uint8_t> frame_ = make_image<std::uint8_t>(1920, 1080);
  Pitched<float> sheet_ = make_image<float>(max_crops * max_side, max_side);
  unsigned* counts_ = memory.alloc<unsigned>(max_crops);
  unsigned* host_counts_ = memory.alloc_pinned<unsigned>(max_crops);
  float* host_weights_ = memory.alloc_pinned<float>(taps);
  float* weights_ = nullptr;
  std::vector<Pitched<std::uint8_t>> crops_;
  int number_ = 0;
};

}  // namespace

std::unique_ptr<App> video() { return std::make_unique<Video>(); }

}  // namespace corun::bench::apps
