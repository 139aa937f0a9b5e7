#pragma once

#include <cstdint>
#include <vector>

#include "backends/cuda/command.hpp"
#include "backends/cuda/context.hpp"

namespace corun::cuda {

struct Graph {
  Shared<CUgraphExec> instance;
  std::uint64_t structure = 0;  ///< A hash of what an update cannot change.
};

Shared<CUgraph> make_graph(Context& context);
Shared<CUgraphExec> instantiate(Context& context, CUgraph graph);

/// Lanes as the branches of a graph. The nodes are added one by one rather than captured, because
/// a capture makes a cudaDeviceSynchronize on any other thread fail. The context must be current.
class GraphBuilder {
 public:
  explicit GraphBuilder(Context& context);

  void open(unsigned lanes) { tails_.assign(lanes, {}); }
  // A graph is launched as a whole, and ends when all its nodes have.
  void fork(unsigned /*lanes*/) {}
  void join(unsigned /*lanes*/) {}
  void signal(std::uint32_t step, std::uint32_t lane);
  void await(std::uint32_t step, std::uint32_t lane);

  void add(std::uint32_t lane, const Launch& launch);
  void add(std::uint32_t lane, const Transfer& transfer);
  void add(std::uint32_t lane, const Set& set);

  /// Updates `previous` in place if it has the same structure, which is far cheaper than a new one.
  Graph instantiate(const Graph& previous);

 private:
  template <class AddNode, class... Parameters>
  void add_node(std::uint32_t lane, AddNode create, const Parameters&... parameters);

  Context& context_;
  const Driver& driver_;
  Shared<CUgraph> graph_;
  std::uint64_t structure_ = 0;
  std::vector<std::vector<CUgraphNode>> tails_;  ///< What each lane's next node waits for.
  std::vector<CUgraphNode> node_of_step_;
};

}  // namespace corun::cuda
