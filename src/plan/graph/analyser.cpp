#include "plan/graph/analyser.hpp"

namespace corun::graph {
namespace {

constexpr std::array modes{Mode::write, Mode::read, Mode::accumulate};

std::size_t index_of(Mode mode) { return static_cast<std::size_t>(mode); }

template <class Visit>
void for_each_run(const Accesses& accesses, const Cells& cells, Node task, Visit visit) {
  const std::uint32_t end = accesses.first(task + 1);
  for (std::uint32_t i = accesses.first(task); i < end; ++i) {
    const Cells::Cover cover = cells.of(i);
    if (cover.count == 0 || cover.in_boxes) continue;
    const Mode mode = accesses.all()[i].mode;
    for (const Strip& strip : cells.strips().subspan(cover.first, cover.count)) {
      for (std::uint32_t row = 0; row < strip.rows; ++row) {
        const std::uint32_t first = strip.first + row * strip.stride;
        visit(mode, first, first + strip.width);
      }
    }
  }
}

template <class Visit>
void for_each_box(const Accesses& accesses, const Cells& cells, Node task, Visit visit) {
  for (std::uint32_t i = accesses.first(task); i < accesses.first(task + 1); ++i) {
    const Cells::Cover cover = cells.of(i);
    for (std::uint32_t box = cover.first; cover.in_boxes && box < cover.first + cover.count;
         ++box) {
      visit(accesses.all()[i].mode, box);
    }
  }
}

}  // namespace

void Analyser::add_box_edges(const Accesses& accesses, Node task) {
  for_each_box(accesses, cells_, task, [&](Mode mode, std::uint32_t box) {
    for (const Mode other : modes) {
      if (other == mode && mode != Mode::write) continue;
      trees_[index_of(other)].add_edges(graph_, task, cells_.boxes()[box]);
    }
  });
}

void Analyser::note_boxes(const Accesses& accesses, Node task) {
  for_each_box(accesses, cells_, task,
               [&](Mode mode, std::uint32_t box) { trees_[index_of(mode)].note(task, box); });
}

const Graph& Analyser::analyse(const Accesses& accesses) {
  graph_.reset(accesses.tasks());
  cells_.cut(accesses.all());
  const bool any_conflict = cells_.any_conflict();
  if (!any_conflict && !accesses.any_barrier()) return graph_;

  history_.reset(cells_.count());
  for (const Mode mode : modes) trees_[index_of(mode)].reset(cells_.boxes(), mode);
  const bool has_boxes = !cells_.boxes().empty();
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
      if (has_boxes) add_box_edges(accesses, task);
      for_each_run(accesses, cells_, task, [&](Mode mode, std::uint32_t first, std::uint32_t end) {
        history_.note(graph_, task, mode, first, end);
      });
      if (has_boxes) note_boxes(accesses, task);
    }
    graph_.end_task(task);
  }
  return graph_;
}

}  // namespace corun::graph
