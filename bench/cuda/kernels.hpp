// The __global__ functions, for host code that nvcc need not compile.
#pragma once

#include <array>

namespace corun::bench::cuda {

struct Kernels {
  std::array<void (*)(const float*, float*, int, int), 3> filters;  ///< Indexed by KernelId.
  void (*chain)(unsigned*, unsigned, int);
  void (*absorb)(const unsigned*, unsigned*, unsigned);
};

struct LinkKernels {
  void (*add)(const unsigned*, const unsigned*, unsigned*, int);
  void (*churn)(const unsigned*, unsigned*, int, int);
  void (*multiply)(const float*, const float*, const float*, float*, int);
  void (*blur)(const float*, float*, int, int);
};

extern const Kernels kernels;
extern const LinkKernels link_kernels;

}  // namespace corun::bench::cuda
