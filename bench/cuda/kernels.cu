#include "bench/cuda/kernels.hpp"

#include "bench/kernels.cuh"

namespace corun::bench::cuda {

const Kernels kernels{{blur, sharpen, tone}, chain, absorb};

}  // namespace corun::bench::cuda
