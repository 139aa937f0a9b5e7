// The method of measure.hpp, cut down for runs that take up to seconds and write gigabytes.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "bench/measure.hpp"

namespace corun::bench {

/// One way to run a workload. `submit` and `wait` are timed.
struct Way {
  std::string name;
  Group group;
  std::function<void()> submit;
  std::function<void()> wait = [] {};
  /// A floor times only a part of the work. These do the rest, so that it too can be checked.
  std::function<void()> before = [] {};
  std::function<void()> after = [] {};
  std::function<std::string()> report = [] { return std::string{}; };
};

struct Race {
  std::vector<Way> ways;
  /// Spoils the outputs and all that is on the device, so that no run gains from an earlier one.
  std::function<void()> wipe;
  std::function<bool()> is_right;
  /// Called before each run. Run n of each way gets the same seed.
  std::function<void(unsigned seed)> shuffle = [](unsigned) {};
};

Result measure(const Race& race, const Effort& effort);

}  // namespace corun::bench
