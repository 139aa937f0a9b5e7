#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <corun/detail/arguments.hpp>

#include "backends/opencl/api.hpp"

namespace corun::opencl {

/// A kernel's parameter, as the driver describes it.
struct Parameter {
  enum class Space : std::uint8_t {
    unknown,  ///< The program was built without -cl-kernel-arg-info.
    value,
    global,
    constant,
    local,
    handle,  ///< An image, a sampler, a pipe or a queue.
  };

  Space space = Space::unknown;
  std::string type;  ///< "float*"
  std::string name;
  bool is_const = false;
  bool is_volatile = false;
};

std::vector<Parameter> parameters_of(const Api& api, cl_kernel kernel);

/// Rejects what the driver would take and then misread, such as an int for a float.
void check_argument(const Parameter& parameter, const detail::Argument& argument);

}  // namespace corun::opencl
