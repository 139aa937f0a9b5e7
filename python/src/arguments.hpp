#pragma once

#include <optional>

#include "memory.hpp"

namespace corun::python {

/// What in_(), out(), local() and their like make.
struct Argument {
  corun_argument described;
  std::optional<Memory> memory;
};

}  // namespace corun::python
