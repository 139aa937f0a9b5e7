// The operations are taken in order of submission. Each stands for the time by which it extends the
// device's work, and for the idle time before it. Time that recurs counts for a stretch, time that
// is spent once counts heavily against it, and the stretch with the best balance is the main work.

#include "tools/explain/phases.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <span>
#include <string_view>
#include <tuple>
#include <unordered_map>

#include "tools/explain/host_side.hpp"

namespace corun::explain {
namespace {

using trace::Call;
using trace::Operation;
using trace::Trace;

// A stretch reaches across the first use of a kernel only for 50 times as much work, because even a
// small one-time cost would cap a large gain. Other one-time costs may be mere noise, and take 10.
constexpr double first_use_weight = 50;
constexpr double outlier_weight = 10;
// A launch and its warm-up are no repetition yet.
constexpr std::size_t min_repeats = 3;

/// One operation, in its place among those that were submitted before it.
struct Step {
  Nanos submitted;
  Index operation;
  Index type = 0;     ///< Launches of one kernel share a type, as do copies of about one size.
  Nanos idle = 0;     ///< How long the device was idle before it.
  Nanos advance = 0;  ///< How much later it ends than all that start before it, idle time aside.
  Nanos set_up = 0;   ///< How long the host spent on set-up just before it.
  /// These three cover all threads' calls since the step before it was submitted.
  Nanos allocating = 0;  ///< The time spent on allocating and freeing.
  int allocations = 0;
  int frees = 0;
  bool is_kernel = false;
  bool is_first = false;       ///< It is the first of its type.
  bool repeats = false;        ///< Its type comes again and again.
  bool idle_is_once = false;   ///< The idle time before it is a one-time cost.
  bool may_start_here = true;  ///< Nothing that it could have overlapped was still running.
};

/// The steps from `first` to `last`, both included.
struct Stretch {
  std::size_t first = 0;
  std::size_t last = 0;
  double balance = 0;
  std::size_t launches = 0;

  /// Loading a model takes long with few launches, and filling arrays is quick with many.
  [[nodiscard]] double score() const { return balance * static_cast<double>(launches); }

