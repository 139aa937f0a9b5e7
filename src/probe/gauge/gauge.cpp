#include "probe/gauge/gauge.hpp"

#include <algorithm>
#include <utility>

namespace corun::probe {
namespace {

// Keeps every kernel bounded, whatever the clock says.
constexpr double most_steps = 1U << 26U;
// The first try may also pay for new queues, or for building a graph.
constexpr int tries = 4;

}  // namespace

Gauge::Gauge(Run run, double kernel_us) : run_{std::move(run)}, kernel_us_{kernel_us} {
  while (true) {
    const double us = std::min(run_(1, steps_), run_(1, steps_));
    if (us >= 0.7 * kernel_us || steps_ >= most_steps) {
      alone_.add(us);
      break;
    }
    steps_ = static_cast<unsigned>(std::min(steps_ * std::min(kernel_us / us, 32.0), most_steps));
  }
  alone_.add(run_(1, steps_));
}

bool Gauge::run_at_once(unsigned count) {
  // Timed afresh, because a device's clock rises as it warms to its work.
  alone_.add(run_(1, steps_));
  for (int i = 0; i < tries; ++i) {
    if (run_(count, steps_) < 1.5 * alone_.least()) return true;
  }
  return false;
}

unsigned Gauge::most_at_once(unsigned limit) {
  // Doubles until a count fails and then bisects, so no run is longer than two kernels.
  unsigned fits = 1;
  unsigned fails = limit + 1;
  while (fits + 1 < fails) {
    const unsigned count = fails > limit ? std::min(2 * fits, limit) : (fits + fails) / 2;
    (run_at_once(count) ? fits : fails) = count;
  }
  return fits;
}

bool Gauge::steady() const {
  // A kernel far from the length that was asked for was sized while something held the device.
  const double us = alone_.least();
  return alone_.steady() && us > kernel_us_ / 3 && us < kernel_us_ * 3;
}

}  // namespace corun::probe
