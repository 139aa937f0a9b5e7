#include "tools/run/cuda/work_translator.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "backends/cuda/memory.hpp"
#include "tools/run/cuda/interposer.hpp"
#include "tools/run/cuda/program_kernel.hpp"
#include "tools/run/process.hpp"

namespace corun::run::cuda {

using TaskKind = plan::Task::Kind;

// The host can watch managed memory, so launches that use it keep their order.
WorkTranslator::WorkTranslator(detail::DeviceState& device, const backend::Context& context,
                               WindowContents& contents)
    : contents_{contents},
      footprints_{device, settings().checks,
                  [&context](std::uint64_t address, detail::Granularity unit) {
                    return Memory::at(address).is_device
                               ? backend::unaliased_memory_at(context, address, unit)
                               : detail::Allocation::Extent{};
                  }} {}

void WorkTranslator::translate(const Window& window, detail::Work& work,
                               bool has_stale_allocations) {
  add_configs(work);
  if (has_stale_allocations) {
    footprints_.forget_allocations();
    footprint_cache_.clear();
  }
  // A program that frees memory between its windows would pay for entries that it never finds.
  if (has_stale_allocations || settings().checks || shares_memory()) {
    resolve(window, work);
  } else {
    resolve_with_cache(window, work);
  }
}

void WorkTranslator::resolve(const Window& window, detail::Work& work) {
  add_tasks(window, work);
  if (shares_memory()) {
    for (Tally& tally : contents_.tallies) {
      tally.why_not =
          "other devices or processes may watch its memory, so each stream keeps its order";
    }
  } else {
    footprints_.resolve(work);
    for (const detail::BareLaunch& launch : work.bare_launches) {
      contents_.tallies[window.commands[launch.task].config->index].why_not = launch.why_unknown;
    }
  }
  work.bare_launches.clear();
  if (!settings().checks && contents_.members.size() > 1 &&
      !contents_.mixes_legacy_and_blocking()) {
    separate_streams(window, work);
  }
}

void WorkTranslator::resolve_with_cache(const Window& window, detail::Work& work) {
  key_.assign({contents_.mixes_legacy_and_blocking() ? 1U : 0U, contents_.tallies.size()});
  for (const Tally& tally : contents_.tallies) {
    const auto& [x, y, z] = tally.config->block;
    key_.insert(key_.end(),
                {tally.config->kernel->analysed()->id(), x, y, z, tally.planned_config});
  }
  for (const Window::Command& command : window.commands) {
    const std::uint64_t config = command.config != nullptr ? command.config->index : 0;
    key_.push_back(config << 32 | std::uint64_t{command.stream->index} << 8 |
                   static_cast<std::uint64_t>(command.kind));
  }
  if (const FootprintCache::Reasons* const known = footprint_cache_.restore(key_, work)) {
    for (std::size_t i = 0; i < contents_.tallies.size(); ++i)
      contents_.tallies[i].why_not = (*known)[i];
    return;
  }
  resolve(window, work);
  FootprintCache::Reasons reasons(contents_.tallies.size());
  std::ranges::transform(contents_.tallies, reasons.begin(), &Tally::why_not);
  footprint_cache_.store(key_, work, std::move(reasons));
}

void WorkTranslator::add_configs(detail::Work& work) {
  for (Tally& tally : contents_.tallies) {
    const LaunchConfig& launch = *tally.config;
    const std::shared_ptr<backend::Kernel>& kernel = launch.kernel->analysed();
    // A batch gives each block the most shared memory that any of its jobs asks for.
    const detail::BlockShape block{launch.block, std::bit_floor(launch.shared_bytes)};
    const auto same =
        std::ranges::find_if(work.kernels, [&](const detail::ConfiguredKernel& known) {
          return known.kernel == kernel && known.block == block;
        });
    tally.planned_config = static_cast<std::uint32_t>(same - work.kernels.begin());
    if (same != work.kernels.end()) continue;
    plan::KernelConfig config{kernel->name(), mix(launch.key, kernel->id()), block.count()};
    kernel->describe(block, false, config);
    work.configs.push_back(config);
    work.kernels.push_back({kernel, block});
  }
}

// A launch is a barrier until it has its footprint. So is a transfer whose memory may be reached at
// another address too.
void WorkTranslator::add_tasks(const Window& window, detail::Work& work) {
  const bool keeps_order = shares_memory();
  for (const Window::Command& command : window.commands) {
    bool is_barrier = keeps_order || command.kind == TaskKind::launch;
    const auto add_range = [&](std::uint64_t address, graph::Mode mode) {
      work.accesses.add({address, command.size, mode});
      is_barrier = is_barrier || footprints_.allocation_at(address).bytes == 0;
    };
    plan::Task task{command.kind, 0, command.size, command.detail};
    if (command.kind == TaskKind::launch) {
      task.config = contents_.tallies[command.config->index].planned_config;
      for (const graph::Access& variable : work.kernels[task.config].kernel->implicit().accesses) {
        work.accesses.add(variable);
      }
      work.bare_launches.push_back({work.accesses.tasks(), 0});
    } else if (command.kind == TaskKind::fill) {
      add_range(work.details.read<detail::Fill>(task.detail).to.at, graph::Mode::write);
    } else {
      const auto copy = work.details.read<detail::Copy>(task.detail);
      add_range(copy.to.place.at, graph::Mode::write);
      add_range(copy.from.place.at, graph::Mode::read);
    }
    work.add_task(task, is_barrier);
  }
}

// The program has not ordered its streams, so each gets a part of the address space to itself. A
// barrier then stands only in its own stream, by writing a byte that the stream's other tasks read.
// Parts that overlap can only add dependencies.
void WorkTranslator::separate_streams(const Window& window, detail::Work& work) {
  constexpr unsigned part_bits = 49;
  constexpr std::uint64_t parts = 4096;
  constexpr std::uint64_t token = std::uint64_t{1} << (part_bits - 1);
  const bool has_barriers = work.accesses.any_barrier();
  accesses_.clear();
  for (std::uint32_t task = 0; task < work.tasks.size(); ++task) {
    const std::uint64_t part = window.commands[task].stream->index % parts << part_bits;
    for (graph::Access access : work.accesses.of(task)) {
      access.begin += part;
      accesses_.add(access);
    }
    if (has_barriers) {
      accesses_.add({token + part, 1,
                     work.accesses.is_barrier(task) ? graph::Mode::write : graph::Mode::read});
    }
    accesses_.end_task();
  }
  std::swap(work.accesses, accesses_);
}

}  // namespace corun::run::cuda