  /// Start-up comes first, so a later stretch also wins by taking longer.
  [[nodiscard]] bool beats(const Stretch& earlier) const {
    return score() > earlier.score() ||
           (first > earlier.last && launches >= min_repeats && balance > earlier.balance);
  }
};

std::vector<Step> list_steps(const Trace& trace) {
  std::vector<Step> steps;
  Nanos end = 0;
  for (Index i = 0; i < trace.operations.size(); ++i) {
    const Operation& operation = trace.operations[i];
    if (is_migration(operation)) continue;
    if (steps.empty()) end = operation.start;
    steps.push_back(
        {.submitted = submitted_at(trace, operation),
         .operation = i,
         .idle = std::max<Nanos>(operation.start - end, 0),
         .advance = std::max<Nanos>(operation.end - std::max(end, operation.start), 0)});
    end = std::max(end, operation.end);
  }
  std::ranges::stable_sort(steps, {}, &Step::submitted);

  // A kernel that is built again has a new index for the same name.
  std::unordered_map<std::string_view, Index> texts;
  std::vector<Index> text_of;
  text_of.reserve(trace.names.size());
  for (const std::string& name : trace.names) {
    text_of.push_back(texts.try_emplace(name, texts.size()).first->second);
  }
  std::map<std::pair<Operation::Kind, Index>, Index> types;
  for (Step& step : steps) {
    const Operation& operation = trace.operations[step.operation];
    step.is_kernel =
        operation.kind == Operation::Kind::kernel || operation.kind == Operation::Kind::graph;
    const auto detail = step.is_kernel ? text_of[operation.name]
                                       : static_cast<Index>(std::bit_width(operation.size));
    const auto [entry, is_new] = types.try_emplace({operation.kind, detail}, types.size());
    step.type = entry->second;
    step.is_first = is_new;
  }
  return steps;
}

/// Gives, for each call, the start of the set-up calls that its thread made directly before it.
std::vector<Nanos> set_up_starts(const Trace& trace) {
  std::vector<Nanos> starts;
  starts.reserve(trace.calls.size());
  std::vector<Nanos> open(trace.threads.size(), -1);
  for (const Call& call : trace.calls) {
    Nanos& since = open[call.thread];
    starts.push_back(since >= 0 ? since : call.start);
    if (call.kind != Call::Kind::other) since = call.kind == Call::Kind::setup ? starts.back() : -1;
  }
  return starts;
}

/// Fills in the set-up before each step, and whether a stretch may start with it.
void find_starts(const Trace& trace, std::vector<Step>& steps) {
  const std::vector<Nanos> starts = set_up_starts(trace);
  Nanos end = 0;
  // The work of this queue ends last, and that of the rest ends at `other_end`.
  Index last_queue = none;
  Nanos other_end = 0;
  for (Step& step : steps) {
    const Operation& operation = trace.operations[step.operation];
    Nanos began = step.submitted;
    if (operation.call != none) {
      began = starts[operation.call];
      const Nanos launch = trace.calls[operation.call].end - step.submitted;
      step.set_up =
          step.submitted - began + (step.is_kernel && launch > shortest_load ? launch : 0);
    }
    const bool follows_anyway = operation.queue == last_queue &&
                                trace.queues[last_queue].kind != trace::Queue::Kind::out_of_order;
    const Nanos running = last_queue == none ? 0 : (follows_anyway ? other_end : end) - began;
    step.may_start_here = running <= std::max(max_handover, step.idle / 10);

    if (operation.queue != last_queue)
      other_end = std::max(other_end, std::min(end, operation.end));
    if (operation.end >= end) std::tie(end, last_queue) = std::pair{operation.end, operation.queue};
  }
}

void count_allocations(const Trace& trace, std::vector<Step>& steps) {
  auto step = steps.begin();
  for (const Call& call : trace.calls) {
    if (call.kind != Call::Kind::allocate && call.kind != Call::Kind::free) continue;
    while (step != steps.end() && step->submitted <= call.start) ++step;
    if (step == steps.end()) return;
    ++(call.kind == Call::Kind::free ? step->frees : step->allocations);
    step->allocating = std::min(step->allocating + call.end - call.start, trace::longest);
  }
}

/// Tells, by type, whether its operations come in just two runs with nearly all kernels between
/// them, as when a program fills its arrays at its start and again for a last check.
std::vector<bool> find_brackets(const std::vector<Step>& steps) {
  const std::size_t types = std::ranges::max(steps, {}, &Step::type).type + 1;
  std::vector<std::vector<std::size_t>> places(types);  // These count the kernels before.
  std::size_t kernels = 0;
  for (const Step& step : steps) {
    std::vector<std::size_t>& own = places[step.type];
    if (step.is_kernel) {
      ++kernels;
    } else if (own.size() < min_repeats && (own.empty() || own.back() != kernels)) {
      own.push_back(kernels);
    }
  }
  std::vector<bool> brackets(types);
  for (std::size_t type = 0; type < brackets.size(); ++type) {
    const std::vector<std::size_t>& own = places[type];
    brackets[type] = own.size() == 2 && 10 * (own[1] - own[0]) > 9 * kernels;
  }
  return brackets;
}

/// A kernel repeats if it is launched again. A copy repeats if kernels run between its occurrences,
/// or if it is submitted to several queues to overlap their kernels. Uploading a model's many
/// arrays is neither.
void find_repeats(const Trace& trace, std::vector<Step>& steps) {
  std::vector<std::size_t> totals(steps.size());
  std::vector<bool> has_kernels(trace.queues.size());
  for (const Step& step : steps) {
    ++totals[step.type];
    if (step.is_kernel) has_kernels[trace.operations[step.operation].queue] = true;
  }
  std::map<Index, std::set<Index>> queues;  // By the type of copy.
  for (const Step& step : steps) {
    const Operation& operation = trace.operations[step.operation];
    if (is_copy(operation) && has_kernels[operation.queue] && operation.call != none &&
        trace.calls[operation.call].kind == Call::Kind::submit) {
      queues[step.type].insert(operation.queue);
    }
  }
  // In a program that goes on to launch many more kernels, such copies are its first uploads.
  const auto kernels = static_cast<std::size_t>(std::ranges::count(steps, true, &Step::is_kernel));
  const auto is_pipelined = [&](Index type) {
    return queues[type].size() > 1 && min_repeats * totals[type] >= kernels;
  };
  const std::vector<bool> brackets = find_brackets(steps);
  for (auto run = steps.begin(); run != steps.end();) {
    if (run->is_kernel) {
      run->repeats = totals[run->type] > 1;
      ++run;
      continue;
    }
    const auto end = std::ranges::find(run, steps.end(), true, &Step::is_kernel);
    std::map<Index, std::size_t> in_run;
    for (auto step = run; step != end; ++step) ++in_run[step->type];
    for (; run != end; ++run) {
      const bool recurs = 3 * in_run[run->type] <= 2 * totals[run->type] && !brackets[run->type];
      run->repeats = recurs || is_pipelined(run->type);
    }
  }
}

/// A loop that gives each array its first contents repeats too, but is start-up. It is known by
/// these signs: each upload and launch has new memory, nothing is downloaded, its kernels take
/// little of its time and never run again, and at least as many launches follow it. Returns the
/// number of steps in it.
std::size_t count_loading_steps(const Trace& trace, const std::vector<Step>& steps) {
  std::vector<std::size_t> last_use(steps.size());
  std::ptrdiff_t later_launches = 0;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    last_use[steps[i].type] = i;
    later_launches += steps[i].is_kernel && steps[i].repeats ? 1 : 0;
  }
  std::vector<std::ptrdiff_t> launches_of(steps.size());
  std::ptrdiff_t most_launches = 0;  // Of any one kernel.
  std::ptrdiff_t launches = 0;
  std::ptrdiff_t uploads = 0;
  std::ptrdiff_t arrays = 0;
  Nanos spare_time = 0;  // All other time, less that of the kernels.
  std::size_t in_use_until = 0;
  std::size_t found = 0;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    const Operation::Kind kind = trace.operations[step.operation].kind;
    if (kind == Operation::Kind::download) break;
    arrays += step.allocations - step.frees;
    uploads += kind == Operation::Kind::upload ? 1 : 0;
    spare_time += step.idle + (step.is_kernel ? -step.advance : step.advance);
    if (!step.is_kernel) continue;
    ++launches;
    later_launches -= step.repeats ? 1 : 0;
    most_launches = std::max(most_launches, ++launches_of[step.type]);
    in_use_until = std::max(in_use_until, last_use[step.type]);
    const std::ptrdiff_t new_arrays = std::max(uploads, arrays - steps.front().allocations + 1);
    if (in_use_until == i && arrays >= uploads && 2 * new_arrays > most_launches &&
        spare_time > 0 && later_launches >= std::max<std::ptrdiff_t>(launches, min_repeats)) {
      found = i + 1;
    }
  }
  return found;
}

