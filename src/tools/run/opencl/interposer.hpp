// The state of the OpenCL interposer, and the two things that it can do with a command.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "support/process.hpp"
#include "support/worker.hpp"
#include "tools/run/deadline.hpp"
#include "tools/run/hold_policy.hpp"
#include "tools/run/opencl/recursive_mutex.hpp"
#include "tools/run/opencl/registry.hpp"
#include "tools/run/opencl/window.hpp"

namespace corun::run::opencl {

/// What all of OpenCL's enqueue calls have in common.
struct Command {
  cl_command_type type;
  cl_command_queue queue;
  cl_uint wait_count;
  const cl_event* waits;
  cl_event* event;
};

/// A clause that says why a command is not held. It is empty if nothing is in the way.
using Obstacle = std::string_view;

inline constexpr Obstacle unknown_buffer =
    "it takes a buffer that is invalid, or that an extension made";

/// All that the interposer knows of a process. There is one, which `Locked` gives out.
///
/// The driver runs the program's callbacks on its own threads, and they may call OpenCL. So nothing
/// waits for the program's commands while it has the lock, except under `--check`. A driver may
/// also keep events locked during a callback, as PoCL does. So while a callback is due, nothing
/// that has the lock gives the driver a command or a window's event.
class Interposer {
 public:
  Registry<cl_context, Context> contexts;
  Registry<cl_command_queue, Queue> queues;
  Registry<cl_mem, MemObject> buffers;
  Registry<cl_program, Program> programs;
  Registry<cl_kernel, Kernel> kernels;
  Registry<cl_event, Proxy> proxies;
  /// These are the program's user events that it has not set. A window behind one would hold back
  /// commands that the program never made wait, so nothing is held while there are any.
  std::set<cl_event> unset_user_events;
  /// Nothing is held while the program's event callbacks are due either. One that waits for the
  /// lock keeps a thread of the driver's, which the library may need to read the time of a trial.
  std::size_t pending_callbacks = 0;
  /// The library has made kernel objects of these programs, perhaps for an earlier build.
  std::set<cl_program> prepared_programs;
  std::uint64_t next_address = detail::first_opaque_address;
  std::uint64_t buffer_bytes = 0;
  std::atomic<std::uint64_t> buffers_made = 0;  ///< Reading it needs no lock.
  std::atomic<bool> held_last_launch = false;   ///< It is only a hint, and needs no lock.

  /// A span lasts from one wait of the program's to the next.
  std::uint64_t span = 1;
  std::uint64_t launches_on_new_buffers = 0;  ///< These are in the present span.

  /// These two are room for one launch's arguments.
  std::vector<detail::Argument> scratch_arguments;
  std::vector<detail::Use> scratch_uses;

  Interposer();

  /// It is null if nothing is held.
  [[nodiscard]] Window* window() const { return window_.get(); }
  /// The same, but for a callback that runs while a window is being issued it is that one.
  [[nodiscard]] Window* window_in_use() const { return issuing_ != nullptr ? issuing_ : window(); }

  /// If not, `issue` has nothing to do.
  [[nodiscard]] bool is_in_burst() const { return burst_length_ > 0 || window_; }

  /// Whether that window is open, and can take a command without anything being issued first.
  [[nodiscard]] bool has_room_in(std::uint64_t window) const;

  /// Whether a queue has held commands that its clFinish has not waited for, and no others but the
  /// first `passed` that went to the driver.
  [[nodiscard]] bool has_only_held_commands(const Queue& queue, std::uint64_t passed) const {
    return (queue.last_window || (window_ && queue.window == windows_)) && stop_reason_.empty() &&
           !queue.is_passing() && queue.all_passed() == passed;
  }

  /// Returns what rules out holding any command of this kind. `queue` is null if it is unknown.
  [[nodiscard]] Obstacle find_obstacle(const Command& command, const Queue* queue) const;

  /// Returns the counter that all kernels of that name share, as they do a row of the report.
  const std::shared_ptr<LaunchCounter>& counter_of(const std::string& kernel);

