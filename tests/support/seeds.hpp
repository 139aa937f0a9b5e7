#pragma once

#include <cstdlib>
#include <string>

namespace corun::testing {

/// Reads a variable such as CORUN_TEST_SEEDS.
inline unsigned number_from(const char* variable, unsigned otherwise) {
  const char* const value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? static_cast<unsigned>(std::stoul(value)) : otherwise;
}

/// How many random cases a test tries. The sanitized build is some twenty times slower.
constexpr unsigned seeds(unsigned usually) {
#ifdef CORUN_SANITIZED
  return usually / 5;
#else
  return usually;
#endif
}

}  // namespace corun::testing