/// Idle time is a one-time cost if it is long or goes on set-up, and the like of it does not come
/// before other operations of the same type. Time for allocating is like only other such time.
void find_one_time_idles(std::vector<Step>& steps) {
  const auto sorted_by_type = [&](Nanos Step::*time) {
    std::vector<std::vector<Nanos>> times(std::ranges::max(steps, {}, &Step::type).type + 1);
    for (const Step& step : steps) times[step.type].push_back(step.*time);
    for (std::vector<Nanos>& own : times) std::ranges::sort(own);
    return times;
  };
  const auto idles = sorted_by_type(&Step::idle);
  const auto allocating = sorted_by_type(&Step::allocating);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    Step& step = steps[i];
    const bool is_first_set_up = step.is_first && step.set_up > 0;
    if (step.idle < shortest_gap && !is_first_set_up) continue;
    const std::vector<Nanos>& own =
        (2 * step.allocating > step.idle ? allocating : idles)[step.type];
    const auto alike =
        static_cast<std::size_t>(own.end() - std::ranges::lower_bound(own, step.idle / 4));
    // In a trace of two or three passes, the pauses between them cut it into equal parts.
    const std::size_t offset = i * (alike + 1) % steps.size();
    const bool is_periodic = 25 * std::min(offset, steps.size() - offset) < steps.size() &&
                             4 * i > steps.size() && 4 * i < 3 * steps.size();
    const bool recurs = alike >= min_repeats || (alike > 1 && alike + 1 >= own.size()) ||
                        (is_periodic && !step.is_first);
    step.idle_is_once = !step.repeats || !recurs;
  }
}

/// What the idle time before a step, and the step itself, add to the balance of a stretch.
struct Value {
  double idle;
  double own;
  bool is_launch;
};

Value value_if_repeating(const Step& step) {
  const double once = step.is_kernel ? 0 : -outlier_weight;
  const double idle = !step.idle_is_once                ? (step.repeats ? 1 : 0)
                      : step.is_first && step.is_kernel ? -first_use_weight
                                                        : -outlier_weight;
  return {idle * static_cast<double>(step.idle),
          (step.repeats ? 1 : once) * static_cast<double>(step.advance),
          step.is_kernel && step.repeats};
}

