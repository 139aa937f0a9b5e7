#include "backends/cuda/batch.hpp"

#include <algorithm>

namespace corun::cuda {
namespace {

// Reading a table across the bus delays each block by a few microseconds, and a copy delays the
// launch by about as much. So a batch that runs once, in one wave, is better off without the copy.
bool reads_in_place(const ptx::TableLayout& layout, std::uint64_t resident_blocks) {
  constexpr std::size_t most_bytes = 16384;
  return layout.real_blocks <= resident_blocks && layout.bytes <= most_bytes;
}

}  // namespace

std::optional<Batch> Batch::make(Context& context, const Request& request,
                                 std::vector<ptx::Job>& jobs) {
  const detail::Work& work = request.work;
  const plan::Task& first = work.tasks[request.tasks.front()];
  const Kernel& kernel = kernel_of(work, first);
  const Batched& batched = kernel.batched();
  const std::uint64_t resident_blocks = work.families[first.family].resident_blocks;

  jobs.resize(request.tasks.size());
  std::uint64_t blocks = 0;
  std::uint32_t shared_bytes = 0;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    const plan::Task& task = work.tasks[request.tasks[i]];
    const auto record = work.details.read<LaunchRecord>(task.detail);
    jobs[i] = {{record.grid[0], record.grid[1], record.grid[2]},
               work.details.at(task.detail + sizeof record)};
    blocks += task.size;
    shared_bytes = std::max(shared_bytes, record.shared_bytes);
  }
  const std::uint32_t run_length =
      batched.runs && request.runs ? ptx::choose_run_length(blocks, resident_blocks) : 1;
  const ptx::TableLayout layout = ptx::lay_out(jobs, kernel.argument_bytes(), run_length);

  Batch batch;
  batch.bytes_ = layout.bytes;
  batch.on_host_ = context.pinned_memory(layout.bytes);
  void* table = batch.on_host_.get();
  if (table != nullptr && (request.replayed || !reads_in_place(layout, resident_blocks))) {
    batch.on_device_ = context.device_memory(layout.bytes);
    table = batch.on_device_.get();
  }
  if (table == nullptr) return std::nullopt;

  ptx::write_table(layout, jobs, static_cast<std::byte*>(batch.on_host_.get()));
  batched.function.allow_shared_bytes(context, shared_bytes);
  batch.arguments_ = ptx::launch_arguments(layout, device_pointer(table));
  batch.launch_ = {.name = kernel.name(),
                   .function = batched.function.handle,
                   .grid = {layout.real_blocks, 1, 1},
                   .block = work.launchers[first.family].block.threads,
                   .shared_bytes = shared_bytes,
                   .argument_bytes = sizeof batch.arguments_};
  return batch;
}

std::optional<Transfer> Batch::upload() const {
  if (!on_device_) return std::nullopt;
  return Transfer{device_pointer(on_device_.get()), device_pointer(on_host_.get()), bytes_};
}

Launch Batch::launch() const {
  Launch launch = launch_;
  launch.arguments = &arguments_;
  return launch;
}

}  // namespace corun::cuda
