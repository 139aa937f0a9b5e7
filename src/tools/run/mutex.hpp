// The interposers' lock, which a program takes several times for each launch.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <ctime>

#include "support/scoped.hpp"

namespace corun::run {

/// A mutex that costs one atomic read-modify-write, where the standard one costs two. Without the
/// second, `unlock` can miss a thread that is just beginning to wait, so a waiting thread also
/// tries again at short intervals.
class Mutex {
 public:
  [[gnu::always_inline]] bool try_lock() {
    return !is_locked_.exchange(true, std::memory_order_acquire);
  }

  [[gnu::always_inline]] void lock() {
    if (!try_lock()) wait_and_lock();
  }

  [[gnu::always_inline]] void unlock() {
    is_locked_.store(false, std::memory_order_release);
    if (has_waiters_.load(std::memory_order_relaxed) != 0) wake_waiters();
  }

  /// Whether another thread has been waiting for more than a moment.
  [[nodiscard]] bool is_wanted() const { return has_waiters_.load(std::memory_order_relaxed) != 0; }

 private:
  [[gnu::cold, gnu::noinline]] void wait_and_lock() {
    // The deadline's thread mostly holds it for far less time than a sleep would take.
    constexpr unsigned spins = 4000;
    for (unsigned spin = 0; spin < spins; ++spin) {
      if (!is_locked_.load(std::memory_order_relaxed) && try_lock()) return;
    }
    constexpr timespec interval{.tv_sec = 0, .tv_nsec = 500'000};
    const Scoped keep_errno{errno, 0};
    for (;;) {
      has_waiters_ = 1;
      if (!is_locked_.exchange(true)) return;
      syscall(SYS_futex, &has_waiters_, FUTEX_WAIT_PRIVATE, 1, &interval);
    }
  }

  [[gnu::cold, gnu::noinline]] void wake_waiters() {
    const Scoped keep_errno{errno, 0};
    has_waiters_ = 0;
    syscall(SYS_futex, &has_waiters_, FUTEX_WAKE_PRIVATE, INT_MAX);
  }

  std::atomic<bool> is_locked_ = false;
  std::atomic<std::uint32_t> has_waiters_ = 0;
};

}  // namespace corun::run
