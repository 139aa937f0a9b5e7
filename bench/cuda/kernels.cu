#include "bench/cuda/kernels.hpp"

#include "bench/apps/kernels.cuh"
#include "bench/kernels.cuh"

namespace corun::bench::cuda {

const Kernels kernels{{blur, sharpen, tone}, chain, absorb};
const LinkKernels link_kernels{add, churn, multiply, blur};

}  // namespace corun::bench::cuda
