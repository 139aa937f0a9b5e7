// Saves asking the driver more than once which allocation holds an address.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "hal/allocation.hpp"

namespace corun::detail {

/// The allocations that have been looked up. After `expire`, each is looked up again before it is
/// used, but keeps its entry if it has not changed, since most windows use the memory of the last.
class AllocationCache {
 public:
  static constexpr std::size_t max_allocations = 16384;

  using Find = std::function<Allocation::Extent(std::uint64_t address)>;
  /// Addresses that differ only in their lowest `near_bits` are expected to give the same answer.
  explicit AllocationCache(Find find, unsigned near_bits = 0)
      : find_{std::move(find)}, near_bits_{near_bits} {}
  AllocationCache(const AllocationCache&) = delete;
  AllocationCache& operator=(const AllocationCache&) = delete;
  ~AllocationCache() = default;

  /// Call it whenever an allocation may have been freed.
  void expire();
  /// This may be called in place of `expire`. If no more than `most` entries are in use, it looks
  /// them all up again at once, and expires them only if one has changed.
  void renew(std::size_t most);
  /// All answers that were given in one epoch are right for as long as it lasts. It is never 0.
  [[nodiscard]] std::uint64_t epoch() const { return epoch_; }
  /// The result is empty if `find` knows of no allocation there.
  [[gnu::noinline]] Allocation::Extent at(std::uint64_t address);

 private:
  struct Entry {
    Allocation::Extent extent;
    std::uint64_t epoch;  ///< The entry is right only if this is the cache's epoch.
  };

  struct Answer {
    std::uint64_t address;
    Allocation::Extent extent;
  };

  Entry* entry_at(std::uint64_t address);
  [[gnu::noinline]] void add(const Allocation::Extent& extent);
  void clear();

  Find find_;
  unsigned near_bits_;
  std::uint64_t epoch_ = 1;
  std::vector<Answer> answers_;             ///< `find` has given these in this epoch.
  std::map<std::uint64_t, Entry> entries_;  ///< They never overlap, and the key is the end address.
  /// This direct-mapped table spares most searches of `entries_`. Its size is a power of two.
  std::vector<Entry*> recent_{nullptr};
};

}  // namespace corun::detail
