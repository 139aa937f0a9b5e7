#pragma once

#include <string>
#include <string_view>

#include "backends/opencl/context.hpp"

namespace corun::opencl {

/// What a kernel was built from. `text` is empty for a program that was loaded as a binary.
struct Source {
  std::string text;
  std::string options;
};

/// Builds a program and makes the named kernel. Errors carry the compiler's log.
Owned<cl_kernel> build_kernel(const Context& context, const Source& source,
                              const std::string& name);

Owned<cl_kernel> create_kernel(const Context& context, cl_program program, const std::string& name);

Source source_of(const Context& context, cl_program program);

}  // namespace corun::opencl
