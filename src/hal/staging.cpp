#include "hal/staging.hpp"

#include <cstring>

#include "support/numbers.hpp"

namespace corun::detail {

void StagedCopy::add(const Copy& copy) {
  const Place& device = (upload_ ? copy.to : copy.from).place;
  const std::size_t end = pieces_.empty() ? 0 : bytes();
  const std::size_t offset = end + (flat_address(device) - end) % plan::pack_alignment;
  pieces_.push_back({(upload_ ? copy.from : copy.to).host(), device, offset, copy.bytes});
}

void StagedCopy::move(std::byte* slot, ThreadPool& thread_pool) const {
  // One thread is done with this much before others would be awake.
  constexpr std::size_t max_alone = std::size_t{512} << 10;
  constexpr std::size_t share = std::size_t{128} << 10;
  const auto move_part = [&](std::size_t first, std::size_t end) {
    auto piece = std::ranges::partition_point(
        pieces_, [&](const Piece& p) { return p.offset + p.bytes <= first; });
    for (; piece != pieces_.end() && piece->offset < end; ++piece) {
      const std::size_t from = std::max(first, piece->offset);
      const std::size_t size = std::min(end, piece->offset + piece->bytes) - from;
      std::byte* const host = piece->host + (from - piece->offset);
      upload_ ? std::memcpy(slot + from, host, size) : std::memcpy(host, slot + from, size);
    }
  };
  if (bytes() <= max_alone) return move_part(0, bytes());
  thread_pool.run(divide_up(bytes(), share),
                  [&](std::size_t index) { move_part(index * share, (index + 1) * share); });
}

}  // namespace corun::detail
