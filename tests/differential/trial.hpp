#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <corun/cuda.hpp>

#include "cases.hpp"
#include "expected.hpp"

namespace corun::differential {

/// A thousand launches on grids of 1 to 105 blocks: enough blocks for runs of them.
/// It takes over the standard output, and keeps its memory until the process ends.
class Trial {
 public:
  Trial();

  /// Runs them through the CUDA runtime, then through corun in several ways. Returns what the
  /// report says of the batch. Throws if a result differs, or if the outcome is another.
  std::string compare(const Case& test, const Outcome& outcome);

  /// Throws unless an assertion that fails in one job is reported. The device is lost afterwards.
  void fail_an_assertion(const Case& test);

 private:
  struct Launch {
    dim3 grid;
    int n;
    std::size_t in;  ///< Where its inputs start: a multiple of 32 bytes, for wmma.
    std::size_t out;
    Extras extras;
  };

  struct Result {
    std::vector<std::uint32_t> words;
    std::vector<std::string> lines;  ///< Sorted: launches that overlap print in any order.
  };

  void reset() const;
  void launch_natively(const Case& test) const;
  void submit(Queue& queue, const Case& test) const;
  [[nodiscard]] Result collect() const;

  Device gpu_ = Device::open("cuda:0");
  std::vector<Launch> launches_;
  float* in_ = nullptr;
  float* out_ = nullptr;
  std::size_t out_size_ = 0;
  float seed_ = 100;
};

}  // namespace corun::differential