/// Finds the stretch with the best score, by the usual search for a maximum subarray.
Stretch best_stretch(const std::vector<Step>& steps, const auto& value_of) {
  Stretch best;
  Stretch current;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    const Value value = value_of(step);
    const bool is_new_call = i == 0 || step.submitted != steps[i - 1].submitted;
    current.balance += value.idle;
    if (is_new_call && step.may_start_here && current.balance <= 0) current = {.first = i};
    current.last = i;
    current.balance += value.own;
    current.launches += value.is_launch ? 1 : 0;
    if (current.beats(best)) best = current;
  }
  // Kernels that were submitted while the stretch still ran may be held up by it.
  while (best.last + 1 < steps.size() && steps[best.last + 1].is_kernel &&
         !steps[best.last + 1].may_start_here) {
    ++best.last;
  }
  return best;
}

/// A driver may compile a kernel after its launch has returned. What the host submits meanwhile has
/// a head start that later passes lack, so it is left out, unless it is most of the stretch.
void skip_head_start(const Trace& trace, const std::vector<Step>& steps, Stretch& stretch) {
  const Operation& first = trace.operations[steps[stretch.first].operation];
  if (first.call == none || first.start - trace.calls[first.call].end < shortest_gap) return;
  for (std::size_t i = stretch.first + 1; 2 * i <= stretch.first + stretch.last; ++i) {
    if (steps[i].submitted < first.start || !steps[i].may_start_here) continue;
    stretch.first = i;
    return;
  }
}

/// Where nothing repeats, every kernel counts, and so does the host's own work between kernels. A
/// lone kernel has nothing to overlap but its copies, so those count too.
Stretch best_single_pass(const std::vector<Step>& steps) {
  const auto kernels = std::ranges::count(steps, true, &Step::is_kernel);
  const Nanos first_launch = std::ranges::find(steps, true, &Step::is_kernel)->submitted;
  return best_stretch(steps, [&](const Step& step) {
    const bool is_set_up = step.submitted <= first_launch || 4 * step.set_up > step.idle;
    const bool counts = step.is_kernel || step.repeats || kernels == 1;
    return Value{
        (step.idle_is_once && is_set_up ? -outlier_weight : 1) * static_cast<double>(step.idle),
        (counts ? 1 : -1) * static_cast<double>(step.advance), step.is_kernel};
  });
}

}  // namespace

Window main_window(const Trace& trace) {
  std::vector<Step> steps = list_steps(trace);
  if (steps.empty()) return whole_window(trace);
  // The work of a program without kernels is its copies.
  const bool has_kernels = std::ranges::any_of(steps, &Step::is_kernel);
  for (Step& step : steps) step.is_kernel |= !has_kernels;
  find_starts(trace, steps);
  count_allocations(trace, steps);
  find_repeats(trace, steps);
  for (Step& step : std::span{steps}.first(count_loading_steps(trace, steps))) step.repeats = false;
  find_one_time_idles(steps);

  Stretch best = best_stretch(steps, value_if_repeating);
  // What repeats before a longer kernel that runs once, such as filling its arrays, is start-up.
  double later = 0;
  for (const Step& step : std::span{steps}.subspan(best.last + 1)) {
    if (step.is_kernel && !step.repeats) later += static_cast<double>(step.advance);
  }
  const bool repeats = best.launches >= min_repeats && best.balance >= later;
  if (!repeats && !has_kernels) return whole_window(trace);
  if (!repeats) best = best_single_pass(steps);
  if (best.launches == 0) return whole_window(trace);

  // A trace of steady work has a few kernels at its ends that run once, and is best left whole.
  double outside = 0;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    const bool is_outside = i < best.first || i > best.last;
    const double weight = step.idle_is_once || !step.is_kernel ? first_use_weight : 1;
    if (is_outside || i == best.first) outside += weight * static_cast<double>(step.idle);
    if (is_outside) outside += weight * static_cast<double>(step.advance);
  }
  if (outlier_weight * outside <= best.balance) return whole_window(trace);

  if (repeats) skip_head_start(trace, steps, best);
  Window window = submitted_window(trace, steps[best.first].submitted, steps[best.last].submitted);
  window.words = repeats ? "the work that repeats" : "the main work";
  window.is_found = true;
  return window;
}

}  // namespace corun::explain
