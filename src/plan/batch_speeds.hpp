#pragma once

#include <cstdint>
#include <mutex>

#include "plan/level_groups.hpp"
#include "support/lru_cache.hpp"

namespace corun::plan {

/// Whether one kernel's batches are slower than its launches, as timed samples have shown. Unlike a
/// Tuning, it does not need whole windows to recur. It is safe for several threads.
class BatchSpeeds {
 public:
  /// Launches of one block shape and about one size.
  using Key = std::uint64_t;

  struct Advice {
    bool slower;
    bool wants_sample;  ///< If so, it waits for `record` or `cancel` before it wants another.
  };

  /// The times of some launches as a batch, and of a few others one after another.
  struct Sample {
    struct Times {
      double events_us;   ///< This is the time between the events before and after them.
      double enqueue_us;  ///< The host took this long to give them to the driver.
    };
    std::uint32_t batched_launches;
    Times batch;
    Times separate;
    double scale;           ///< This many times as much work was batched as was separate.
    double launch_us;       ///< No launch costs the host less.
    bool is_noisy = false;  ///< It cannot show by itself that a batch is slower.
  };

  static Key key_of(const KernelConfig& config, const Group& group);

  /// Call it once for each window that could batch `launches` of them. A kernel that is
  /// `may_be_slower` counts as slower until a sample says otherwise.
  Advice advise(Key key, std::uint32_t launches, bool may_be_slower, bool can_sample);

  void record(Key key, const Sample& sample);
  void cancel(Key key);

 private:
  struct Entry {
    bool measured = false;
    bool slower = false;
    bool sampling = false;
    unsigned windows = 0;     ///< This counts the windows since the last sample.
    double launches_due = 0;  ///< While it is slower, how many more go before the next sample.
    double patience = 1;
    unsigned noisy_losses = 0;  ///< Batches have lost this many noisy samples in a row.
  };

  Entry& entry_of(Key key);

  std::mutex mutex_;
  LruCache<Key, Entry> entries_{128};
};

}  // namespace corun::plan
