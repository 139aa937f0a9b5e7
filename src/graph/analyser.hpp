#pragma once

#include "graph/access.hpp"
#include "graph/cells.hpp"
#include "graph/graph.hpp"
#include "graph/history.hpp"

namespace corun::graph {

/// Turns accesses into dependencies: read after write, write after read, write after write.
/// It keeps its memory, so a second analysis of the same size allocates nothing.
class Analyser {
 public:
  /// The result is good until the next call.
  const Graph& analyse(const Accesses& accesses);

 private:
  Cells cells_;
  History history_;
  Graph graph_;
};

}  // namespace corun::graph
