#pragma once

#include <algorithm>
#include <vector>

namespace corun::bench {

/// One run's times.
struct Sample {
  double submit_us;
  double us;
};

inline double median(std::vector<Sample> samples, double Sample::*field) {
  std::ranges::sort(samples, {}, field);
  return (samples[(samples.size() - 1) / 2].*field + samples[samples.size() / 2].*field) / 2;
}

}  // namespace corun::bench
