// The workloads on CUDA: each array is its own cudaMalloc, and corun is given the bare pointers.

#include <vector>

#include <corun/cuda.hpp>

#include "bench/cuda/api.hpp"
#include "bench/cuda/baselines.hpp"
#include "bench/cuda/kernels.hpp"

namespace corun::bench::cuda {
namespace {

class CudaRig final : public Rig {
 public:
  explicit CudaRig(const Workload& workload) : workload_{workload} {
    for (const Array& array : workload.arrays) {
      void* memory = nullptr;
      check(cudaMalloc(&memory, array.bytes()), "cudaMalloc");
      arrays_.emplace_back(memory);
    }
    void* pinned = nullptr;
    check(cudaMallocHost(&pinned, workload.output_words() * sizeof(Word)), "cudaMallocHost");
    outputs_.reset(pinned);

    workload.for_each_input([&](std::size_t i, std::span<const Word> words) {
      check(cudaMemcpy(arrays_[i].get(), words.data(), words.size_bytes(), cudaMemcpyHostToDevice),
            "cudaMemcpy");
    });
    wait();  // A copy from pageable memory may return before it has landed.
  }

  Variants native_variants() override { return baselines(arrays_); }

  void submit(Queue& queue, Launches launches) override {
    for (const Launch& l : launches) {
      if (l.is_filter()) {
        const int pixels = l.width * l.height;
        queue.launch(kernels.filters[static_cast<int>(l.kernel)], shape_of(l),
                     in(array<float>(l.src), pixels), out(array<float>(l.dst), pixels), l.width,
                     l.height);
      } else {
        queue.launch(kernels.chain, shape_of(l), out(array<Word>(l.dst), 1), l.seed, l.steps);
      }
    }
  }

  void wipe_outputs() override {
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      if (!workload_.arrays[i].is_output) continue;
      check(cudaMemsetAsync(arrays_[i].get(), wiped & 0xFFU, workload_.arrays[i].bytes()),
            "cudaMemsetAsync");
    }
    wait();
  }

  std::span<const Word> read_outputs() override {
    Word* const first = static_cast<Word*>(outputs_.get());
    Word* next = first;
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      const Array& output = workload_.arrays[i];
      if (!output.is_output) continue;
      check(cudaMemcpyAsync(next, arrays_[i].get(), output.bytes(), cudaMemcpyDeviceToHost),
            "cudaMemcpyAsync");
      next += output.words;
    }
    wait();
    return {first, next};
  }

 private:
  static void wait() { check(cudaStreamSynchronize(nullptr), "cudaStreamSynchronize"); }

  template <class T>
  [[nodiscard]] T* array(std::size_t index) const {
    return static_cast<T*>(arrays_[index].get());
  }

  const Workload& workload_;
  std::vector<DeviceMemory> arrays_;
  PinnedMemory outputs_;
};

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(const Device& device) {
    select(device);
    for (const auto filter : kernels.filters) device.prepare(filter);
    device.prepare(kernels.chain);
    device.prepare(kernels.absorb);
  }

  std::unique_ptr<Rig> load(const Workload& workload) override {
    return std::make_unique<CudaRig>(workload);
  }

  void launch_absorb(Queue& queue, const Slice<Word>& table, const Slice<Word>& slot,
                     Word index) override {
    queue.launch(kernels.absorb, blocks(1, 1), in(table), inout(slot), index);
  }
};

}  // namespace
}  // namespace corun::bench::cuda

std::unique_ptr<corun::bench::Backend> corun::bench::open_cuda(const Device& device) {
  return std::make_unique<cuda::CudaBackend>(device);
}
