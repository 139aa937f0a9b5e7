#include "bench/measure.hpp"

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "bench/sample.hpp"
#include "bench/stopwatch.hpp"

namespace corun::bench {
namespace {

/// Timed runs are dealt over this many rounds, so that drifting clocks hit every variant alike.
constexpr std::size_t rounds = 9;
/// A variant this much slower than its group's best cannot win, and gets a token share of time.
constexpr double hopeless_factor = 2;
constexpr double token_share = 0.025;

struct Entrant {
  Variant* variant;
  std::vector<Sample> warm_up;
  std::vector<Sample> timed;
  bool could_win = true;
  double share = 1;  ///< Of its group's time.
  std::size_t planned_runs = 0;

  [[nodiscard]] double best_us() const { return std::ranges::min(warm_up, {}, &Sample::us).us; }
};

/// Each seed is a new order of the jobs, so every launch has other sizes and pointers than the
/// launch in its place had the last time. Run n of each variant gets the same order.
Sample run(const Workload& workload, Variant& variant, std::size_t seed) {
  const std::vector<Launch> launches = workload.shuffled(static_cast<unsigned>(seed));
  const Stopwatch stopwatch;
  variant.submit(launches);
  const double submit_us = stopwatch.us();
  variant.wait();
  const double us = stopwatch.us();
  variant.clean_up();
  return {.submit_us = submit_us, .us = us};
}

void share_out_time(std::vector<Entrant>& entrants) {
  const auto count_rivals = [&](const Entrant& entrant, const auto& matches) {
    return std::ranges::count_if(entrants, [&](const Entrant& other) {
      return other.variant->group() == entrant.variant->group() && matches(other);
    });
  };
  for (Entrant& entrant : entrants) {
    const auto far_ahead = [&](const Entrant& other) {
      return other.best_us() * hopeless_factor < entrant.best_us();
    };
    entrant.could_win = count_rivals(entrant, far_ahead) == 0;
  }
  for (Entrant& entrant : entrants) {
    const auto contenders = count_rivals(entrant, [](const Entrant& e) { return e.could_win; });
    entrant.share = entrant.could_win ? 1 / static_cast<double>(contenders) : token_share;
  }
}

class Contest {
 public:
  Contest(const Workload& workload, Rig& rig, const Variants& variants, const Effort& effort)
      : workload_{workload}, rig_{rig}, effort_{effort} {
    for (const auto& variant : variants) entrants_.push_back({.variant = variant.get()});
  }

  Result hold() {
    const std::vector<Word> expected = run_reference();
    // One run to pay what is paid once, and one to see how fast each is.
    for (Entrant& entrant : entrants_) {
      while (entrant.warm_up.size() < 2) warm_once(entrant);
    }
    share_out_time(entrants_);
    for (Entrant& entrant : entrants_) warm_up(entrant);

    for (std::size_t round = 1; round <= rounds; ++round) {
      for (Entrant& entrant : entrants_) {
        while (entrant.timed.size() < entrant.planned_runs * round / rounds) time_once(entrant);
      }
    }

    // The run that is checked comes last, so that it takes the path that tuning settled on.
    Result result;
    for (Entrant& entrant : entrants_) {
      rig_.wipe_outputs();
      time_once(entrant);
      if (std::ranges::equal(rig_.read_outputs(), expected)) {
        result.timings.push_back(timing_of(entrant));
      } else {
        result.wrong.push_back(entrant.variant->name());
      }
    }
    return result;
  }

 private:
  std::vector<Word> run_reference() {
    rig_.wipe_outputs();
    warm_once(entrants_.front());
    const std::span<const Word> outputs = rig_.read_outputs();
    if (std::ranges::find(outputs, wiped) != outputs.end()) {
      throw std::runtime_error{"the serial run left some of its output unwritten"};
    }
    return {outputs.begin(), outputs.end()};
  }

  void warm_once(Entrant& entrant) {
    entrant.warm_up.push_back(run(workload_, *entrant.variant, entrant.warm_up.size()));
  }

  void time_once(Entrant& entrant) {
    constexpr std::size_t past_warm_up_seeds = 1'000'000;
    const std::size_t seed = past_warm_up_seeds + entrant.timed.size();
    entrant.timed.push_back(run(workload_, *entrant.variant, seed));
  }

  void warm_up(Entrant& entrant) {
    double spent_us = entrant.warm_up.back().us;
    while (entrant.warm_up.size() < effort_.warm_up_runs &&
           spent_us < effort_.warm_up_us * entrant.share) {
      warm_once(entrant);
      spent_us += entrant.warm_up.back().us;
    }
    const double each_us = std::max(entrant.best_us(), 1.0);
    const auto affordable = static_cast<std::size_t>(effort_.timed_us * entrant.share / each_us);
    const std::size_t at_least = entrant.could_win ? effort_.min_timed_runs : 1;
    // Less the run that is checked.
    entrant.planned_runs = std::clamp(affordable, at_least, effort_.timed_runs) - 1;
  }

  static Timing timing_of(const Entrant& entrant) {
    return {.name = entrant.variant->name(),
            .group = entrant.variant->group(),
            .us = median(entrant.timed, &Sample::us),
            .submit_us = median(entrant.timed, &Sample::submit_us),
            .first_us = entrant.warm_up.front().us,
            .warm_up_runs = entrant.warm_up.size(),
            .timed_runs = entrant.timed.size(),
            .report = entrant.variant->report()};
  }

  const Workload& workload_;
  Rig& rig_;
  const Effort& effort_;
  std::vector<Entrant> entrants_;
};

}  // namespace

Result measure(const Workload& workload, Rig& rig, const Variants& variants, const Effort& effort) {
  return Contest{workload, rig, variants, effort}.hold();
}

}  // namespace corun::bench
