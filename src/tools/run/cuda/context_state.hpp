// Holds the program's commands in one CUDA context.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "tools/run/cuda/issuer.hpp"
#include "tools/run/cuda/kernel_table.hpp"
#include "tools/run/cuda/pageable_copier.hpp"
#include "tools/run/cuda/stream_table.hpp"
#include "tools/run/cuda/synchronous_loop.hpp"
#include "tools/run/cuda/window.hpp"
#include "tools/run/cuda/window_policy.hpp"
#include "tools/run/hold_policy.hpp"
#include "tools/run/mutex.hpp"

namespace corun::run::cuda {

/// What a call that passes through does to its stream.
struct StreamUse {
  CUstream stream;
  enum class Kind : std::uint8_t { enqueues, waits, queries } kind = Kind::enqueues;
  bool may_wait = false;   ///< Its work could depend on what the host or another stream does later.
  bool ends_burst = true;  ///< It is false for a command of a kind that can be held.
};

/// The interposer's state for one context. Any thread may call any member, and none throws.
///
/// It has two locks, so that the program can go on adding commands while the deadline's thread
/// issues earlier ones. The first is for issuing, and for all that calls the driver. The second is
/// for the open window and the policy. The tables change only under both. A stream enters or
/// leaves the pool under the first alone, because the program may not be using it meanwhile.
class ContextState {
 public:
  /// What became of a launch.
  struct Verdict {
    std::string_view why_not_held;  ///< This is empty if it is held.
    StreamUse use;                  ///< If it is not, it is to pass through like this.
    bool is_known = false;          ///< The driver has accepted one like it.
    bool was_prepared_ahead = false;
  };

  explicit ContextState(Histories& histories);

  /// The context that this state is for, or null if it is free for another.
  std::atomic<CUcontext> handle = nullptr;

  Verdict hold(const LaunchCall& call);
  /// These two return false unless the command is held.
  bool hold(const detail::Copy& copy, CUstream stream);
  bool hold(const detail::Fill& fill, CUstream stream);
  /// The driver has accepted a launch that was not held.
  void note_passed(const LaunchCall& call, const Verdict& verdict);

  /// Returns whether a launch continues a `SynchronousLoop`, and may go to the driver at once. If
  /// so, `end_call` must follow it, and then `note_synchronous_launch` if the driver accepts it.
  bool begin_synchronous_launch(CUstream stream) {
    return loop_.expects_launch() && streams_.begin_prepared_call(stream);
  }
  void note_synchronous_launch(const LaunchCall& call);

  /// Each of these issues the held commands before a call. `end_call` must follow the call, unless
  /// its use of a stream enqueues nothing. The first returns false, and does nothing, if the stream
  /// is not known.
  bool begin_call(const StreamUse& use);
  void begin_unknown_call(bool enqueues);
  void end_call() { --streams_.calls_in_progress; }
  /// Whether all the stream's work is that of an earlier owner, who gave it to the pool.
  bool is_unused(CUstream stream);
  /// Issues the held commands, and perhaps waits for those that have left their streams.
  void flush(bool waits = false);

  /// The program has waited since `began_us`. Returns the error of held work that did not run.
  CUresult note_wait(double began_us);
  /// After an error the next launch passes through, so that it fails if the error is sticky.
  void note_error() { has_failed_ = true; }

  /// Does a large copy of pageable memory, between `begin_call` and `end_call`. It returns nothing
  /// if the driver is to do it.
  std::optional<CUresult> stage(CUdeviceptr to, CUdeviceptr from, std::size_t bytes,
                                CUstream stream, bool is_async);

  /// It returns null if the pool has no such stream.
  CUstream reuse_stream(unsigned flags);
  void add_stream(CUstream stream, unsigned flags, int priority);
  /// It returns nothing if the stream is not this context's.
  std::optional<CUresult> destroy_stream(CUstream stream);
  /// The stream is no longer like a new one. With a reason, its work is no longer held.
  void mark_stream(CUstream stream, std::string_view why_not_held = {});

  /// Launches of kernels of that name may now be invalid if they have more dynamic shared memory.
  void revalidate_beyond(std::uint64_t name_hash, std::uint32_t shared_bytes);
  /// Any launch may now be invalid.
  void revalidate_all();
  void unload(const Image* image);
  /// Makes a call that destroys the context, or else one that ends it if it is a primary context
  /// and is reset or released for the last time.
  CUresult end(bool is_destroyed, const std::function<CUresult()>& call);
  [[nodiscard]] CUdevice device() const { return device_; }
  /// Takes the state for the thread's current context.
  void open(CUcontext context);

  /// The deadline's thread calls this. It returns whether there is anything to come back for.
  bool tick();

 private:
  class IssueLock;
  class Exclusive;

  [[nodiscard]] std::string_view why_not_held(const LaunchCall& call, const LaunchConfig* config,
                                              const Stream* stream) const;
  /// Whether the range is all in one allocation of device memory, of this context or of its pools.
  [[nodiscard]] bool owns(CUdeviceptr address, std::size_t bytes) const;
  bool append(const LaunchCall& call, LaunchConfig& config, Stream& stream);
  template <class Detail>
  bool hold_transfer(plan::Task::Kind kind, const Detail& detail, CUstream stream);
  void note_held(std::unique_lock<Mutex>& lock, Stream& stream, bool may_wait);

  /// These need the first lock.
  const std::shared_ptr<backend::Context>& context();
  void prepare_to_hold();
  void follow_loop(const Verdict& verdict);
  void issue(IssueCause cause, bool ends_burst);
  void count_pooled_streams();
  template <class Action>
  void guarded(Action action);
  void release();

  Mutex issue_mutex_;
  std::shared_ptr<backend::Context> context_;
  std::optional<Issuer> issuer_;
  Window issuing_;
  std::atomic<bool> is_preparing_ = false;  ///< A kernel may be under analysis.
  /// Streams that come from the pool while a window is open are counted when it is issued.
  std::uint64_t streams_to_count_ = 0;

  Mutex hold_mutex_;
  Window window_;
  std::uint64_t window_number_ = 1;
  bool is_paused_ = false;
  std::size_t size_at_last_tick_ = 0;
  unsigned ticks_held_ = 0;
  unsigned ticks_idle_ = 0;
  HoldPolicy policy_;
  WindowPolicy window_policy_{policy_};

  StreamTable streams_;
  KernelTable kernels_;
  std::array<std::size_t, 3> largest_grid_{};

  std::mutex copier_mutex_;  ///< It is taken before the others.
  std::optional<PageableCopier> copier_;

  std::atomic<CUdevice> device_ = 0;
  unsigned long long id_ = 0;
  SynchronousLoop loop_;
  std::atomic<bool> has_held_ = false;
  std::atomic<bool> expects_transfers_ = false;
  std::atomic<bool> has_failed_ = false;
  std::atomic<CUresult> deferred_error_ = CUDA_SUCCESS;
};

}  // namespace corun::run::cuda
