#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "backends/cuda/graph_builder.hpp"
#include "backends/cuda/streams.hpp"
#include "runtime/work.hpp"

namespace corun::cuda {

/// Lanes for work that is submitted afresh, as a relay of short graphs, its legs, in lane 0. A leg
/// is kept and gets new arguments the next time, which costs the host a quarter of what launches
/// do, and the device runs one leg while the next is made ready. The context must be current.
class Relay {
 public:
  Relay(Context& context, Streams& streams) : context_{context}, streams_{streams} {}

  /// Call it before each schedule.
  void begin(const detail::Work& work) { work_ = &work; }

  void open(unsigned lanes);
  void fork(unsigned /*lanes*/) {}
  void join(unsigned /*lanes*/) { run_leg(); }
  void signal(std::uint32_t step, std::uint32_t lane);
  void await(std::uint32_t step, std::uint32_t lane);

  void add(std::uint32_t lane, const Launch& launch);
  /// What is no launch goes between two legs.
  template <class Command>
  void add(std::uint32_t /*lane*/, const Command& command) {
    run_leg();
    streams_.add(0, command);
  }

 private:
  static constexpr std::size_t most_legs = 256;

  /// A launch with its own copy of the arguments.
  struct Node {
    Launch launch;
    std::vector<std::byte> arguments;
    std::vector<std::uint32_t> after;  ///< Nodes of the same leg.
    CUgraphNode handle = nullptr;

    [[nodiscard]] bool runs_as(const Node& other) const;
    [[nodiscard]] Launch with_arguments() const;
  };

  /// A leg's place in its relay, and its kernels and edges: all that an update cannot change.
  using Shape = std::vector<std::uintptr_t>;

  struct Leg {
    std::vector<detail::Work::Launcher> kernels;  ///< So that no other gets their addresses.
    std::vector<Node> nodes;
    Shared<CUgraph> graph;
    Shared<CUgraphExec> instance;
    std::uint64_t last_used = 0;
  };

  [[nodiscard]] std::size_t leg_length() const;
  void run_leg();
  bool run_as_graph(std::span<const Node> nodes);
  void run_one_by_one(std::span<const Node> nodes);
  Leg build(std::span<const Node> nodes);
  void update(Leg& leg, std::span<const Node> nodes) const;

  Context& context_;
  Streams& streams_;
  const detail::Work* work_ = nullptr;

  // Launches are numbered through the schedule, and those before `first_` have been run.
  std::uint32_t first_ = 0;
  std::uint32_t next_ = 0;
  std::uint32_t legs_run_ = 0;
  std::vector<Node> nodes_;                        ///< From `first_` on; kept for their memory.
  std::vector<std::vector<std::uint32_t>> tails_;  ///< What each lane's next launch waits for.
  std::vector<std::uint32_t> end_of_step_;         ///< Its last launch, plus one.

  Shape shape_;
  std::map<Shape, Leg> legs_;
  std::uint64_t clock_ = 0;
  /// Building a leg costs more than its launches, so that has to be earned by using legs again.
  double credit_ = most_legs;
};

}  // namespace corun::cuda
