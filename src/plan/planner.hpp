#pragma once

#include "graph/analyser.hpp"
#include "plan/lanes.hpp"
#include "plan/schedule.hpp"
#include "plan/survey.hpp"
#include "plan/task.hpp"

namespace corun::plan {

/// Turns tasks into schedules. It knows no GPU API, and keeps its memory from call to call.
class Planner {
 public:
  void survey(const Input& input, Survey& result);
  void schedule(const Input& input, const Survey& survey, const Choice& choice, Schedule& result);

 private:
  void deal_lanes(const Input& input, Schedule& schedule);

  graph::Analyser analyser_;
  graph::Accesses step_claims_;
  LaneDealer dealer_;
};

}  // namespace corun::plan
