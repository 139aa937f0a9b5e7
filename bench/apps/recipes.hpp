// The workloads with the shape of real applications. They run on CUDA only.
#pragma once

#include <array>
#include <string_view>

#include <corun/device.hpp>

#include "bench/race.hpp"

namespace corun::bench {

struct AppRecipe {
  std::string_view name;
  std::string_view summary;
};

inline constexpr auto app_recipes = std::to_array<AppRecipe>({
    {"multigrid", "four sweeps of halo exchange and smoothing over 512 boxes (CUDA)"},
    {"adam", "an Adam step over ResNet-101's 314 tensors (CUDA)"},
    {"adam-small", "an Adam step over EfficientNet-B1's 301 tensors (CUDA)"},
    {"pipeline", "a 4K frame through six large kernels, in three branches (CUDA)"},
    {"cublas", "256 kernels, one cuBLAS call, and 256 more (CUDA)"},
    {"dependent", "200 small kernels, each of which needs the last (CUDA)"},
    {"video", "one frame of the video example: 20 to 50 crops (CUDA)"},
});

/// `recipe` is one of `app_recipes`.
Result run_app(const AppRecipe& recipe, const Device& device, const Effort& effort);

}  // namespace corun::bench
