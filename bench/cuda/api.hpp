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
using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
using GraphExec = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

/// Makes the runtime use the GPU behind a corun device.
inline void select(const Device& device) {
  const std::string& id = device.info().id;
  check(cudaSetDevice(std::stoi(id.substr(id.find(':') + 1))), "cudaSetDevice");
}

inline Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  return Stream{stream};
}

}  // namespace corun::bench::cuda
