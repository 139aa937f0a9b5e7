#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "backends/cuda/graph_builder.hpp"
#include "backends/cuda/streams.hpp"
#include "support/lru_cache.hpp"

namespace corun::cuda {

/// A target for `CommandList::enqueue` that runs launches as a series of short graphs in stream 0.
/// Each of these graphs, a segment, is kept, and gets new arguments when the same kernels come
/// again. That costs the host a quarter of what the launches do, and the device runs one segment
/// while the host updates the next. The context must be current.
class GraphCache {
 public:
  /// Whether the caller knows that its launches come again, or the cache has to find that out.
  enum class Recurrence : std::uint8_t { known, unknown };

  /// The driver may wait for running work while it builds a graph. A caller that cannot always
  /// allow that gives `may_build`. A build that it forbids is put off until a later run's first
  /// segment.
  GraphCache(
      Context& context, Streams& streams, Recurrence recurrence = Recurrence::known,
      std::function<bool()> may_build = [] { return true; })
      : context_{context},
        streams_{streams},
        recurrence_{recurrence},
        may_build_{std::move(may_build)},
        credit_{recurrence == Recurrence::known ? double{max_segments} : max_segments / 8.0} {}

  /// Builds a spare chain for each usual length of a segment. A chain that has no graph of its own
  /// then runs in the spare, whose nodes get its kernels for half of what the launches would cost.
  /// The caller must keep all kernels loaded for as long as this cache lives. It loads a module,
  /// which waits for running kernels, and returns one of its empty kernels.
  CUfunction build_spares();

  /// Counts the launches, other than batches, that have run in a graph since `open`.
  [[nodiscard]] std::uint64_t graphed_launches() const { return graphed_launches_; }

  /// A build costs the host about as much as three runs of a segment save. So a caller that does
  /// not know whether work recurs says how often a segment must have come before it is built.
  void open(unsigned streams, unsigned misses_before_build = 0);
  /// Call it after `open` to give the first segment the usual length. The device then starts a
  /// little later, but a long chain needs only one graph.
  void start_with_full_segment() { has_short_start_ = false; }
  void fork(unsigned /*streams*/) {}
  void join(unsigned /*streams*/) { run_segment(); }
  void signal(std::uint32_t step, std::uint32_t stream) { builder_.signal(step, stream); }
  void await(std::uint32_t step, std::uint32_t stream) { builder_.await(step, stream); }
  void add(std::uint32_t stream, const Launch& launch);

  /// A copy or a memset runs between two segments.
  template <class Command>
  void add(std::uint32_t /*stream*/, const Command& command) {
    run_segment();
    streams_.add(0, command);
  }

 private:
  static constexpr std::size_t max_segments = 256;

  /// A key holds a segment's topology and its kernels. For work that is known to recur it holds the
  /// segment's place in its schedule too, so that arguments which stay the same need no update.
  using Key = std::vector<std::uint64_t>;

  struct KeyHash {
    std::size_t operator()(const Key& key) const;
  };

  struct Segment {
    /// These keep the kernels loaded, so that no other kernel gets their addresses.
    std::vector<std::shared_ptr<const detail::KernelState>> kernels;
    GraphNodes nodes;  ///< These have the arguments that the instance has now.
    std::vector<CUgraphNode> handles;
    Shared<CUgraph> graph;
    Shared<CUgraphExec> instance;
  };

  void run_segment();
  bool run_as_graph(const GraphNodes& nodes);
  Segment* find_or_build(const GraphNodes& nodes);
  Segment* build_if_earned(const GraphNodes& nodes, unsigned misses_before_build);
  void build_deferred();
  bool earns_build(unsigned misses_before_build);
  void run_one_by_one(const GraphNodes& nodes);
  Segment build(const GraphNodes& nodes);
  void update(Segment& segment, const GraphNodes& nodes) const;

  Context& context_;
  Streams& streams_;
  Recurrence recurrence_;
  std::function<bool()> may_build_;
  GraphBuilder builder_;
  std::size_t branches_ = 1;
  unsigned misses_before_build_ = 0;
  bool has_short_start_ = true;
  std::uint32_t segments_run_ = 0;
  Key key_;
  std::vector<Segment> spares_;
  LruCache<Key, Segment, KeyHash> segments_{max_segments};
  std::map<Key, GraphNodes> deferred_;  ///< These have earned a build, which was forbidden then.
  LruCache<std::size_t, unsigned> misses_{4 * max_segments};  ///< These are by the hash of a key.
  /// Building a segment costs more than its launches, so each build is paid for by earlier reuse.
  double credit_;
  std::uint64_t graphed_launches_ = 0;
  bool has_warned_ = false;
};

}  // namespace corun::cuda
