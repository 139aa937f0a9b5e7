#pragma once

#include <string>
#include <vector>

namespace corun::bench {

struct Options {
  std::string device;
  std::vector<std::string> workloads;  ///< None means all that apply to the device.
  bool quick = false;
  bool json = false;
  bool verbose = false;
};

/// Each workload's name and summary, a line for each.
std::string list_workloads();

/// Measures and prints. Throws if anything fails, and at the end if any output was wrong.
void run(const Options& options);

}  // namespace corun::bench
