#include "bench/host/race.hpp"

#include <algorithm>

#include "bench/sample.hpp"
#include "bench/stopwatch.hpp"

namespace corun::bench {
namespace {

constexpr std::size_t rounds = 9;
/// A way this much slower than its group's best is timed once. The margin is wide because a slow
/// way is judged by its first run alone.
constexpr double hopeless_factor = 4;
constexpr double slow_us = 3e5;

struct Runner {
  const Way* way;
  std::vector<Sample> warm_up;
  std::vector<Sample> timed;
  std::size_t planned_runs = 0;

  [[nodiscard]] double best_us() const { return std::ranges::min(warm_up, {}, &Sample::us).us; }
};

Sample run(const Race& race, const Way& way, std::size_t seed) {
  race.shuffle(static_cast<unsigned>(seed));
  way.before();
  const Stopwatch stopwatch;
  way.submit();
  const double submit_us = stopwatch.us();
  way.wait();
  return {.submit_us = submit_us, .us = stopwatch.us()};
}

/// Each group gets the same time.
double share_of(const Race& race, const Way& way) {
  return 1 / static_cast<double>(std::ranges::count(race.ways, way.group, &Way::group));
}

Runner warm_up(const Race& race, const Way& way, const Effort& effort) {
  Runner runner{.way = &way, .warm_up = {run(race, way, 0)}};
  const double allowed_us = effort.warm_up_us * share_of(race, way);
  // The first run pays what is paid once, so more follow it, unless they would take too long.
  if (way.group != Group::corun && runner.best_us() > slow_us) return runner;
  double spent_us = 0;
  while (runner.warm_up.size() < effort.warm_up_runs && spent_us < allowed_us) {
    spent_us += runner.warm_up.emplace_back(run(race, way, runner.warm_up.size())).us;
  }
  return runner;
}

std::size_t runs_for(const Race& race, const Runner& runner, const std::vector<Runner>& runners,
                     const Effort& effort) {
  const bool hopeless = std::ranges::any_of(runners, [&](const Runner& other) {
    return other.way->group == runner.way->group &&
           other.best_us() * hopeless_factor < runner.best_us();
  });
  const auto affordable = static_cast<std::size_t>(effort.timed_us * share_of(race, *runner.way) /
                                                   std::max(runner.best_us(), 1.0));
  return std::clamp(affordable, hopeless ? 1 : effort.min_timed_runs, effort.timed_runs);
}

}  // namespace

Result measure(const Race& race, const Effort& effort) {
  std::vector<Runner> runners;
  runners.reserve(race.ways.size());
  for (const Way& way : race.ways) runners.push_back(warm_up(race, way, effort));
  // Less the run that is checked.
  for (Runner& runner : runners) runner.planned_runs = runs_for(race, runner, runners, effort) - 1;

  const auto time_once = [&](Runner& runner) {
    runner.timed.push_back(run(race, *runner.way, effort.warm_up_runs + runner.timed.size()));
  };
  for (std::size_t round = 1; round <= rounds; ++round) {
    for (Runner& runner : runners) {
      while (runner.timed.size() < runner.planned_runs * round / rounds) time_once(runner);
    }
  }

  Result result;
  for (Runner& runner : runners) {
    const Way& way = *runner.way;
    race.wipe();
    time_once(runner);
    way.after();
    if (!race.is_right()) {
      result.wrong.push_back(way.name);
      continue;
    }
    result.timings.push_back({.name = way.name,
                              .group = way.group,
                              .us = median(runner.timed, &Sample::us),
                              .submit_us = median(runner.timed, &Sample::submit_us),
                              .first_us = runner.warm_up.front().us,
                              .warm_up_runs = runner.warm_up.size(),
                              .timed_runs = runner.timed.size(),
                              .report = way.report()});
  }
  return result;
}

}  // namespace corun::bench
