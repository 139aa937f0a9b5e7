// Gives the held commands of one context to the driver.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "backends/cuda/graph_cache.hpp"
#include "runtime/queue_state.hpp"
#include "support/clock.hpp"
#include "tools/run/cuda/backlog.hpp"
#include "tools/run/cuda/program_kernel.hpp"
#include "tools/run/cuda/stream_table.hpp"
#include "tools/run/cuda/window.hpp"
#include "tools/run/cuda/window_contents.hpp"
#include "tools/run/cuda/work_translator.hpp"

namespace corun::run::cuda {

/// Issues windows in one of two ways. A window with independent work is *planned*: it goes to the
/// library's planner, and runs on a queue that all streams share. Any other runs *in order*, as
/// cached graphs or plain launches in the program's own streams. The context must be current.
class Issuer {
 public:
  struct Hints {
    bool is_chain = false;  ///< Windows like this one have had no independent work.
    bool may_recur = true;  ///< It was not cut at a chance point, so graphs for it may be reused.
    bool is_full = false;   ///< It was cut for its size, so more like it may follow at once.
    bool follows_full_window = false;  ///< So the device probably has work already.
    /// If it looks independent, it is worth waiting this long for an analysis or a cached kernel.
    double patience_us = 0;

    [[nodiscard]] bool ends_burst() const { return may_recur && !is_full; }
  };

  struct Outcome {
    bool was_planned = false;
    bool was_chain = false;       ///< Its footprints showed too little independent work.
    bool is_provisional = false;  ///< One of its kernels is still being analysed or compiled.
    /// Launches of one of its kernels take many different pointers.
    bool looks_independent = false;
    std::size_t levels = 0;  ///< This is 0 unless its dependencies were worked out.
  };

  /// No long wait goes on while `others_wait` says that other threads have work or calls to make.
  Issuer(std::shared_ptr<backend::Context> context, StreamTable& streams,
         std::function<bool()> others_wait);

  /// Call it when the context is first seen, and not during a capture.
  void build_spare_graphs();

  /// If it throws, some of the commands have not run.
  Outcome issue(Window& window, const Hints& hints);

  /// The program may have freed memory.
  void forget_allocations() { has_stale_allocations_ = true; }
  /// The program has unloaded kernels, whose handles may be given out again, or has changed
  /// something that a graph keeps from its build.
  void forget_graphs();

 private:
  [[nodiscard]] bool looks_independent(const Window& window) const;
  bool prepare_kernels(double patience_us);
  template <class IsDone>
  void wait_for_backlog(const Hints& hints, IsDone is_done);
  bool wait_until_quiet(double patience_us);
  /// Returns whether one is still being compiled.
  bool load_batched_forms(detail::Work& work);

  /// Each returns why the window has to run in order, or nothing.
  std::string_view try_to_plan(Window& window, const Hints& hints, Outcome& outcome);
  std::string_view build_work(Window& window, Outcome& outcome);
  void take_back(Window& window);
  void open_queue();

  void count(const plan::Schedule& schedule, const detail::RunResult& result);
  void run_planned(const Window& window);

  backend::GraphCache& graphs_of(CUstream stream);
  /// Readies the window's streams for its commands, and returns whether one of those may wait.
  bool prepare_streams();
  bool may_build_graph();
  void run_in_order(const Window& window, const Hints& hints);
  /// Issues those of the commands that are in `stream`.
  void run_as_graphs(const Window& window, std::span<const Window::Command> commands,
                     const Stream& stream, const Hints& hints);

  std::shared_ptr<backend::Context> context_;
  StreamTable& streams_;
  std::function<bool()> others_wait_;
  Backlog backlog_{now_us};
  WindowContents contents_;

  std::optional<detail::QueueState> queue_;
  std::optional<WorkTranslator> translator_;
  bool has_stale_allocations_ = false;
  std::vector<bool> can_share_batch_;  ///< There is one for each of the planner's kernel configs.
  const Window* planned_ = nullptr;

  backend::Streams programs_stream_;
  /// The present window may wait this long, once, for the chance to build a graph.
  double build_patience_us_ = 0;
  /// One executable graph runs in one stream at a time, so each stream has its own.
  std::map<CUstream, backend::GraphCache> graphs_;
};

}  // namespace corun::run::cuda
