// Recognises a program that waits after every launch.
#pragma once

#include <atomic>
#include <cstdint>

namespace corun::run::cuda {

/// In a loop that waits after every launch, the device is idle from each wait until the next
/// launch, so all that the hooks do in between adds to the program's time. Once such a loop is
/// recognised, each launch's stream is prepared ahead, while the launch before it runs.
///
/// This is only a hint. Any thread may call any member, and a race can only miscount.
class SynchronousLoop {
 public:
  /// Whether the program has waited since its last launch.
  [[nodiscard]] bool expects_launch() const { return last_call() == Call::wait; }

  /// A launch has passed through. Returns whether the next one's stream should be prepared ahead.
  bool note_launch(bool was_prepared_ahead) {
    const std::uint64_t turns = expects_launch() ? turns_.load(std::memory_order_relaxed) + 1 : 0;
    turns_.store(turns, std::memory_order_relaxed);
    note(was_prepared_ahead ? Call::prepared_launch : Call::other);
    return turns >= min_turns;
  }

  /// Returns whether the wait follows a launch that was prepared ahead, which no policy has seen.
  bool note_wait() {
    const bool follows_prepared_launch = last_call() == Call::prepared_launch;
    note(Call::wait);
    return follows_prepared_launch;
  }

  void note_held() {
    turns_.store(0, std::memory_order_relaxed);
    note(Call::other);
  }

 private:
  enum class Call : std::uint8_t { other, prepared_launch, wait };

  // A burst that follows the loop has its first launch passed through, so a few turns are no
  // reason.
  static constexpr std::uint64_t min_turns = 32;

  [[nodiscard]] Call last_call() const { return last_call_.load(std::memory_order_relaxed); }
  void note(Call call) { last_call_.store(call, std::memory_order_relaxed); }

  std::atomic<Call> last_call_ = Call::other;
  std::atomic<std::uint64_t> turns_ = 0;
};

}  // namespace corun::run::cuda
