// A queue's CUDA streams, and the host's last step of a schedule.

#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "backends/cuda/command.hpp"
#include "backends/cuda/context.hpp"

namespace corun::cuda {

/// The host's last step of a schedule. A host function does it for whoever waits on the device's
/// side, but the driver's thread is slow to wake, so a thread that waits on the host does it first.
/// It is safe for several threads.
class HostCompletion {
 public:
  HostCompletion(Context& context, std::function<void()> work)
      : work_{std::move(work)}, may_start_{context.event()}, ended_{context.event()} {}

  /// The device's work before it is done.
  [[nodiscard]] CUevent may_start() const { return may_start_.get(); }
  /// The host function has returned.
  [[nodiscard]] CUevent ended() const { return ended_.get(); }

  /// Returns when the work is done, by this thread or another. `may_start` must have been reached.
  void run() {
    std::call_once(once_, work_);
    done_ = true;
  }
  /// If the work has not begun, it never will.
  void cancel() {
    std::call_once(once_, [] {});
    done_ = true;
  }
  [[nodiscard]] bool is_done() const { return done_; }

  static void host_function(void* data) {
    auto& self = *static_cast<HostCompletion*>(data);
    self.run();
    self.was_called_ = true;
  }
  /// Until then the driver has its address.
  [[nodiscard]] bool was_called() const { return was_called_; }

 private:
  std::function<void()> work_;
  PooledEvent may_start_;
  PooledEvent ended_;
  std::once_flag once_;
  std::atomic<bool> done_ = false;
  std::atomic<bool> was_called_ = false;
};

/// A queue's streams, as streams. The context must be current.
class Streams {
 public:
  explicit Streams(Context& context);
  /// Stream 0 is one of the caller's, which `borrow` can exchange for another.
  Streams(Context& context, CUstream borrowed);
  void borrow(CUstream stream) { borrowed_ = stream; }
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;
  ~Streams();

  /// Stream 0 stands in for any stream for which there was no memory.
  [[nodiscard]] CUstream operator[](std::uint32_t stream) const {
    if (stream >= streams_.size()) stream = 0;
    return stream == 0 && borrowed_ != nullptr ? borrowed_ : streams_[stream].get();
  }

  /// Stream 0, for work that must follow all that has been enqueued.
  CUstream joined();
  /// Waits on the host for all streams.
  void synchronize();

  /// Waits on the host until a step that went into the stream now could start.
  void wait_on_host(std::uint32_t stream) const;
  /// Whether all that has been enqueued is done.
  bool is_idle();
  /// Whether the legacy default stream, for which stream 0 waits, has no work left.
  bool default_stream_is_idle();

  /// The host does `work` after all that has been enqueued, and later work waits for that.
  void end_with(std::function<void()> work);
  /// It returns null if anything has been enqueued since.
  [[nodiscard]] const std::shared_ptr<HostCompletion>& last_completion() const {
    return last_completion_;
  }

  /// Puts a transfer in stream 0 ahead of the next schedule, whose other streams will not wait for
  /// it.
  void start_early(const Memcpy& transfer);
  void forget_early_start() { start_is_set_ = false; }

  void open(unsigned streams);
  void fork(unsigned streams);
  void join(unsigned streams);
  void signal(std::uint32_t step, std::uint32_t stream);
  void await(std::uint32_t step, std::uint32_t stream);

  void add(std::uint32_t stream, const Launch& launch);
  void add(std::uint32_t stream, const Memcpy& transfer);
  void add(std::uint32_t stream, const Memset& set);
  void add(std::uint32_t stream, CUhostFn function, void* data);

  void record(CUevent event, CUstream stream) const;
  void wait(CUstream stream, CUevent event) const;
  /// What goes into `later` next waits for what is in `earlier` now.
  void order(CUstream earlier, CUstream later) const;

 private:
  [[nodiscard]] bool all_blocking_streams_are_idle() const;
  /// Warns of a stream or an event for which there was no memory, and throws any other error.
  void do_without(const Error& error);

  Context& context_;
  const Driver& driver_;
  bool has_warned_ = false;
  std::vector<PooledStream> streams_;
  CUstream borrowed_ = nullptr;
  PooledStream empty_stream_;  ///< It waits for the default stream, and for nothing else.
  unsigned unjoined_ = 1;      ///< Stream 0 has yet to wait for the others below this.
  // A wait takes the event as it stands, so an event can be recorded again right after.
  PooledEvent link_;
  PooledEvent start_;  ///< The other streams fork from this event.
  bool start_is_set_ = false;
  std::vector<PooledEvent> signals_;
  std::size_t signals_used_ = 0;
  std::vector<std::pair<CUevent, std::uint32_t>> signal_of_step_;  ///< Each comes with its stream.
  /// Its host functions hold up stream 0 only if their work is not done when that needs it.
  PooledStream completion_stream_;
  /// The driver may still have the addresses of these.
  std::vector<std::shared_ptr<HostCompletion>> completions_;
  std::shared_ptr<HostCompletion> last_completion_;
};

}  // namespace corun::cuda
