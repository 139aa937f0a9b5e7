#include "graph/analyser.hpp"

namespace corun::graph {
namespace {

template <class Visit>
void for_each_run(const Accesses& accesses, const Cells& cells, Node task, Visit visit) {
  for (std::uint32_t i = accesses.first(task); i < accesses.first(task + 1); ++i) {
    for (const Strip& strip : cells.of(i)) {
      for (std::uint32_t row = 0; row < strip.rows; ++row) {
        const std::uint32_t first = strip.first + row * strip.stride;
        visit(accesses.all()[i].mode, first, first + strip.width);
      }
    }
  }
}

}  // namespace

const Graph& Analyser::analyse(const Accesses& accesses) {
  graph_.reset(accesses.tasks());
  cells_.cut(accesses.all());
  const bool any_conflict = cells_.count() > 0;
  if (!any_conflict && !accesses.any_barrier()) return graph_;

  history_.reset(cells_.count());
  Node barrier = no_node;
  for (Node task = 0; task < accesses.tasks(); ++task) {
    graph_.add_edge(barrier, task);
    if (accesses.is_barrier(task)) {
      const Node first = barrier == no_node ? 0 : barrier + 1;
      for (Node earlier = first; earlier < task; ++earlier) graph_.add_edge(earlier, task);
      barrier = task;
    } else if (any_conflict) {
      for_each_run(accesses, cells_, task, [&](Mode mode, std::uint32_t first, std::uint32_t end) {
        history_.add_edges(graph_, task, mode, first, end);
      });
      for_each_run(accesses, cells_, task, [&](Mode mode, std::uint32_t first, std::uint32_t end) {
        history_.note(graph_, task, mode, first, end);
      });
    }
    graph_.end_task(task);
  }
  return graph_;
}

}  // namespace corun::graph
