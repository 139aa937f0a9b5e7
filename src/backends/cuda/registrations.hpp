#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <mutex>

#include "backends/cuda/driver.hpp"

namespace corun::cuda {

/// The host memory that maps have registered, to use it in place. The driver calls it pinned, but
/// that ends with the map, so another thread that reads the same array must not count on it.
struct Registrations {
  std::mutex mutex;  ///< Held while the driver is told or asked, so that the two agree.
  std::map<CUdeviceptr, std::size_t> ranges;

  [[nodiscard]] bool overlap(CUdeviceptr first, std::size_t bytes) const {
    return std::ranges::any_of(ranges, [&](const auto& range) {
      return range.first < first + bytes && first < range.first + range.second;
    });
  }
};

}  // namespace corun::cuda
