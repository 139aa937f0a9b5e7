// Times variants against each other, and checks what they computed.
#pragma once

#include <cstddef>

#include "bench/backend.hpp"
#include "bench/result.hpp"

namespace corun::bench {

/// A phase ends at its count of runs or when its time is spent. Each group gets the same time,
/// shared among those of its variants that could still win.
struct Effort {
  std::size_t warm_up_runs;
  double warm_up_us;
  std::size_t timed_runs;
  double timed_us;
  std::size_t min_timed_runs;  ///< However slow they are, for the variants that could win.
};

/// The first variant is the reference: every output must equal its output, bit for bit.
Result measure(const Workload& workload, Rig& rig, const Variants& variants, const Effort& effort);

}  // namespace corun::bench
