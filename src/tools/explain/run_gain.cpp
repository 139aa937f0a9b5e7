// Each mechanism of `corun run` becomes a set of edits to the dependency graph, which the simulator
// then runs. docs/explain.md has the costs and where they come from.

#include "tools/explain/run_gain.hpp"
#include "intercept/hold_limits.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <unordered_set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "plan/graph/analyser.hpp"
#include "support/numbers.hpp"
#include "tools/explain/accesses.hpp"
#include "tools/explain/advice.hpp"
#include "tools/explain/held_work.hpp"
#include "tools/explain/host_side.hpp"
#include "tools/explain/words.hpp"

namespace corun::explain {
namespace {

using trace::Operation;

// These are the host's times for one command.
constexpr Nanos held_command = 150;
constexpr Nanos graph_update = 500;
constexpr Nanos handed_over_command = 1000;
constexpr Nanos driver_launch = 3000;
constexpr Nanos pooled_stream = 50;
constexpr Nanos opencl_buffer = 900;

constexpr std::size_t graph_segment = 32;

constexpr std::string_view slow_host =
    "most of the time between its launches goes on the program's own code";

// Staging is bound by the host's memory, however fast the driver's own copy is.
constexpr double staged_bytes_per_ns = 30;

/// NVIDIA's closed libraries name their kernels so.
bool is_from_closed_library(std::string_view kernel) {
  return mentions(kernel, {"cublas", "cudnn", "cusparse", "cusolver", "cutlass", "nvjet", "xmma",
                           "gemm", "gemv", "_fft<"});
}

/// The nodes of each call and of each operation.
class NodeIndex {
 public:
  explicit NodeIndex(const Model& model) {
    for (Index i = 0; i < model.graph.size(); ++i) {
      const Node& node = model.graph.nodes[i];
      if (node.subject == none || node.type == Node::Type::marker) continue;
      (node.is_on_host() ? of_calls_ : of_operations_).emplace_back(node.subject, i);
    }
    std::ranges::sort(of_calls_);
    std::ranges::sort(of_operations_);
  }

  [[nodiscard]] auto of_call(Index call) const { return find(of_calls_, call); }
  /// The last is the operation's own, and any before it is a delay.
  [[nodiscard]] auto of_operation(Index operation) const { return find(of_operations_, operation); }

 private:
  using Entry = std::pair<Index, Index>;

  static std::span<const Entry> find(const std::vector<Entry>& entries, Index subject) {
    return std::ranges::equal_range(entries, subject, {}, &Entry::first);
  }

  std::vector<Entry> of_calls_;
  std::vector<Entry> of_operations_;
};

/// The result of one prediction.
struct RunEdits {
  GraphEdits graph;
  Obstacles obstacles;
  /// The time that each mechanism takes off nodes, whether or not anything waits for those.
  std::map<std::string_view, double> savings;
  std::set<std::string_view> open_conditions;  ///< The trace does not tell whether these hold.
};

/// The maker of the edits. A hopeful one takes the favourable answer wherever the trace does not
/// say whether a kernel has PTX, what a launch touches, or how fast the link is.
class RunEditor {
 public:
  RunEditor(const Model& model, const NodeIndex& nodes, bool is_hopeful)
      : model_{model},
        trace_{model.trace},
        graph_{model.graph},
        nodes_{nodes},
        is_cuda_{!is_opencl(trace_.framework)},
        is_hopeful_{is_hopeful},
        kernels_(trace_.names.size()),
        result_{GraphEdits{graph_.size()}} {
    for (const trace::Batching& batching : trace_.batching)
      kernels_[batching.name].batching = &batching;
    for (const Operation& operation : trace_.operations) ++kernels_[operation.name].launches;
    std::vector<bool> is_called(trace_.names.size());
    for (const trace::Call& call : trace_.calls) is_called[call.name] = true;
    for (std::size_t i = 0; i < is_called.size(); ++i) {
      uses_managed_memory_ |= is_called[i] && mentions(trace_.names[i], {"Managed"});
    }
  }

