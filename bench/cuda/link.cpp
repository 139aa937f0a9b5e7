#include "bench/host/link.hpp"

#include <array>
#include <vector>

#include <corun/cuda.hpp>

#include "bench/cuda/api.hpp"
#include "bench/cuda/kernels.hpp"

namespace corun::bench::cuda {
namespace {

class CudaLink final : public LinkWith<LinkKernels> {
 public:
  explicit CudaLink(const Device& device) : LinkWith{device, link_kernels} {
    while (streams_.size() < stream_count) streams_.push_back(make_stream());
  }

  [[nodiscard]] void* native(const Buffer<Word>& buffer) const override { return buffer.address(); }
  [[nodiscard]] void* native(const Buffer<float>& buffer) const override {
    return buffer.address();
  }

  void upload(std::size_t stream, void* to, std::span<const std::byte> from) override {
    check(cudaMemcpyAsync(to, from.data(), from.size(), cudaMemcpyHostToDevice, at(stream)),
          "cudaMemcpyAsync");
  }

  void download(std::size_t stream, std::span<std::byte> to, void* from) override {
    check(cudaMemcpyAsync(to.data(), from, to.size(), cudaMemcpyDeviceToHost, at(stream)),
          "cudaMemcpyAsync");
  }

  void launch(std::size_t stream, const Call& call) override {
    // The runtime only reads the arguments, but does not say so in its types.
    std::array<void*, 5> arguments{};
    std::size_t count = 0;
    for (void* const& array : call.arrays) arguments.at(count++) = const_cast<void**>(&array);
    for (const int& number : call.numbers) arguments.at(count++) = const_cast<int*>(&number);
    check(cudaLaunchKernel(functions_.at(static_cast<std::size_t>(call.function)),
                           {call.grid[0], call.grid[1], 1}, {call.block[0], call.block[1], 1},
                           arguments.data(), 0, at(stream)),
          "cudaLaunchKernel");
  }

  void follow(std::size_t stream, std::size_t other) override {
    // One event will do: a wait is for the record before it, whatever is recorded later.
    check(cudaEventRecord(event_.get(), at(other)), "cudaEventRecord");
    check(cudaStreamWaitEvent(at(stream), event_.get(), 0), "cudaStreamWaitEvent");
  }

  void finish(std::size_t streams) override {
    for (std::size_t i = 0; i < streams; ++i) synchronize(streams_.at(i));
  }

 private:
  [[nodiscard]] cudaStream_t at(std::size_t stream) const { return streams_.at(stream).get(); }

  /// Indexed by Call::Function.
  std::array<const void*, 3> functions_{reinterpret_cast<const void*>(link_kernels.add),
                                        reinterpret_cast<const void*>(link_kernels.multiply),
                                        reinterpret_cast<const void*>(link_kernels.blur)};
  std::vector<Stream> streams_;
  Event event_ = make_event();
};

}  // namespace
}  // namespace corun::bench::cuda

std::unique_ptr<corun::bench::Link> corun::bench::open_cuda_link(const Device& device) {
  cuda::select(device);
  return std::make_unique<cuda::CudaLink>(device);
}
