#include "plan/host_ranges.hpp"

#include <algorithm>

namespace corun::plan {
namespace {

/// Such a task can touch host memory that it does not declare, or wait for a thread that does.
bool involves_host(const Input& input, std::uint32_t index) {
  const Task& task = input.tasks[index];
  return task.kind == Task::Kind::call || input.accesses.is_barrier(index) ||
         (task.kind == Task::Kind::launch && input.configs[task.config].may_wait);
}

}  // namespace

WrittenRange::WrittenRange(const Input& input) {
  for (std::uint32_t task = 0; task < input.tasks.size(); ++task) {
    if (!involves_host(input, task)) continue;
    begin = 0;
    end = UINT64_MAX;
    return;
  }
  for (const graph::Access& access : input.accesses.all()) {
    if (access.mode == graph::Mode::read) continue;
    begin = std::min(begin, access.begin);
    end = std::max(end, access.end());
  }
}

void HostRanges::take(const Input& input) {
  sources_.clear();
  destinations_.clear();
  last_upload_ = 0;
  first_download_ = UINT32_MAX;
  for (std::uint32_t task = 0; task < input.tasks.size(); ++task) {
    if (!is_staged(input.tasks[task].kind)) continue;
    const bool upload = input.tasks[task].kind == Task::Kind::upload;
    if (upload) last_upload_ = task;
    if (!upload) first_download_ = std::min(first_download_, task);
    for (const graph::Access& access : input.accesses.of(task)) {
      if ((access.mode == graph::Mode::read) != upload) continue;
      (upload ? sources_ : destinations_).push_back({access.begin, access.end(), task, task});
    }
  }
  merge(sources_);
  merge(destinations_);
}

void HostRanges::merge(Ranges& ranges) {
  if (!std::ranges::is_sorted(ranges, {}, &Range::begin))
    std::ranges::sort(ranges, {}, &Range::begin);
  std::size_t kept = 0;
  for (const Range& range : ranges) {
    if (kept == 0 || range.begin >= ranges[kept - 1].end) {
      ranges[kept++] = range;
      continue;
    }
    Range& last = ranges[kept - 1];
    last = {last.begin, std::max(last.end, range.end), std::min(last.first_task, range.first_task),
            std::max(last.last_task, range.last_task)};
  }
  ranges.resize(kept);
}

template <class Predicate>
bool HostRanges::any_overlap(const Ranges& ranges, const graph::Access& access, Predicate matters) {
  auto range = std::ranges::upper_bound(ranges, access.begin, {}, &Range::end);
  for (; range != ranges.end() && range->begin < access.end(); ++range) {
    if (matters(*range)) return true;
  }
  return false;
}

bool HostRanges::can_move_to_ends(const Input& input) const {
  for (std::uint32_t task = 0; task < input.tasks.size(); ++task) {
    if ((task < last_upload_ || task > first_download_) && involves_host(input, task)) return false;
    const auto is_read_later = [&](const Range& range) { return range.last_task > task; };
    const auto is_written_earlier = [&](const Range& range) { return range.first_task < task; };
    for (const graph::Access& access : input.accesses.of(task)) {
      const bool writes = access.mode != graph::Mode::read;
      if (writes && any_overlap(sources_, access, is_read_later)) return false;
      // Downloads all move to the end, and keep their order there.
      if (writes && input.tasks[task].kind == Task::Kind::download) continue;
      if (any_overlap(destinations_, access, is_written_earlier)) return false;
    }
  }
  return true;
}

bool HostRanges::sources_depend_on(const Input& earlier) const {
  for (std::uint32_t task = 0; task < earlier.tasks.size(); ++task) {
    if (involves_host(earlier, task)) return true;
  }
  return std::ranges::any_of(earlier.accesses.all(), [&](const graph::Access& access) {
    return access.mode != graph::Mode::read &&
           any_overlap(sources_, access, [](const Range& /*range*/) { return true; });
  });
}

}  // namespace corun::plan
