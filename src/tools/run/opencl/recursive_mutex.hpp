// The interposer's lock, which a program takes several times for each launch.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <ctime>
#include <thread>

#include "support/scoped.hpp"

namespace corun::run::opencl {

/// A recursive mutex that costs one atomic read-modify-write, where the standard one costs two.
/// Without the second, `unlock` can miss a thread that is just beginning to wait, so a waiting
/// thread also tries again at short intervals.
class RecursiveMutex {
 public:
  [[gnu::always_inline]] void lock() {
    const std::thread::id self = std::this_thread::get_id();
    if (owner_.load(std::memory_order_relaxed) == self) {
      ++depth_;
      return;
    }
    if (is_locked_.exchange(true, std::memory_order_acquire)) wait_and_lock();
    owner_.store(self, std::memory_order_relaxed);
  }

  [[gnu::always_inline]] void unlock() {
    if (depth_ > 0) {
      --depth_;
      return;
    }
    owner_.store({}, std::memory_order_relaxed);
    is_locked_.store(false, std::memory_order_release);
    if (has_waiters_.load(std::memory_order_relaxed) != 0) wake_waiters();
  }

 private:
  [[gnu::cold, gnu::noinline]] void wait_and_lock() {
    constexpr timespec interval{.tv_sec = 0, .tv_nsec = 500'000};
    const Scoped keep_errno{errno, 0};
    for (;;) {
      has_waiters_ = 1;
      if (!is_locked_.exchange(true)) return;
      syscall(SYS_futex, &has_waiters_, FUTEX_WAIT_PRIVATE, 1, &interval);
    }
  }

  [[gnu::cold, gnu::noinline]] void wake_waiters() {
    has_waiters_ = 0;
    syscall(SYS_futex, &has_waiters_, FUTEX_WAKE_PRIVATE, INT_MAX);
  }

  std::atomic<bool> is_locked_ = false;
  std::atomic<std::uint32_t> has_waiters_ = 0;
  std::atomic<std::thread::id> owner_;
  unsigned depth_ = 0;  ///< The owner has locked it this many times after the first.
};

}  // namespace corun::run::opencl