  /// Returns a kernel's arguments, in which a buffer that has been released is null.
  const std::vector<KernelArgument>& arguments_of(Kernel& kernel) const {
    if (kernel.buffer_removals != buffers.removals()) look_up_buffers(kernel);
    return kernel.arguments;
  }

  /// Returns what rules out a buffer for a held command of that queue, whose device is open.
  [[nodiscard]] Obstacle find_obstacle(const MemObject* buffer, const Queue& queue) const;
  /// The same, but if nothing does, the buffer gets its `memory` for that device.
  Obstacle admit_buffer(MemObject* buffer, const Queue& queue) const;

  /// Holds a valid command, unless measurement or its wait list speaks against that. `key` tells
  /// its kind. `add(window)` puts it into the library's queue, and throws if that rejects it.
  template <class Add>
  Obstacle hold(const Command& command, const std::shared_ptr<Queue>& queue, std::uint64_t key,
                Add add) {
    if (const Obstacle obstacle = consult_policy(key); !obstacle.empty()) return obstacle;
    NewProxyEvent proxy{nullptr, nullptr};
    try {
      proxy = make_proxy_event(command, *queue);
      if (const Obstacle obstacle = open_window(command, *queue); !obstacle.empty())
        return obstacle;
      add(*window_);
    } catch (const std::exception&) {
      // Without an event from the driver, or by the library's checks, it is not one to hold.
      issue();
      return "it is invalid, or its size is not a whole number of work-groups";
    }
    admit(command, queue, std::move(proxy));
    return {};
  }

  /// Returns the event for a command that is about to be held, or null if the program wants none. A
  /// callback from inside the driver may issue the open window meanwhile.
  NewProxyEvent make_proxy_event(const Command& command, Queue& queue);
  /// The program is about to release the event, which need not be a proxy.
  void release_proxy(cl_event event);
  /// From now on, proxies may reach the driver as they are. So every queue has to follow their
  /// windows, and the second function does that for one. Call both without the lock, and the first
  /// after `stop_holding`.
  static void expose_proxies(const Driver& driver);
  static void follow_exposed_windows(const Driver& driver, cl_command_queue handle);

  /// Lets `enqueue` give the driver a command ahead of the open window, which then waits for it.
  cl_int overtake(const Command& command, const std::shared_ptr<Queue>& queue, NewProxyEvent proxy,
                  const std::function<cl_int()>& enqueue);

  /// Gives all held commands to the driver, and ends the burst.
  void issue() {
    if (burst_length_ > 0) end_burst();
    if (window_) issue_window();
  }

  /// Makes a queue's next command come after the windows that took its earlier ones.
  static void rejoin(const Driver& driver, Queue& queue);
  /// Issues what is held, and rejoins every queue.
  void rejoin_all();

  /// Returns a wait list that the driver understands. Call it after `issue`.
  std::vector<cl_event> without_proxies(std::span<const cl_event> events);

  /// The program has waited for the device since `began_us`.
  void note_wait(double began_us);

  /// A kernel is being compiled, so the present span says nothing about holding.
  void note_compiling() { policy_.discard_span(); }

  /// Returns, once, the error of a window that the driver did not take, or else `status`.
  cl_int with_failure(cl_int status);

  /// From now on every command goes straight to the driver. `reason` is a clause.
  void stop_holding(const std::string& reason);

  /// Sets `queue.device`, unless the library cannot work on that device.
  void open_device(const Driver& driver, Queue& queue);
  /// Lets go of every kernel that only finished windows keep, and returns whether others are still
  /// running. Call it without the lock.
  bool retire_finished();

  /// Runs a job that calls the driver on another thread, unless the program is ending.
  void run_in_background(std::function<void()> job);
  /// Returns when the jobs so far are done. Call it without the lock.
  void wait_for_background();
  /// Issues what is held, stops holding, and waits for the compilers. A driver without threads gets
  /// no call. Call it without the lock.
  static void prepare_for_exit();

  /// Destroys the object once the lock is free, because that may run the program's callbacks.
  void discard(std::shared_ptr<void> object) { discarded_.push_back(std::move(object)); }

