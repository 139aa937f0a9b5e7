// Keeps small job tables on the device, so that a batch that recurs needs no upload.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace corun::cuda {

/// A small batch takes about as long as the upload of its table does. A table is kept once it has
/// come again after a join, so tables that never recur hold no memory. Each has one place, by its
/// hash.
class JobTableCache {
 public:
  static constexpr std::size_t max_table_bytes = std::size_t{8} << 10;

  /// All that has been enqueued so far comes before any later work, in whichever stream.
  void note_join() { ++joins_; }

  /// Returns zeroed memory for a table, which the next two members refer to.
  std::span<std::byte> new_draft(std::size_t bytes);
  /// Returns device memory that will hold the draft when the stream's next work starts, or null.
  std::shared_ptr<void> find(std::uint32_t stream);
  /// The draft was not found, and its upload to that memory has been enqueued.
  void note_upload(const std::shared_ptr<void>& on_device, std::uint32_t stream);

 private:
  static constexpr std::size_t places = 512;

  struct Entry {
    std::size_t hash = 0;
    std::vector<std::byte> table;  ///< It is empty until the hash has come again.
    std::shared_ptr<void> on_device;
    /// These two say where its last upload is among the enqueued work.
    std::uint64_t joins = 0;
    std::uint32_t stream = 0;
  };

  std::vector<Entry> entries_;
  std::vector<std::byte> draft_;
  std::size_t hash_ = 0;
  std::uint64_t joins_ = 0;
};

}  // namespace corun::cuda
