// Turns the commands that need no memory of their own into the driver's form.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "backends/cuda/command.hpp"
#include "backends/cuda/kernel.hpp"
#include "hal/commands.hpp"

namespace corun::cuda {

inline const Kernel& kernel_of(const detail::KernelLaunch& launch) {
  return static_cast<const Kernel&>(*launch.configured->kernel);
}

inline const LaunchHeader& header_of(const detail::KernelLaunch& launch) {
  return *reinterpret_cast<const LaunchHeader*>(launch.packed);
}

/// It also lets the kernel have the shared memory that the launch asks for.
inline Launch lower(const Context& context, const detail::KernelLaunch& launch) {
  const Kernel& kernel = kernel_of(launch);
  const LaunchHeader& header = header_of(launch);
  kernel.function().allow_shared_bytes(context, header.shared_bytes);
  return {.kernel = &kernel,
          .name = kernel.name(),
          .function = kernel.function().handle,
          .grid = header.grid,
          .block = launch.configured->block.threads,
          .shared_bytes = header.shared_bytes,
          .cooperative = kernel.cooperative(),
          .arguments = launch.packed + sizeof header,
          .argument_bytes = kernel.argument_bytes()};
}

inline Memcpy lower(const detail::Copy& copy) {
  return {detail::flat_address(copy.to.place), detail::flat_address(copy.from.place), copy.bytes};
}

/// The driver is fast at setting bytes or aligned words. A kernel does the rest.
template <class Target>
void add_fill(Context& context, Target& target, std::uint32_t stream, const detail::Fill& fill) {
  const CUdeviceptr to = detail::flat_address(fill.to);
  auto pattern = fill.pattern;
  for (std::size_t at = fill.pattern_bytes; at < pattern.size(); ++at) {
    pattern[at] = pattern[at - fill.pattern_bytes];
  }
  for (const unsigned unit : {1U, 4U}) {
    const bool repeats = std::equal(pattern.begin() + unit, pattern.end(), pattern.begin());
    if (!repeats || to % unit != 0 || fill.bytes % unit != 0) continue;
    std::uint32_t value = 0;
    std::memcpy(&value, pattern.data(), unit);
    return target.add(stream, Memset{to, value, unit, fill.bytes / unit});
  }
  target.add(stream, context.built_ins().fill(to, fill.bytes, pattern).launch());
}

}  // namespace corun::cuda
