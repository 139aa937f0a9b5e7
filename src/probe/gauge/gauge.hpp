// Counts the kernels that run at once, by the host's clock alone.
#pragma once

#include <functional>

#include "probe/gauge/samples.hpp"

namespace corun::probe {

/// Equal kernels that all run at once take as long as one. If any has to wait, they take twice
/// that.
class Gauge {
 public:
  /// Runs `count` independent one-thread kernels of `steps` steps, and returns the time in us.
  using Run = std::function<double(unsigned count, unsigned steps)>;

  /// Finds the steps that take about `kernel_us`, which must dwarf the cost of the launches.
  Gauge(Run run, double kernel_us);

  bool run_at_once(unsigned count);

  /// The largest count that does, up to `limit`.
  unsigned most_at_once(unsigned limit);

  /// Whether one kernel has kept to one time. If not, a "no" from this gauge means little.
  [[nodiscard]] bool steady() const;

  [[nodiscard]] unsigned steps() const { return steps_; }

 private:
  Run run_;
  double kernel_us_;
  unsigned steps_ = 1024;
  Samples alone_;
};

}  // namespace corun::probe
