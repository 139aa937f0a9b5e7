#include "faults/sweep.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "faults/stage.hpp"
#include "support/scoped.hpp"
#include "support/text.hpp"

namespace corun::faults {
namespace {

using Kind = Fault::Kind;

std::string under_way;

void name_the_run(int signal) {
  [[maybe_unused]] const auto written = write(STDOUT_FILENO, under_way.data(), under_way.size());
  _exit(128 + signal);
}

/// Takes what a queue's destructor prints, which is its way to report.
class Printed {
 public:
  Printed() { std::fseek(stderr, 0, SEEK_SET); }

  std::string take() {
    const long size = std::ftell(stderr);
    std::fseek(stderr, 0, SEEK_SET);
    return {characters.data(), static_cast<std::size_t>(size)};
  }

 private:
  // Never closed: a driver's library that loads meanwhile may keep it, and flush it at exit.
  static inline std::array<char, 4096> characters{};
  static inline std::FILE* const in_memory = fmemopen(characters.data(), characters.size(), "w");

  Scoped<std::FILE*> stream_{stderr, in_memory};
};

struct Outcome {
  std::string run;
  /// What the user was told, up to the first call that has to tell of the queue's first failure.
  std::string told;
  bool out_of_memory = false;
  bool named = false;  ///< The user was told of the injected error, or of none.
  Problems problems;
};

void play(Stage& stage) {
  stage.over = stage.waiting = false;
  stage.set();
  stage.scenario.play(stage);
}

bool is_lost(const Stage& stage) {
  try {
    if (stage.device) static_cast<void>(stage.device->alloc<char>(1));
    return false;
  } catch (const Error& error) {
    return error.code() == Error::Code::device_lost;
  }
}

/// Plays the scenario, and then finishes its queues as a user's handler would.
void play_and_listen(Stage& stage, Outcome& outcome) {
  bool heard_enough = false;
  const auto listen = [&](const std::function<void()>& action) {
    try {
      action();
    } catch (const Error& error) {
      if (!heard_enough) outcome.told += error.what();
      outcome.out_of_memory |= error.code() == Error::Code::out_of_memory;
      if (error.code() == Error::Code::invalid) {
        outcome.problems.push_back(text("the caller is blamed: ", error.what()));
      }
      // With two queues, neither answers for the other.
      heard_enough |= stage.waiting && !stage.other;
    }
  };
  listen([&] { play(stage); });
  if (stage.queue) listen([&] { stage.finish(*stage.queue); });
  if (stage.other) listen([&] { stage.finish(*stage.other); });
  stage.over = true;
}

class Sweeper {
 public:
  explicit Sweeper(const Sweep& sweep) : sweep_{sweep} {
    const Device device = Device::open(sweep.device);
    // A CUDA kernel serves every device of its context, which is slow to make.
    if (sweep.device.starts_with("cuda")) device.prepare(kernel_.emplace(compile_step(device)));
  }

  void sweep(const Scenario& scenario) {
    disguise() = scenario.disguise;
    runs_ = reported_ = 0;
    expect_named(attempt(scenario, {}));
    for (const auto& [site, calls] : calls_seen()) {
      if (scenario.disguise.is_measured && !site.in_background) continue;
      if (!sweep_.every_call) {
        // From one scenario to the next: the last call, the first, and one between. Three
        // turns do for a release, whose failure is ignored.
        const unsigned turn = turns_[site]++;
        if (turn >= 3 && site.function.find("Release") != std::string::npos) continue;
        fail(scenario, site, std::array{calls, 1U, calls / 2 + 1}[turn % 3],
             turn == 0 && !scenario.disguise.is_measured);
        continue;
      }
      for (unsigned nth = 1; nth <= calls; ++nth) fail(scenario, site, nth, true);
    }
    expect_named(attempt(scenario, {}));
    std::printf("%-13s %5u faults, %5u reported\n", scenario.name, runs_, reported_);
    if (reported_ == 0 && !scenario.disguise.is_measured) {
      complain(text(scenario.name, ": no fault was ever reported"));
    }
  }

  [[nodiscard]] bool passed() const { return passed_; }

 private:
  void complain(const std::string& problem) {
    std::puts(problem.c_str());
    passed_ = false;
  }

  void fail(const Scenario& scenario, const Site& site, unsigned nth, bool in_all_ways) {
    if (in_all_ways) expect_named(attempt(scenario, {site, nth, Kind::full}));
    // How often corun polls depends on timing, so now and then the two runs fail different calls.
    for (int tries = 3; tries > 0; --tries) {
      const Outcome once = attempt(scenario, {site, nth, Kind::once});
      expect_named(once);
      if (!in_all_ways && once.told.empty()) return;
      const Outcome lasting = attempt(scenario, {site, nth, Kind::lasting});
      // If corun can do without that call, it is a later one that it has to report.
      if (once.told.empty() || lasting.named) return;
      if (tries == 1) expect_named(lasting);
    }
  }

  void expect_named(const Outcome& outcome) {
    if (!outcome.named) complain(outcome.run + "another error is reported: " + outcome.told);
  }

  [[nodiscard]] Outcome outcome_of(const Scenario& scenario, const Fault& fault) const {
    Outcome outcome;
    Printed printed;
    Stage stage{sweep_.device, scenario, scenario.from_the_start ? std::nullopt : kernel_};
    if (!scenario.from_the_start) stage.set();
    arm(fault);
    try {
      play_and_listen(stage, outcome);
      outcome.told += printed.take();
      if (has_fired() && fault.kind != Kind::lasting) {
        disarm();
        if (!is_lost(stage)) play(stage);
      }
    } catch (const std::exception& error) {
      outcome.problems.emplace_back(error.what());
    }
    stage.other.reset();
    stage.queue.reset();
    if (stage.ran_late) outcome.problems.emplace_back("work went on after `finish`");
    return outcome;
  }

  Outcome attempt(const Scenario& scenario, const Fault& fault) {
    constexpr std::array kinds{"once", "full", "lasting"};
    const std::string run =
        text(scenario.name, ", ", fault.site.function, fault.site.in_background ? " apart" : "",
             " #", fault.nth, ' ', kinds[static_cast<int>(fault.kind)], ": ");
    under_way = run + "it hung or was ended here\n";
    alarm(60);
    begin_run();
    Outcome outcome = outcome_of(scenario, fault);
    for (const Problems& problems : {outcome.problems, end_run(), sweep_.audit()}) {
      for (const std::string& problem : problems) complain(run + problem);
    }
    alarm(0);

    const bool names_it = outcome.told.find(first_error()) != std::string::npos ||
                          (fault.kind == Kind::full && outcome.out_of_memory);
    outcome.named = outcome.told.empty() || (has_fired() && names_it);
    outcome.run = run;
    runs_ += has_fired() ? 1 : 0;
    reported_ += outcome.told.empty() ? 0 : 1;
    return outcome;
  }

  const Sweep& sweep_;
  std::optional<Kernel> kernel_;
  std::map<Site, unsigned> turns_;
  unsigned runs_ = 0;
  unsigned reported_ = 0;
  bool passed_ = true;
};

}  // namespace

bool run(const Sweep& sweep) {
  for (const int signal : {SIGALRM, SIGABRT, SIGTERM}) std::signal(signal, name_the_run);
  Sweeper sweeper{sweep};
  bool any = false;
  for (const Scenario& scenario : scenarios()) {
    if (!sweep.scenario.empty() && sweep.scenario != scenario.name) continue;
    sweeper.sweep(scenario);
    any = true;
  }
  require(any, "there is no such scenario");
  return sweeper.passed();
}

}  // namespace corun::faults
