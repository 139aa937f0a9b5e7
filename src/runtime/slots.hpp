#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace corun::detail {

/// How a queue's pinned memory for staging is divided.
struct StagingSize {
  std::size_t slot_bytes;
  std::size_t slots;

  /// Eight slots keep four stages in flight. Larger ones than 8 MiB fall out of the host's cache.
  static StagingSize within(std::size_t bytes) {
    constexpr std::size_t least = std::size_t{64} << 10;
    constexpr std::size_t most = std::size_t{8} << 20;
    const std::size_t slot_bytes =
        bytes < least ? most : std::clamp(std::bit_floor(bytes / 8), least, most);
    return {slot_bytes, bytes / slot_bytes};
  }
};

/// Slots that are used in turn. Each is made when it is first needed.
template <class Slot>
class SlotRing {
 public:
  explicit SlotRing(StagingSize size) : most_{size.slots} {}

  /// `make` gives nothing when pinned memory is full; then the slots so far have to do.
  /// Null if there are none.
  template <class Make>
  Slot* next(Make make) {
    if (slots_.size() < most_) {
      if (std::optional<Slot> slot = make()) return &slots_.emplace_back(std::move(*slot));
      most_ = slots_.size();
    }
    return slots_.empty() ? nullptr : &slots_[turn_++ % slots_.size()];
  }

 private:
  std::size_t most_;
  std::vector<Slot> slots_;
  std::size_t turn_ = 0;
};

}  // namespace corun::detail
