#pragma once

#include <vector>

#include "batch/ptx/inspect.hpp"
#include "batch/ptx/module.hpp"

namespace corun::ptx {

/// Each parameter at the next multiple of its alignment, as the driver packs them.
inline std::vector<Parameter> pack_parameters(const Function& entry) {
  std::vector<Parameter> result;
  std::size_t end = 0;
  for (const Declaration& parameter : entry.parameters) {
    const std::size_t padding =
        (parameter.alignment - end % parameter.alignment) % parameter.alignment;
    result.push_back({.offset = end + padding, .size = parameter.size});
    end += padding + parameter.size;
  }
  return result;
}

}  // namespace corun::ptx
