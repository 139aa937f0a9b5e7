#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace corun::graph {

/// A task, numbered in the order given, or a join, numbered after the tasks.
using Node = std::uint32_t;
inline constexpr Node no_node = UINT32_MAX;

/// Which tasks wait for which. A join stands for "both of these", so that a thousand readers
/// followed by a thousand writers take two thousand edges and not a million.
class Graph {
 public:
  [[nodiscard]] std::uint32_t tasks() const { return tasks_; }
  [[nodiscard]] bool is_join(Node node) const { return node >= tasks_; }

  /// Returns the earlier tasks, and the joins of earlier tasks, that a task waits for.
  [[nodiscard]] std::span<const Node> predecessors(Node task) const {
    const std::uint32_t first = task == 0 ? 0 : ends_[task - 1];
    return std::span{edges_}.subspan(first, ends_[task] - first);
  }

  /// Each is a task or a join with a lower number.
  [[nodiscard]] const std::array<Node, 2>& parts(Node join) const { return joins_[join - tasks_]; }

  /// Returns the length of the longest chain of tasks before this one. Tasks of one level are
  /// independent.
  [[nodiscard]] std::uint32_t level(Node node) const { return levels_[node]; }
  [[nodiscard]] std::uint32_t levels() const { return deepest_ + 1; }

  /// Starts again with independent tasks.
  void reset(std::uint32_t tasks) {
    tasks_ = tasks;
    deepest_ = 0;
    ends_.assign(tasks, 0);
    levels_.assign(tasks, 0);
    edges_.clear();
    joins_.clear();
  }

  /// If any task gets an edge, all get theirs in order, each closed by `end_task`.
  [[gnu::always_inline]] void add_edge(Node before, Node task) {
    if (before == no_node) return;
    const bool first_edge = edges_.size() == (task == 0 ? 0 : ends_[task - 1]);
    if (!first_edge && edges_.back() == before) return;
    edges_.push_back(before);
    levels_[task] = std::max(levels_[task], levels_[before] + 1);
  }

  void end_task(Node task) {
    ends_[task] = static_cast<std::uint32_t>(edges_.size());
    deepest_ = std::max(deepest_, levels_[task]);
  }

  /// A node that is complete when both are. Either may be `no_node`.
  Node join(Node a, Node b) {
    if (a == no_node || a == b) return b;
    if (b == no_node) return a;
    if (joins_.empty() || joins_.back()[0] != a || joins_.back()[1] != b) {
      joins_.push_back({a, b});
      levels_.push_back(std::max(levels_[a], levels_[b]));
    }
    return static_cast<Node>(levels_.size() - 1);
  }

 private:
  std::uint32_t tasks_ = 0;
  std::uint32_t deepest_ = 0;
  std::vector<std::uint32_t> ends_;
  std::vector<Node> edges_;
  std::vector<std::array<Node, 2>> joins_;
  std::vector<std::uint32_t> levels_;
};

}  // namespace corun::graph
