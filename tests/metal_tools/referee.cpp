// Linked into a whole program that runs on the stand-in, to fail it if it breaks a rule of Metal's.

#include <cstdlib>

#include "metal/stand_in/stand_in.hpp"

namespace corun::stand_in {
namespace {

// Each violation has been printed already.
void judge() {
  wait_until_idle();
  check_for_leaks();
  if (!take_violations().empty()) std::_Exit(EXIT_FAILURE);
}

[[maybe_unused]] const int registered = std::atexit(judge);

}  // namespace
}  // namespace corun::stand_in
