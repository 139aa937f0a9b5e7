#include "probe/gauge/host_load.hpp"

#include <algorithm>
#include <future>
#include <vector>

#include "support/clock.hpp"

namespace corun::probe {
namespace {

/// Spins on the clock. Where it jumps, this thread had no core.
double lost_us(double start, double end) {
  constexpr double jump_us = 100;
  double lost = 0;
  for (double before = start; before < end;) {
    const double now = now_us();
    if (now - before > jump_us) lost += now - before;
    before = now;
  }
  return lost;
}

}  // namespace

bool host_is_busy(const DeviceInfo& device, unsigned at_once, double watch_us) {
  const unsigned threads = device.is_gpu ? 1 : std::min(at_once + 1, device.compute_units);
  const double start = now_us();
  std::vector<std::future<double>> others;
  for (unsigned i = 1; i < threads; ++i) {
    others.push_back(std::async(std::launch::async, lost_us, start, start + watch_us));
  }
  double worst = lost_us(start, start + watch_us);
  for (std::future<double>& other : others) worst = std::max(worst, other.get());
  return worst > watch_us / 4;
}

}  // namespace corun::probe
