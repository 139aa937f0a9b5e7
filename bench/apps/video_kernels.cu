// A module of their own, so that their __constant__ array costs the other kernels nothing.

#include "bench/apps/kernels.hpp"
#include "examples/video.cuh"

namespace corun::bench::apps {

const VideoKernels video_kernels{decode, filter, count_bright, weights};

}  // namespace corun::bench::apps
