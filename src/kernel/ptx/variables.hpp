// How a kernel uses the variables of its module.
#pragma once

#include "kernel/ptx/kernel.hpp"

namespace corun::ptx {

/// What becomes of a variable of module scope in the batched module.
enum class VariableUse {
  copied,  ///< Shared memory, or data that the compiler made and nothing can change.
  read,    ///< It keeps the original's storage, and is only read.
  written  ///< It keeps the original's storage, and may be written.
};

VariableUse use_of(const Kernel& kernel, const Declaration& variable);

/// False only if no kernel of an OpenCL program can write a variable of that program.
bool may_have_changing_variable(const Module& module);

/// False only if this kernel would do the same with copies of its OpenCL program's variables.
bool may_use_changing_variable(const Module& module, std::string_view entry);

/// Whether the kernel uses the variable only as numbers, and so takes no pointer out of it.
bool yields_no_address(const Kernel& kernel, const Declaration& variable);

}  // namespace corun::ptx
