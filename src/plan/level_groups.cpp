#include "plan/level_groups.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>

#include "support/numbers.hpp"

namespace corun::plan {
namespace {

// A wave of blocks takes a microsecond or more and a launch a few, so this many hide the launch.
constexpr std::uint64_t large_waves = 8;

constexpr std::uint64_t min_stage_bytes = std::uint64_t{2} << 20;

constexpr std::uint32_t kinds = static_cast<std::uint32_t>(Task::Kind::call) + 1;

bool is_large(const Task& task, std::span<const KernelConfig> configs) {
  return task.kind == Task::Kind::launch &&
         task.size >= large_waves * configs[task.config].resident_blocks;
}

/// There are two classes for each power of two.
std::uint64_t size_class(std::uint64_t size) {
  const auto bits = static_cast<std::uint64_t>(std::bit_width(size));
  return bits < 2 ? bits : 2 * bits + (size >> (bits - 2) & 1);
}

}  // namespace

// A counting sort, which keeps the user's order within a group.
template <class KeyOf>
void LevelGroups::sort_by(std::size_t key_count, KeyOf key_of) {
  starts_.assign(key_count, 0);
  for (const std::uint32_t task : order_) ++starts_[key_of(task)];
  std::exclusive_scan(starts_.begin(), starts_.end(), starts_.begin(), 0U);
  spare_.resize(order_.size());
  for (const std::uint32_t task : order_) spare_[starts_[key_of(task)]++] = task;
  order_.swap(spare_);
}

void LevelGroups::take(const Input& input, const graph::Graph& graph) {
  // Within a level, copies and then large launches go first: they run while the rest is enqueued.
  const auto configs = static_cast<std::uint32_t>(input.configs.size());
  const auto sort_of = [&](const Task& task) {
    if (task.kind != Task::Kind::launch) return static_cast<std::uint32_t>(task.kind);
    return kinds + (is_large(task, input.configs) ? 0 : configs) + task.config;
  };
  sorts_.resize(input.tasks.size());
  std::ranges::transform(input.tasks, sorts_.begin(), sort_of);
  order_.resize(input.tasks.size());
  std::iota(order_.begin(), order_.end(), 0U);
  if (!std::ranges::is_sorted(sorts_)) {
    sort_by(kinds + 2 * configs, [&](std::uint32_t task) { return sorts_[task]; });
  }
  if (graph.levels() > 1) {
    sort_by(graph.levels(), [&](std::uint32_t task) { return graph.level(task); });
  }

  levels_ = graph.levels();
  find_stages(input, graph);
  if (stages_ > 1) sort_by(stages_, [&](std::uint32_t task) { return stage_of_[task]; });

  groups_.clear();
  for (std::uint32_t first = 0, end = 0; first < order_.size(); first = end) {
    const std::uint32_t head = order_[first];
    const auto is_alike = [&](std::uint32_t task) {
      return sorts_[task] == sorts_[head] && graph.level(task) == graph.level(head) &&
             stage_of(task) == stage_of(head);
    };
    // Tasks that are alike are neighbours by now. Doubling the step keeps a short search short.
    std::uint32_t step = 1;
    for (end = first; end + step < order_.size() && is_alike(order_[end + step]); step *= 2)
      end += step;
    const auto unknown =
        std::span{order_}.subspan(end, std::min<std::size_t>(step, order_.size() - end));
    end += static_cast<std::uint32_t>(std::ranges::partition_point(unknown, is_alike) -
                                      unknown.begin());
    add_groups(input, graph.level(head), first, end);
  }
  find_host_ranges(input);
}

void LevelGroups::add_groups(const Input& input, std::uint32_t level, std::uint32_t first,
                             std::uint32_t last) {
  for (std::uint32_t end = first; first < last; first = end) {
    const Task& task = input.tasks[order_[first]];
    const std::size_t max_allocations =
        task.kind == Task::Kind::launch ? input.configs[task.config].max_allocations : 0;
    if (max_allocations > 0) allocations_.reset(max_allocations + 1);
    const bool has_limit = is_staged(task.kind) || max_allocations > 0;
    std::uint64_t size = 0;
    for (; !has_limit && end < last; ++end) size += input.tasks[order_[end]].size;
    for (; end < last; ++end) {
      const std::uint32_t next = order_[end];
      if (is_staged(task.kind) && end > first &&
          size + input.tasks[next].size + (end - first + 1) * pack_alignment > input.slot_bytes)
        break;
      if (max_allocations > 0 && !fits(input, next, max_allocations) && end > first) break;
      size += input.tasks[next].size;
    }
    groups_.push_back({task.kind, is_large(task, input.configs), task.config,
                       stage_of(order_[first]), level, first, end - first, size});
  }
}

void LevelGroups::take_in_order(const Input& input) {
  order_.clear();
  groups_.clear();
  for (const Task& task : input.tasks) {
    const auto index = static_cast<std::uint32_t>(order_.size());
    order_.push_back(index);
    groups_.push_back(
        {task.kind, is_large(task, input.configs), task.config, 0, index, index, 1, task.size});
  }
  levels_ = static_cast<std::uint32_t>(order_.size());
  stages_ = 1;
  find_host_ranges(input);
}

void LevelGroups::find_host_ranges(const Input& input) {
  staged_bytes_ = 0;
  for (const Group& group : groups_) staged_bytes_ += is_staged(group.kind) ? group.size : 0;
  // A pipeline gains by doing the host's share while the device works.
  host_at_ends_ = staged_bytes_ > 0 && stages_ == 1;
  if (host_at_ends_) {
    host_ranges_.take(input);
    host_at_ends_ = host_ranges_.can_move_to_ends(input);
  }
}

// No task is in an earlier stage than one that it waits for, so sorting by stage keeps the order.
void LevelGroups::find_stages(const Input& input, const graph::Graph& graph) {
  stages_ = 1;
  const auto uploaded = [](const Task& task) {
    return task.kind == Task::Kind::upload || task.kind == Task::Kind::pinned_upload ? task.size
                                                                                     : 0;
  };
  std::uint64_t total = 0;
  for (const Task& task : input.tasks) total += uploaded(task);
  // Eight stages hide most of the first and the last, but none should be too short to fill the
  // link.
  const std::uint64_t stage_bytes =
      std::min(std::max(total / 8, min_stage_bytes), input.slot_bytes);
  if (total <= stage_bytes || stage_bytes == 0) return;

  stage_of_.assign(graph.tasks(), 0);
  std::uint64_t filled = 0;
  for (graph::Node task = 0; task < graph.tasks(); ++task) {
    if (const std::uint64_t bytes = uploaded(input.tasks[task]); bytes > 0) {
      if (filled > 0 && filled + bytes + pack_alignment > stage_bytes) {
        ++stages_;
        filled = 0;
      }
      filled += bytes + pack_alignment;
      stage_of_[task] = stages_ - 1;
    }
    for (const graph::Node node : graph.predecessors(task)) {
      while (stage_of_.size() <= node) {
        const auto [a, b] = graph.parts(static_cast<graph::Node>(stage_of_.size()));
        stage_of_.push_back(std::max(stage_of_[a], stage_of_[b]));
      }
      stage_of_[task] = std::max(stage_of_[task], stage_of_[node]);
    }
  }
}

bool LevelGroups::fits(const Input& input, std::uint32_t task, std::size_t max_allocations) {
  return std::ranges::all_of(input.stream_accesses.of(task), [&](const graph::Access& access) {
    return allocations_.size() <= max_allocations &&
           allocations_.number(access.begin) < max_allocations;
  });
}

bool LevelGroups::needs_host() const {
  const bool buffered = host_at_ends_ && staged_bytes_ <= max_buffered_bytes;
  return std::ranges::any_of(groups_, [&](const Group& group) {
    return (is_staged(group.kind) && !buffered) || group.kind == Task::Kind::call;
  });
}

std::uint64_t LevelGroups::signature(std::span<const KernelConfig> configs) const {
  // How a pipeline's bytes fall into its stages changes from run to run, and does not matter.
  if (stages_ > 1) {
    std::uint64_t hash = mix(size_class(stages_), size_class(order_.size()));
    for (const KernelConfig& config : configs) hash += config.identity;
    return hash;
  }
  std::uint64_t hash = host_at_ends_ ? 1 : 0;
  std::uint64_t count = 0;
  std::uint64_t size = 0;
  const auto sort_of = [&](const Group& group) {
    const auto what = group.kind == Task::Kind::launch ? configs[group.config].identity
                                                       : static_cast<std::uint64_t>(group.kind);
    return mix(what, std::uint64_t{group.level} << 1 | (group.large ? 1 : 0));
  };
  for (std::size_t i = 0; i < groups_.size(); ++i) {
    count += groups_[i].count;
    size += groups_[i].size;
    // Where a group was cut to fit a batch depends on the order given, so its parts count as one.
    if (i + 1 < groups_.size() && sort_of(groups_[i + 1]) == sort_of(groups_[i])) continue;
    const std::uint64_t cut = count > groups_[i].count ? 1 : 0;
    hash =
        mix(mix(hash, sort_of(groups_[i])), cut << 16 | size_class(count) << 8 | size_class(size));
    count = size = 0;
  }
  return hash;
}

// Tasks of one kind could share a batch or a transfer, and a call or a large copy could take long.
bool is_too_short_to_plan(std::span<const Task> tasks) {
  if (tasks.size() <= 1) return true;
  std::array<bool, kinds> seen{};
  return std::ranges::all_of(tasks, [&](const Task& task) {
    return !std::exchange(seen[static_cast<std::size_t>(task.kind)], true) &&
           task.kind != Task::Kind::call &&
           (task.kind == Task::Kind::launch || task.size <= small_transfer_bytes);
  });
}

bool wants_batch(const Group& group, Choice::Batch batch) {
  if (group.kind != Task::Kind::launch || batch == Choice::Batch::none) return false;
  if (batch == Choice::Batch::every) return true;
  return group.count > 1 && (!group.large || batch == Choice::Batch::all);
}

}  // namespace corun::plan
