// Finds the interposer's record of an OpenCL object by its handle.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "support/numbers.hpp"

namespace corun::run::opencl {

/// A table from handles to records, which follows the program's reference counts. Add an object
/// after the driver makes it, and release it before the driver does, because its address is reused.
///
/// It is a hash table with linear probing, so that a look-up usually reads one cache line.
template <class Handle, class Record>
class Registry {
 public:
  /// Neither argument may be null.
  void add(Handle handle, std::shared_ptr<Record> record) {
    if (2 * size_ > mask_) grow();
    Entry& entry = entries_[slot_of(handle)];
    if (entry.handle == nullptr) {
      ++size_;
    } else {
      note_removal(entry);
    }
    entry = {handle, std::move(record), 1};
  }

  /// The handle has to be in the table.
  void replace(Handle handle, std::shared_ptr<Record> record) {
    Entry& entry = entries_[slot_of(handle)];
    note_removal(entry);
    entry.record = std::move(record);
  }

  /// The result is null for an unknown handle, and valid until the table changes.
  [[nodiscard]] const std::shared_ptr<Record>& find(Handle handle) const {
    return entries_[slot_of(handle)].record;
  }

  /// Returns a copy of what `find` does. That takes no atomic operation if the record was given
  /// back lately, and a program names the same few kernels and queues in many calls.
  [[nodiscard]] std::shared_ptr<Record> borrow(Handle handle) {
    Spare& spare = spare_of(handle);
    if (spare.record && spare.handle == handle) return std::move(spare.record);
    return find(handle);
  }

  /// Takes the copy for the next `borrow`, unless its object has been released meanwhile. The copy
  /// that this displaces is dropped at once, so that it cannot outlive its object's release.
  void give_back(Handle handle, std::shared_ptr<Record>& record) {
    if (find(handle) != record) return;
    spare_of(handle) = {handle, std::move(record)};
  }

  /// Lets `find_published` find the record, perhaps in place of another one.
  void publish(Handle handle) {
    Published& slot = published_[published_index(handle)];
    if (slot.handle.load(std::memory_order_relaxed) == handle || !find(handle)) return;
    slot.handle = nullptr;
    slot.record = find(handle).get();
    slot.handle = handle;
  }

  /// This is the one member that needs no lock. No other thread may be using the object. The result
  /// is null unless the record is published.
  [[nodiscard]] Record* find_published(Handle handle) const {
    const Published& slot = published_[published_index(handle)];
    if (handle == nullptr || slot.handle != handle) return nullptr;
    Record* const record = slot.record;
    return slot.handle == handle ? record : nullptr;  // Another may have taken the slot meanwhile.
  }

  void retain(Handle handle) {
    if (Entry& entry = entries_[slot_of(handle)]; entry.handle != nullptr) ++entry.references;
  }

  /// Returns the record if that was the last reference.
  std::shared_ptr<Record> release(Handle handle) {
    const std::size_t slot = slot_of(handle);
    Entry& entry = entries_[slot];
    if (entry.handle == nullptr || --entry.references > 0) return nullptr;
    note_removal(entry);
    std::shared_ptr<Record> record = std::move(entry.record);
    erase(slot);
    return record;
  }

  [[nodiscard]] bool empty() const { return size_ == 0; }
  /// A plain pointer to a record is valid for as long as this count stays the same.
  [[nodiscard]] std::uint64_t removals() const { return removals_; }

  template <class Visit>
  void for_each(Visit visit) const {
    for (const Entry& entry : entries_) {
      if (entry.handle != nullptr) visit(entry.handle, entry.record);
    }
  }

 private:
  struct Entry {
    Handle handle = nullptr;  ///< It is null in a free slot, and so is the record.
    std::shared_ptr<Record> record;
    std::size_t references = 0;
  };

  struct Published {
    std::atomic<Handle> handle = nullptr;
    std::atomic<Record*> record = nullptr;
  };
  static constexpr std::size_t max_published = 32;

  struct Spare {
    Handle handle = nullptr;
    std::shared_ptr<Record> record;
  };
  static constexpr std::size_t max_spares = 256;

  Spare& spare_of(Handle handle) {
    return spares_[mix(0, reinterpret_cast<std::uintptr_t>(handle)) % max_spares];
  }

  static std::size_t published_index(Handle handle) {
    return mix(0, reinterpret_cast<std::uintptr_t>(handle)) % max_published;
  }

  /// Returns the slot that has the handle, or else the free one in which it belongs.
  [[nodiscard]] std::size_t slot_of(Handle handle) const {
    std::size_t slot = mix(0, reinterpret_cast<std::uintptr_t>(handle)) & mask_;
    while (entries_[slot].handle != handle && entries_[slot].handle != nullptr) slot = next(slot);
    return slot;
  }

  [[nodiscard]] std::size_t next(std::size_t slot) const { return (slot + 1) & mask_; }

  void insert(Entry entry) {
    const std::size_t slot = slot_of(entry.handle);
    entries_[slot] = std::move(entry);
  }

  // A search stops at a free slot, so the entries that follow this one are inserted again.
  void erase(std::size_t slot) {
    entries_[slot] = {};
    --size_;
    for (slot = next(slot); entries_[slot].handle != nullptr; slot = next(slot)) {
      insert(std::exchange(entries_[slot], {}));
    }
  }

  void grow() {
    std::vector<Entry> old = std::exchange(entries_, std::vector<Entry>(2 * entries_.size()));
    mask_ = entries_.size() - 1;
    for (Entry& entry : old) {
      if (entry.handle != nullptr) insert(std::move(entry));
    }
  }

  void withdraw(Handle handle) {
    Published& slot = published_[published_index(handle)];
    if (slot.handle.load(std::memory_order_relaxed) == handle) slot.handle = nullptr;
  }

  void note_removal(const Entry& entry) {
    ++removals_;
    withdraw(entry.handle);
    if (Spare& spare = spare_of(entry.handle); spare.handle == entry.handle) spare.record.reset();
  }

  std::size_t mask_ = 7;  ///< The number of slots is a power of two, and this is one less.
  std::vector<Entry> entries_ = std::vector<Entry>(mask_ + 1);
  std::size_t size_ = 0;
  std::uint64_t removals_ = 0;
  std::array<Spare, max_spares> spares_;
  std::array<Published, max_published> published_;
};

}  // namespace corun::run::opencl
