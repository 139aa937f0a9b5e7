#include "bench/apps/lanes.hpp"
#include "bench/apps/player.hpp"
#include "bench/cuda/api.hpp"

namespace corun::bench::apps {
namespace {

/// A width of 0 gives the graph just the true dependencies.
class GraphPlayer final : public Player {
 public:
  GraphPlayer(std::size_t width, Reuse reuse) : width_{width}, reuse_{reuse} {}

  void prepare(const Script& script) override {
    if (executable_) return;
    edges_.clear();
    if (width_ == 0) {
      for (const Operation& operation : script.operations) edges_.push_back(operation.after);
      return;
    }
    std::vector<std::vector<std::uint32_t>> tails(width_);
    for (const Seat& seat : deal(script, width_)) {
      std::vector<std::uint32_t>& tail = tails[seat.lane];
      tail.insert(tail.end(), seat.waits.begin(), seat.waits.end());
      const auto node = static_cast<std::uint32_t>(edges_.size());
      edges_.push_back(std::exchange(tail, std::vector<std::uint32_t>(1, node)));
    }
  }

  void submit(const Script& script) override {
    if (!executable_) {
      build(script);
    } else if (reuse_ == Reuse::update) {
      update(script);
    }
    cuda::check(cudaGraphLaunch(executable_.get(), stream_.get()), "cudaGraphLaunch");
  }

  void wait() override { cuda::synchronize(stream_); }

  void clean_up() override {
    if (reuse_ != Reuse::build) return;
    executable_.reset();
    graph_.reset();
  }

 private:
  void build(const Script& script) {
    graph_ = cuda::make_graph();
    nodes_.clear();
    std::vector<cudaGraphNode_t> after;
    for (const Operation& operation : script.operations) {
      after.clear();
      for (const std::uint32_t earlier : edges_[nodes_.size()]) after.push_back(nodes_[earlier]);
      cuda::check(add_node(nodes_.emplace_back(), operation, after), "adding a graph's node");
    }
    executable_ = cuda::instantiate(graph_);
  }

  cudaError_t add_node(cudaGraphNode_t& node, const Operation& operation,
                       const std::vector<cudaGraphNode_t>& after) const {
    const auto add = [&](auto create, const auto&... parameters) {
      return create(&node, graph_.get(), after.data(), after.size(), parameters...);
    };
    if (operation.kind == Operation::Kind::launch) {
      auto pointers = operation.argument_pointers();
      const cudaKernelNodeParams parameters = operation.node(pointers);
      return add(cudaGraphAddKernelNode, &parameters);
    }
    if (operation.kind == Operation::Kind::copy) {
      return add(cudaGraphAddMemcpyNode1D, operation.to, operation.from, operation.bytes,
                 cudaMemcpyDefault);
    }
    if (operation.kind == Operation::Kind::clear) {
      const cudaMemsetParams parameters{operation.to, 0, 0, 1, operation.bytes, 1};
      return add(cudaGraphAddMemsetNode, &parameters);
    }
    cuda::check(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeRelaxed),
                "cudaStreamBeginCapture");
    operation.call(stream_.get());
    cudaGraph_t captured = nullptr;
    cuda::check(cudaStreamEndCapture(stream_.get(), &captured), "cudaStreamEndCapture");
    return add(cudaGraphAddChildGraphNode, cuda::Graph{captured}.get());
  }

  void update(const Script& script) const {
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      const Operation& operation = script.operations[i];
      if (operation.kind != Operation::Kind::launch) continue;
      auto pointers = operation.argument_pointers();
      const cudaKernelNodeParams parameters = operation.node(pointers);
      cuda::check(cudaGraphExecKernelNodeSetParams(executable_.get(), nodes_[i], &parameters),
                  "cudaGraphExecKernelNodeSetParams");
    }
  }

  std::size_t width_;
  Reuse reuse_;
  cuda::Stream stream_ = cuda::make_stream();
  std::vector<std::vector<std::uint32_t>> edges_;
  std::vector<cudaGraphNode_t> nodes_;
  cuda::Graph graph_;
  cuda::GraphExec executable_;
};

}  // namespace

void add_graphs_by_hand(std::vector<Way>& ways, const Stage& stage, Reuse reuse) {
  const Group group = std::array{Group::native, Group::native_update, Group::native_replay}.at(
      static_cast<std::size_t>(reuse));
  for (const std::size_t width : {1, 8, 32, 0}) {
    ways.push_back(way_of("graph_" + (width == 0 ? "all" : std::to_string(width)) + name_of(reuse),
                          group, stage, std::make_shared<GraphPlayer>(width, reuse)));
  }
}

}  // namespace corun::bench::apps
