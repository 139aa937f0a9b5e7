#include <corun/cuda.hpp>

#include "cuda/elsewhere.hpp"

__device__ float library_bias = 4;

__global__ void library_kernel(float* x, int n) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < static_cast<unsigned>(n)) x[i] += 1;
}

__global__ void library_kernel_with_state(float* x, int /*n*/) { x[threadIdx.x] += library_bias; }

corun::testing::TestKernel library_plain_kernel() { return library_kernel; }
corun::testing::TestKernel library_stateful_kernel() { return library_kernel_with_state; }

void library_launches(corun::Queue& queue, float* x, int n) {
  for (int i = 0; i < n; ++i) {
    queue.launch(library_kernel_with_state, corun::blocks(1, 1), corun::inout(x + i, 1), 1);
  }
}
