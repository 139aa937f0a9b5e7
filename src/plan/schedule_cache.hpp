// Keeps the schedules of windows that recur.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <vector>

#include "plan/planner.hpp"
#include "support/lru_cache.hpp"

namespace corun::plan {

/// The level groups and the last schedule of some work. One that `remembers` does not make them
/// again for the same input.
class CachedSchedule {
 public:
  CachedSchedule() = default;
  explicit CachedSchedule(bool remembers) : remembers_{remembers} {}

  const LevelGroups& group(Planner& planner, const Input& input);
  void group_in_order(const Input& input);

  // These two are for the input that was last grouped.
  [[nodiscard]] const LevelGroups& level_groups() const { return level_groups_; }
  const Schedule& schedule(Planner& planner, const Input& input, const Choice& choice);

 private:
  /// The parts of a kernel config that the grouping depends on.
  struct Traits {
    std::uint64_t resident_blocks;
    std::size_t max_allocations;
    bool may_wait;

    bool operator==(const Traits&) const = default;
  };

  static Traits traits_of(const KernelConfig& config);
  [[nodiscard]] bool matches(const Input& input) const;
  void remember(const Input& input);

  LevelGroups level_groups_;
  Schedule schedule_;
  bool is_scheduled_ = false;
  /// This has an entry for each kernel config.
  std::vector<KernelConfig::Batching> scheduled_batching_;

  bool remembers_ = false;
  bool is_known_ = false;  ///< What follows is the input of `level_groups_`.
  std::vector<Task> tasks_;
  std::vector<Traits> configs_;
  graph::Accesses accesses_;
  graph::Accesses stream_accesses_;
  std::uint64_t slot_bytes_ = 0;
};

/// Recognises a window that has been planned before, because a loop mostly gives the same launches
/// on the same memory with other scalars. Work that never recurs pays only for a small hash.
class ScheduleCache {
 public:
  static constexpr std::size_t max_kept = 8;
  static constexpr std::size_t max_tasks = 16384;

  /// The result is valid until the next call.
  CachedSchedule& find(const Input& input);

 private:
  LruCache<std::uint64_t, CachedSchedule> kept_{max_kept};
  /// These are the fingerprints of the last windows that were not kept.
  std::array<std::uint64_t, max_kept> seen_once_{};
  std::size_t next_seen_ = 0;
  CachedSchedule uncached_;
};

}  // namespace corun::plan
