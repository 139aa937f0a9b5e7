// How `corun` and `corun-bench` start and end.
#pragma once

#include <functional>
#include <stdexcept>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace corun::cli {

/// The user asked for something that does not exist or cannot be read: exit status 2.
class BadInput : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Parses the command line that `describe` sets up, whose callbacks do the work. Returns the exit
/// status: 0 if they return, 2 for bad usage or BadInput, and 1 for any other exception.
int run_program(const char* name, int argc, char** argv,
                const std::function<void(CLI::App&)>& describe);

}  // namespace corun::cli
