// Lists the streams and the launch configs that a window has.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "tools/run/cuda/stream_table.hpp"
#include "tools/run/cuda/window.hpp"

namespace corun::run::cuda {

/// What became of one launch config's launches in a window.
struct Tally {
  LaunchConfig* config;
  std::uint64_t launches = 0;
  std::uint64_t batched = 0;
  std::uint32_t planned_config = 0;  ///< This is its index among the planner's kernel configs.
  std::string_view why_not;
};

/// The streams and launch configs of the window that is being issued.
struct WindowContents {
  std::vector<Tally> tallies;
  std::vector<Stream*> members;  ///< These streams have work in the window.

  /// Sets the `index` of each stream and launch config to its place in these lists.
  void take(const Window& window) {
    tallies.clear();
    members.clear();
    for (const Window::Command& command : window.commands) {
      Stream& stream = *command.stream;
      if (stream.index >= members.size() || members[stream.index] != &stream) {
        stream.index = static_cast<std::uint32_t>(members.size());
        members.push_back(&stream);
      }
      LaunchConfig* const config = command.config;
      if (config == nullptr) continue;
      if (config->index >= tallies.size() || tallies[config->index].config != config) {
        config->index = static_cast<std::uint32_t>(tallies.size());
        tallies.push_back({config});
      }
      ++tallies[config->index].launches;
    }
  }

  [[nodiscard]] bool mixes_legacy_and_blocking() const {
    return std::ranges::any_of(members, &Stream::is_legacy) &&
           std::ranges::count_if(members, &Stream::is_blocking) > 1;
  }
};

}  // namespace corun::run::cuda
