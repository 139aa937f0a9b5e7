// The limits by which `corun run` holds work. `corun explain` predicts its gain from the same ones.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace corun::hold_limits {

/// A burst is a run of commands with no other call between them. A shorter one than this gains
/// nothing by being held.
inline constexpr std::uint32_t min_burst = 4;

/// The deadline's thread looks at held work this often. It issues the work if nothing was added, if
/// few commands were, or if the work is old.
inline constexpr std::chrono::microseconds tick{100};
/// With fewer commands than this in a tick, that thread can keep pace with the program.
inline constexpr unsigned slow_commands_in_tick = 32;
inline constexpr unsigned max_ticks_held = 25;

// The rest are for CUDA.

/// The first windows of a kind of burst cost as much as holding saves on about a hundred launches.
/// So its commands pass through until there have been this many, or they have taken this long.
inline constexpr std::uint32_t commands_before_holding = 100;
inline constexpr double us_before_holding = 3000;

/// The device is idle while the first window of a span fills, and busy while later ones do.
inline constexpr std::size_t first_window = 1024;
inline constexpr std::size_t largest_window = 16384;

/// A wave of blocks takes a microsecond or more, so this many hide the cost of a launch.
inline constexpr std::uint64_t large_waves = 8;
inline constexpr std::size_t max_transfer_bytes = std::size_t{1} << 20;
/// The driver is as fast for any smaller copy of pageable memory.
inline constexpr std::size_t min_staged_bytes = std::size_t{4} << 20;
/// Staging pins up to twice the size of a copy, and no more than this.
inline constexpr std::size_t max_pinned_bytes = std::size_t{64} << 20;
/// Pinning a byte takes as long as staging saves on copying it this many times.
inline constexpr std::uint64_t copies_to_repay_pinning = 8;

/// The driver blocks the host when a stream has about this many commands.
inline constexpr std::size_t driver_queue = 1024;
/// One stream's commands overtake another's only within this many, or the driver could block before
/// the other has had its turn.
inline constexpr std::size_t max_overtaking = 256;
/// Graphs are used if there are this many commands for each stream.
inline constexpr std::size_t min_graph_commands = 8;

}  // namespace corun::hold_limits
