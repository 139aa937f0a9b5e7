#pragma once

#include <cstdlib>
#include <string>

#include <corun/corun.hpp>

#include "support/expect_error.hpp"

namespace corun::testing {

// A driver's threads read the environment, so it must not grow once they run.
inline const int variables_exist = setenv("CORUN_CHECK", "", 0) + setenv("CORUN_STRATEGY", "", 0);

/// A queue that was made while the variable had that value.
inline Queue queue_under(const char* variable, const char* value, const Device& device,
                         const QueueOptions& options = {}) {
  struct Restore {
    const char* variable;
    std::string before = std::getenv(variable);
    ~Restore() { setenv(variable, before.c_str(), 1); }
  } const restore{variable};
  setenv(variable, value, 1);
  return Queue{device, options};
}

/// By default it has no batched forms to wait for.
inline Queue checked_queue(const Device& device, Strategy strategy = Strategy::streams) {
  return queue_under("CORUN_CHECK", "1", device, {strategy});
}

inline void expect_finding(Queue& queue, std::initializer_list<const char*> words) {
  expect_error(Error::Code::check, words, [&] { queue.finish(); });
}

}  // namespace corun::testing
