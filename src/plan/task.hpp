// What the planner is told.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "plan/graph/access.hpp"

namespace corun::plan {

/// One launch, copy, fill or call, as the planner sees it.
struct Task {
  enum class Kind : std::uint8_t {
    launch,
    pinned_upload,  ///< A copy from host memory that the device can read by itself.
    copy,           ///< Any other copy that the device makes by itself.
    fill,           ///< The device makes a fill by itself too.
    upload,         ///< An upload comes from ordinary host memory, through a pinned slot.
    download,       ///< A download goes to ordinary host memory, through a pinned slot.
    call,           ///< This is a library call or a host function.
  };

  Kind kind;
  std::uint32_t config = 0;  ///< For a launch, this is the index of its kernel config.
  std::uint64_t size = 0;    ///< This counts a launch's blocks, or else bytes.
  std::size_t detail = 0;    ///< Where the rest of it is kept. The planner does not look.
};

/// A copy in a slot may be moved by less than this, to align it as its other end is.
inline constexpr std::size_t pack_alignment = 16;

/// A copy or a fill of this size takes the device no longer than it takes the host to enqueue.
inline constexpr std::uint64_t small_transfer_bytes = 16 << 10;

inline bool is_staged(Task::Kind kind) {
  return kind == Task::Kind::upload || kind == Task::Kind::download;
}

/// A kernel config is one kernel with one block shape. Only launches of one config share a batch.
struct KernelConfig {
  enum class Batching : std::uint8_t {
    not_compiled,
    ready,
    refused,
    slower,  ///< It is ready, but is taken to be slower than separate launches.
  };

  std::string_view kernel;
  std::uint64_t identity = 0;  ///< The same whenever this kernel has this block shape.
  /// This is the size of a block, or 0 if the driver chooses it.
  std::uint64_t threads = 0;
  std::uint64_t resident_blocks = 1;  ///< This many blocks fill the device.
  bool fits_graph = true;
  Batching batching = Batching::not_compiled;
  bool coarsened = false;  ///< In a batch, one real block can walk a run of blocks.
  std::size_t max_allocations =
      0;                    ///< Distinct allocations that one batch can take; 0 for any number.
  std::string_view reason;  ///< Why batching is refused or, when it is ready, why runs are.
  bool may_wait = true;     ///< It could be polling memory for a signal, even one from the host.
  bool is_short = false;    ///< A block is known to take no longer than a launch takes the host.
};

/// The tasks of a window or a plan, with what they access.
struct Input {
  std::span<const Task> tasks;
  std::span<const KernelConfig> configs;
  const graph::Accesses& accesses;
  /// What each task must have to itself while other streams run. It is `accesses`, unless the back
  /// end cannot tell ranges of one allocation apart across streams.
  const graph::Accesses& stream_accesses;
  /// What a pinned slot holds; 0 where copies are not worth a pipeline.
  std::uint64_t slot_bytes = 0;
};

/// The means that a device has for running work together, and what they cost the host.
struct Concurrency {
  unsigned streams = 1;      ///< This many streams or queues usually serve best.
  unsigned max_streams = 1;  ///< The most that are worth trying.
  bool graphs = false;
  double launch_us = 0;              ///< No launch costs the host less.
  double node_us = 0;                ///< No node of a replayed graph takes less.
  bool concurrent_dispatch = false;  ///< Whether one stream runs the steps of a level together.
  /// Whether a time between two events may be off by far more than a launch takes.
  bool noisy_events = false;
};

}  // namespace corun::plan
