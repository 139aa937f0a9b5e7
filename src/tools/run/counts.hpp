// The counts that an interposer leaves for the `corun run` command.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "tools/run/history.hpp"

namespace corun::run {

/// The command names its private folder in this variable. Without it the hooks hold nothing.
inline constexpr const char* folder_variable = "CORUN_RUN_FOLDER";
/// In that folder, the name of each file of counts starts with this.
inline constexpr std::string_view counts_prefix = "counts-";
/// In that folder, this file has the histories that the program's last run used, one after another.
inline constexpr const char* histories_file = "histories";

/// Text of bounded length. The rest of longer text is dropped.
template <std::size_t Size>
struct FixedText {
  std::array<char, Size> characters;

  void set(std::string_view text) { characters[text.copy(characters.data(), Size - 1)] = '\0'; }
  [[nodiscard]] std::string_view get() const {
    return {characters.begin(), std::ranges::find(characters, '\0')};
  }
};

/// A count to which any thread may add.
struct Counter {
  std::atomic<std::uint64_t> value;

  void add(std::uint64_t count) { value.fetch_add(count, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t get() const { return value.load(std::memory_order_relaxed); }
};

/// What became of the launches of one kernel.
struct KernelCounts {
  Counter launches;
  Counter batched_launches;
  FixedText<1024> name;  ///< It is mangled, as the driver has it.
  /// Why some launches were in no batch: a clause, and perhaps a remedy after a semicolon.
  FixedText<384> why_not;
};

/// A native call that came ahead of work which one of libcorun's queues held. A stack has a line
/// for each frame, innermost first, with its offset and its module.
struct Overtaking {
  FixedText<64> call;    ///< This is empty if there was none.
  FixedText<1024> harm;  ///< This is a verb with its object, which is the held operation.
  FixedText<8192> call_stack;
  FixedText<8192> held_stack;
};

/// The counts of one interposer in one process. They lie in a mapped file, so the command gets them
/// however the process ends.
struct Counts {
  Counter device_launches;  ///< This counts the kernels and graphs that the driver was given.
  Counter graphed_launches;
  Counter staged_bytes;
  Counter pooled_streams;
  FixedText<1024> problem;  ///< This sentence says why holding has stopped, if it has.
  FixedText<2048> finding;  ///< This is the first fault that `--check` found.
  Overtaking overtaking;
  Histories histories;
  std::atomic<std::uint32_t> kernel_count;
  /// The last entry takes all the kernels for which there is no room.
  std::array<KernelCounts, 2048> kernels;
};

}  // namespace corun::run
