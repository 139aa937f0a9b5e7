#include "runtime/decision.hpp"

namespace corun::detail {
namespace {

using Batch = plan::Choice::Batch;

/// Returns whether any batched form that the work could use is not ready yet.
bool start_compilers(Work& work, const plan::Survey& survey, Batch batch) {
  bool compiling = false;
  for (const bool wait : {false, true}) {  // All start before the first is waited for.
    compiling = false;
    for (const plan::Group& group : survey.groups()) {
      if (!plan::wants_batch(group, batch)) continue;
      plan::Family& family = work.families[group.family];
      if (family.batching != plan::Family::Batching::not_compiled) continue;
      const Work::Launcher& launcher = work.launchers[group.family];
      launcher.kernel->compile_batched(wait);
      launcher.kernel->describe(launcher.block, family);
      compiling = compiling || family.batching == plan::Family::Batching::not_compiled;
    }
    if (!compiling || batch != Batch::every) break;
  }
  return compiling;
}

}  // namespace

Decision decide(DeviceState& device, Strategy strategy, Work& work, const plan::Survey& survey,
                bool replayed) {
  const plan::Situation situation{survey, work.families, device.backend().traits().concurrency,
                                  replayed};
  switch (strategy) {
    case Strategy::serial:
      return {{.as_given = true}};
    case Strategy::streams:
      return {plan::spread(situation, Batch::none, false)};
    case Strategy::graph:
      return {plan::spread(situation, Batch::none, true)};
    case Strategy::batch:
      start_compilers(work, survey, Batch::every);
      return {plan::spread(situation, Batch::every, false)};
    case Strategy::automatic:
      break;
  }
  if (start_compilers(work, survey, Batch::all)) {
    return {.fixed = plan::spread(situation, Batch::small, false), .provisional = true};
  }
  if (work.tasks.size() <= 1 && !replayed) return {};
  return {.tuning = device.tunings().find(situation)};
}

}  // namespace corun::detail
