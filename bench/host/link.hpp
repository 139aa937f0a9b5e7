// What the workloads that start on the host need from CUDA or OpenCL.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <corun/corun.hpp>

#include "bench/workload.hpp"

namespace corun::bench {

/// A kernel of kernels.cuh with its arguments: first the arrays, then the numbers.
struct Call {
  enum class Function : std::uint8_t { add, multiply, blur };

  Function function;
  std::vector<void*> arrays;  ///< From `Link::native`.
  std::vector<int> numbers;
  std::array<unsigned, 2> grid;
  std::array<unsigned, 2> block;

  /// One thread for each element.
  static Call over(std::size_t count, Function function, std::vector<void*> arrays) {
    constexpr unsigned threads = 256;
    return {.function = function,
            .arrays = std::move(arrays),
            .numbers = {static_cast<int>(count)},
            .grid = {static_cast<unsigned>((count + threads - 1) / threads), 1},
            .block = {threads, 1}};
  }

  [[nodiscard]] Shape shape() const { return blocks({grid[0], grid[1]}, {block[0], block[1]}); }
};

class Link {
 public:
  static constexpr std::size_t stream_count = 32;

  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  virtual ~Link() = default;

  /// The device pointer or the cl_mem.
  [[nodiscard]] virtual void* native(const Buffer<Word>& buffer) const = 0;
  [[nodiscard]] virtual void* native(const Buffer<float>& buffer) const = 0;

  // The vendor's asynchronous calls, on numbered streams or in-order queues.
  virtual void upload(std::size_t stream, void* to, std::span<const std::byte> from) = 0;
  virtual void download(std::size_t stream, std::span<std::byte> to, void* from) = 0;
  virtual void launch(std::size_t stream, const Call& call) = 0;
  /// Makes what follows on `stream` wait for what `other` has been given.
  virtual void follow(std::size_t stream, std::size_t other) = 0;
  /// Waits for the first `streams` streams.
  virtual void finish(std::size_t streams) = 0;

  // The same kernels through corun.
  virtual MapReport map_add(Queue& queue, const MapDomain& over, std::span<const Word> a,
                            std::span<const Word> b, std::span<Word> c) = 0;
  virtual MapReport map_churn(Queue& queue, const MapDomain& over, std::span<const Word> from,
                              std::span<Word> to, int steps) = 0;
  /// A blur or a multiplication. The last array is the output.
  virtual void submit(Queue& queue, const Call& call, std::span<const Buffer<float>> arrays) = 0;
};

/// corun's half of a link, which differs between the APIs only in the type of the kernels.
template <class Kernels>
class LinkWith : public Link {
 public:
  LinkWith(const Device& device, Kernels kernels) : kernels_{std::move(kernels)} {
    device.prepare(kernels_.multiply);
    device.prepare(kernels_.blur);
  }

  MapReport map_add(Queue& queue, const MapDomain& over, std::span<const Word> a,
                    std::span<const Word> b, std::span<Word> c) final {
    return queue.map(kernels_.add, over, in(a), in(b), out(c), chunk_length<int>);
  }

  MapReport map_churn(Queue& queue, const MapDomain& over, std::span<const Word> from,
                      std::span<Word> to, int steps) final {
    return queue.map(kernels_.churn, over, in(from), out(to), chunk_length<int>, steps);
  }

  void submit(Queue& queue, const Call& call, std::span<const Buffer<float>> arrays) final {
    if (call.function == Call::Function::blur) {
      queue.launch(kernels_.blur, call.shape(), in(arrays[0]), out(arrays[1]), call.numbers[0],
                   call.numbers[1]);
    } else {
      queue.launch(kernels_.multiply, call.shape(), in(arrays[0]), in(arrays[1]), in(arrays[2]),
                   out(arrays[3]), call.numbers[0]);
    }
  }

 private:
  Kernels kernels_;
};

std::unique_ptr<Link> open_cuda_link(const Device& device);
std::unique_ptr<Link> open_opencl_link(const Device& device);

}  // namespace corun::bench
