#include "plan/candidates.hpp"

#include <algorithm>

namespace corun::plan {
namespace {

using Batch = Choice::Batch;

// One each for an upload, a kernel and a download, and one to get the next upload ready.
constexpr unsigned pipeline_streams = 4;
constexpr double many_steps = 16;

/// What a choice would cost, as far as the planner can tell without running anything.
struct Estimate {
  double steps = 0;
  double width = 0;   ///< This is the largest number of steps in one level.
  double rounds = 0;  ///< Time, in units of one block's run time.
  double batched = 0;
};

Estimate estimate(const PlanContext& context, Batch batch, unsigned streams) {
  Estimate total;
  const auto groups = context.level_groups.groups();
  for (std::size_t i = 0; i < groups.size();) {
    double steps = 0;
    double waves = 0;
    for (const Group& head = groups[i];
         i < groups.size() && groups[i].level == head.level && groups[i].stage == head.stage; ++i) {
      const Group& group = groups[i];
      const bool batched = is_batched(group, batch, context.configs);
      steps += batched || is_staged(group.kind) ? 1 : group.count;
      total.batched += batched ? group.count : 0;
      if (group.kind != Task::Kind::launch) continue;
      waves += static_cast<double>(group.size) /
               static_cast<double>(context.configs[group.config].resident_blocks);
    }
    total.steps += steps;
    total.width = std::max(total.width, steps);
    total.rounds += std::max({1.0, waves, steps / streams});
  }
  if (context.level_groups.stages() > 1)
    total.width = std::max<double>(total.width, pipeline_streams);
  return total;
}

/// Drops what would make no difference, so that equal ways compare equal.
Choice simplified(const PlanContext& context, Choice choice) {
  const auto batched = [&](Batch batch) { return estimate(context, batch, 1).batched; };
  const Estimate all = estimate(context, choice.batch, 1);
  if (choice.batch == Batch::all && all.batched == batched(Batch::small)) {
    choice.batch = Batch::small;
  }
  if (all.batched == 0) choice.batch = Batch::none;
  choice.streams = static_cast<unsigned>(std::clamp<double>(all.width, 1, choice.streams));
  choice.streams = std::min(choice.streams, context.device.max_streams);
  choice.graph = choice.graph && context.device.graphs && fits_graph(context);
  return choice;
}

/// Such transfers end about as fast as they are enqueued, so more streams would only cost time.
bool has_only_small_transfers(const PlanContext& context) {
  return std::ranges::all_of(context.level_groups.groups(), [](const Group& group) {
    return group.kind != Task::Kind::launch && group.kind != Task::Kind::call &&
           group.size <= small_transfer_bytes * group.count;
  });
}

/// The same holds for launches of short kernels, if their blocks all fit on the device at once.
bool has_only_short_launches(const PlanContext& context) {
  return std::ranges::all_of(context.level_groups.groups(), [&](const Group& group) {
    return group.kind == Task::Kind::launch && context.configs[group.config].is_short &&
           group.size <= context.configs[group.config].resident_blocks;
  });
}

/// Whether some batch has enough blocks to be coarsened.
bool can_coarsen(const PlanContext& context, Batch batch) {
  return std::ranges::any_of(context.level_groups.groups(), [&](const Group& group) {
    return is_batched(group, batch, context.configs) && context.configs[group.config].coarsened &&
           group.size > 2 * context.configs[group.config].resident_blocks;
  });
}

}  // namespace

bool fits_graph(const PlanContext& context) {
  return !context.level_groups.needs_host() &&
         std::ranges::all_of(context.level_groups.groups(), [&](const Group& group) {
           return group.kind != Task::Kind::launch || context.configs[group.config].fits_graph;
         });
}

Choice spread(const PlanContext& context, Batch batch, bool graph) {
  const unsigned streams =
      std::max(context.device.streams, context.level_groups.stages() > 1 ? pipeline_streams : 1);
  return simplified(context, {.batch = batch, .streams = streams, .graph = graph});
}

std::vector<Candidate> candidates(const PlanContext& context) {
  const Concurrency& device = context.device;
  const bool graph = context.replayed && estimate(context, Batch::small, 1).steps > 1;
  Choice guess = spread(context, Batch::small, graph);
  const Estimate first = estimate(context, guess.batch, guess.streams);

  if (!context.replayed && first.steps < many_steps) {
    if (has_only_small_transfers(context)) return {Candidate{}};
    if (has_only_short_launches(context)) guess.streams = 1;
  }

  std::vector<Candidate> result{{guess}};
  if (device.concurrent_dispatch) return result;
  // The link sets a pipeline's pace, and its trials would be long.
  if (context.level_groups.stages() > 1 && context.level_groups.needs_host()) return result;
  const auto consider = [&](const Choice& wish) {
    const Choice choice = simplified(context, wish);
    if (std::ranges::count(result, choice, &Candidate::choice) > 0) return;
    const Estimate own = estimate(context, choice.batch, choice.streams);
    Candidate candidate{choice, own.steps * (choice.graph ? device.node_us : device.launch_us)};
    // A trial of many launches makes one frame late, which only a clear gain would repay.
    if (!context.replayed && own.steps > first.steps + many_steps) candidate.lower_bound_us *= 2;
    if (own.rounds > 1.5 * first.rounds) {
      candidate.useful_below_us = 4 * device.launch_us * (first.steps + 2);
    }
    result.push_back(candidate);
  };

  for (const unsigned streams : {device.streams, 1U, 8U, device.max_streams}) {
    // On one stream a pipeline's copies cannot overlap, and its trials would be long.
    if (streams == 1 && context.level_groups.stages() > 1) continue;
    for (const Batch batch : {Batch::small, Batch::none}) {
      consider({.batch = batch, .streams = streams, .graph = context.replayed});
    }
  }
  consider({.batch = Batch::all, .streams = guess.streams, .graph = graph});
  consider({.batch = guess.batch, .streams = guess.streams, .graph = false});
  // Work that is submitted again and again can give new arguments to the graphs of the last time.
  // Those take one stream, on which a pipeline's copies would not overlap.
  if (first.steps >= many_steps && context.level_groups.stages() == 1) {
    consider({.batch = guess.batch, .streams = guess.streams, .graph = true});
  }
  // Chain by chain, each step finds its input still in the cache.
  if (context.level_groups.levels() > 1 && context.level_groups.has_independent_tasks()) {
    consider({.streams = device.streams, .graph = context.replayed, .as_given = true});
  }
  // Blocks of very uneven cost balance better one at a time.
  if (can_coarsen(context, guess.batch)) {
    consider({.batch = guess.batch, .streams = guess.streams, .graph = graph, .coarsened = false});
  }
  return result;
}

}  // namespace corun::plan
