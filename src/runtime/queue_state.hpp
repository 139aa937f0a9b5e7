// The state behind a Queue.

#pragma once

#include <functional>
#include <memory>

#include <corun/queue.hpp>

#include "plan/schedule_cache.hpp"
#include "runtime/device_state.hpp"
#include "runtime/footprints.hpp"
#include "runtime/submission_tracker.hpp"
#include "runtime/tuner.hpp"
#include "runtime/work_builder.hpp"

namespace corun::detail {

class PlanState;
namespace check {
class Checker;
}

/// A queue: it collects a window of work, has it planned, and hands it to the back end.
class QueueState {
 public:
  /// Whether `finish` may use the caller's thread for copies, instead of a pipeline's slots.
  enum class Copying : std::uint8_t { by_caller, staged };

  QueueState(std::shared_ptr<DeviceState> device, const QueueOptions& options);
  QueueState(const QueueState&) = delete;
  QueueState& operator=(const QueueState&) = delete;
  ~QueueState();

  [[nodiscard]] const std::shared_ptr<DeviceState>& device() const { return device_; }
  [[nodiscard]] const QueueOptions& options() const { return options_; }
  [[nodiscard]] const Stats& stats() const { return stats_; }
  [[nodiscard]] bool is_checked() const { return checker_ != nullptr; }

  [[nodiscard]] double setup_us() const { return executor_->setup_us(); }

  /// These four are for an interposer, which fills the window itself, orders the queue with the
  /// program's streams, and counts what ran. A window that is checked is not observed.
  using Observer =
      std::function<void(const plan::LevelGroups&, const plan::Schedule&, const RunResult&)>;
  [[nodiscard]] Work& window() const { return builder_.work(); }
  [[nodiscard]] Executor& executor() const { return *executor_; }
  /// After this the window must be flushed or cleared before it is changed.
  const plan::LevelGroups& group_window();
  void set_observer(Observer observer) { observer_ = std::move(observer); }

  /// Throws while the queue records a plan, or is inside one of its calls.
  void require_open(const char* action) const;

  /// `add` gives one operation to the builder.
  template <class Add>
  void add(Add add) {
    if (phase_ == Phase::submitting) reject_phase("add work");
    device_->guarded([&] { add(builder_); });
    if (listener_ != nullptr && phase_ == Phase::open) announce_held_work();
    if (builder_.work().tasks.size() >= limit_) submit_window(RecordEvent::yes);
  }

  /// The caller has yet to write the arguments, so this launch must not be the one to fill a
  /// window. During a submission the window is empty, so its launch cache has no entry to match.
  ArgumentSlot add_cached_launch(const LaunchKey& key, std::span<const PlainRange> ranges) {
    if (builder_.work().tasks.size() + 1 >= limit_) return {};
    if (device_->lost() || device_->process().forked()) return {};
    return builder_.add_cached_launch(key, ranges, phase_ == Phase::open);
  }

  /// Adds the work of a function that takes a CUDA stream, or else a call of it. Returns whether
  /// the work was captured.
  bool add_capture(std::function<void(void*)> function, bool in_order, std::span<const Use> uses,
                   const CudaRuntime& runtime);

  /// Call it after a copy is added.
  void try_to_start_early();

  /// What `submit` adds, kept apart from the window and not run.
  std::shared_ptr<Work> collect(const std::function<void()>& submit);

  void run(PlanState& plan);
  void after(const TicketState& ticket);
  void after(const Handle& event);
  std::shared_ptr<TicketState> on(const Handle& stream, const std::function<void()>& submit);
  /// Like `on`, but the stream may be capturing a graph, whose work can have no ticket.
  void on_any(const Handle& stream, const std::function<void()>& submit);
  std::shared_ptr<TicketState> flush();
  void finish(Copying copying = Copying::by_caller);

 private:
  enum class Phase : std::uint8_t { open, recording, capturing, submitting };
  enum class RecordEvent : std::uint8_t { if_needed, yes };

  [[noreturn]] void reject_phase(const char* action) const;
  void require_own_api(const Handle& handle) const;

  void capture_window();
  void add_to_capture(const std::shared_ptr<Work>& work);
  void announce_held_work();
  void make_room();
  void submit_window(RecordEvent record, bool caller_waits = false);
  /// Submits a window that is too short to plan, if the back end can run it as it is. An event or a
  /// wait must follow at once.
  void try_to_submit_short(bool caller_waits);
  /// `plan` is null for a window.
  void submit(Submission submission, PlanState* plan, RecordEvent record, bool caller_waits);
  void enqueue(Submission& submission, PlanState* plan, bool caller_waits);
  plan::Fallbacks execute(Executable& executable, const plan::LevelGroups& groups,
                          const plan::Schedule& schedule, const RunHints& hints);

  std::shared_ptr<DeviceState> device_;
  QueueOptions options_;
  std::unique_ptr<Executor> executor_;
  std::shared_ptr<SubmissionTracker> tracker_;
  WorkBuilder builder_;
  Phase phase_ = Phase::open;
  std::size_t limit_;  ///< This is the window's size, or no limit while a plan is recorded.
  bool in_scope_ = false;
  bool has_warned_of_capture_ = false;
  bool has_warned_of_graph_ = false;
  void* capturing_stream_ = nullptr;
  std::vector<std::shared_ptr<Work>>
      in_graphs_;  ///< The caller's graphs may run these at any time.
  Stats stats_;
  Observer observer_;
  std::unique_ptr<check::Checker> checker_;  ///< It is null unless CORUN_CHECK is on.
  HeldWorkListener* listener_ = nullptr;     ///< This is null too unless `corun run` listens.
  std::uint32_t announced_ = 0;              ///< It has heard of this many of the window's tasks.

  FootprintResolver footprints_;
  Tuner tuner_;

  plan::HostRanges short_host_ranges_;
  plan::Planner planner_;
  plan::ScheduleCache schedule_cache_;
  plan::CachedSchedule* grouped_ = nullptr;  ///< This is what `group_window` last found.
};

}  // namespace corun::detail
