#include "runtime/footprint_memo.hpp"

#include "hal/kernel.hpp"

namespace corun::detail {

void FootprintMemo::make_room() {
  if (!is_full() && layouts_.size() <= max_kernels) return;
  if (hits_ < launches_) pause_ = pause_launches;
  layouts_.clear();
  std::ranges::fill(slots_, Slot{});
  launches_ = hits_ = next_ = 0;
  keys_.clear();
  accesses_.clear();
}

const FootprintMemo::KeyLayout& FootprintMemo::layout_of(std::uint64_t kernel_id,
                                                         const std::array<std::uint32_t, 3>& block,
                                                         const footprint::Program& program,
                                                         std::size_t argument_bytes) {
  const std::pair kernel{kernel_id, block};
  if (const auto known = layouts_.find(kernel); known != layouts_.end()) return known->second;

  std::vector<std::byte> mask(sizeof(LaunchHeader) + argument_bytes);
  std::fill_n(&mask[offsetof(LaunchHeader, grid)], sizeof LaunchHeader{}.grid, std::byte{0xFF});
  program.mark_arguments_read(std::span{mask}.subspan(sizeof(LaunchHeader)));

  KeyLayout layout{.id = layouts_.size()};
  for (std::size_t next = 0; next < mask.size(); next += sizeof(std::uint64_t)) {
    // The last word overlaps the one before it if it would otherwise pass the end.
    KeyLayout::Word word{.offset = std::min(next, mask.size() - sizeof(std::uint64_t))};
    std::memcpy(&word.mask, &mask[word.offset], sizeof word.mask);
    if (word.mask != 0) layout.words.push_back(word);
  }
  key_.resize(std::max(key_.size(), 1 + layout.words.size()));
  return layouts_.emplace(kernel, std::move(layout)).first->second;
}

void FootprintMemo::add(std::span<const InferredAccess> accesses) {
  if (pause_ > 0) {
    --pause_;
    return;
  }
  if (is_full()) return;
  if (2 * launches_ > slot_mask_) {
    const std::vector old = std::exchange(slots_, std::vector<Slot>(2 * (slot_mask_ + 1) + 1));
    slot_mask_ = 2 * slot_mask_ + 1;
    for (const Slot& slot : old) {
      if (slot.key != unused) insert(slot);
    }
  }
  const Slot slot{static_cast<std::uint32_t>(keys_.size()), hash_};
  keys_.insert(keys_.end(), key_.data(), key_.data() + key_size_);
  keys_.push_back(std::uint64_t{accesses_.size()} << 32 | accesses.size());
  keys_.push_back(0);
  accesses_.insert(accesses_.end(), accesses.begin(), accesses.end());
  insert(slot);
  ++launches_;
}

bool FootprintMemo::is_full() const {
  return launches_ == max_launches ||
         std::span{keys_}.size_bytes() + std::span{accesses_}.size_bytes() >= max_bytes;
}

void FootprintMemo::insert(const Slot& slot) {
  std::size_t place = first_slot(slot.hash);
  while (slots_[place].key != unused) ++place;
  if (place + 1 == slots_.size()) slots_.emplace_back();
  slots_[place] = slot;
}

}  // namespace corun::detail
