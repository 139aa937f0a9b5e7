// Saves evaluating the footprint of a launch that recurs.

#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "kernel/footprint/footprint.hpp"
#include "plan/graph/access.hpp"
#include "support/numbers.hpp"

namespace corun::detail {

/// A region of a footprint, in the form that the planner takes.
struct InferredAccess {
  graph::Access access;
  footprint::Origin origin;
  bool whole_allocation;
};

/// The footprints of earlier launches. A launch is recognised only if its kernel, its block, its
/// grid and each byte of its arguments that the footprint program reads are the same. Nothing here
/// depends on what is allocated, so an entry never goes stale.
class FootprintMemo {
 public:
  static constexpr std::size_t max_launches = 16384;
  static constexpr std::size_t max_bytes = std::size_t{4} << 20;
  static constexpr std::size_t max_kernels = 1024;
  /// A memo that fills with fewer hits than entries costs more than it saves, so it then ignores
  /// this many launches.
  static constexpr std::size_t pause_launches = 8 * max_launches;

  /// How to make the keys for launches of one kernel with one block.
  struct KeyLayout {
    struct Word {
      std::size_t offset;
      std::uint64_t mask;
    };

    std::uint64_t id;
    std::vector<Word> words;
  };

  /// Empties the memo if it is full, which ends the life of its layouts.
  void make_room();

  const KeyLayout& layout_of(std::uint64_t kernel_id, const std::array<std::uint32_t, 3>& block,
                             const footprint::Program& program, std::size_t argument_bytes);

  /// `launch` is a LaunchHeader and the arguments after it. The result is valid until `add`.
  std::optional<std::span<const InferredAccess>> find(const KeyLayout& layout,
                                                      const std::byte* launch) {
    if (pause_ > 0) return std::nullopt;
    key_[0] = layout.id;
    std::uint64_t* end = key_.data() + 1;
    for (const auto& [offset, mask] : layout.words) {
      std::uint64_t word = 0;
      std::memcpy(&word, launch + offset, sizeof word);
      *end++ = word & mask;
    }
    key_size_ = end - key_.data();
    // A loop mostly gives its launches in the same order as before, which needs no hash.
    if (next_ < keys_.size() && has_key(next_)) return accesses_of(next_);
    hash_ = static_cast<std::uint16_t>(std::accumulate(key_.data() + 1, end, key_[0], mix));
    for (const Slot* slot = &slots_[first_slot(hash_)]; slot->key != unused; ++slot) {
      if (slot->hash == hash_ && has_key(slot->key)) return accesses_of(slot->key);
    }
    return std::nullopt;
  }

  /// The caller may keep a number with the launch that `find` has just found. It starts as 0.
  std::uint64_t& stamp() { return keys_[next_ - 1]; }

  /// Keeps the accesses of the launch that `find` has just missed. A full or paused memo does not.
  void add(std::span<const InferredAccess> accesses);

 private:
  static constexpr std::uint32_t unused = UINT32_MAX;

  struct Slot {
    std::uint32_t key = unused;
    std::uint16_t hash = 0;
  };

  // Keys start with their layout's id, so the comparison ends there if their sizes differ.
  [[nodiscard]] bool has_key(std::size_t key) const {
    const std::uint64_t* const end = key_.data() + key_size_;
    return std::mismatch(key_.data(), end, &keys_[key]).first == end;
  }

  std::span<const InferredAccess> accesses_of(std::size_t key) {
    const std::uint64_t place = keys_[key + key_size_];
    next_ = key + key_size_ + 2;
    ++hits_;
    return std::span{accesses_}.subspan(place >> 32, place & UINT32_MAX);
  }

  [[nodiscard]] std::size_t first_slot(std::uint16_t hash) const { return hash & slot_mask_; }
  [[nodiscard]] bool is_full() const;
  void insert(const Slot& slot);

  std::map<std::pair<std::uint64_t, std::array<std::uint32_t, 3>>, KeyLayout> layouts_;
  /// This is a hash table with linear probing. Probes do not wrap, as the last slot stays unused.
  std::vector<Slot> slots_{Slot{}};
  std::size_t slot_mask_ = 0;
  std::size_t launches_ = 0;
  std::size_t hits_ = 0;
  std::size_t pause_ = 0;  ///< This many more launches are ignored.
  /// After each key comes a word with the index of its first access and the number of them, and
  /// then its stamp.
  std::vector<std::uint64_t> keys_;
  std::size_t next_ = 0;  ///< This is the key after the one that was found last.
  std::vector<InferredAccess> accesses_;

  /// These three describe the launch that `find` saw last.
  std::vector<std::uint64_t> key_;
  std::size_t key_size_ = 0;
  std::uint16_t hash_ = 0;
};

}  // namespace corun::detail
