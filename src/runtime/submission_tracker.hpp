// Tracks the submissions of a queue that the device has not finished.

#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "hal/backend.hpp"
#include "runtime/batch_sample.hpp"
#include "runtime/device_state.hpp"
#include "runtime/tuner.hpp"

namespace corun::detail {

class SubmissionTracker;

/// The state behind a Ticket. Its submissions have it from the start, and `flush` fills it in.
struct TicketState {
  TicketState() = default;
  TicketState(const TicketState&) = delete;
  TicketState& operator=(const TicketState&) = delete;
  /// In a forked child it destroys nothing.
  ~TicketState();

  std::shared_ptr<SubmissionTracker> tracker;
  std::uint64_t position = 0;
  std::shared_ptr<Event> event;
  /// This is the first failure among its submissions. The tracker's lock guards it.
  std::exception_ptr failure;
};

/// A window or a plan's run that the device has not finished.
struct Submission {
  std::shared_ptr<Work> work;
  bool reusable = false;  ///< `work` is a window, and can serve as another one afterwards.
  std::unique_ptr<Executable> executable;  ///< A window has this, and a plan's run has `prepared`.
  std::shared_ptr<void> prepared;
  std::shared_ptr<Event> done;  ///< An event costs time, so not every submission has one.
  std::exception_ptr failure;
  std::unique_ptr<Trial> trial;  ///< This trial ends at `done`.
  std::shared_ptr<BatchSample> sample;
};

/// A queue's submissions in flight. It releases what they hold once they are done, and keeps each
/// failure until someone has seen it. Tickets share it, so it is safe for several threads.
class SubmissionTracker : public std::enable_shared_from_this<SubmissionTracker> {
 public:
  /// A submission's number, counted from 1.
  using Position = std::uint64_t;

  explicit SubmissionTracker(std::shared_ptr<DeviceState> device) : device_{std::move(device)} {}

  [[nodiscard]] DeviceState& device() const { return *device_; }

  /// An empty Work, if possible one that has its memory already.
  std::shared_ptr<Work> take_work();

  void add(Submission submission);
  /// Adds a window that has no executable, and takes what it holds. Several in a row share an
  /// entry, unless they launch different kernels, hold something or have failed. It returns whether
  /// there is one more entry.
  bool add_short(Work& window, std::exception_ptr failure);
  /// Only the thread that adds submissions may call this.
  [[nodiscard]] Position end() const { return end_; }
  [[nodiscard]] bool idle() const;

  /// Later submissions wait for something that is not this queue's work.
  void note_foreign_wait();
  /// Whether something that the next submission waits for could change what it uploads.
  [[nodiscard]] bool may_change_sources(const plan::HostRanges& ranges) const;

  /// Gives the last submission an event, and returns the ticket for all submissions since the last
  /// one.
  std::shared_ptr<TicketState> close_ticket(std::shared_ptr<Event> event);

  /// Whether so many submissions lack an event that the next should have one.
  [[nodiscard]] bool needs_event() const { return without_event_ >= max_without_event; }

  /// Retires most of what is done, and waits while more than `max_tasks` are in flight.
  void make_room(std::size_t max_tasks);

  /// Everything up to `position` is done.
  void retire(Position position);

  /// Throws the first failure up to `position` that nobody has seen, or else that of `ticket`.
  /// It is also for when a wait has failed, so the work need not be retired.
  void report(Position position, const TicketState* ticket);

  void name_kernels_in_flight(std::set<std::string>& names) const;

 private:
  static constexpr std::size_t max_without_event = 16;

  struct Entry {
    Position position;
    std::uint64_t host_calls;  ///< This counts the host calls of its work, up to its end.
    Submission submission;
    /// It holds this tracker, so the queue retires all entries before it ends. A shared entry has
    /// none.
    std::shared_ptr<TicketState> ticket;
    mutable std::optional<plan::WrittenRange> written;  ///< The first later upload works it out.
    bool takes_short_windows = false;  ///< The next short window may share this entry.
  };
  struct Unseen {
    Position position;
    std::exception_ptr failure;
  };

  /// Retires all up to the first marked submission from index `first` on, if that is done or `wait`
  /// is set. It lets go of the lock meanwhile.
  bool retire_next(std::unique_lock<std::mutex>& lock, std::size_t first, bool wait);
  void set_without_event(std::size_t count) {
    without_event_.store(count, std::memory_order_relaxed);
  }
  /// The caller has the lock.
  std::shared_ptr<Work> take_spare();
  void note_failure(Entry& entry);
  void release(Submission& submission);

  std::shared_ptr<DeviceState> device_;
  mutable std::mutex mutex_;
  std::deque<Entry> in_flight_;
  std::size_t tasks_in_flight_ = 0;
  std::atomic<std::size_t> without_event_ = 0;  ///< It changes only under the lock.
  double asked_us_ = 0;                         ///< When `make_room` last asked what is done.
  Position end_ = 0;
  Position retired_ = 0;
  Position after_foreign_wait_ = 0;  ///< The first submission that follows the last such wait.
  std::shared_ptr<TicketState> next_ticket_ = std::make_shared<TicketState>();
  std::deque<Unseen> unseen_;
  std::vector<std::shared_ptr<Work>> spare_;
};

}  // namespace corun::detail
