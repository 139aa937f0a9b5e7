#pragma once

#include <string>
#include <string_view>

namespace corun::fatbin {

/// The batched kernel is assembled with default options. Returns the first of the original's ptxas
/// options whose absence could change a result, or nothing if all are harmless.
std::string first_risky_option(std::string_view options, bool fusable);

}  // namespace corun::fatbin
