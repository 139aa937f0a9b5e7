// The OpenCL interposer's lock, which a callback from inside the driver may take again.
#pragma once

#include <atomic>

#include "tools/run/mutex.hpp"

namespace corun::run::opencl {

/// A Mutex that its owner may lock again.
class RecursiveMutex {
 public:
  [[gnu::always_inline]] void lock() {
    const void* const self = __builtin_thread_pointer();  // A thread's id would take a call.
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
    owner_.store(nullptr, std::memory_order_relaxed);
    mutex_.unlock();
  }

 private:
  Mutex mutex_;
  std::atomic<const void*> owner_ = nullptr;
  unsigned depth_ = 0;  ///< The owner has locked it this many times after the first.
};

}  // namespace corun::run::opencl
