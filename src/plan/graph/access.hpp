// The memory that tasks read and write.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

namespace corun::graph {

/// Two accesses to one byte conflict unless both read or both accumulate.
// NOLINTNEXTLINE(performance-enum-size): it leaves an Access no padding
enum class Mode : std::uint32_t { read, write, accumulate };

/// `rows` runs of `bytes` bytes, `pitch` apart, in one flat address space.
/// It is never empty, and with several rows `pitch` is more than `bytes`.
struct Access {
  std::uint64_t begin;
  std::uint64_t bytes;
  Mode mode;
  std::uint32_t rows = 1;
  std::uint64_t pitch = 0;

  [[nodiscard]] std::uint64_t end() const { return begin + (rows - 1) * pitch + bytes; }
};

/// What each of a sequence of tasks touches.
class Accesses {
 public:
  /// Adds to the task that is being described.
  void add(const Access& access) { *extend(1) = access; }
  /// Adds `count` at once, which the caller then writes.
  Access* extend(std::size_t count) {
    if (size_ + count > storage_.size()) grow(count);
    size_ += count;
    return storage_.data() + size_ - count;
  }

  /// Ends a task's description. A barrier conflicts with every other task.
  [[gnu::always_inline]] void end_task(bool barrier = false) {
    if (barrier) add_barrier();
    // GCC inlines `push_back` for a named value, and not for a temporary.
    const auto end = static_cast<std::uint32_t>(size_);
    ends_.push_back(end);
  }

  /// Forgets what was added since the last task ended.
  void abandon_task() { size_ = first(tasks()); }

  void clear() {
    size_ = 0;
    ends_.clear();
    barriers_.clear();
  }

  [[nodiscard]] std::uint32_t tasks() const { return static_cast<std::uint32_t>(ends_.size()); }
  [[nodiscard]] bool is_barrier(std::uint32_t task) const {
    return std::ranges::binary_search(barriers_, task);
  }
  [[nodiscard]] bool any_barrier() const { return !barriers_.empty(); }
  [[nodiscard]] std::span<const Access> all() const { return {storage_.data(), size_}; }

  /// Returns where a task's accesses start in `all()`.
  [[nodiscard]] std::uint32_t first(std::uint32_t task) const {
    return task == 0 ? 0 : ends_[task - 1];
  }

  [[nodiscard]] std::span<const Access> of(std::uint32_t task) const {
    return all().subspan(first(task), ends_[task] - first(task));
  }

  /// Copies `other` without its spare capacity.
  void assign(const Accesses& other) {
    clear();
    std::ranges::copy(other.all(), extend(other.size_));
    ends_ = other.ends_;
    barriers_ = other.barriers_;
  }

  bool operator==(const Accesses& other) const {
    static_assert(std::has_unique_object_representations_v<Access>);
    return size_ == other.size_ && ends_ == other.ends_ && barriers_ == other.barriers_ &&
           (size_ == 0 || std::memcmp(all().data(), other.all().data(), all().size_bytes()) == 0);
  }

 private:
  [[gnu::noinline]] void add_barrier() { barriers_.push_back(tasks()); }
  [[gnu::noinline]] void grow(std::size_t count) { storage_.resize(2 * size_ + count); }

  std::vector<Access> storage_;  ///< Past `size_` it is room, which costs nothing to take.
  std::size_t size_ = 0;
  std::vector<std::uint32_t> ends_;
  std::vector<std::uint32_t> barriers_;
};

}  // namespace corun::graph
