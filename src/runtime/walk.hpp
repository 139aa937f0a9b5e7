#pragma once

#include <cstdint>
#include <exception>

#include "plan/schedule.hpp"
#include "runtime/work.hpp"
#include "support/errors.hpp"

namespace corun::detail {

/// Enqueues a schedule on in-order lanes that are tied together by events, as CUDA and OpenCL
/// have them. Lane 0 carries the order from one schedule to the next. `Lanes` provides:
///
///   open(count)                 gets that many lanes ready
///   fork(count), join(count)    the other lanes wait for lane 0; lane 0 waits for the others,
///                               and if that fails, nothing more goes into it until it does
///   signal(step, lane)          marks the end of that step
///   await(step, lane)           the lane waits for that mark
///
/// and `enqueue(step)` adds a step's own work.
template <class Lanes, class Enqueue>
void walk(const plan::Schedule& schedule, Lanes& lanes, Enqueue enqueue) {
  unsigned opened = 1;
  std::size_t sent = 0;
  const auto join = [&] { lanes.join(opened); };
  try {
    lanes.open(schedule.lanes);
    opened = schedule.lanes;
    if (schedule.needs_fork) lanes.fork(schedule.lanes);
    for (std::uint32_t index = 0; index < schedule.steps.size(); ++index) {
      const plan::Step& step = schedule.steps[index];
      for (const std::uint32_t earlier : schedule.waits_of(step)) lanes.await(earlier, step.lane);
      enqueue(step);
      sent += step.count;
      if (step.signals) lanes.signal(index, step.lane);
    }
  } catch (const Error& error) {
    despite_failure(join);
    fail(error.code(), error.what(), "; ", schedule.order.size() - sent, " of ",
         schedule.order.size(), " operations submitted together did not run");
  } catch (...) {  // From a library call of the user's, who gets back just what was thrown.
    despite_failure(join);
    throw;
  }
  join();
}

}  // namespace corun::detail
