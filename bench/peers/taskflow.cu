// Taskflow's CUDA graphs: built for each run, updated task by task, or replayed.

#include <taskflow/cuda/cudaflow.hpp>

#include <deque>
#include <tuple>

#include "bench/peers/peers.hpp"

namespace corun::bench::apps {
namespace {

/// Taskflow has no task for a library call, so one goes in the stream between two graphs.
class TaskflowPlayer final : public Player {
 public:
  explicit TaskflowPlayer(Reuse reuse) : reuse_{reuse} {}

  void submit(const Script& script) override {
    const std::vector<Operation>& operations = script.operations;
    tasks_.resize(operations.size());
    std::size_t next_part = 0;
    for (std::size_t first = 0; first < operations.size();) {
      if (operations[first].kind == Operation::Kind::call) {
        operations[first++].call(stream_.get());
        continue;
      }
      if (next_part == parts_.size()) {
        build(operations, first);
      } else if (reuse_ == Reuse::update) {
        update(operations, first, parts_[next_part]);
      }
      const Part& part = parts_[next_part++];
      stream_.run(part.executable);
      first = part.end;
    }
  }

  void wait() override { stream_.synchronize(); }

  void clean_up() override {
    if (reuse_ == Reuse::build) parts_.clear();
  }

 private:
  struct Part {
    tf::cudaGraph graph;
    tf::cudaGraphExec executable;
    std::size_t end = 0;
  };

  static tf::cudaTask add_task(tf::cudaGraph& graph, const Operation& o) {
    if (o.kind == Operation::Kind::copy) return graph.memcpy(o.to, o.from, o.bytes);
    if (o.kind == Operation::Kind::clear) return graph.memset(o.to, 0, o.bytes);
    return std::apply(
        [&](const auto&... all) { return graph.kernel(o.grid, o.block, 0, o.kernel, all...); },
        o.arguments);
  }

  void build(const std::vector<Operation>& operations, std::size_t first) {
    Part& part = parts_.emplace_back();
    std::size_t i = first;
    for (; i < operations.size() && operations[i].kind != Operation::Kind::call; ++i) {
      tasks_[i] = add_task(part.graph, operations[i]);
      for (const std::uint32_t earlier : operations[i].after) {
        if (earlier >= first) tasks_[earlier].precede(tasks_[i]);
      }
    }
    part.end = i;
    part.executable = tf::cudaGraphExec{part.graph};
  }

  void update(const std::vector<Operation>& operations, std::size_t first, Part& part) const {
    for (std::size_t i = first; i < part.end; ++i) {
      const Operation& o = operations[i];
      if (o.kind != Operation::Kind::launch) continue;
      std::apply(
          [&](const auto&... all) {
            part.executable.kernel(tasks_[i], o.grid, o.block, 0, o.kernel, all...);
          },
          o.arguments);
    }
  }

  Reuse reuse_;
  tf::cudaStream stream_;
  std::deque<Part> parts_;
  std::vector<tf::cudaTask> tasks_;
};

}  // namespace

void add_taskflow(std::vector<Way>& ways, const Stage& stage) {
  for (const Reuse reuse : reuses_for(stage)) {
    ways.push_back(way_of(std::string{"taskflow"} + name_of(reuse),
                          reuse == Reuse::replay ? Group::peer_replay : Group::peer, stage,
                          std::make_shared<TaskflowPlayer>(reuse)));
  }
}

}  // namespace corun::bench::apps