  RunEdits edit(const HeldWork& work) && {
    result_.obstacles = work.obstacles;
    for (const Index copy : work.staged_copies) stage(copy);
    for (const HeldCall& held : work.pooled_streams)
      set_host_time(held, pooled_stream, "pooling streams");
    for (const HeldGroup& group : work.groups) {
      const std::string_view obstacle = plan(group.commands);
      if (obstacle.empty()) continue;
      result_.obstacles[waits_for_host(group) ? slow_host : obstacle] += group.commands.size();
      if (is_cuda_)
        group.is_handed_over ? hand_over(group.commands) : replay_graphs(group.commands);
    }
    std::ranges::sort(result_.graph.edges);
    return std::move(result_);
  }

 private:
  using Commands = std::span<const HeldCall>;

  struct Kernel {
    const trace::Batching* batching = nullptr;
    std::size_t launches = 0;
  };

  [[nodiscard]] const Operation& operation_of(const HeldCall& held) const {
    return trace_.operations[held.operation];
  }
  [[nodiscard]] Index node_of(const HeldCall& held) const {
    return nodes_.of_operation(held.operation).back().second;
  }

  void set_duration(Index node, Nanos duration, std::string_view mechanism) {
    result_.graph.durations[node] = duration;
    result_.savings[mechanism] += static_cast<double>(graph_.nodes[node].duration - duration);
  }

  /// Leaves of a call's nodes only the program's own time and `cost`. Returns the last of them.
  Index set_host_time(const HeldCall& held, Nanos cost, std::string_view mechanism) {
    const auto nodes = nodes_.of_call(held.call);
    for (const auto& [call, node] : nodes) {
      const bool is_pause = graph_.measured[node] <= trace_.calls[call].start &&
                            held.own_time == 0 && graph_.nodes[node].duration >= max_handover;
      if (is_pause) continue;
      set_duration(node, node == nodes.back().second ? held.own_time + cost : 0, mechanism);
      result_.graph.is_held[node] = true;
    }
    return nodes.back().second;
  }

  void stage(Index index) {
    constexpr std::string_view mechanism = "staging copies of pageable memory";
    const Operation& copy = trace_.operations[index];
    const auto time = static_cast<double>(std::max<Nanos>(copy.end - copy.start, 1));
    const double best = std::min(static_cast<double>(copy.size) / staged_bytes_per_ns / time, 1.0);
    const bool knows_link = trace_.devices[trace_.queues[copy.queue].device].link_bytes_per_ns > 0;
    double part = std::clamp(static_cast<double>(model_.links.pinned_time(copy)) / time, best, 1.0);
    if (part > best && !knows_link && hope("the link is much faster than its copies")) part = best;
    for (const auto nodes : {nodes_.of_operation(index), nodes_.of_call(copy.call)}) {
      for (const auto& [subject, node] : nodes) {
        if (graph_.measured[node] <= trace_.calls[copy.call].start) continue;
        set_duration(node, std::llround(part * static_cast<double>(graph_.nodes[node].duration)),
                     mechanism);
      }
    }
  }

  /// Notes that the trace leaves a question open, and gives the answer to go by.
  bool hope(std::string_view condition = "its kernels have PTX and touch separate device memory") {
    result_.open_conditions.insert(condition);
    return is_hopeful_;
  }

  /// A recording says so of each kernel that it has the code of. Python's frameworks give no PTX.
  bool has_code(const HeldCall& held) {
    const Index name = operation_of(held).name;
    if (const trace::Batching* batching = kernels_[name].batching) {
      return !is_cuda_ || batching->refusal.empty() || has_footprint(trace_, held.operation);
    }
    return trace_.batching.empty() && trace_.framework == trace::Framework::cuda &&
           !is_from_closed_library(trace_.names[name]) && hope();
  }

