#pragma once

#include <corun/device.hpp>

namespace corun::probe {

/// Whether other work on the host may be why no more than `at_once` kernels ran together.
/// A GPU needs one free core to feed it, and a CPU device one for each kernel. Takes `watch_us`.
bool host_is_busy(const DeviceInfo& device, unsigned at_once, double watch_us);

}  // namespace corun::probe
