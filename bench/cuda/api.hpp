#pragma once

#include <cuda_runtime_api.h>

#include <stdexcept>
#include <string>

#include "bench/backend.hpp"

namespace corun::bench::cuda {

inline void check(cudaError_t status, const char* what) {
  if (status == cudaSuccess) return;
  throw std::runtime_error{std::string{what} + " failed: " + cudaGetErrorString(status)};
}

using DeviceMemory = Owned<void*, cudaFree>;
using PinnedMemory = Owned<void*, cudaFreeHost>;
using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
using GraphExec = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

}  // namespace corun::bench::cuda
