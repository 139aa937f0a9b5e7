#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "bench/apps/script.hpp"

namespace corun::bench::apps {

/// Where an operation goes when a programmer deals the work over streams or a graph's branches.
struct Seat {
  std::size_t lane = 0;
  std::vector<std::uint32_t> waits;  ///< Operations on other lanes.
  bool signals = false;
  bool is_continued = false;
};

/// A chain stays on its lane, and no lane waits for what it has already waited for.
inline std::vector<Seat> deal(const Script& script, std::size_t lanes) {
  std::vector<Seat> seats(script.operations.size());
  std::vector<std::uint32_t> awaited(lanes * lanes);
  std::size_t chains = 0;
  for (std::size_t i = 0; i < seats.size(); ++i) {
    const std::vector<std::uint32_t>& after = script.operations[i].after;
    const auto chain = std::ranges::find_if(after, [&](auto e) { return !seats[e].is_continued; });
    Seat& seat = seats[i];
    if (chain == after.end()) {
      seat.lane = chains++ % lanes;
    } else {
      seat.lane = seats[*chain].lane;
      seats[*chain].is_continued = true;
    }
    for (const std::uint32_t earlier : after) {
      std::uint32_t& last = awaited[seat.lane * lanes + seats[earlier].lane];
      if (seats[earlier].lane == seat.lane || last > earlier) continue;
      last = earlier + 1;
      seats[earlier].signals = true;
      seat.waits.push_back(earlier);
    }
  }
  return seats;
}

}  // namespace corun::bench::apps
