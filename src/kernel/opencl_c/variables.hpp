// Finds variables that keep their values from launch to launch, which OpenCL C 2.0 allows.
#pragma once

#include "kernel/opencl_c/source_index.hpp"

namespace corun::opencl_c {

/// Whether the source declares such a variable. If its options choose a language that has them,
/// this is also true wherever a macro or an unread file could hide one, because not every driver
/// reports them.
bool may_have_variables(const SourceIndex& source);

}  // namespace corun::opencl_c
