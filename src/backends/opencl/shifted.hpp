#pragma once

#include <span>
#include <string>

#include "backends/opencl/signature.hpp"

namespace corun::opencl {

inline constexpr const char* shifted_name = "corun_shifted";

/// Source for a kernel that calls `kernel` with its pointers moved. It has the same parameters,
/// and then a `ulong` offset in bytes for each global or constant pointer.
std::string shifted_source(const std::string& kernel, std::span<const Parameter> parameters);

}  // namespace corun::opencl
