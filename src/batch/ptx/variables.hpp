#pragma once

#include "batch/ptx/kernel.hpp"

namespace corun::ptx {

/// What becomes of a variable of module scope in the batched module.
enum class Treatment {
  copied,  ///< Shared memory, or data that the compiler made and nothing can change.
  read,    ///< Bound to the original's storage, and only read.
  written  ///< Bound to the original's storage, and perhaps written.
};

Treatment treatment_of(const Kernel& kernel, const Declaration& variable);

}  // namespace corun::ptx
