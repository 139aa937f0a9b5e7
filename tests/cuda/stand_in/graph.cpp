// The stand-in's graphs: building, instantiating, updating and launching them.

#include <algorithm>

#include "cuda/stand_in/memory.hpp"
#include "cuda/stand_in/stream.hpp"

namespace corun::cuda_stand_in {
namespace {

/// What the handle of a node stands for.
struct NodeHandle : Object {
  static constexpr const char* name = "graph node";

  CUgraph graph = nullptr;
  std::size_t position = 0;
  std::vector<void*> arguments;  ///< A caller who asks for a kernel's parameters is given these.
};

/// An instantiated graph.
struct GraphExec : Object {
  static constexpr const char* name = "executable graph";

  CUgraph graph = nullptr;
  std::vector<Node> nodes;
  /// CUDA runs the launches of one executable graph one after another, in whichever streams.
  std::shared_ptr<Task> last_launch;
  /// This was the limit when its kernels were last set, and they get no more stack than that.
  std::size_t stack_bytes = 0;
};

std::size_t graph_launches = 0;

std::size_t position_in(CUgraph graph, CUgraphNode handle) {
  const auto node = find<NodeHandle>(handle);
  require(node->graph == graph, "the node belongs to another graph");
  return node->position;
}

void make_handles(Graph& graph) {
  while (graph.handles.size() < graph.nodes.size()) {
    const auto added = create<NodeHandle>(nullptr, &graph);
    added->graph = static_cast<CUgraph>(graph.handle);
    added->position = graph.handles.size();
    graph.handles.push_back(static_cast<CUgraphNode>(added->handle));
  }
}

Command& command_of(CUgraphNode handle, std::optional<Operation::Kind> kind = {}) {
  const auto node = find<NodeHandle>(handle);
  Command& command = find<Graph>(node->graph)->nodes[node->position].command;
  require(!kind || command.operation.kind == kind, "the node is of another type");
  return command;
}

CUgraphNode add_node(CUgraph handle, std::span<const CUgraphNode> dependencies, Command command) {
  const auto graph = find<Graph>(handle);
  Node node{std::move(command)};
  for (CUgraphNode dependency : dependencies) {
    const std::size_t position = position_in(handle, dependency);
    require(std::ranges::count(node.dependencies, position) == 0, "a dependency is given twice");
    node.dependencies.push_back(position);
  }
  graph->nodes.push_back(std::move(node));
  make_handles(*graph);
  return graph->handles.back();
}

void require_node_context(CUcontext handle) {
  require(find<Context>(handle) == current_context(), "the node is for another context");
}

/// An update may not move either end of a copy between the host and the device. Memory that has
/// been freed since may have been on either.
bool same_side(CUdeviceptr a, CUdeviceptr b) {
  const Allocation* const first = allocation_at(a);
  const Allocation* const second = allocation_at(b);
  return first == nullptr || second == nullptr || first->is_host() == second->is_host();
}

CUgraphExecUpdateResult compare_for_update(const std::vector<Node>& old_nodes,
                                           const std::vector<Node>& new_nodes) {
  if (!std::ranges::equal(old_nodes, new_nodes, {}, &Node::dependencies, &Node::dependencies)) {
    return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
  }
  for (std::size_t i = 0; i < old_nodes.size(); ++i) {
    const Operation& before = old_nodes[i].command.operation;
    const Operation& after = new_nodes[i].command.operation;
    if (before.kind != after.kind) return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
    if (old_nodes[i].command.context != new_nodes[i].command.context ||
        !same_side(before.to, after.to) || !same_side(before.from, after.from)) {
      return CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
    }
  }
  return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

// A launch has its own copy of the nodes, so a later update does not change it.
void launch_graph(GraphExec& graph, Stream& stream) {
  for (const Node& node : graph.nodes) {
    require(!node.command.function || !node.command.function->destroyed,
            "the module of a kernel in the graph has been unloaded");
  }
  Tasks before = stream.predecessors();
  before.push_back(graph.last_launch);
  const std::shared_ptr<Task> start = enqueue(std::nullopt, before);
  ++graph_launches;
  Tasks tasks;
  for (const Node& node : graph.nodes) {
    Command command = node.command;
    command.operation.stream = static_cast<CUstream>(stream.handle);
    command.operation.graph_launch = graph_launches;
    Tasks predecessors{start};
    for (const std::size_t position : node.dependencies) predecessors.push_back(tasks[position]);
    tasks.push_back(enqueue(std::move(command), predecessors));
  }
  tasks.push_back(start);
  stream.end.task = graph.last_launch = enqueue(std::nullopt, tasks);
}

}  // namespace

extern "C" {

CUresult cuGraphCreate(CUgraph* handle, unsigned /*flags*/) {
  return call(__func__, [&] { *handle = static_cast<CUgraph>(create<Graph>(nullptr)->handle); });
}

CUresult cuGraphDestroy(CUgraph handle) {
  return call(__func__, [&] { destroy(find<Graph>(handle)->handle); });
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                              std::size_t count, const CUDA_KERNEL_NODE_PARAMS* launch) {
  return call(__func__, [&] {
    *node = add_node(graph, {dependencies, count}, kernel_command(*launch));
  });
}

CUresult cuGraphAddMemcpyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                              std::size_t count, const CUDA_MEMCPY3D* copy, CUcontext context) {
  return call(__func__, [&] {
    require_node_context(context);
    require(copy->srcMemoryType == CU_MEMORYTYPE_UNIFIED &&
                copy->dstMemoryType == CU_MEMORYTYPE_UNIFIED && copy->Height == 1 &&
                copy->Depth == 1,
            "the stand-in copies only one row between unified addresses", CUDA_ERROR_NOT_SUPPORTED);
    Command command = copy_command(copy->dstDevice + copy->dstXInBytes,
                                   copy->srcDevice + copy->srcXInBytes, copy->WidthInBytes);
    require(copy->WidthInBytes > 0 && !command.operation.pageable,
            "the copy is empty or of pageable memory");
    *node = add_node(graph, {dependencies, count}, std::move(command));
  });
}

CUresult cuGraphAddMemsetNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                              std::size_t count, const CUDA_MEMSET_NODE_PARAMS* set,
                              CUcontext context) {
  return call(__func__, [&] {
    require_node_context(context);
    require(set->height == 1, "the stand-in sets only one row", CUDA_ERROR_NOT_SUPPORTED);
    *node = add_node(graph, {dependencies, count},
                     memset_command(set->dst, set->value, set->elementSize, set->width));
  });
}

// No order is promised, so the last node comes first.
CUresult cuGraphGetNodes(CUgraph handle, CUgraphNode* nodes, std::size_t* count) {
  return call(__func__, [&] {
    const auto graph = find<Graph>(handle);
    make_handles(*graph);
    *count = nodes == nullptr ? graph->nodes.size() : std::min(*count, graph->nodes.size());
    if (nodes != nullptr) std::copy_n(graph->handles.rbegin(), *count, nodes);
  });
}

CUresult cuGraphGetEdges_v2(CUgraph handle, CUgraphNode* from, CUgraphNode* to,
                            CUgraphEdgeData* /*kinds*/, std::size_t* count) {
  return call(__func__, [&] {
    const auto graph = find<Graph>(handle);
    make_handles(*graph);
    std::size_t edges = 0;
    for (std::size_t node = 0; node < graph->nodes.size(); ++node) {
      for (const std::size_t earlier : graph->nodes[node].dependencies) {
        if (from != nullptr && edges < *count) {
          from[edges] = graph->handles[earlier];
          to[edges] = graph->handles[node];
        }
        ++edges;
      }
    }
    *count = from == nullptr ? edges : std::min(*count, edges);
  });
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  return call(__func__, [&] {
    constexpr std::array types{CU_GRAPH_NODE_TYPE_KERNEL, CU_GRAPH_NODE_TYPE_MEMCPY,
                               CU_GRAPH_NODE_TYPE_MEMSET, CU_GRAPH_NODE_TYPE_HOST,
                               CU_GRAPH_NODE_TYPE_MEM_FREE};
    *type = types.at(static_cast<std::size_t>(command_of(node).operation.kind));
  });
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* launch) {
  return call(__func__, [&] {
    Command& command = command_of(node, Operation::Kind::kernel);
    Operation& given = command.operation;
    std::vector<void*>& arguments = find<NodeHandle>(node)->arguments;
    arguments.clear();
    for (const auto& [offset, size] : command.function->kernel->parameters) {
      arguments.push_back(&given.arguments[offset]);
    }
    *launch = {static_cast<CUfunction>(command.function->handle),
               given.grid[0],
               given.grid[1],
               given.grid[2],
               given.block[0],
               given.block[1],
               given.block[2],
               given.shared_bytes,
               arguments.data()};
  });
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID which,
                                       CUkernelNodeAttrValue* value) {
  return call(__func__, [&] {
    const bool cooperative = command_of(node, Operation::Kind::kernel).operation.cooperative;
    *value = {};
    if (which == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) value->cooperative = cooperative ? 1 : 0;
  });
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D* copy) {
  return call(__func__, [&] {
    const Operation& given = command_of(node, Operation::Kind::copy).operation;
    *copy = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
             .srcDevice = given.from,
             .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
             .dstDevice = given.to,
             .WidthInBytes = given.bytes,
             .Height = 1,
             .Depth = 1};
  });
}

