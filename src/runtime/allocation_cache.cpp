#include "runtime/allocation_cache.hpp"

#include <algorithm>
#include <bit>

#include "support/numbers.hpp"

namespace corun::detail {

void AllocationCache::expire() {
  ++epoch_;
  answers_.clear();
  if (entries_.size() > max_allocations) clear();
}

void AllocationCache::renew(std::size_t most) {
  const auto still_holds = [&](const Answer& answer) {
    const Allocation::Extent found = find_(answer.address);
    return found.begin == answer.extent.begin && found.bytes == answer.extent.bytes;
  };
  if (answers_.size() > most || !std::ranges::all_of(answers_, still_holds)) expire();
}

Allocation::Extent AllocationCache::at(std::uint64_t address) {
  Entry* const known = entry_at(address);
  if (known != nullptr && known->epoch == epoch_) return known->extent;
  const Allocation::Extent found = find_(address);
  if (found.bytes > 0) answers_.push_back({address, found});
  if (known != nullptr && known->extent.begin == found.begin &&
      known->extent.bytes == found.bytes) {
    known->epoch = epoch_;
  } else if (found.bytes > 0) {
    add(found);
  }
  return found;
}

AllocationCache::Entry* AllocationCache::entry_at(std::uint64_t address) {
  Entry*& recent = recent_[mix(0, address >> near_bits_) & (recent_.size() - 1)];
  if (recent != nullptr && address - recent->extent.begin < recent->extent.bytes) return recent;
  const auto next = entries_.upper_bound(address);
  if (next == entries_.end() || next->second.extent.begin > address) return nullptr;
  return recent = &next->second;
}

void AllocationCache::add(const Allocation::Extent& extent) {
  const std::uint64_t end = extent.begin + extent.bytes;
  // An entry that overlaps it was freed, and others may have been freed too.
  auto next = entries_.upper_bound(extent.begin);
  if (next != entries_.end() && next->second.extent.begin < end) {
    clear();
    next = entries_.end();
  }
  entries_.emplace_hint(next, end, Entry{extent, epoch_});
  constexpr std::size_t slots_per_entry = 8;
  const std::size_t slots = slots_per_entry * entries_.size();
  if (recent_.size() < slots) recent_.assign(std::bit_ceil(slots), nullptr);
}

void AllocationCache::clear() {
  recent_.assign(1, nullptr);
  entries_.clear();
}

}  // namespace corun::detail
