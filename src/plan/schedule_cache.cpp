#include "plan/schedule_cache.hpp"

#include <algorithm>

#include "support/numbers.hpp"

namespace corun::plan {
namespace {

/// Tells most windows apart by a few samples. Those that it does not merely share a CachedSchedule.
std::uint64_t fingerprint_of(const Input& input) {
  constexpr std::size_t samples = 4;
  const auto accesses = input.accesses.all();
  std::uint64_t hash = mix(input.tasks.size(), accesses.size());
  for (std::size_t i = 0; i < samples && !accesses.empty(); ++i) {
    const graph::Access& access = accesses[(accesses.size() - 1) * i / (samples - 1)];
    hash = mix(mix(hash, access.begin), access.bytes);
  }
  return hash;
}

bool has_stream_accesses(const Input& input) { return &input.stream_accesses != &input.accesses; }

}  // namespace

CachedSchedule::Traits CachedSchedule::traits_of(const KernelConfig& config) {
  return {config.resident_blocks, config.max_allocations, config.may_wait};
}

bool CachedSchedule::matches(const Input& input) const {
  const auto alike = [](const Task& a, const Task& b) {
    return a.kind == b.kind && a.config == b.config && a.size == b.size;
  };
  return is_known_ && slot_bytes_ == input.slot_bytes &&
         std::ranges::equal(configs_, input.configs, {}, {}, traits_of) &&
         std::ranges::equal(tasks_, input.tasks, alike) && accesses_ == input.accesses &&
         (has_stream_accesses(input) ? stream_accesses_ == input.stream_accesses
                                     : stream_accesses_.tasks() == 0);
}

void CachedSchedule::remember(const Input& input) {
  tasks_.assign(input.tasks.begin(), input.tasks.end());
  configs_.resize(input.configs.size());
  std::ranges::transform(input.configs, configs_.begin(), traits_of);
  accesses_.assign(input.accesses);
  stream_accesses_.clear();
  if (has_stream_accesses(input)) stream_accesses_.assign(input.stream_accesses);
  slot_bytes_ = input.slot_bytes;
  is_known_ = true;
}

const LevelGroups& CachedSchedule::group(Planner& planner, const Input& input) {
  if (matches(input)) return level_groups_;
  is_known_ = is_scheduled_ = false;
  planner.group(input, level_groups_);
  if (remembers_) remember(input);
  return level_groups_;
}

void CachedSchedule::group_in_order(const Input& input) {
  is_known_ = is_scheduled_ = false;
  level_groups_.take_in_order(input);
}

const Schedule& CachedSchedule::schedule(Planner& planner, const Input& input,
                                         const Choice& choice) {
  if (is_scheduled_ && schedule_.choice == choice &&
      std::ranges::equal(scheduled_batching_, input.configs, {}, {}, &KernelConfig::batching)) {
    return schedule_;
  }
  is_scheduled_ = false;
  scheduled_batching_.resize(input.configs.size());
  std::ranges::transform(input.configs, scheduled_batching_.begin(), &KernelConfig::batching);
  planner.schedule(input, level_groups_, choice, schedule_);
  is_scheduled_ = true;
  return schedule_;
}

CachedSchedule& ScheduleCache::find(const Input& input) {
  if (is_too_short_to_plan(input.tasks) || input.tasks.size() > max_tasks) return uncached_;
  const std::uint64_t fingerprint = fingerprint_of(input);
  if (CachedSchedule* const found = kept_.find(fingerprint)) return *found;
  if (std::ranges::find(seen_once_, fingerprint) != seen_once_.end()) {
    return kept_.put(fingerprint, CachedSchedule{true});
  }
  seen_once_[next_seen_++ % seen_once_.size()] = fingerprint;
  return uncached_;
}

}  // namespace corun::plan
