#include "cuda/elsewhere.hpp"

static __global__ void twin(float* x, int /*n*/) { x[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

__global__ void square_less_one(float* x, int n) {
  float& own = x[blockIdx.x * blockDim.x + threadIdx.x];
  own = own * own - x[n - 1];
}

corun::testing::TestKernel corun::testing::other_twin() { return twin; }
corun::testing::TestKernel corun::testing::unfused_kernel() { return square_less_one; }