  /// Whether the interposer could let the operation pass others of its stream.
  bool knows_memory(const HeldCall& held) {
    if (!is_cuda_) return !pointers_of(trace_, held.operation).empty();
    const Operation& operation = operation_of(held);
    if (operation.kind != Operation::Kind::kernel)
      return !pointers_of(trace_, held.operation).empty();
    if (has_footprint(trace_, held.operation)) return !uses_managed_memory_ || hope();
    const trace::Batching* batching = kernels_[operation.name].batching;
    return (batching == nullptr || !batching->has_unknown_footprint) && hope();
  }

  [[nodiscard]] bool mixes_legacy_and_blocking(Commands commands) const {
    const auto uses = [&](trace::Queue::Kind kind) {
      return std::ranges::any_of(commands, [&](const HeldCall& held) {
        return trace_.queues[operation_of(held).queue].kind == kind;
      });
    };
    return uses(trace::Queue::Kind::legacy) && uses(trace::Queue::Kind::blocking);
  }

  /// Gives the level of each command. Those of one level are independent.
  std::vector<Index> levels_of(Commands commands) {
    // The program has not ordered its streams, unless by the default stream or by OpenCL's events.
    const bool has_one_order = !is_cuda_ || mixes_legacy_and_blocking(commands);
    AccessList list{trace_,
                    is_cuda_ ? AccessList::Reach::first_byte : AccessList::Reach::allocation};
    std::map<Index, Index> last_names;  // By group.
    std::vector<Index> levels;
    for (const HeldCall& held : commands) {
      const Operation& operation = operation_of(held);
      const Index group = has_one_order ? 0 : operation.queue;
      const bool is_known = knows_memory(held);
      // With nothing else to go by, launches of one kernel in a row are taken to be independent.
      const bool is_new_run = std::exchange(last_names[group], operation.name) != operation.name;
      if (is_known && is_new_run && !list.knows(held.operation)) list.add_barrier(group);
      levels.push_back(list.accesses().tasks());
      is_known ? list.add(held.operation, group) : list.add_barrier(group);
    }
    const graph::Graph& tasks = analyser_.analyse(list.accesses());
    for (Index& level : levels) level = tasks.level(level);
    return levels;
  }

  /// Gives the time for the commands of one level, which is bound by the device or by the host.
  [[nodiscard]] Nanos level_time(Commands commands) const {
    Nanos longest = 0;
    double shared = 0;  // Each takes its share of the device for as long as it runs.
    Nanos launching = 0;
    std::set<Index> batches;
    for (const HeldCall& held : commands) {
      const Execution& execution = model_.executions[held.operation];
      const Operation& operation = operation_of(held);
      longest = std::max(longest, execution.alone);
      shared += static_cast<double>(execution.alone) *
                (is_copy(operation) ? 1 : execution.demand->largest());
      const trace::Batching* batching = kernels_[operation.name].batching;
      const bool joins_batch = operation.kind == Operation::Kind::kernel &&
                               (batching == nullptr || batching->refusal.empty()) &&
                               !batches.insert(operation.name).second;
      launching += joins_batch ? 0 : driver_launch;
    }
    const auto crowded = static_cast<Nanos>(std::min(shared, static_cast<double>(trace::longest)));
    return std::max(std::max(longest, crowded) + graph_.delay(Handover::same_engine), launching);
  }

  [[nodiscard]] bool waits_for_host(const HeldGroup& group) const {
    double lead = 0;
    for (const HeldCall& held : group.commands) {
      lead += static_cast<double>(held.own_time - model_.executions[held.operation].alone);
    }
    return group.is_slow && lead > 0;
  }

  /// Gives the number of launches after which the interposer takes the trouble to prepare a kernel.
  [[nodiscard]] std::size_t launches_to_prepare(const Operation& kernel) const {
    if (is_cuda_) return 16;
    // The recorder describes a CPU as having room for one work-group on each core.
    const bool is_cpu = trace_.devices[trace_.queues[kernel.queue].device].room.blocks == 1;
    return is_cpu ? 10'000 : 2000;
  }

