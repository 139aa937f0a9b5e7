#include "cuda/elsewhere.hpp"

__global__ void nameless_kernel(float* x, int /*n*/) { *x += 1; }

corun::testing::TestKernel stripped_library_kernel() { return nameless_kernel; }
