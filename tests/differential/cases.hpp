// What the kernels' files and the runner share. The kernels are compiled once for each build, and
// the runner once for all.
#pragma once

#include <cuda_runtime_api.h>

#include <vector>

namespace corun::differential {

inline constexpr int block_threads = 128;
inline constexpr int input_size = 4096;  ///< A job may read this many inputs, each in [-2, 2).
inline constexpr int image_side = 64;
inline constexpr int scratch_size = 128;  ///< Zeroed words that follow a job's `n` outputs.
inline constexpr int dynamic_shared_bytes = 2048;

struct Extras {
  cudaTextureObject_t texture;
  cudaSurfaceObject_t surface;
  float weights[5];
  int job;
};

/// `n` is the number of threads in the grid, which has three dimensions.
using Kernel = void (*)(const float* in, float* out, int n, Extras extras);

struct Case {
  const char* name;
  Kernel kernel;
};

std::vector<Case> language_cases();
std::vector<Case> function_cases();
std::vector<Case> waiting_cases();
std::vector<Case> group_cases();
std::vector<Case> library_cases();

/// Sets the variables of functions.cu, to other values than they were initialized with.
cudaError_t set_variables(float seed);

}  // namespace corun::differential
