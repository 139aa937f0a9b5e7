// When the host's half of a staged copy can be done outside its turn without changing any result.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "plan/task.hpp"

namespace corun::plan {

/// One range around all the memory that some work could change.
struct WrittenRange {
  explicit WrittenRange(const Input& input);

  void add(const WrittenRange& other) {
    begin = std::min(begin, other.begin);
    end = std::max(end, other.end);
  }
  [[nodiscard]] bool is_everything() const { return end == UINT64_MAX; }

  std::uint64_t begin = UINT64_MAX;
  std::uint64_t end = 0;
};

/// The ordinary host memory that some work uploads from and downloads to.
class HostRanges {
 public:
  void take(const Input& input);

  /// Whether every upload may read its source before the first task starts, and every download
  /// may write its destination after the last task ends.
  [[nodiscard]] bool can_move_to_ends(const Input& input) const;

  /// If this is false, so is `sources_depend_on` for the work that has the range.
  [[nodiscard]] bool may_overlap(const WrittenRange& range) const {
    return sources_.empty() ||
           (sources_.front().begin < range.end && range.begin < sources_.back().end);
  }
  /// Whether other work, which has yet to end, could change what is uploaded.
  [[nodiscard]] bool sources_depend_on(const Input& earlier) const;

 private:
  /// Overlapping ranges are merged, and stand for all the copies from one task to another.
  struct Range {
    std::uint64_t begin;
    std::uint64_t end;
    std::uint32_t first_task;
    std::uint32_t last_task;
  };
  using Ranges = std::vector<Range>;

  static void merge(Ranges& ranges);
  template <class Predicate>
  static bool any_overlap(const Ranges& ranges, const graph::Access& access, Predicate matters);

  Ranges sources_;
  Ranges destinations_;
  std::uint32_t last_upload_ = 0;
  std::uint32_t first_download_ = 0;
};

}  // namespace corun::plan
