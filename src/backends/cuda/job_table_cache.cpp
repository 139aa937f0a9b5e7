#include "backends/cuda/job_table_cache.hpp"

#include <functional>
#include <string_view>
#include <utility>

#include "kernel/fatbin/bytes.hpp"

namespace corun::cuda {

using fatbin::as_text;

std::span<std::byte> JobTableCache::new_draft(std::size_t bytes) {
  entries_.resize(places);
  draft_.assign(bytes, std::byte{});
  return draft_;
}

std::shared_ptr<void> JobTableCache::find(std::uint32_t stream) {
  hash_ = std::hash<std::string_view>{}(as_text(draft_));
  const Entry& entry = entries_[hash_ % places];
  const bool comes_first = entry.joins < joins_ || entry.stream == stream;
  return comes_first && as_text(entry.table) == as_text(draft_) ? entry.on_device : nullptr;
}

void JobTableCache::note_upload(const std::shared_ptr<void>& on_device, std::uint32_t stream) {
  Entry& entry = entries_[hash_ % places];
  if (entry.hash != hash_) {
    entry = {.hash = hash_, .joins = joins_};
  } else if (entry.joins < joins_) {
    entry = {hash_, std::move(draft_), on_device, joins_, stream};
  }
}

}  // namespace corun::cuda
