#include "backends/cuda/graph_cache.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "support/numbers.hpp"
#include "support/warn.hpp"

namespace corun::cuda {
namespace {

// Fewer launches than this cost no more than the launch of a graph.
constexpr std::size_t min_segment_launches = 3;
// The first segment is short, so that the device starts soon.
constexpr std::size_t first_segment_launches = 16;
constexpr std::size_t later_segment_launches = 32;
constexpr double credit_for_reuse = 0.25;

/// Both launches must be of one kernel.
bool same_parameters(const Launch& a, const Launch& b) {
  return a.grid == b.grid && a.block == b.block && a.shared_bytes == b.shared_bytes &&
         (a.argument_bytes == 0 || std::memcmp(a.arguments, b.arguments, a.argument_bytes) == 0);
}

}  // namespace

std::size_t GraphCache::KeyHash::operator()(const Key& key) const {
  return std::accumulate(key.begin(), key.end(), std::uint64_t{0}, mix);
}

void GraphCache::open(unsigned streams, unsigned misses_before_build) {
  misses_before_build_ = misses_before_build;
  builder_.open(streams);
  branches_ = streams;
  has_short_start_ = true;
  segments_run_ = 0;
  graphed_launches_ = 0;
}

void GraphCache::add(std::uint32_t stream, const Launch& launch) {
  builder_.add(stream, launch);
  // A segment is also long enough to give each of its branches two launches.
  const std::size_t usual =
      has_short_start_ && segments_run_ == 0 ? first_segment_launches : later_segment_launches;
  if (builder_.nodes().size() >= std::max(usual, 2 * branches_)) run_segment();
}

void GraphCache::run_segment() {
  const GraphNodes& nodes = builder_.nodes();
  try {
    if (nodes.size() < min_segment_launches || !run_as_graph(nodes)) run_one_by_one(nodes);
  } catch (...) {
    builder_.start_next_graph();  // Otherwise the join that follows would launch these again.
    throw;
  }
  builder_.start_next_graph();
}

bool GraphCache::run_as_graph(const GraphNodes& nodes) {
  key_ = nodes.topology();
  key_.push_back(recurrence_ == Recurrence::known ? segments_run_ : 0);
  ++segments_run_;
  std::uint64_t unbatched = 0;
  for (std::uint32_t i = 0; i < nodes.size(); ++i) {
    const Launch launch = nodes.launch(i);
    key_.insert(key_.end(), {device_pointer(launch.kernel), device_pointer(launch.function)});
    unbatched += launch.is_batch ? 0 : 1;
  }
  key_.push_back(nodes.size());
  try {
    Segment* segment = segments_.find(key_);
    if (segment != nullptr) {
      update(*segment, nodes);
      credit_ = std::min<double>(credit_ + credit_for_reuse, max_segments);
    } else if (earns_build()) {
      segment = &segments_.put(key_, build(nodes));
    } else {
      return false;
    }
    const Driver& driver = context_.driver();
    driver.check(driver.cuGraphLaunch(segment->instance.get(), streams_[0]), "launch a graph");
    graphed_launches_ += unbatched;
    return true;
  } catch (const Error& error) {
    segments_.erase(key_);
    if (error.code() == Error::Code::device_lost) throw;
    // A stream can run whatever a graph cannot, or else it says which launch is at fault.
    if (!std::exchange(has_warned_, true)) warn(text(error.what(), ", so launches go one by one"));
    return false;
  } catch (...) {
    segments_.erase(key_);  // It may be only half updated.
    throw;
  }
}

bool GraphCache::earns_build() {
  if (misses_before_build_ > 0) {
    const std::size_t hash = KeyHash{}(key_);
    unsigned* const known = misses_.find(hash);
    unsigned& misses = known != nullptr ? *known : misses_.put(hash, 0);
    if (misses < misses_before_build_) {
      ++misses;
      return false;
    }
  }
  if (credit_ < 1) {
    credit_ += credit_for_reuse / 16;  // Otherwise work that recurs would never get a graph again.
    return false;
  }
  --credit_;
  return true;
}

void GraphCache::run_one_by_one(const GraphNodes& nodes) {
  for (std::uint32_t i = 0; i < nodes.size(); ++i) {
    try {
      streams_.add(0, nodes.launch(i));
    } catch (const Error& error) {
      fail(error.code(), error.what(), "; it and the next ", nodes.size() - i - 1,
           " launches did not run");
    }
  }
}

GraphCache::Segment GraphCache::build(const GraphNodes& nodes) {
  Segment segment{.nodes = nodes};
  for (std::uint32_t i = 0; i < nodes.size(); ++i) {
    if (const auto* kernel = nodes.launch(i).kernel)
      segment.kernels.push_back(kernel->shared_from_this());
  }
  segment.graph = nodes.create_graph(context_, segment.handles);
  segment.instance = instantiate(context_, segment.graph.get());
  return segment;
}

// Launches of the segment that are still in flight keep the arguments that they had.
void GraphCache::update(Segment& segment, const GraphNodes& nodes) const {
  const Driver& driver = context_.driver();
  bool changed = false;
  for (std::uint32_t i = 0; i < nodes.size(); ++i) {
    const Launch launch = nodes.launch(i);
    if (same_parameters(launch, segment.nodes.launch(i))) continue;
    auto extra = launch.extra();
    const CUDA_KERNEL_NODE_PARAMS parameters = launch.as_node(extra);
    driver.check(driver.cuGraphExecKernelNodeSetParams(segment.instance.get(), segment.handles[i],
                                                       &parameters),
                 "update a graph");
    changed = true;
  }
  if (changed) segment.nodes = nodes;
}

}  // namespace corun::cuda
