#include <corun/cuda.hpp>

#include "cuda/elsewhere.hpp"

namespace corun::testing {

__constant__ float machine_code_gain = 2;

__global__ void amplify(float* x, int /*n*/) {
  x[blockIdx.x * blockDim.x + threadIdx.x] *= machine_code_gain;
}

TestKernel machine_code_kernel() { return amplify; }

void set_machine_code_gain(Queue& queue, const float& gain) {
  queue.copy(symbol(machine_code_gain), &gain, 1);
}

}  // namespace corun::testing
