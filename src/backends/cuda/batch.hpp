#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "backends/cuda/command.hpp"
#include "backends/cuda/job_table_cache.hpp"
#include "backends/cuda/kernel.hpp"
#include "hal/commands.hpp"
#include "kernel/job_table.hpp"

namespace corun::cuda {

/// Many launches as one: their job table, and the launch that reads it.
class Batch {
 public:
  /// It returns nothing if there is no memory for the table. `jobs` is scratch space. With a
  /// cache, the batch must be enqueued next, and in that stream.
  static std::optional<Batch> make(Context& context, const detail::BatchLaunch& launches,
                                   std::vector<batch::Job>& jobs, JobTableCache* cache = nullptr,
                                   std::uint32_t stream = 0);

  /// Adds the copy that must precede the launch, unless the device has the table already.
  template <class Target>
  void upload(Target& target, std::uint32_t stream) const {
    if (!on_host_) return;
    target.add(stream,
               Memcpy{device_pointer(on_device_.get()), device_pointer(on_host_.get()), bytes_});
    if (cache_ != nullptr) cache_->note_upload(on_device_, stream);
  }

  /// It points into this batch.
  [[nodiscard]] Launch launch() const;

 private:
  detail::MemoryPool::Block on_host_;
  std::shared_ptr<void> on_device_;
  JobTableCache* cache_ = nullptr;
  std::size_t bytes_ = 0;
  batch::LaunchArguments arguments_{};
  Launch launch_{};
};

}  // namespace corun::cuda
