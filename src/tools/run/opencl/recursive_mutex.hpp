// The OpenCL interposer's lock, which a callback from inside the driver may take again.
#pragma once

#include <atomic>
#include <thread>

#include "tools/run/mutex.hpp"

namespace corun::run::opencl {

/// A Mutex that its owner may lock again.
class RecursiveMutex {
 public:
  [[gnu::always_inline]] void lock() {
    const std::thread::id self = std::this_thread::get_id();
    if (owner_.load(std::memory_order_relaxed) == self) {
      ++depth_;
      return;
    }
    mutex_.lock();
    owner_.store(self, std::memory_order_relaxed);
  }

  [[gnu::always_inline]] void unlock() {
    if (depth_ > 0) {
      --depth_;
      return;
    }
    owner_.store({}, std::memory_order_relaxed);
    mutex_.unlock();
  }

 private:
  Mutex mutex_;
  std::atomic<std::thread::id> owner_;
  unsigned depth_ = 0;  ///< The owner has locked it this many times after the first.
};

}  // namespace corun::run::opencl
