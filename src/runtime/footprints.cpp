#include "runtime/footprints.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "support/numbers.hpp"
#include "support/text.hpp"
#include "support/warn.hpp"

namespace corun::detail {
namespace {

using Extent = Allocation::Extent;

// Memory is mapped in whole pages, so the rest of an allocation's pages is no alias of anything.
constexpr std::uint64_t page_bytes = 4096;
// No driver maps device memory this low, so a null pointer leads to none with a smaller offset.
constexpr std::uint64_t null_pointer_reach = std::uint64_t{1} << 32;

// NVIDIA's driver maps device memory in aligned blocks of 2 MiB.
constexpr unsigned mapping_bits = 21;
// Asking the driver about a mapping takes as long as placing the accesses of this many launches.
constexpr std::size_t launches_for_each_question = 16;

AllocationCache::Find guarded_find(DeviceState& device, FootprintResolver::FindMemory find,
                                   Granularity unit) {
  return [&device, find = std::move(find), unit](std::uint64_t address) {
    return device.guarded([&] { return find(address, unit); });
  };
}

bool holds(const Extent& extent, const graph::Access& access) {
  return access.begin >= extent.begin && access.end() <= extent.begin + extent.bytes;
}

Extent in_whole_pages(const Extent& extent) {
  const std::uint64_t begin = extent.begin - extent.begin % page_bytes;
  return {begin, round_up(extent.begin + extent.bytes, page_bytes) - begin};
}

graph::Access access_of(const footprint::Region& region) {
  const graph::Mode mode = region.written ? graph::Mode::write : graph::Mode::read;
  if (region.height > 1 && region.height <= UINT32_MAX && region.pitch > region.width) {
    return {region.address, region.width, mode, static_cast<std::uint32_t>(region.height),
            region.pitch};
  }
  return {region.address, (region.height - 1) * region.pitch + region.width, mode};
}

bool is_same_memory(const InferredAccess& a, const InferredAccess& b) {
  return a.access.begin == b.access.begin && a.access.bytes == b.access.bytes &&
         a.access.rows == b.access.rows && a.access.pitch == b.access.pitch &&
         a.origin == b.origin && a.whole_allocation == b.whole_allocation;
}

std::span<const std::byte> arguments_of(const Work& work, const plan::Task& task) {
  return {work.details.at(task.detail) + sizeof(LaunchHeader),
          work.kernels[task.config].kernel->layout()->argument_bytes};
}

/// Returns the pointer that a launch has at that place in its arguments.
std::uint64_t pointer_at(const Work& work, const plan::Task& task,
                         const footprint::Origin& origin) {
  const ArgumentLayout& layout = *work.kernels[task.config].kernel->layout();
  const auto bytes = arguments_of(work, task).subspan(layout.offsets[origin.index] + origin.offset);
  std::uint64_t pointer = 0;
  std::memcpy(&pointer, bytes.data(), std::min(bytes.size(), sizeof pointer));
  return pointer;
}

/// Describes an access of a footprint as if the user had declared it.
Declaration declaration_of(const Work& work, std::uint32_t task, const footprint::Origin& origin,
                           const graph::Access& access) {
  const std::uint64_t base =
      origin.is_variable ? access.begin : pointer_at(work, work.tasks[task], origin);
  const Use use{.base = {nullptr, base},
                .first = static_cast<std::ptrdiff_t>(access.begin - base),
                .bytes = access.bytes,
                .rows = access.rows,
                .pitch = access.pitch,
                .mode = access.mode == graph::Mode::read ? Mode::in : Mode::inout};
  return {.task = task,
          .argument = origin.is_variable ? 0 : origin.index + 1,
          .use = use,
          .inferred = true};
}

/// Whether the kernel's own variables, which every launch accesses as a whole, cover the access.
bool is_in_variable(const KernelState& kernel, const graph::Access& access) {
  return std::ranges::any_of(kernel.implicit().accesses, [&](const graph::Access& variable) {
    return holds({variable.begin, variable.bytes}, access) &&
           (variable.mode == graph::Mode::write || access.mode == graph::Mode::read);
  });
}

void warn_of_barrier(KernelState& kernel, std::string_view why_unknown) {
  if (!kernel.note_unknown_footprint()) return;
  warn(text("a launch of ", kernel.name(),
            " overlaps nothing, because its footprint is unknown: ", why_unknown,
            kernel.implicit().unknown ? "" : "; declare its arguments with in() and out()"));
}

}  // namespace

footprint::Footprint footprint_of(const Work& work, std::uint32_t task,
                                  const FootprintProgram& kernel,
                                  std::vector<footprint::Region>& storage) {
  if (!kernel.refusal.empty()) return {.reason = kernel.refusal};
  const plan::Task& launch = work.tasks[task];
  if (storage.size() < kernel.program.uses.size()) storage.resize(kernel.program.uses.size());
  return kernel.program.evaluate(
      {work.details.read<LaunchHeader>(launch.detail).grid,
       work.kernels[launch.config].block.threads, arguments_of(work, launch), kernel.variables},
      storage);
}

FootprintResolver::FootprintResolver(DeviceState& device, Strategy strategy, bool checked)
    : FootprintResolver{
          device, checked,
          [&device](std::uint64_t address, Granularity unit) {
            return device.backend().unaliased_memory_at(address, unit);
          },
          false, checked || (strategy != Strategy::automatic && strategy != Strategy::serial)} {}

FootprintResolver::FootprintResolver(DeviceState& device, bool checked, const FindMemory& find)
    : FootprintResolver{device, checked, find, true, false} {}

FootprintResolver::FootprintResolver(DeviceState& device, bool checked, const FindMemory& find,
                                     bool sees_frees, bool waits)
    : device_{&device},
      sees_frees_{sees_frees},
      waits_{waits},
      checked_{checked},
      allocations_{guarded_find(device, find, Granularity::allocation)},
      mappings_{guarded_find(device, find, Granularity::mapping), mapping_bits} {}

void FootprintResolver::forget_allocations() {
  allocations_.expire();
  mappings_.expire();
  last_pages_.clear();
}

bool FootprintResolver::resolve_bare_launches(Work& work) {
  accesses_.clear();
  configs_.assign(work.configs.size(), {});
  memo_.make_room();
  if (!sees_frees_) {
    allocations_.expire();
    mappings_.renew(work.bare_launches.size() / launches_for_each_question);
    last_pages_.clear();
  }

  std::vector<BareLaunch> unresolved;
  bool complete = true;
  const std::span<const plan::Task> tasks = work.tasks;
  const bool any_given = !work.accesses.all().empty();
  auto next = work.bare_launches.cbegin();
  const auto end = work.bare_launches.cend();
  for (std::uint32_t task = 0; task < tasks.size(); ++task) {
    if (any_given) {
      const auto given = work.accesses.of(task);
      std::ranges::copy(given, accesses_.extend(given.size()));
    }
    const std::uint32_t index = tasks[task].config;
    if (next == end || next->task != task) {
      if (tasks[task].kind == plan::Task::Kind::launch) configs_[index].launched = true;
      accesses_.end_task(work.accesses.is_barrier(task));
      continue;
    }

    const BareLaunch& launch = *next++;
    Config& config = configs_[index];
    if (!config.asked) ask_for_program(work.kernels[index], config);
    const bool evaluates = config.program != nullptr && launch.why_unknown.empty();
    const auto why_unknown = evaluates ? add_footprint(work, launch, config) : launch.why_unknown;
    config.launched = true;
    if (evaluates && why_unknown.empty()) [[likely]] {
      accesses_.end_task();
      continue;
    }
    complete = complete && config.program != nullptr;
    if (!why_unknown.empty() && tasks.size() > 1)
      warn_of_barrier(*work.kernels[index].kernel, why_unknown);
    unresolved.push_back({task, launch.declared, why_unknown});
    accesses_.end_task(true);
  }
  std::swap(work.accesses, accesses_);
  work.bare_launches.assign(unresolved.begin(), unresolved.end());
  fills_memo_ = true;
  return complete;
}

void FootprintResolver::ask_for_program(const ConfiguredKernel& configured, Config& config) {
  KernelState& kernel = *configured.kernel;
  config.asked = true;
  config.program = kernel.footprint_program(waits_);
  if (config.program == nullptr) return;
  config.key_layout = &memo_.layout_of(kernel.id(), configured.block.threads,
                                       config.program->program, kernel.layout()->argument_bytes);
}

[[gnu::always_inline]] inline std::string_view FootprintResolver::add_footprint(
    Work& work, const BareLaunch& launch, const Config& config) {
  auto found = memo_.find(*config.key_layout, work.details.at(work.tasks[launch.task].detail));
  const bool declare = checked_ || !config.launched;
  // The stamp is the epoch in which all the launch's accesses were seen to be plain ranges.
  std::uint64_t* stamp = found && !declare && launch.declared == 0 ? &memo_.stamp() : nullptr;
  if (stamp != nullptr && *stamp == mappings_.epoch()) {
    std::ranges::transform(*found, accesses_.extend(found->size()), &InferredAccess::access);
    return {};
  }
  if (!found) [[unlikely]] {
    const std::string_view why_unknown = evaluate(work, launch.task, *config.program);
    if (!why_unknown.empty()) return why_unknown;
    if (fills_memo_) memo_.add(evaluated_);
    found = evaluated_;
  }
  if (last_pages_.size() < found->size()) last_pages_.resize(found->size());
  Extent* next_pages = last_pages_.data();
  for (const InferredAccess& inferred : *found) {
    Extent& pages = *next_pages++;
    if (launch.declared != 0 && !inferred.origin.is_variable &&
        launch.declares(inferred.origin.index))
      continue;
    const bool is_plain =
        !declare && !inferred.whole_allocation && inferred.access.begin >= null_pointer_reach;
    if (!is_plain) stamp = nullptr;
    if (!(is_plain ? add_range(inferred.access, pages)
                   : add_access(work, launch.task, inferred, declare, pages))) {
      return "it may reach memory that is not within one ordinary device allocation, and such "
             "memory can have two addresses";
    }
  }
  if (stamp != nullptr) *stamp = mappings_.epoch();
  return {};
}

std::string_view FootprintResolver::evaluate(const Work& work, std::uint32_t task,
                                             const FootprintProgram& program) {
  const footprint::Footprint found = footprint_of(work, task, program, regions_);
  if (found.grade == footprint::Grade::unknown) {
    return found.reason.empty() ? "its code is not understood" : found.reason;
  }
  const KernelState& kernel = *work.kernels[work.tasks[task].config].kernel;
  evaluated_.clear();
  for (const footprint::Region& region : found.regions) {
    if (region.width == 0) continue;
    const InferredAccess inferred{access_of(region), region.origin, region.whole_allocation};
    if (is_in_variable(kernel, inferred.access)) continue;
    // Memory that is read and written needs only the write.
    if (evaluated_.empty() || !is_same_memory(evaluated_.back(), inferred)) {
      evaluated_.push_back(inferred);
    } else if (region.written) {
      evaluated_.back().access.mode = graph::Mode::write;
    }
  }
  return {};
}

bool FootprintResolver::add_access(Work& work, std::uint32_t task, const InferredAccess& inferred,
                                   bool declare, Extent& pages) {
  const auto& [access, origin, whole_allocation] = inferred;
  // A kernel may test an optional pointer for null in a way that the analysis does not follow.
  if (access.end() <= null_pointer_reach && !origin.is_variable &&
      pointer_at(work, work.tasks[task], origin) == 0) {
    accesses_.add(access);
    return true;
  }
  const std::size_t first = accesses_.all().size();
  if (!(whole_allocation ? add_allocations(access) : add_range(access, pages))) return false;
  if (!declare) return true;
  for (const graph::Access& added : accesses_.all().subspan(first)) {
    work.declarations.push_back(declaration_of(work, task, origin, added));
  }
  return true;
}

bool FootprintResolver::add_allocations(const graph::Access& region) {
  std::uint64_t address = region.begin;
  // If an index is subtracted, the region starts one byte early, in case its pointer is the end of
  // an allocation. Mostly that byte is in no allocation at all.
  if (region.end() - address > 1 && allocation_at(address).bytes == 0 &&
      device_->guarded([&] { return device_->backend().allocation_at(address); }).bytes == 0) {
    ++address;
  }
  while (address < region.end()) {
    const Extent allocation = allocation_at(address);
    if (allocation.bytes == 0) return false;
    accesses_.add({allocation.begin, allocation.bytes, region.mode});
    address = allocation.begin + allocation.bytes;
  }
  return true;
}

[[gnu::always_inline]] inline bool FootprintResolver::add_range(const graph::Access& region,
                                                                Extent& pages) {
  if (!holds(pages, region)) [[unlikely]] {
    pages = in_whole_pages(mappings_.at(region.begin));
    // A footprint may be a little too large, so that its start lies outside the allocation.
    if (!holds(pages, region))
      pages = in_whole_pages(mappings_.at(std::midpoint(region.begin, region.end() - 1)));
    if (!holds(pages, region)) return false;
  }
  accesses_.add(region);
  return true;
}

}  // namespace corun::detail
