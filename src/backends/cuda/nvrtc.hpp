#pragma once

#include <memory>
#include <string_view>

#include "backends/cuda/kernel.hpp"

namespace corun::cuda {

/// Compiles CUDA C++ with NVRTC, which is loaded at the first call.
std::shared_ptr<Kernel> compile(const std::shared_ptr<Context>& context, std::string_view source,
                                std::string_view name, std::string_view options);

}  // namespace corun::cuda
