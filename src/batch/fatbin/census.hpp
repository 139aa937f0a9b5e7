#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

namespace corun::fatbin {

/// How many floating-point multiplies and adds a kernel and its callees hold, fused and apart.
/// Two builds of one kernel whose counts differ may round differently.
struct ArithmeticCensus {
  struct Counts {
    std::size_t fused = 0;
    std::size_t multiplies = 0;
    std::size_t adds = 0;

    bool operator==(const Counts&) const = default;
  };

  Counts f16;  ///< With bf16.
  Counts f32;
  Counts f64;

  bool operator==(const ArithmeticCensus&) const = default;
};

/// Empty for a file, an architecture or a kernel that it does not know.
std::optional<ArithmeticCensus> census(std::span<const std::byte> cubin, std::string_view kernel);

}  // namespace corun::fatbin
