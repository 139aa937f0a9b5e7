#pragma once

#include <corun/device.hpp>

#include "bench/backend.hpp"

namespace corun::bench {

/// Adds `corun` and `corun_replay`, each on a queue of its own with the default options.
void add_corun_variants(Variants& variants, const Device& device, Rig& rig);

}  // namespace corun::bench
