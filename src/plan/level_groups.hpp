// Sorts tasks into groups of independent work, from which every schedule is made.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "plan/graph/graph.hpp"
#include "plan/host_ranges.hpp"
#include "plan/schedule.hpp"
#include "plan/task.hpp"
#include "support/numbering.hpp"

namespace corun::plan {

/// Independent tasks of one sort: launches of one kernel config and size class that fit one batch,
/// or tasks of one kind.
struct Group {
  Task::Kind kind;
  bool large;  ///< Each launch fills the device many times over, so its launch cost is hidden.
  std::uint32_t config;
  std::uint32_t stage;
  std::uint32_t level;
  std::uint32_t first;  ///< This is an index into `LevelGroups::order`.
  std::uint32_t count;
  std::uint64_t size;  ///< This is the sum of its tasks' sizes.
};

/// The work, stage by stage, level by level and group by group. Every choice is a way to walk these
/// groups. A stage is a few megabytes of uploads and all that they make ready, so that one stage
/// can upload while the last computes and the one before it downloads.
class LevelGroups {
 public:
  void take(const Input& input, const graph::Graph& graph);
  /// Puts each task on a level of its own, which needs no analysis.
  void take_in_order(const Input& input);

  [[nodiscard]] std::span<const Group> groups() const { return groups_; }
  [[nodiscard]] std::span<const std::uint32_t> order() const { return order_; }

  [[nodiscard]] bool has_independent_tasks() const { return order_.size() > levels_; }
  [[nodiscard]] std::uint32_t levels() const { return levels_; }
  [[nodiscard]] std::uint32_t stages() const { return stages_; }

  /// This means the same as `Schedule::host_at_ends`. `host_ranges` is valid only if it holds.
  [[nodiscard]] bool host_at_ends() const { return host_at_ends_; }
  [[nodiscard]] const HostRanges& host_ranges() const { return host_ranges_; }

  /// Whether the host has to act while the work runs, which a native graph does not allow.
  [[nodiscard]] bool needs_host() const;

  /// Returns a hash that is equal for work of the same shape and roughly the same size.
  [[nodiscard]] std::uint64_t signature(std::span<const KernelConfig> configs) const;

 private:
  template <class KeyOf>
  void sort_by(std::size_t key_count, KeyOf key_of);

  [[nodiscard]] bool fits(const Input& input, std::uint32_t task, std::size_t max_allocations);

  /// Cuts tasks that are alike into as few groups as a slot or a batch has room for.
  void add_groups(const Input& input, std::uint32_t level, std::uint32_t first, std::uint32_t last);
  void find_host_ranges(const Input& input);
  void find_stages(const Input& input, const graph::Graph& graph);
  [[nodiscard]] std::uint32_t stage_of(std::uint32_t task) const {
    return stages_ > 1 ? stage_of_[task] : 0;
  }

  std::uint32_t levels_ = 1;
  std::uint32_t stages_ = 1;
  std::vector<std::uint32_t> stage_of_;  ///< This has an entry for each task and each join.
  std::uint64_t staged_bytes_ = 0;
  bool host_at_ends_ = false;
  HostRanges host_ranges_;
  Numbering allocations_;
  std::vector<Group> groups_;
  std::vector<std::uint32_t> order_;
  std::vector<std::uint32_t> sorts_;
  std::vector<std::uint32_t> spare_;
  std::vector<std::uint32_t> starts_;
};

/// Whether the tasks are so few and so short that to plan them would take longer than it could
/// save.
bool is_too_short_to_plan(std::span<const Task> tasks);

/// Whether a choice would run the group as a batch if its kernel allowed that.
bool wants_batch(const Group& group, Choice::Batch batch);

inline bool is_batched(const Group& group, Choice::Batch batch,
                       std::span<const KernelConfig> configs) {
  return wants_batch(group, batch) &&
         configs[group.config].batching == KernelConfig::Batching::ready;
}

}  // namespace corun::plan
