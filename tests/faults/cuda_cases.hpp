// Each of these throws if it goes wrong.
#pragma once

#include <string>

namespace corun::faults {

/// Faults a kernel for real, so the process cannot use that device again.
void lose_the_device(const std::string& device);

/// More of the program's own kernels than a queue and a device remember.
void launch_many_kernels(const std::string& device);

/// Closes a shared library while a launch of its kernel is held.
void close_a_library(const std::string& device, const std::string& path);

}  // namespace corun::faults
