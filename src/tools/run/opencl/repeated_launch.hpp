// The fast path for a launch that is like one in the open window.
#pragma once

#include "tools/run/opencl/launch.hpp"

namespace corun::run::opencl {

/// Holds a launch that has no events, if it differs from its kernel's `last_held` launch in the
/// open window only in its queue, its global size and offset, its buffers and its values. That
/// launch has passed every check, so most need not be made again. This rejects nothing: if
/// it returns false, the launch takes the ordinary path.
bool hold_repeated(cl_command_queue queue_handle, cl_kernel kernel_handle, const Range& range);

}  // namespace corun::run::opencl
