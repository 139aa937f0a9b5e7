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
// A build costs as much as a graph of its own saves over a spare in this many runs.
constexpr unsigned misses_with_spare = 4;

constexpr const char* placeholder_ptx = R"(
.version 7.0
.target sm_52
.address_size 64
.visible .entry corun_placeholder() { ret; }
.visible .entry corun_other_placeholder() { ret; }
)";

bool same_kernels(const GraphNodes& a, const GraphNodes& b) {
  for (std::uint32_t i = 0; i < a.size(); ++i) {
    if (a.launch(i).function != b.launch(i).function) return false;
  }
  return true;
}

bool same_parameters(const Launch& a, const Launch& b) {
  return a.function == b.function && a.grid == b.grid && a.block == b.block &&
         a.shared_bytes == b.shared_bytes &&
         (a.argument_bytes == 0 || std::memcmp(a.arguments, b.arguments, a.argument_bytes) == 0);
}

}  // namespace

std::size_t GraphCache::KeyHash::operator()(const Key& key) const {
  return std::accumulate(key.begin(), key.end(), std::uint64_t{0}, mix);
}

// The driver takes tens of microseconds more for the first call of each kind. So this also makes
// the calls that the first real chain will need, while no work is waiting for them.
CUfunction GraphCache::build_spares() {
  // An unload would wait for running kernels, so the module is left to end with its context.
  const Driver& driver = context_.driver();
  CUmodule module = nullptr;
  driver.check(driver.cuModuleLoadData(&module, placeholder_ptx), "load a module");
  const auto chain_of = [&](const char* kernel, std::size_t length) {
    Launch launch{.grid = {1, 1, 1}, .block = {1, 1, 1}};
    driver.check(driver.cuModuleGetFunction(&launch.function, module, kernel), "find a kernel");
    GraphBuilder chain;
    chain.open(1);
    for (std::size_t i = 0; i < length; ++i) chain.add(0, launch);
    return chain.nodes();
  };
  for (const std::size_t length : {first_segment_launches, later_segment_launches}) {
    Segment spare = build(chain_of("corun_placeholder", length));
    update(spare, chain_of("corun_other_placeholder", length));
    spares_.push_back(std::move(spare));
  }
  return spares_.back().nodes.launch(0).function;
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
    if (segments_run_ == 1) build_deferred();
    const Segment* const segment = find_or_build(nodes);
    if (segment == nullptr) return false;
    const Driver& driver = context_.driver();
    driver.check(driver.cuGraphLaunch(segment->instance.get(), streams_[0]), "launch a graph");
    graphed_launches_ += unbatched;
    return true;
  } catch (const Error& error) {
    segments_.erase(key_);
    spares_.clear();
    if (error.code() == Error::Code::device_lost) throw;
    // A stream can run whatever a graph cannot, or else it says which launch is at fault.
    if (!std::exchange(has_warned_, true)) warn(text(error.what(), ", so launches go one by one"));
    return false;
  } catch (...) {
    segments_.erase(key_);  // It, or a spare, may be only half updated.
    spares_.clear();
    throw;
  }
}

GraphCache::Segment* GraphCache::find_or_build(const GraphNodes& nodes) {
  if (Segment* const segment = segments_.find(key_)) {
    update(*segment, nodes);
    credit_ = std::min<double>(credit_ + credit_for_reuse, max_segments);
    return segment;
  }
  const auto spare = std::ranges::find_if(
      spares_, [&](const Segment& each) { return each.nodes.topology() == nodes.topology(); });
  if (spare == spares_.end()) return build_if_earned(nodes, misses_before_build_);
  if (!same_kernels(spare->nodes, nodes)) {
    if (Segment* const own = build_if_earned(nodes, misses_with_spare)) return own;
  }
  update(*spare, nodes);
  return &*spare;
}

GraphCache::Segment* GraphCache::build_if_earned(const GraphNodes& nodes,
                                                 unsigned misses_before_build) {
  if (deferred_.contains(key_) || !earns_build(misses_before_build)) return nullptr;
  if (may_build_()) return &segments_.put(key_, build(nodes));
  if (deferred_.size() < max_segments) deferred_.emplace(key_, nodes);
  return nullptr;
}

void GraphCache::build_deferred() {
  if (deferred_.empty() || !may_build_()) return;
  for (const auto& [key, nodes] : std::exchange(deferred_, {})) segments_.put(key, build(nodes));
}

bool GraphCache::earns_build(unsigned misses_before_build) {
  if (misses_before_build > 0) {
    const std::size_t hash = KeyHash{}(key_);
    unsigned* const known = misses_.find(hash);
    unsigned& misses = known != nullptr ? *known : misses_.put(hash, 0);
    if (misses < misses_before_build) {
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
