// The __global__ functions, for host code that nvcc need not compile.
#pragma once

#include <array>

namespace corun::bench::cuda {

struct Kernels {
  std::array<void (*)(const float*, float*, int, int), 3> filters;  ///< Indexed by KernelId.
  void (*chain)(unsigned*, unsigned, int);
  void (*absorb)(const unsigned*, unsigned*, unsigned);
};

extern const Kernels kernels;

}  // namespace corun::bench::cuda
