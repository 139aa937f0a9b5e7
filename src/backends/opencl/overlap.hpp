// OpenCL has no query that says whether a driver overlaps queues, so we measure it.
#pragma once

#include "backends/opencl/context.hpp"

namespace corun::opencl {

/// How many in-order queues are worth using: 1 if separate queues do not overlap, at most 32.
/// It builds one tiny kernel and runs it briefly on queues of its own, so other work may be
/// running. In doubt it errs toward more queues. Throws corun::Error if the driver refuses.
unsigned measure_useful_queues(Context& context);

}  // namespace corun::opencl
