#pragma once

#include "batch/ptx/kernel.hpp"

namespace corun::ptx {

/// Whether a product that names no rounding mode can reach an add that names none. ptxas is free to
/// round such a pair once or twice, and decides by the code around it.
bool is_fusable(const Kernel& kernel);

}  // namespace corun::ptx
