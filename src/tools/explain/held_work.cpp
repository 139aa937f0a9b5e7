#include "tools/explain/held_work.hpp"

#include <algorithm>
#include <utility>

#include "intercept/hold_limits.hpp"
#include "tools/explain/host_side.hpp"
#include "tools/explain/words.hpp"

namespace corun::explain {
namespace {

using trace::Call;
using trace::Operation;

constexpr Nanos tick = std::chrono::nanoseconds{hold_limits::tick}.count();
constexpr Nanos slow_command = tick / hold_limits::slow_commands_in_tick;
constexpr Nanos longest_hold = hold_limits::max_ticks_held * tick;

/// Until this much has been copied, all that staging saves goes on pinning its slots.
std::uint64_t bytes_to_repay_pinning(std::uint64_t copy_bytes) {
  return 2 * hold_limits::copies_to_repay_pinning *
         std::min<std::uint64_t>(copy_bytes, hold_limits::max_pinned_bytes / 2);
}

// CUPTI's callbacks put up to this much time between two calls that a program makes back to back.
constexpr Nanos between_callbacks = 1000;

/// A pass over the trace's calls in order, which cuts the held ones into bursts.
class HeldWorkFinder {
 public:
  explicit HeldWorkFinder(const Model& model)
      : trace_{model.trace},
        is_cuda_{!is_opencl(trace_.framework)},
        operation_of_(trace_.calls.size(), none),
        operation_counts_(trace_.calls.size()),
        is_judged_(trace_.calls.size()),
        was_launched_(trace_.names.size()),
        last_ends_(trace_.threads.size()) {
    for (Index i = 0; i < trace_.operations.size(); ++i) {
      const Index call = trace_.operations[i].call;
      if (call == none || is_migration(trace_.operations[i])) continue;
      operation_of_[call] = i;
      ++operation_counts_[call];
    }
    for (const Node& node : model.graph.nodes) {
      if (node.is_on_host() && node.subject != none) is_judged_[node.subject] = true;
    }
  }

  HeldWork find() && {
    for (Index i = 0; i < trace_.calls.size(); ++i) add(i);
    for (auto& [number, process] : processes_) end_burst(process);
    return std::move(work_);
  }

 private:
  struct Process {
    std::vector<HeldCall> burst;
    bool expects_transfers = false;  ///< The last burst had some, so one may begin the next.
    std::size_t streams_in_pool = 0;
    std::uint64_t pageable_bytes = 0;
  };

  [[nodiscard]] bool is_named(const Call& call,
                              std::initializer_list<std::string_view> parts) const {
    return mentions(trace_.names[call.name], parts);
  }

  void add(Index index) {
    const Call& call = trace_.calls[index];
    // Queries pass through without a flush, and their time counts as the program's own.
    const bool is_query = call.kind == Call::Kind::other
                              ? !is_named(call, {"Async", "HostFunc", "Callback", "clFlush"})
                              : is_named(call, {"EventQuery"});
    if (is_query) return;
    Process& process = processes_[trace_.threads[call.thread].process];
    const Nanos pause = call.start - std::exchange(last_ends_[call.thread], call.end);
    const Nanos recorders = is_cuda_ && call.overhead > 0 ? between_callbacks : 0;
    const HeldCall held{index, operation_of_[index],
                        pause < shortest_gap ? std::max<Nanos>(pause - recorders, 0) : 0};
    if (pause > tick) end_burst(process);

    if (held.operation != none) {
      const bool can_be_held = look_at(held, process);
      if (can_be_held && is_judged_[index]) return process.burst.push_back(held);
    } else if (is_pooled(call, process)) {
      if (is_judged_[index]) work_.pooled_streams.push_back(held);
      return;
    } else if (is_named(call, {"StreamCreate", "GetFunction", "GetKernel", "clReleaseMem"})) {
      return;
    }
    end_burst(process);
  }

  bool is_pooled(const Call& call, Process& process) const {
    if (!is_cuda_ || call.kind != Call::Kind::setup) return false;
    if (is_named(call, {"StreamDestroy"})) {
      ++process.streams_in_pool;
      return true;
    }
    if (!is_named(call, {"StreamCreate"}) || process.streams_in_pool == 0) return false;
    --process.streams_in_pool;
    return true;
  }

