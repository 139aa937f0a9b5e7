#include "runtime/submission_tracker.hpp"

#include <algorithm>
#include <utility>

#include "support/clock.hpp"

namespace corun::detail {
namespace {

constexpr std::size_t max_submissions = 256;
constexpr std::size_t max_spare = 4;
// Short submissions are retired many at a time, and their memory is little.
constexpr std::size_t max_short_spare = 32;
constexpr std::size_t short_tasks = 64;
constexpr std::size_t max_unseen = 64;
constexpr double us_between_questions = 100;

/// A plan's tasks are stored once, however many of its runs are in flight.
std::size_t tasks_stored(const Submission& submission) {
  return submission.reusable ? submission.work->tasks.size() : 0;
}

/// Returns the kernel of a window that has one launch at most, or null.
const ConfiguredKernel* kernel_of(const Work& window) {
  const auto launch = std::ranges::find(window.tasks, plan::Task::Kind::launch, &plan::Task::kind);
  return launch == window.tasks.end() ? nullptr : &window.kernels[launch->config];
}

/// Gives `summary` what the window holds, and one task that makes all its writes.
void summarise(Work& window, const plan::WrittenRange& written, Work& summary) {
  if (!window.held.empty()) summary.held.swap(window.held);
  for (const graph::Access& access : window.accesses.all()) {
    if (access.mode != graph::Mode::read) summary.accesses.add(access);
  }
  summary.add_task({plan::Task::Kind::copy}, written.is_everything());
}

}  // namespace

TicketState::~TicketState() {
  if (!tracker || !tracker->device().process().forked()) return;
  keep_until_exit(std::move(tracker));
  keep_until_exit(std::move(event));
}

std::shared_ptr<Work> SubmissionTracker::take_work() {
  const std::scoped_lock lock{mutex_};
  return take_spare();
}

std::shared_ptr<Work> SubmissionTracker::take_spare() {
  if (spare_.empty()) return std::make_shared<Work>();
  auto work = std::move(spare_.back());
  spare_.pop_back();
  return work;
}

void SubmissionTracker::add(Submission submission) {
  const std::scoped_lock lock{mutex_};
  tasks_in_flight_ += tasks_stored(submission);
  set_without_event(submission.done ? 0 : without_event_ + 1);
  const std::uint64_t host_calls = submission.work->host_calls.enqueued();
  in_flight_.push_back({++end_, host_calls, std::move(submission), next_ticket_});
}

bool SubmissionTracker::add_short(Work& window, std::exception_ptr failure) {
  const bool can_share = !failure && window.held.empty();
  const plan::WrittenRange written{window.input()};
  const ConfiguredKernel* const launched = kernel_of(window);
  const auto has_other_kernel = [&](const Work& summary) {
    return launched != nullptr && !summary.kernels.empty() &&
           summary.kernels[0].kernel != launched->kernel;
  };
  const std::scoped_lock lock{mutex_};
  const bool is_new = !can_share || in_flight_.empty() || !in_flight_.back().takes_short_windows ||
                      has_other_kernel(*in_flight_.back().submission.work);
  if (is_new) {
    in_flight_.push_back(
        {.submission = {.work = take_spare(), .reusable = true, .failure = std::move(failure)},
         .ticket = can_share ? nullptr : next_ticket_,
         .written = written});
  }
  Entry& entry = in_flight_.back();
  Work& summary = *entry.submission.work;
  entry.position = ++end_;
  entry.submission.done.reset();
  entry.written->add(written);
  if (launched != nullptr && summary.kernels.empty()) summary.kernels.push_back(*launched);
  summarise(window, written, summary);
  entry.takes_short_windows = can_share && summary.tasks.size() < short_tasks;
  ++tasks_in_flight_;
  set_without_event(without_event_ + 1);
  return is_new;
}

bool SubmissionTracker::idle() const {
  const std::scoped_lock lock{mutex_};
  return in_flight_.empty();
}

void SubmissionTracker::note_foreign_wait() {
  const std::scoped_lock lock{mutex_};
  after_foreign_wait_ = end_ + 1;
}

bool SubmissionTracker::may_change_sources(const plan::HostRanges& ranges) const {
  const std::scoped_lock lock{mutex_};
  return after_foreign_wait_ > retired_ || std::ranges::any_of(in_flight_, [&](const Entry& entry) {
           const Work& work = *entry.submission.work;
           if (!entry.written) entry.written.emplace(work.input());
           return ranges.may_overlap(*entry.written) && ranges.sources_depend_on(work.input());
         });
}

std::shared_ptr<TicketState> SubmissionTracker::close_ticket(std::shared_ptr<Event> event) {
  auto ticket = std::make_shared<TicketState>();
  const std::scoped_lock lock{mutex_};
  if (without_event_ > 0 && !in_flight_.empty()) in_flight_.back().submission.done = event;
  set_without_event(0);
  ticket.swap(next_ticket_);
  ticket->tracker = shared_from_this();
  ticket->position = end_;
  ticket->event = std::move(event);
  return ticket;
}

// Asking the driver costs about as much as a launch. So it is not done at every one of many short
// submissions, and then the first question is about a late one, whose answer may cover the rest.
void SubmissionTracker::make_room(std::size_t max_tasks) {
  constexpr std::size_t probably_running = 2;
  std::unique_lock lock{mutex_};
  if (in_flight_.empty()) return;
  const auto is_full = [&] {
    return tasks_in_flight_ > max_tasks || in_flight_.size() >= max_submissions;
  };
  const double now = now_us();
  if (now - asked_us_ >= us_between_questions) {
    asked_us_ = now;
    const bool many = in_flight_.size() > probably_running + 1;
    if (!many || !retire_next(lock, in_flight_.size() - probably_running - 1, false)) {
      while (retire_next(lock, 0, false)) {
      }
    }
  }
  while (is_full() && retire_next(lock, 0, true)) {
  }
}

bool SubmissionTracker::retire_next(std::unique_lock<std::mutex>& lock, std::size_t first,
                                    bool wait) {
  const auto next =
      std::find_if(in_flight_.begin() + static_cast<std::ptrdiff_t>(first), in_flight_.end(),
                   [](const Entry& entry) { return entry.submission.done != nullptr; });
  if (next == in_flight_.end()) return false;
  const Position position = next->position;
  std::shared_ptr<Event> event = next->submission.done;
  lock.unlock();

  bool reached = false;
  std::exception_ptr failure;
  try {
    if (wait) event->wait();
    reached = wait || event->reached();
  } catch (const Error& error) {
    if (error.code() == Error::Code::device_lost) throw;
    failure = std::current_exception();
  }
  event.reset();
  if (reached) retire(position);

  lock.lock();
  // The caller's work must go on its way, or it would be held still when `finish` has thrown.
  if (failure && !in_flight_.empty() && !in_flight_.back().submission.failure) {
    Entry& last = in_flight_.back();
    last.submission.failure = failure;
    last.takes_short_windows = false;
    if (!last.ticket) last.ticket = next_ticket_;
  }
  return reached;
}

void SubmissionTracker::retire(Position position) {
  for (;;) {
    std::unique_lock lock{mutex_};
    if (in_flight_.empty()) set_without_event(0);
    if (in_flight_.empty() || in_flight_.front().position > position) return;
    Entry entry = std::move(in_flight_.front());
    in_flight_.pop_front();
    retired_ = entry.position;
    tasks_in_flight_ -= tasks_stored(entry.submission);
    note_failure(entry);
    lock.unlock();
    release(entry.submission);
  }
}

void SubmissionTracker::note_failure(Entry& entry) {
  std::exception_ptr failure = entry.submission.work->host_calls.take_failure(entry.host_calls);
  if (entry.submission.failure) failure = std::exchange(entry.submission.failure, nullptr);
  if (!failure) return;
  if (entry.ticket && !entry.ticket->failure) entry.ticket->failure = failure;
  if (unseen_.size() == max_unseen) unseen_.pop_back();
  unseen_.push_back({entry.position, failure});
}

// Runs the user's destructors, so no lock is held.
void SubmissionTracker::release(Submission& submission) {
  if (submission.trial) submission.trial->end_at(*submission.done);
  if (submission.sample) std::exchange(submission.sample, nullptr)->report();
  submission.executable.reset();
  submission.prepared.reset();
  if (!submission.reusable) return;
  submission.work->clear();
  const bool is_short = submission.work->tasks.capacity() <= short_tasks;
  const std::scoped_lock lock{mutex_};
  if (spare_.size() < (is_short ? max_short_spare : max_spare))
    spare_.push_back(std::move(submission.work));
}

void SubmissionTracker::report(Position position, const TicketState* ticket) {
  const std::scoped_lock lock{mutex_};
  for (Entry& entry : in_flight_) {
    if (entry.position > position) break;
    note_failure(entry);
  }
  std::exception_ptr first;
  for (; !unseen_.empty() && unseen_.front().position <= position; unseen_.pop_front()) {
    if (!first) first = unseen_.front().failure;
  }
  // `finish` has reported these, so the next ticket starts clean.
  if (ticket == nullptr) next_ticket_->failure = nullptr;
  if (!first && ticket != nullptr) first = ticket->failure;
  try {
    if (first) std::rethrow_exception(first);
  } catch (const Error& error) {
    if (error.code() == Error::Code::device_lost) device_->check_alive();  // It names the kernels.
    throw;
  }
}

void SubmissionTracker::name_kernels_in_flight(std::set<std::string>& names) const {
  const std::scoped_lock lock{mutex_};
  for (const Entry& entry : in_flight_) {
    for (const auto& configured : entry.submission.work->kernels) {
      names.insert(configured.kernel->name());
    }
  }
}

}  // namespace corun::detail
