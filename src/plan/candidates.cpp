#include "plan/candidates.hpp"

#include <algorithm>

namespace corun::plan {
namespace {

using Batch = Choice::Batch;

// One each for an upload, a kernel and a download, and one to get the next upload ready.
constexpr unsigned pipeline_lanes = 4;
constexpr double many_steps = 16;

struct Estimate {
  double steps = 0;
  double width = 0;   ///< The most steps in one level.
  double rounds = 0;  ///< Time, in units of one block's run time.
  double batched = 0;
};

Estimate estimate(const Situation& situation, Batch batch, unsigned lanes) {
  Estimate total;
  const auto groups = situation.survey.groups();
  for (std::size_t i = 0; i < groups.size();) {
    double steps = 0;
    double waves = 0;
    for (const Group& head = groups[i];
         i < groups.size() && groups[i].level == head.level && groups[i].stage == head.stage; ++i) {
      const Group& group = groups[i];
      const bool batched = is_batched(group, batch, situation.families);
      steps += batched || is_staged(group.kind) ? 1 : group.count;
      total.batched += batched ? group.count : 0;
      if (group.kind != Task::Kind::launch) continue;
      waves += static_cast<double>(group.size) /
               static_cast<double>(situation.families[group.family].resident_blocks);
    }
    total.steps += steps;
    total.width = std::max(total.width, steps);
    total.rounds += std::max({1.0, waves, steps / lanes});
  }
  if (situation.survey.stages() > 1) total.width = std::max<double>(total.width, pipeline_lanes);
  return total;
}

/// Drops what would make no difference, so that equal ways compare equal.
Choice simplified(const Situation& situation, Choice choice) {
  const auto batched = [&](Batch batch) { return estimate(situation, batch, 1).batched; };
  const Estimate all = estimate(situation, choice.batch, 1);
  if (choice.batch == Batch::all && all.batched == batched(Batch::small)) {
    choice.batch = Batch::small;
  }
  if (all.batched == 0) choice.batch = Batch::none;
  choice.lanes = static_cast<unsigned>(std::clamp<double>(all.width, 1, choice.lanes));
  choice.lanes = std::min(choice.lanes, situation.device.max_lanes);
  choice.graph = choice.graph && situation.device.graphs && fits_graph(situation);
  return choice;
}

/// Whether some batch has blocks enough that runs of them would be used.
bool has_runs(const Situation& situation, Batch batch) {
  return std::ranges::any_of(situation.survey.groups(), [&](const Group& group) {
    return is_batched(group, batch, situation.families) && situation.families[group.family].runs &&
           group.size > 2 * situation.families[group.family].resident_blocks;
  });
}

}  // namespace

bool fits_graph(const Situation& situation) {
  return !situation.survey.needs_host() &&
         std::ranges::all_of(situation.families, &Family::fits_graph);
}

Choice spread(const Situation& situation, Batch batch, bool graph) {
  const unsigned lanes =
      std::max(situation.device.lanes, situation.survey.stages() > 1 ? pipeline_lanes : 1);
  return simplified(situation, {.batch = batch, .lanes = lanes, .graph = graph});
}

std::vector<Candidate> candidates(const Situation& situation) {
  const model::Concurrency& device = situation.device;
  const bool graph = situation.replayed && estimate(situation, Batch::small, 1).steps > 1;
  const Choice guess = spread(situation, Batch::small, graph);
  const Estimate first = estimate(situation, guess.batch, guess.lanes);

  std::vector<Candidate> result{{guess}};
  if (device.waves) return result;
  // The link sets a pipeline's pace, and its trials would be long.
  if (situation.survey.stages() > 1 && situation.survey.needs_host()) return result;
  const auto consider = [&](const Choice& wish) {
    const Choice choice = simplified(situation, wish);
    if (std::ranges::count(result, choice, &Candidate::choice) > 0) return;
    const Estimate own = estimate(situation, choice.batch, choice.lanes);
    Candidate candidate{choice, own.steps * (choice.graph ? device.node_us : device.launch_us)};
    // A trial of many launches makes one frame late, which only a clear gain would repay.
    if (!situation.replayed && own.steps > first.steps + many_steps) candidate.floor_us *= 2;
    if (own.rounds > 1.5 * first.rounds) {
      candidate.ceiling_us = 4 * device.launch_us * (first.steps + 2);
    }
    result.push_back(candidate);
  };

  for (const unsigned lanes : {device.lanes, 1U, 8U, device.max_lanes}) {
    // On one lane a pipeline's copies cannot overlap, and its trials would be long.
    if (lanes == 1 && situation.survey.stages() > 1) continue;
    for (const Batch batch : {Batch::small, Batch::none}) {
      consider({.batch = batch, .lanes = lanes, .graph = situation.replayed});
    }
  }
  consider({.batch = Batch::all, .lanes = guess.lanes, .graph = graph});
  consider({.batch = guess.batch, .lanes = guess.lanes, .graph = false});
  // Work that is submitted again and again can give new arguments to the graphs of the last time.
  // Those take one lane, on which a pipeline's copies would not overlap.
  if (first.steps >= many_steps && situation.survey.stages() == 1) {
    consider({.batch = guess.batch, .lanes = guess.lanes, .graph = true});
  }
  // Chain by chain, each step finds its input still in the cache.
  if (situation.survey.levels() > 1 && situation.survey.has_independent_tasks()) {
    consider({.lanes = device.lanes, .graph = situation.replayed, .as_given = true});
  }
  // Blocks of very uneven cost balance better one at a time.
  if (has_runs(situation, guess.batch)) {
    consider({.batch = guess.batch, .lanes = guess.lanes, .graph = graph, .runs = false});
  }
  return result;
}

}  // namespace corun::plan
