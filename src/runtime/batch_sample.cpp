#include "runtime/batch_sample.hpp"

#include <algorithm>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "support/clock.hpp"
#include "support/errors.hpp"
#include "support/scoped.hpp"

namespace corun::detail {
namespace {

// So many waves of blocks show a batch's pace, and cost little if that is slow.
constexpr std::uint64_t sampled_waves = 2;
constexpr std::uint32_t max_separate_launches = 8;

/// A launch has its arguments and its __constant__ variables in the constant cache, but a batch
/// loads them from global memory. A kernel that has much of either can be many times slower.
bool may_be_slower(const KernelState& kernel) {
  constexpr std::size_t much_bytes = 512;
  std::size_t bytes = kernel.layout() != nullptr ? kernel.layout()->argument_bytes : 0;
  for (const graph::Access& access : kernel.implicit().accesses) {
    if (access.mode == graph::Mode::read) bytes += access.bytes;
  }
  return bytes >= much_bytes;
}

/// Counts the first group's launches, and those that are in later groups only because one batch has
/// no room for them.
std::uint32_t launches_like_first(std::span<const plan::Group> groups) {
  const auto sort_of = [](const plan::Group& group) {
    return std::tuple{group.kind, group.large, group.config, group.stage, group.level};
  };
  std::uint32_t launches = 0;
  for (const plan::Group& group : groups) {
    if (sort_of(group) != sort_of(groups.front())) break;
    launches += group.count;
  }
  return launches;
}

/// Moves launches from the front of `group` to the result, until that is `enough`.
template <class Enough>
plan::Group split_off(plan::Group& group, const Work& work, const plan::LevelGroups& level_groups,
                      Enough enough) {
  plan::Group part = group;
  part.count = 0;
  part.size = 0;
  while (!enough(part))
    part.size += work.tasks[level_groups.order()[part.first + part.count++]].size;
  group.first += part.count;
  group.count -= part.count;
  group.size -= part.size;
  return part;
}

}  // namespace

std::unique_ptr<BatchSample> BatchSample::review(Work& work, const plan::LevelGroups& level_groups,
                                                 const plan::Concurrency& device) {
  std::unique_ptr<BatchSample> sample;
  std::vector<bool> reviewed;
  const auto groups = level_groups.groups();
  for (const plan::Group& group : groups) {
    if (!plan::is_batched(group, plan::Choice::Batch::small, work.configs)) continue;
    // A kernel config's first group speaks for all of them.
    reviewed.resize(work.configs.size());
    if (reviewed[group.config]) continue;
    reviewed[group.config] = true;

    plan::KernelConfig& config = work.configs[group.config];
    const std::shared_ptr<KernelState>& kernel = work.kernels[group.config].kernel;
    const auto key = plan::BatchSpeeds::key_of(config, group);
    const std::size_t index = &group - groups.data();
    const auto [slower, wants_sample] = kernel->batch_speeds().advise(
        key, launches_like_first(groups.subspan(index)), may_be_slower(*kernel), !sample);
    if (slower) config.batching = plan::KernelConfig::Batching::slower;
    if (wants_sample) {
      sample = std::make_unique<BatchSample>(kernel, key, index, device);
    }
  }
  return sample;
}

BatchSample::BatchSample(std::shared_ptr<KernelState> kernel, plan::BatchSpeeds::Key key,
                         std::size_t group, const plan::Concurrency& device)
    : kernel_{std::move(kernel)}, key_{key}, group_{group}, device_{device} {}

BatchSample::~BatchSample() {
  if (kernel_) kernel_->batch_speeds().cancel(key_);
}

void BatchSample::plan_parts(plan::Planner& planner, Work& work,
                             const plan::LevelGroups& level_groups, const plan::Choice& choice) {
  const auto groups = level_groups.groups();
  std::vector<plan::Group> later{groups.begin() + static_cast<std::ptrdiff_t>(group_),
                                 groups.end()};
  plan::Group& rest = later.front();
  plan::KernelConfig& config = work.configs[rest.config];
  const std::uint32_t half = rest.count / 2;
  const plan::Group together = split_off(rest, work, level_groups, [&](const plan::Group& part) {
    return part.count == half || part.size >= sampled_waves * config.resident_blocks;
  });
  const plan::Group apart = split_off(rest, work, level_groups, [&](const plan::Group& part) {
    return part.count == std::min(together.count, max_separate_launches);
  });
  // Launches may be bound by their number or by their blocks. The doubt goes to the batch.
  scale_ = std::max(static_cast<double>(together.count) / apart.count,
                    static_cast<double>(together.size) / static_cast<double>(apart.size));

  const auto schedule = [&](Part part, std::span<const plan::Group> own, const plan::Choice& way) {
    planner.schedule_part(work.input(), level_groups, own, way, schedules_[part]);
  };
  schedule(before, groups.first(group_), choice);
  schedule(separate, {&apart, 1}, {});
  schedule(after, std::span{later}.subspan(rest.count == 0 ? 1 : 0), choice);
  const Scoped ready{config.batching, plan::KernelConfig::Batching::ready};
  schedule(batched, {&together, 1},
           {.batch = plan::Choice::Batch::every, .coarsened = choice.coarsened});
}

void BatchSample::run(Executor& executor, plan::Planner& planner, Work& work,
                      const plan::LevelGroups& level_groups, plan::Choice choice,
                      const Execute& execute) {
  choice.graph = choice.as_given = false;
  plan_parts(planner, work, level_groups, choice);
  std::size_t left = work.tasks.size();
  for (const Part part : {before, batched, separate, after}) {
    const plan::Schedule& schedule = schedules_[part];
    try {
      // `build` writes the job table now, so that the time for that does not count.
      if (!schedule.steps.empty()) {
        executables_[part] = part == batched ? executor.build({work, schedule}, nullptr)
                                             : executor.build_once({work, schedule});
      }
      if (part != before) starts_[part] = executor.record_event(true);
      left -= schedule.order.size();
      const double began_us = now_us();
      if (executables_[part]) execute(*executables_[part], schedule);
      enqueue_us_[part] = now_us() - began_us;
    } catch (const Error& error) {
      if (left == 0) throw;
      fail(error.code(), error.what(), "; the last ", left, " of the window did not run");
    }
  }
}

void BatchSample::report() {
  if (!starts_[after]) return;
  despite_failure([&] {
    const plan::BatchSpeeds::Sample sample{
        .batched_launches = static_cast<std::uint32_t>(schedules_[batched].launches),
        .batch = {starts_[separate]->microseconds_since(*starts_[batched]), enqueue_us_[batched]},
        .separate = {starts_[after]->microseconds_since(*starts_[separate]), enqueue_us_[separate]},
        .scale = scale_,
        .launch_us = device_.launch_us,
        .is_noisy = device_.noisy_events};
    std::exchange(kernel_, nullptr)->batch_speeds().record(key_, sample);
  });
}

}  // namespace corun::detail
