#pragma once

#include <array>
#include <cstddef>

#include "batch/ptx/kernel.hpp"

namespace corun::ptx {

/// Whether a product that names no rounding mode can reach an add that names none. ptxas is free to
/// round such a pair once or twice, and decides by the code around it.
bool is_fusable(const Kernel& kernel);

/// Batching can sway that decision, above all for a product that crosses a branch, so the machine
/// code of a fusable kernel must be compared with the original's. Counting instructions does that,
/// except in `a * b + c * d`, where fusing either product gives the same counts. This finds such
/// sums of which a product crosses a branch.
bool has_unverifiable_fusion(const Body& body);

/// Its floating-point fused multiply-adds, multiplies and sums.
std::array<std::size_t, 3> count_arithmetic(const Kernel& kernel);

}  // namespace corun::ptx
