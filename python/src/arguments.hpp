#pragma once

#include "light.hpp"

namespace corun::python {

/// What in_(), out(), local() and their like make. An array is looked at only when it is launched.
struct Argument {
  corun_kind kind;
  nb::object array;
  std::size_t bytes = 0;
};

}  // namespace corun::python