  /// Notes what becomes of an operation that cannot be held. Returns whether it can.
  bool look_at(const HeldCall& held, Process& process) {
    const Call& call = trace_.calls[held.call];
    const Operation& operation = trace_.operations[held.operation];
    const bool is_judged = is_judged_[held.call];
    if (operation.kind == Operation::Kind::kernel || operation.kind == Operation::Kind::graph) {
      const std::string_view obstacle = obstacle_of(call, operation);
      if (!obstacle.empty() && is_judged) work_.obstacles[obstacle] += operation_counts_[held.call];
      was_launched_[operation.name] = true;
      return obstacle.empty();
    }
    if (!is_cuda_) return call.kind == Call::Kind::submit;
    if (is_copy(operation) && operation.pageable) {
      const bool is_large = operation.size >= hold_limits::min_staged_bytes;
      const bool is_staged =
          is_large && process.pageable_bytes >= bytes_to_repay_pinning(operation.size);
      if (is_large && !is_staged) process.pageable_bytes += operation.size;
      if (is_judged && is_staged) work_.staged_copies.push_back(held.operation);
      if (is_judged && !is_staged) {
        work_.unstaged_time =
            std::min(work_.unstaged_time + operation.end - operation.start, trace::longest);
      }
    }
    return operation.kind == Operation::Kind::local &&
           operation.size <= hold_limits::max_transfer_bytes && is_named(call, {"Async"}) &&
           !is_named(call, {"2D", "3D", "Peer"}) &&
           (!process.burst.empty() || process.expects_transfers);
  }

  [[nodiscard]] std::string_view obstacle_of(const Call& call, const Operation& kernel) const {
    const trace::Queue& queue = trace_.queues[kernel.queue];
    if (is_named(call, {"Graph", "CommandBuffer"})) return "its kernels are already in graphs";
    if (queue.is_per_thread) return "it launches in per-thread default streams";
    if (queue.has_priority) return "its streams have priorities";
    if (call.has_attributes || is_named(call, {"Cooperative"})) {
      return "its launches are cooperative, or have attributes such as a cluster shape";
    }
    if (mentions(trace_.names[kernel.name], {"nccl"})) return "its kernels are NCCL's";
    const plan::SmLimits& limits = trace_.devices[queue.device].room;
    if (is_cuda_ && demand_of(kernel, limits).overflows &&
        kernel.size >=
            hold_limits::large_waves * plan::resident_blocks(limits, resources_of(kernel))) {
      return "its launches fill the device by themselves";
    }
    return was_launched_[kernel.name] ? "" : "a kernel's first launch is never held";
  }

  void pass_through(std::span<const HeldCall> commands) {
    const auto launches = std::ranges::count(
        commands, Operation::Kind::kernel,
        [&](const HeldCall& held) { return trace_.operations[held.operation].kind; });
    if (launches == 0) return;
    work_.obstacles["its launches come only a few at a time, between other calls or pauses"] +=
        launches;
  }

  void end_burst(Process& process) {
    if (process.burst.empty()) return;
    std::span<const HeldCall> rest = process.burst;
    // Nothing is held yet during the time before the first command.
    Nanos own_time = 0;
    for (const HeldCall& held : rest.subspan(1)) own_time += held.own_time;
    const bool is_slow = is_cuda_ && own_time > slow_command * std::ssize(rest);

    for (std::size_t limit = hold_limits::first_window;
         process.burst.size() >= hold_limits::min_burst && !rest.empty();
         limit = std::min(4 * limit, hold_limits::largest_window)) {
      std::size_t count = 1;
      Nanos age = 0;
      while (count < std::min(rest.size(), limit) && age < (is_slow ? 2 * tick : longest_hold)) {
        age += rest[count++].own_time;
      }
      // The call that ends a burst issues what is left, on the program's own thread.
      const bool is_last = count == rest.size();
      work_.groups.push_back({{rest.begin(), rest.begin() + static_cast<std::ptrdiff_t>(count)},
                              is_slow,
                              is_slow && !is_last});
      rest = rest.subspan(count);
    }
    pass_through(rest);
    process.expects_transfers =
        rest.empty() && std::ranges::any_of(process.burst, [&](const HeldCall& held) {
          return trace_.operations[held.operation].kind == Operation::Kind::local;
        });
    process.burst.clear();
  }

  const trace::Trace& trace_;
  bool is_cuda_;
  std::vector<Index> operation_of_;      ///< By call.
  std::vector<Index> operation_counts_;  ///< By call.
  std::vector<bool> is_judged_;          ///< By call.
  std::vector<bool> was_launched_;       ///< By name.
  std::vector<Nanos> last_ends_;         ///< By thread.
  std::map<Index, Process> processes_;
  HeldWork work_;
};

}  // namespace

HeldWork find_held_work(const Model& model) { return HeldWorkFinder{model}.find(); }

}  // namespace corun::explain
