#pragma once

namespace corun::testing {

/// How many random cases a test tries. The sanitized build is some twenty times slower.
constexpr unsigned seeds(unsigned usually) {
#ifdef CORUN_SANITIZED
  return usually / 5;
#else
  return usually;
#endif
}

}  // namespace corun::testing
