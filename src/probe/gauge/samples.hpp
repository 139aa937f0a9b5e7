// Repeated timings of one thing. Interference only ever adds time, so the least is the truest.
#pragma once

#include <algorithm>
#include <limits>
#include <vector>

namespace corun::probe {

class Samples {
 public:
  void add(double us) { sorted_.insert(std::ranges::upper_bound(sorted_, us), us); }

  [[nodiscard]] double least() const {
    return sorted_.empty() ? std::numeric_limits<double>::infinity() : sorted_.front();
  }

  /// Whether most timings are within a quarter of the least. A few slow ones are normal.
  [[nodiscard]] bool steady() const {
    return !sorted_.empty() && sorted_[sorted_.size() / 2] <= 1.25 * sorted_.front();
  }

 private:
  std::vector<double> sorted_;
};

}  // namespace corun::probe
