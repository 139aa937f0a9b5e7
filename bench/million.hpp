#pragma once

#include <cstddef>

#include "bench/backend.hpp"
#include "bench/result.hpp"

namespace corun::bench {

/// One long loop of launches on one queue, all reading one buffer, with no flush and no wait:
/// do the cost of a launch and the process's memory stay flat?
Result run_long_loop(const Device& device, Backend& backend, std::size_t launches);

}  // namespace corun::bench
