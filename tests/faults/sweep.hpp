#pragma once

#include <functional>
#include <string>
#include <vector>

namespace corun::faults {

using Problems = std::vector<std::string>;

struct Sweep {
  std::string device;
  std::string scenario;  ///< Empty for all.
  /// Of each function in each scenario. Otherwise a sample.
  bool every_call = false;
  /// For a driver that keeps its own books.
  std::function<Problems()> audit = [] { return Problems{}; };
};

/// Plays each scenario once for each call to the driver and each way for it to fail. Whatever
/// fails, the results must be right or the injected error reported; nothing may be running after
/// `finish`, or be left over; and unless the device is lost, the same queue must then work.
/// Prints each problem, and returns whether there was none.
bool run(const Sweep& sweep);

/// Has several threads use one device in all the ways that the API allows. Throws if one goes
/// wrong.
void use_from_threads(const std::string& device);

}  // namespace corun::faults