  /// Gives the commands to the planner, or else returns why they keep their order.
  std::string_view plan(Commands commands) {
    constexpr std::string_view mechanism = "running independent launches together";
    for (const HeldCall& held : commands) {
      if (operation_of(held).kind != Operation::Kind::kernel) continue;
      if (!has_code(held))
        return "its kernels keep their order, because corun has no PTX of them that it can use";
      if (kernels_[operation_of(held).name].launches < launches_to_prepare(operation_of(held))) {
        return "its kernels run too few times to repay preparing them";
      }
    }
    const std::vector<Index> levels = levels_of(commands);
    std::map<Index, std::vector<HeldCall>> by_level;
    for (std::size_t i = 0; i < commands.size(); ++i) by_level[levels[i]].push_back(commands[i]);
    if (commands.size() < (commands.size() <= 64 ? 2 : 3) * by_level.size()) {
      return "its launches are not shown to be independent";
    }

    Nanos time = 0;
    for (const auto& [level, own] : by_level)
      time = std::min(time + level_time(own), trace::longest);
    // The first operation stands for them all. It starts once the last command has been given.
    const Index first = node_of(commands.front());
    for (const HeldCall& held : commands) {
      const auto buffers = is_cuda_ ? 0 : std::ssize(pointers_of(trace_, held.operation));
      const bool is_last = &held == &commands.back();
      const Index given = set_host_time(
          held, held_command + buffers * opencl_buffer + (is_last ? driver_launch : 0), mechanism);
      for (const auto& [operation, node] : nodes_.of_operation(held.operation)) {
        set_duration(node, node == first ? time : 0, mechanism);
        result_.graph.is_held[node] = true;
      }
      if (is_last) result_.graph.edges.emplace_back(given, first);
      if (node_of(held) != first) result_.graph.edges.emplace_back(first, node_of(held));
    }
    return {};
  }

  void hand_over(Commands commands) {
    Index given = none;
    for (const HeldCall& held : commands) {
      given = set_host_time(held, handed_over_command, "launching from a second thread");
    }
    for (const HeldCall& held : commands) result_.graph.edges.emplace_back(given, node_of(held));
  }

  void replay_graphs(Commands commands) {
    constexpr std::string_view mechanism = "replaying launches as graphs";
    std::map<Index, std::vector<HeldCall>> by_queue;
    for (const HeldCall& held : commands) by_queue[operation_of(held).queue].push_back(held);
    if (std::min(commands.size(), hold_limits::max_overtaking) <
            hold_limits::min_graph_commands * by_queue.size() ||
        mixes_legacy_and_blocking(commands)) {
      return;
    }

    for (const auto& [queue, own] : by_queue) {
      for (std::size_t first = 0; first < own.size(); first += graph_segment) {
        const Commands segment =
            Commands{own}.subspan(first, std::min(graph_segment, own.size() - first));
        std::uint64_t key = queue;
        for (const HeldCall& held : segment) key = mix(key, operation_of(held).name);
        if (graphs_.insert(key).second) continue;  // Only a graph that is used again gains.
        Index given = none;
        for (const HeldCall& held : segment) {
          const bool is_last = &held == &segment.back();
          given = set_host_time(held, held_command + graph_update + (is_last ? driver_launch : 0),
                                mechanism);
          for (const auto& [operation, node] : nodes_.of_operation(held.operation)) {
            result_.graph.is_held[node] = &held != &segment.front();
          }
        }
        result_.graph.edges.emplace_back(given, node_of(segment.front()));
      }
    }
  }

