#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "hal/backend.hpp"
#include "plan/batch_speeds.hpp"
#include "plan/planner.hpp"

namespace corun::detail {

/// Runs a window so that some launches of one group are timed as a batch, and a few others one
/// after another. No launch runs an extra time. It must live until the window is done.
class BatchSample {
 public:
  using Execute = std::function<void(Executable&, const plan::Schedule&)>;

  /// Marks the kernel configs whose batches are slower than their launches. Returns a sample if the
  /// kernel of one of them is due for it.
  static std::unique_ptr<BatchSample> review(Work& work, const plan::LevelGroups& level_groups,
                                             const plan::Concurrency& device);

  BatchSample(std::shared_ptr<KernelState> kernel, plan::BatchSpeeds::Key key, std::size_t group,
              const plan::Concurrency& device);
  BatchSample(const BatchSample&) = delete;
  BatchSample& operator=(const BatchSample&) = delete;
  ~BatchSample();

  /// What is not part of the sample runs as `choice` says.
  void run(Executor& executor, plan::Planner& planner, Work& work,
           const plan::LevelGroups& level_groups, plan::Choice choice, const Execute& execute);

  /// The window is done, so the kernel can be told the times.
  void report();

 private:
  enum Part : std::uint8_t { before, batched, separate, after, parts };

  void plan_parts(plan::Planner& planner, Work& work, const plan::LevelGroups& level_groups,
                  const plan::Choice& choice);

  std::shared_ptr<KernelState> kernel_;  ///< It is null once it has been told.
  plan::BatchSpeeds::Key key_;
  std::size_t group_;
  plan::Concurrency device_;
  double scale_ = 1;  ///< How many times as much work is batched as is separate.
  std::array<plan::Schedule, parts> schedules_;
  std::array<std::unique_ptr<Executable>, parts> executables_;
  std::array<std::shared_ptr<Event>, parts> starts_;
  std::array<double, parts> enqueue_us_{};  ///< The host took this long to give each to the driver.
};

}  // namespace corun::detail
