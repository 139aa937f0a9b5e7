#pragma once

#include "cases.hpp"

#define PARAMETERS                                                                       \
  [[maybe_unused]] const float *in, [[maybe_unused]] float *out, [[maybe_unused]] int n, \
      [[maybe_unused]] Extras extras
#define KERNEL(name) __global__ void name(PARAMETERS)
#define CASE(name) \
  Case { #name, name }

namespace corun::differential {

__device__ __forceinline__ unsigned block_index() {
  return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}

__device__ __forceinline__ unsigned block_count() { return gridDim.x * gridDim.y * gridDim.z; }

__device__ __forceinline__ unsigned thread_index() {
  return block_index() * block_threads + threadIdx.x;
}

__device__ __forceinline__ float own(const float* in) { return in[thread_index() % input_size]; }

}  // namespace corun::differential