 private:
  friend class Locked;

  void look_up_buffers(Kernel& kernel) const;
  Obstacle consult_policy(std::uint64_t key);
  Obstacle open_window(const Command& command, Queue& queue);
  Obstacle add_wait(cl_event event, const Queue& queue);
  void admit(const Command& command, const std::shared_ptr<Queue>& queue, NewProxyEvent proxy);
  void end_burst();
  void issue_window();
  void unlock_and_destroy_discarded();
  void flush_queues(const Driver& driver) const;
  void add_proxy(const Command& command, const std::shared_ptr<Queue>& queue, NewProxyEvent event);
  /// It is null only if the driver cannot make an event, and a call that takes it then fails.
  cl_event event_behind(const Proxy& proxy);
  /// The window must have been issued.
  void complete_substitute(const std::shared_ptr<WindowEnd>& end);
  [[nodiscard]] std::vector<std::shared_ptr<Device>> open_devices() const;
  bool tick();

  Process process_;
  RecursiveMutex mutex_;
  std::vector<std::shared_ptr<void>> discarded_;

  std::map<std::string, std::shared_ptr<LaunchCounter>> counters_;

  std::unique_ptr<Window> window_;
  std::uint64_t windows_ = 0;
  Window* issuing_ = nullptr;
  bool is_overtaking_ = false;
  bool is_retiring_ = false;  ///< A thread is using the devices without the lock.
  std::string stop_reason_;
  bool has_failure_ = false;

  HoldPolicy policy_;
  std::uint32_t burst_length_ = 0;
  bool burst_is_chain_ = false;

  DeadlineTimer deadline_;
  std::atomic<std::uint64_t> held_commands_ = 0;  ///< It changes only under the lock.
  std::uint64_t held_at_last_tick_ = 0;           ///< Only the deadline's thread uses these two.
  unsigned busy_ticks_ = 0;

  std::vector<std::weak_ptr<Device>> devices_;
  Worker background_;
  std::recursive_mutex background_mutex_;  ///< A job has this while it runs.
  std::atomic<bool> is_exiting_ = false;
};

/// The interposer, for as long as this has its lock.
class Locked {
 public:
  [[gnu::always_inline]] Locked() { unlocked().mutex_.lock(); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  [[gnu::always_inline]] ~Locked() {
    if (instance->discarded_.empty()) {
      instance->mutex_.unlock();
    } else {
      instance->unlock_and_destroy_discarded();
    }
  }

  Interposer* operator->() const { return instance; }
  Interposer& operator*() const { return *instance; }

  /// This is for the few members that say that they need no lock.
  static Interposer& unlocked() { return *instance; }

  /// Makes the interposer, which is never destroyed. Call it before any hook can run.
  static void start();

 private:
  static inline Interposer* instance = nullptr;
};

/// Takes the lock until the end of the caller's statement.
inline Locked locked() { return {}; }

/// A command on its way to the driver, in its place after all that is held. Make it with the lock,
/// and call the driver without.
class Passage {
 public:
  /// With `issues` false, the caller has seen to it that nothing is held.
  Passage(Interposer& interposer, const Driver& driver, const Command& command, bool issues = true);
  Passage(const Passage&) = delete;
  Passage& operator=(const Passage&) = delete;
  ~Passage() {
    if (is_under_way_) end(*locked());
  }

  /// Notes that the driver's call has returned. The destructor does so if the caller has not.
  void end(Interposer& interposer);

  /// This is the wait list to give the driver.
  [[nodiscard]] const cl_event* waits() const {
    return replaced_.empty() ? given_ : replaced_.data();
  }

 private:
  std::shared_ptr<Queue> queue_;
  bool is_under_way_ = false;
  const cl_event* given_;
  std::vector<cl_event> replaced_;
};

/// Each of these adds the hooks of one file.
void add_command_hooks(Hooks& hooks);
void add_event_hooks(Hooks& hooks);
void add_launch_hooks(Hooks& hooks);
void add_object_hooks(Hooks& hooks);

}  // namespace corun::run::opencl
