// What the interposer knows about the streams of one context.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "hal/backend.hpp"
#include "tools/run/cuda/driver.hpp"

namespace corun::run::cuda {

/// One of the program's streams.
struct Stream {
  CUstream handle;
  bool is_blocking;  ///< It keeps its order with the legacy default stream.
  /// This is empty unless work would lose something of the stream's by running elsewhere.
  std::string_view why_not_held;
  bool is_reusable = false;  ///< Once it is idle, it cannot be told from a new one.
  bool is_live = true;       ///< The program has not destroyed it.

  /// It has had work of its own since the shared queue last waited for it.
  bool needs_join = false;
  /// Some of that work may be unfinished, and may depend on what the program has yet to do.
  bool may_wait = false;
  std::uint64_t follows_window = 0;  ///< Its next work comes after this planned window.

  /// This ends the last planned window with work of its own, until the stream follows that.
  std::shared_ptr<detail::Event> planned_end;
  /// It follows a planned window only in case a call that is not understood gave it work.
  bool follows_unasked = false;
  /// If it came from the pool and has had no work since, this counts the unknown calls until then.
  std::optional<std::uint64_t> unused_since;

  /// These two number the last window that held any of its work, and any that may wait.
  std::uint64_t held_in = 0;
  std::uint64_t waiting_held_in = 0;
  /// While a window is issued, this is the stream's place in that window's list.
  std::uint32_t index = 0;

  [[nodiscard]] bool is_legacy() const { return handle == CU_STREAM_LEGACY; }
};

/// The streams of one context, their order with the shared queue, and the pool of destroyed ones.
///
/// A planned window runs on the shared queue, in another order than the program's. It is issued
/// only while no work in the context may wait, and all later work follows it. So it cannot be held
/// up by anything that comes later, and no other work can see it half done.
class StreamTable {
 public:
  StreamTable() { clear(); }

  /// It returns null for a stream that is not the context's, and for a per-thread default stream.
  Stream* find(CUstream handle) {
    if (last_found_ == nullptr || last_found_->handle != handle) last_found_ = look_up(handle);
    return last_found_ != nullptr && last_found_->is_live ? last_found_ : nullptr;
  }
  /// This form changes nothing, and also finds a stream that is in the pool.
  Stream* look_up(CUstream handle);
  void add(const Stream& stream);
  void remove(const Stream& stream);
  /// Forgets all streams, because the context has ended.
  void clear();

  /// Call these before work is put in one stream, or in any.
  void prepare(Stream& stream, bool may_wait);
  void prepare_all();
  /// Prepares a stream for whatever launches come next, so that those need no lock. That lasts
  /// until `cancel_prepare_ahead`, which must precede any command that is held.
  void prepare_ahead(Stream& stream);
  void cancel_prepare_ahead() {
    if (prepared_ahead_ != nullptr) prepared_ahead_ = nullptr;
  }
  /// Counts a call as in progress if its stream is prepared ahead, and returns whether it is. It
  /// needs no lock. The second look follows the count, so a thread that cancels and then reads the
  /// count either sees this call or has stopped it.
  bool begin_prepared_call(CUstream handle) {
    if (prepared_ahead_ != handle) return false;
    ++calls_in_progress;
    if (prepared_ahead_ == handle) return true;
    --calls_in_progress;
    return false;
  }
  /// Call these before the host waits for a stream, or queries it.
  void prepare_wait(Stream& stream);
  void prepare_query(Stream& stream);
  /// Whether the stream came from the pool, so that all its work is an earlier owner's.
  [[nodiscard]] bool is_unused(const Stream& stream) const {
    return stream.unused_since == unknown_calls_;
  }
  /// Waits on the host for the last planned window.
  void wait_for_window();
  /// All planned windows have ended, or the shared queue is about to be destroyed.
  void forget_windows();

  /// Whether no unfinished work in the context may wait. It asks the driver where it has to.
  bool is_quiet();
  /// These two come before and after a planned window with the work of `members`.
  void join(std::span<Stream* const> members, detail::Executor& shared);
  void note_window(std::span<Stream* const> members, detail::Executor& shared,
                   std::shared_ptr<detail::Event> end);

  void give_to_pool(Stream& stream);
  [[nodiscard]] bool pool_needs_trimming() const;
  /// `window` numbers the one that is being filled, and all earlier ones must have been issued.
  void trim_pool(std::uint64_t window);
  Stream* take_from_pool(bool is_blocking, std::uint64_t window);

  /// While a call is between its `prepare` and its return, an idle stream may be about to get work.
  std::atomic<unsigned> calls_in_progress = 0;
  unsigned calls_to_ignore = 0;  ///< The caller knows that this many of them have enqueued nothing.

  /// Asks the driver whether all that was put in the stream itself is done, and notes the answer.
  bool is_idle(Stream& stream);

 private:
  bool window_is_done();
  void follow_window(Stream& stream);
  void spread_unknown_work();

  std::unordered_map<CUstream, Stream> streams_;
  Stream* last_found_ = nullptr;
  std::atomic<CUstream> prepared_ahead_ = nullptr;
  std::vector<Stream*> pool_;  ///< The stream that was destroyed last is at the back.
  bool any_may_wait_ = false;
  bool all_may_wait_ = true;  ///< This stands for setting the flags of every stream.

  std::uint64_t unknown_calls_ = 0;
  std::uint64_t windows_ = 0;
  std::shared_ptr<detail::Event> window_end_;  ///< It is null once the window is known to be done.
  detail::Executor* shared_ = nullptr;
};

}  // namespace corun::run::cuda
