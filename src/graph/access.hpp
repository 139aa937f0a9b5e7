#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace corun::graph {

/// Two accesses to one byte conflict unless both read or both accumulate.
enum class Mode : std::uint8_t { read, write, accumulate };

/// `rows` runs of `bytes` bytes, `pitch` apart, in one flat address space.
/// It is never empty, and with several rows `pitch` is more than `bytes`.
struct Access {
  std::uint64_t begin;
  std::uint64_t bytes;
  Mode mode;
  std::uint32_t rows = 1;
  std::uint64_t pitch = 0;

  [[nodiscard]] std::uint64_t end() const { return begin + (rows - 1) * pitch + bytes; }
  bool operator==(const Access&) const = default;
};

/// What each of a sequence of tasks touches.
class Accesses {
 public:
  /// Adds to the task that is being described.
  void add(const Access& access) { all_.push_back(access); }
  /// The usual case. It is written in place, since reading back fields just stored would stall.
  void add(std::uint64_t begin, std::uint64_t bytes, Mode mode) {
    Access& access = all_.emplace_back();
    access.begin = begin;
    access.bytes = bytes;
    access.mode = mode;
  }

  /// Ends a task's description. A barrier conflicts with every other task.
  void end_task(bool barrier = false) {
    ends_.push_back(static_cast<std::uint32_t>(all_.size()));
    barriers_.push_back(barrier ? 1 : 0);
    any_barrier_ = any_barrier_ || barrier;
  }

  /// Forgets what was added since the last task ended.
  void abandon_task() { all_.resize(first(tasks())); }

  void clear() {
    all_.clear();
    ends_.clear();
    barriers_.clear();
    any_barrier_ = false;
  }

  [[nodiscard]] std::uint32_t tasks() const { return static_cast<std::uint32_t>(ends_.size()); }
  [[nodiscard]] bool is_barrier(std::uint32_t task) const { return barriers_[task] != 0; }
  [[nodiscard]] bool any_barrier() const { return any_barrier_; }
  [[nodiscard]] std::span<const Access> all() const { return all_; }

  /// Where a task's accesses start in `all()`.
  [[nodiscard]] std::uint32_t first(std::uint32_t task) const {
    return task == 0 ? 0 : ends_[task - 1];
  }

  [[nodiscard]] std::span<const Access> of(std::uint32_t task) const {
    return all().subspan(first(task), ends_[task] - first(task));
  }

  bool operator==(const Accesses&) const = default;

 private:
  std::vector<Access> all_;
  std::vector<std::uint32_t> ends_;
  std::vector<std::uint8_t> barriers_;
  bool any_barrier_ = false;
};

}  // namespace corun::graph
