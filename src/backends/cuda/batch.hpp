#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backends/cuda/command.hpp"
#include "backends/cuda/kernel.hpp"
#include "hal/commands.hpp"
#include "kernel/job_table.hpp"

namespace corun::cuda {

/// Many launches as one: their job table, and the launch that reads it.
class Batch {
 public:
  /// It returns nothing if there is no memory for the table. `jobs` is scratch space.
  static std::optional<Batch> make(Context& context, const detail::BatchLaunch& launches,
                                   std::vector<batch::Job>& jobs);

  /// The copy that must precede the launch.
  [[nodiscard]] Memcpy upload() const;

  /// It points into this batch.
  [[nodiscard]] Launch launch() const;

 private:
  detail::MemoryPool::Block on_host_;
  detail::MemoryPool::Block on_device_;
  std::size_t bytes_ = 0;
  batch::LaunchArguments arguments_{};
  Launch launch_{};
};

}  // namespace corun::cuda
