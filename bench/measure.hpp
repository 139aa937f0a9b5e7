#pragma once

#include "bench/backend.hpp"
#include "bench/race.hpp"

namespace corun::bench {

/// Adds ways that run whatever `launches` holds at the time.
using AddWays = std::function<void(std::vector<Way>& ways, const std::vector<Launch>& launches)>;

/// Races the variants, and the ways that `add` gives. The first variant is the reference: every
/// output must equal its output, bit for bit.
Result measure(const Workload& workload, Rig& rig, const Variants& variants, const Effort& effort,
               const AddWays& add = {});

}  // namespace corun::bench
