// Tells the declarations at file scope that make a variable from those that do not.
#pragma once

#include <cstddef>
#include <span>

#include "kernel/opencl_c/source_index.hpp"

namespace corun::opencl_c {

/// Whether the statement declares something that a kernel could write. `statement` has the numbers
/// of its tokens, without what is inside braces and without the semicolon. A macro or an #if can
/// hide a variable from this, so the back end also asks the driver.
bool declares_variable(const SourceIndex& source, std::span<const std::size_t> statement);

}  // namespace corun::opencl_c
