#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "batch/ptx/module.hpp"

namespace corun::ptx {

struct RewriteOptions {
  bool runs = false;  ///< One real block walks a run of a job's blocks.
  /// Where each of Inspection::variables lives in the original module.
  std::map<std::string, std::uint64_t> addresses;
  unsigned max_registers = 0;  ///< 0 sets no cap.
};

/// A module with one kernel, batched_name(entry), that does the work of a table of launches of
/// `entry`; job_table.hpp says how to launch it. Throws std::invalid_argument if inspect() refuses
/// the kernel or the runs asked for, or if an address is missing.
std::string rewrite(const Module& module, std::string_view entry, const RewriteOptions& options);

std::string batched_name(std::string_view entry);

}  // namespace corun::ptx
