#pragma once

#include <vector>

#include "plan/candidates.hpp"
#include "plan/planner.hpp"

namespace corun::plan {

inline constexpr model::Concurrency gpu{32, 128, true, 2, 0.1};

struct Example {
  Example() {
    for (const char* name : {"a", "b", "c"}) {
      families.push_back({name, families.size() + 1, 256, 1000, true, Family::Batching::ready});
    }
  }

  /// A launch that changes the 8 bytes of one slot.
  void launch(std::uint32_t family, std::uint64_t slot, std::uint64_t blocks = 10) {
    tasks.push_back({Task::Kind::launch, family, blocks});
    accesses.add({8 * slot, 8, graph::Mode::write});
    accesses.end_task();
  }

  [[nodiscard]] Input input() const {
    return {tasks, families, accesses, claims.tasks() > 0 ? claims : accesses, slot_bytes};
  }

  Situation situation(bool replayed = false) {
    planner.survey(input(), survey);
    return {survey, families, gpu, replayed};
  }

  Schedule schedule(const Choice& choice) {
    Schedule result;
    planner.survey(input(), survey);
    planner.schedule(input(), survey, choice, result);
    return result;
  }

  Schedule guess() { return schedule(candidates(situation()).front().choice); }

  std::uint64_t slot_bytes = 0;
  std::vector<Task> tasks;
  std::vector<Family> families;
  graph::Accesses accesses;
  graph::Accesses claims;
  Planner planner;
  Survey survey;
};

}  // namespace corun::plan
