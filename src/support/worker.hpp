#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

namespace corun {

/// A thread that runs jobs in the order given. It starts with its first job, and ends after its
/// last. If it may have more threads, they start when jobs have to wait, and jobs then overlap.
class Worker {
 public:
  /// `job` must not throw.
  void post(std::function<void()> job) {
    const std::scoped_lock lock{mutex_};
    if (!thread_.joinable()) thread_ = std::thread{[this] { serve(max_threads_ - 1); }};
    jobs_.push_back(std::move(job));
    changed_.notify_one();
  }

  Worker() = default;
  explicit Worker(unsigned max_threads) : max_threads_{max_threads} {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    {
      const std::scoped_lock lock{mutex_};
      stopping_ = true;
    }
    changed_.notify_all();
    if (thread_.joinable()) thread_.join();
  }

 private:
  // Starting a thread is slow, so each starts the next, and the caller of `post` only the first.
  void serve(unsigned more_threads) {
    std::thread next;
    for (;;) {
      std::unique_lock lock{mutex_};
      changed_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
      if (jobs_.empty()) break;
      const std::function<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      const bool needs_help = !jobs_.empty() && more_threads > 0 && !next.joinable();
      lock.unlock();
      try {
        if (needs_help) next = std::thread{&Worker::serve, this, more_threads - 1};
      } catch (const std::system_error&) {
        more_threads = 0;
      }
      job();
    }
    if (next.joinable()) next.join();
  }

  unsigned max_threads_ = 1;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> jobs_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace corun