CUresult cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* set) {
  return call(__func__, [&] {
    const Operation& given = command_of(node, Operation::Kind::memset).operation;
    *set = {given.to, 0, given.value, given.element_bytes, given.bytes / given.element_bytes, 1};
  });
}

CUresult cuGraphInstantiate(CUgraphExec* handle, CUgraph graph, unsigned long long /*flags*/) {
  return call(__func__, [&] {
    const auto source = find<Graph>(graph);
    const auto instance = create<GraphExec>(working_context());
    instance->graph = graph;
    instance->nodes = source->nodes;
    instance->stack_bytes = instance->context->stack_bytes;
    *handle = static_cast<CUgraphExec>(instance->handle);
  });
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
  return call(__func__, [&] { destroy(find<GraphExec>(handle)->handle); });
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec handle, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* launch) {
  return call(__func__, [&] {
    const auto instance = find<GraphExec>(handle);
    const std::size_t position = position_in(instance->graph, node);
    require(position < instance->nodes.size() && instance->nodes[position].command.function,
            "the node is no kernel of the executable graph");
    Command& command = instance->nodes[position].command;
    const auto function = command.function;
    command = kernel_command(*launch);
    if (command.function != function) instance->stack_bytes = instance->context->stack_bytes;
  });
}

CUresult cuGraphExecUpdate(CUgraphExec handle, CUgraph graph, CUgraphExecUpdateResultInfo* info) {
  return call(__func__, [&] {
    const auto instance = find<GraphExec>(handle);
    const std::vector<Node>& nodes = find<Graph>(graph)->nodes;
    *info = {.result = compare_for_update(instance->nodes, nodes)};
    if (info->result != CU_GRAPH_EXEC_UPDATE_SUCCESS) answer(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    instance->nodes = nodes;
  });
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream_handle) {
  return call(__func__, [&] {
    const auto instance = find<GraphExec>(handle);
    const auto stream = find_stream(stream_handle);
    require_current(*instance);
    require_current(*stream);
    require(!stream->end.capture, "the stream is capturing", CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    require(instance->stack_bytes >= stream->context->stack_bytes,
            "the graph has too small a stack");
    stream->context->check_fault();
    launch_graph(*instance, *stream);
  });
}

}  // extern "C"

}  // namespace corun::cuda_stand_in
