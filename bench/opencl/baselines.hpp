#pragma once

#include <span>

#include "bench/opencl/api.hpp"
#include "bench/variant.hpp"

namespace corun::bench::opencl {

struct Objects {
  std::span<const NativeKernel> kernels;  ///< Indexed by KernelId.
  std::span<const Memory> arrays;
};

/// In-order and out-of-order queues, written straight against the API. The objects must outlive
/// them.
Variants baselines(const Target& target, const Objects& objects);

}  // namespace corun::bench::opencl
