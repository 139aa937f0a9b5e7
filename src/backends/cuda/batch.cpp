#include "backends/cuda/batch.hpp"

#include <algorithm>

#include "backends/cuda/lowering.hpp"

namespace corun::cuda {

std::optional<Batch> Batch::make(Context& context, const detail::BatchLaunch& launches,
                                 std::vector<batch::Job>& jobs, JobTableCache* cache,
                                 std::uint32_t stream) {
  const Kernel& kernel = kernel_of(launches[0]);
  const Batched& batched = kernel.batched();
  jobs.resize(launches.size());
  std::uint64_t blocks = 0;
  std::uint32_t shared_bytes = 0;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    const detail::KernelLaunch launch = launches[i];
    const LaunchHeader& header = header_of(launch);
    jobs[i] = {{header.grid[0], header.grid[1], header.grid[2]}, launch.packed + sizeof header};
    blocks += launch.blocks;
    shared_bytes = std::max(shared_bytes, header.shared_bytes);
  }
  const std::uint32_t coarsening_factor =
      batched.why_not_coarsened.empty() && launches.coarsened()
          ? batch::choose_coarsening_factor(blocks, launches.config().resident_blocks)
          : 1;
  const batch::TableLayout layout =
      batch::lay_out(jobs, kernel.argument_bytes(), coarsening_factor);

  Batch batch;
  batch.bytes_ = layout.bytes;
  std::span<std::byte> draft;
  if (cache != nullptr && layout.bytes <= JobTableCache::max_table_bytes) {
    draft = cache->new_draft(layout.bytes);
    batch::write_table(layout, jobs, draft.data());
    batch.on_device_ = cache->find(stream);
    batch.cache_ = cache;
  }
  if (!batch.on_device_) {
    batch.on_host_ = context.pinned_memory(layout.bytes);
    // Reading it in place, across the bus, is slower than a copy even for eight jobs.
    batch.on_device_ = context.device_memory(layout.bytes);
    if (!batch.on_host_ || !batch.on_device_) return std::nullopt;
    auto* const pinned = static_cast<std::byte*>(batch.on_host_.get());
    if (draft.empty()) batch::write_table(layout, jobs, pinned);
    std::ranges::copy(draft, pinned);
  }
  batched.function.allow_shared_bytes(context, shared_bytes);
  batch.arguments_ = batch::launch_arguments(layout, device_pointer(batch.on_device_.get()));
  batch.launch_ = {.kernel = &kernel,
                   .name = kernel.name(),
                   .function = batched.function.handle,
                   .grid = {layout.real_blocks, 1, 1},
                   .block = launches[0].configured->block.threads,
                   .shared_bytes = shared_bytes,
                   .argument_bytes = sizeof batch.arguments_,
                   .is_batch = true};
  return batch;
}

Launch Batch::launch() const {
  Launch launch = launch_;
  launch.arguments = &arguments_;
  return launch;
}

}  // namespace corun::cuda
