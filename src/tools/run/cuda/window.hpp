// The commands that are held in one context.
#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>
#include <vector>

#include "plan/task.hpp"
#include "support/arena.hpp"

namespace corun::run::cuda {

class ProgramKernel;
struct Stream;

/// A kernel with a block shape and an amount of shared memory, which the driver has accepted.
/// Another such launch can fail only for its grid, so it may be held.
struct LaunchConfig {
  ProgramKernel* kernel;
  std::array<std::uint32_t, 3> block;
  std::uint32_t shared_bytes;
  std::uint64_t key;           ///< This is the same in each run of the program.
  std::uint64_t large_blocks;  ///< A launch of this many blocks keeps the device busy by itself.
  /// While a window is issued, this is the config's place in that window's list.
  std::uint32_t index = 0;
};

/// Held commands, in the order in which the program gave them.
struct Window {
  struct Command {
    plan::Task::Kind kind;
    Stream* stream;
    LaunchConfig* config;  ///< It is null for a copy or a fill.
    std::uint64_t size;    ///< This counts a launch's blocks, or else bytes.
    std::size_t detail;    ///< This is an offset into `details`.
  };

  std::vector<Command> commands;
  Arena details;  ///< It has the records that a detail::Work has, so that one can take it over.
  bool may_wait = false;  ///< One of its kernels could wait when it was held.
  bool has_launches = false;
  bool has_transfers = false;
  bool has_several_streams = false;

  void clear() {
    commands.clear();
    details.truncate(0);
    may_wait = has_launches = has_transfers = has_several_streams = false;
  }
};

}  // namespace corun::run::cuda