  const Model& model_;
  const trace::Trace& trace_;
  const DependencyGraph& graph_;
  const NodeIndex& nodes_;
  bool is_cuda_;
  bool is_hopeful_;
  bool uses_managed_memory_ = false;  ///< Launches that use it keep their order.
  std::vector<Kernel> kernels_;       ///< By name.
  std::unordered_set<std::uint64_t> graphs_;
  graph::Analyser analyser_;
  RunEdits result_;
};

/// Gives a text such as "pooling streams and replaying launches as graphs".
std::string mechanisms_text(const RunEdits& edits) {
  std::vector<std::pair<double, std::string_view>> all;
  all.reserve(edits.savings.size());
  for (const auto& [mechanism, saved] : edits.savings) all.emplace_back(saved, mechanism);
  std::ranges::sort(all, std::greater{});
  const bool has_second = all.size() > 1 && 10 * all[1].first > all[0].first;
  return has_second ? fmt::format("{} and {}", all[0].second, all[1].second)
                    : std::string{all[0].second};
}

/// Gives the obstacle that holds for most of the time, or else for most of the launches.
std::string_view obstacle_text(const Model& model, const HeldWork& work,
                               const Obstacles& obstacles) {
  if (2 * work.unstaged_time > model.window.length()) {
    return "its copies of pageable memory are too small or too few for staging to pay";
  }
  const auto launches =
      static_cast<std::size_t>(std::ranges::count_if(model.window.operations, [&](Index index) {
        const Operation::Kind kind = model.trace.operations[index].kind;
        return kind == Operation::Kind::kernel || kind == Operation::Kind::graph;
      }));
  const auto most = std::ranges::max_element(obstacles, {}, &Obstacles::value_type::second);
  if (most != obstacles.end() && 2 * most->second > launches) return most->first;
  return "little of the time goes on what it can change";
}

}  // namespace

RunGain predict_run(const Model& model, const Simulator& simulator, Nanos unchanged,
                    bool is_saturated) {
  const trace::Trace& trace = model.trace;
  const auto is_hip = [&](const trace::Call& call) {
    return trace.names[call.name].starts_with("hip");
  };
  if (std::ranges::any_of(trace.calls, is_hip)) {
    return {.summary = "corun run would gain nothing here: it does not work with ROCm."};
  }
  const auto has_call = [&](Index index) {
    return trace.operations[index].call != none || is_migration(trace.operations[index]);
  };
  if (2 * std::ranges::count_if(model.window.operations, has_call) <
      std::ssize(model.window.operations)) {
    return {.summary = "The trace has too few of the launches to tell what corun run would gain."};
  }
  const NodeIndex nodes{model};
  const HeldWork work = find_held_work(model);
  // The interposer measures, and stops holding if that is slower.
  const auto gain_of = [&](const RunEdits& edits) {
    if (edits.savings.empty()) return 1.0;
    const Nanos length = std::max<Nanos>(simulator.run({.edits = &edits.graph}).length, 1);
    return std::max(static_cast<double>(unchanged) / static_cast<double>(length), 1.0);
  };

  RunEdits edits = RunEditor{model, nodes, false}.edit(work);
  RunGain result{gain_of(edits)};
  const bool gains = result.speedup >= worthwhile;
  const std::string mechanisms = gains ? mechanisms_text(edits) : "";
  result.at_most = result.speedup;
  if (!edits.open_conditions.empty()) {
    edits.graph = GraphEdits{0};  // Makes room for the next ones.
    edits = RunEditor{model, nodes, true}.edit(work);
    result.at_most = std::max(gain_of(edits), result.speedup);
  }

  const std::string hope =
      fmt::format("{} if {}, which this trace does not show.", gain_text(result.at_most),
                  fmt::join(edits.open_conditions, " and if "));
  const bool may_gain_more = result.at_most >= worthwhile * result.speedup;
  if (gains) {
    result.summary = fmt::format("corun run would gain about {} for the judged work, by {}.",
                                 gain_text(result.speedup), mechanisms);
    if (may_gain_more) result.summary += " It could gain up to " + hope;
  } else if (may_gain_more) {
    result.summary = "corun run could gain up to " + hope + " Otherwise it would gain nothing.";
  } else {
    result.summary = fmt::format("corun run would gain nothing here: {}.",
                                 is_saturated ? "the device or its link has nothing to spare"
                                              : obstacle_text(model, work, edits.obstacles));
  }
  return result;
}

}  // namespace corun::explain
