#pragma once

#include <string_view>

namespace corun::differential {

struct Outcome {
  bool batched;
  std::string_view report;  ///< What the plan's report must say after the number of launches.
};

Outcome expected(std::string_view build, std::string_view kernel);

}  // namespace corun::differential
