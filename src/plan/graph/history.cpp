#include "plan/graph/history.hpp"

#include <bit>

namespace corun::graph {
namespace {

// A read across more segments than this merges them. Later work on a part of that range then waits
// for a little more than it must, and in return the cost stays linear in the number of tasks.
constexpr unsigned max_segments = 32;

constexpr std::uint64_t bit(std::uint32_t cell) { return std::uint64_t{1} << cell % 64; }

}  // namespace

void History::reset(std::uint32_t cells) {
  starts_.assign(cells / 64 + 1, 0);
  if (last_access_.size() <= cells) last_access_.resize(cells + 1);
  starts_[0] = 1;
  last_access_[0] = {};
}

void History::add_edges(Graph& graph, Node task, Mode mode, std::uint32_t first,
                        std::uint32_t end) {
  start_segment(first);
  start_segment(end);
  // A range that others touch only as a whole is one cell, and that is the commonest case.
  if (end - first == 1) return graph.add_edge(last_access_[first].blocker(mode), task);
  std::uint32_t cell = first;
  for (unsigned seen = 0; cell < end && (seen < max_segments || mode == Mode::write); ++seen) {
    graph.add_edge(last_access_[cell].blocker(mode), task);
    cell = next_segment(cell);
  }
  if (cell >= end) return;

  LastAccess merged{.mode = mode};
  for (cell = first; cell < end; cell = next_segment(cell)) {
    merged.earlier = graph.join(merged.earlier, last_access_[cell].blocker(mode));
    merged.round = graph.join(merged.round, last_access_[cell].round);
  }
  replace(first, end, merged);
  graph.add_edge(merged.earlier, task);
}

void History::note(Graph& graph, Node task, Mode mode, std::uint32_t first, std::uint32_t end) {
  // Another access of the same task may have merged these away.
  start_segment(first);
  start_segment(end);
  if (mode == Mode::write) {
    replace(first, end, {.round = task});
    return;
  }
  for (std::uint32_t cell = first; cell < end; cell = end - cell == 1 ? end : next_segment(cell)) {
    LastAccess& last = last_access_[cell];
    if (last.admits(mode)) {
      last.round = graph.join(last.round, task);
    } else {
      last = {.earlier = last.round, .round = task, .mode = mode};
    }
  }
}

[[gnu::always_inline]] inline void History::start_segment(std::uint32_t cell) {
  std::size_t word = cell / 64;
  if ((starts_[word] & bit(cell)) != 0) return;
  std::uint64_t before = starts_[word] & (bit(cell) - 1);
  while (before == 0) before = starts_[--word];
  last_access_[cell] = last_access_[word * 64 + std::bit_width(before) - 1];
  starts_[cell / 64] |= bit(cell);
}

[[gnu::always_inline]] inline void History::replace(std::uint32_t first, std::uint32_t end,
                                                    const LastAccess& last) {
  last_access_[first] = last;
  if (end - first == 1) return;
  for (std::uint32_t cell = next_segment(first); cell < end; cell = next_segment(cell)) {
    starts_[cell / 64] &= ~bit(cell);
  }
}

// Callers have started a segment further on, so the search ends.
std::uint32_t History::next_segment(std::uint32_t cell) const {
  ++cell;
  std::uint32_t word = cell / 64;
  std::uint64_t after = starts_[word] & ~(bit(cell) - 1);
  while (after == 0) after = starts_[++word];
  return word * 64 + std::countr_zero(after);
}

}  // namespace corun::graph
