// Graphs, and the calls that put them together node by node.

#include <atomic>
#include <map>

#include "virtual/runtime/captures.h"
#include "virtual/runtime/errors.h"
#include "virtual/runtime/graph_model.h"
#include "virtual/runtime/launches.h"
#include "virtual/runtime/transfers.h"

struct CUuserObject_st {  // NOLINT(readability-identifier-naming)
  void* data;
  cudaHostFn_t destroy;
  std::atomic<unsigned> references;
};

namespace streamsan::virtual_gpu {
namespace {

std::atomic<int> live_graphs{0};

std::unique_ptr<CUgraph_st> clone_of(const CUgraph_st& original) {
  auto clone = std::make_unique<CUgraph_st>();
  clone->conditions = original.conditions;
  clone->retained = original.retained;
  std::map<const CUgraphNode_st*, cudaGraphNode_t> twins;
  for (const CUgraphNode_st& node : original.nodes) {
    cudaGraphNode_t twin = twins[&node] = add_node(clone.get(), node.after, node.action);
    twin->condition = node.condition;
    twin->is_switch = node.is_switch;
    for (const auto& body : node.bodies) twin->bodies.push_back(clone_of(*body));
  }
  for (CUgraphNode_st& node : clone->nodes) {
    for (cudaGraphNode_t& earlier : node.after) earlier = twins[earlier];
  }
  return clone;
}

// As CUDA's lists are given: with no room for any, only their number.
cudaError_t give_nodes(const std::vector<cudaGraphNode_t>& all, cudaGraphNode_t* room,
                       std::size_t* count) {
  if (room != nullptr) {
    std::fill_n(room, *count, nullptr);
    std::copy_n(all.begin(), std::min(*count, all.size()), room);
  }
  *count = room != nullptr ? std::min(*count, all.size()) : all.size();
  return cudaSuccess;
}

StreamCall kernel_call(const cudaKernelNodeParams& p) {
  return [&p](cudaStream_t stream) {
    return launch(function_of(p.func),
                  {p.gridDim, p.blockDim, p.sharedMemBytes, stream, p.kernelParams, p.extra});
  };
}

}  // namespace

GraphCount::GraphCount() { ++live_graphs; }
GraphCount::~GraphCount() { --live_graphs; }

bool graphs_exist() { return live_graphs > 0; }

cudaError_t capture_action(const StreamCall& call, cudaGraphNodeType type, NodeAction& action) {
  cudaStream_t stream = nullptr;
  cudaGraph_t alone = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
  cudaError_t result = call(stream);
  cudaStreamEndCapture(stream, &alone);
  cudaStreamDestroy(stream);
  if (alone->nodes.size() > 1) result = refuse("a graph's node that copies several layers");
  action = alone->nodes.empty() ? NodeAction{} : alone->nodes.front().action;
  action.type = type;
  cudaGraphDestroy(alone);
  return result;
}

cudaGraphNode_t add_node(cudaGraph_t graph, Dependencies after, NodeAction action) {
  graph->is_one_capture = false;
  return &graph->nodes.emplace_back(
      CUgraphNode_st{graph, std::move(action), {after.begin(), after.end()}});
}

cudaError_t add_node(cudaGraphNode_t* node, cudaGraph_t graph, Dependencies after,
                     cudaGraphNodeType type, const StreamCall& call) {
  NodeAction action;
  if (const cudaError_t error = capture_action(call, type, action)) return error;
  *node = add_node(graph, after, std::move(action));
  return cudaSuccess;
}

cudaError_t change_node(cudaGraphNode_t node, const StreamCall& call) {
  NodeAction action;
  if (const cudaError_t error = capture_action(call, node->action.type, action)) return error;
  node->action = std::move(action);
  node->graph->is_one_capture = false;
  return cudaSuccess;
}

extern "C" {

cudaError_t cudaGraphCreate(cudaGraph_t* pGraph, unsigned) {
  *pGraph = new CUgraph_st;
  return cudaSuccess;
}

cudaError_t cudaGraphClone(cudaGraph_t* pGraphClone, cudaGraph_t originalGraph) {
  *pGraphClone = clone_of(*originalGraph).release();
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  driver::graph_destroyed(handle_of(graph));
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* numNodes) {
  std::vector<cudaGraphNode_t> all;
  for (CUgraphNode_st& node : graph->nodes) all.push_back(&node);
  return give_nodes(all, nodes, numNodes);
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* pType) {
  *pType = node->action.type;
  return cudaSuccess;
}

cudaError_t cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t* pDependencies,
                                         STREAMSAN_SINCE_13(cudaGraphEdgeData*)
                                             size_t* pNumDependencies) {
  return give_nodes(node->after, pDependencies, pNumDependencies);
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                     const cudaGraphNode_t* to,
                                     STREAMSAN_SINCE_13(const cudaGraphEdgeData*)
                                         size_t numDependencies) {
  graph->is_one_capture = false;
  for (std::size_t i = 0; i < numDependencies; ++i) to[i]->after.push_back(from[i]);
  return cudaSuccess;
}

cudaError_t cudaGraphRemoveDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                        const cudaGraphNode_t* to,
                                        STREAMSAN_SINCE_13(const cudaGraphEdgeData*)
                                            size_t numDependencies) {
  graph->is_one_capture = false;
  for (std::size_t i = 0; i < numDependencies; ++i) {
    if (std::erase(to[i]->after, from[i]) == 0) return fail(cudaErrorInvalidValue);
  }
  return cudaSuccess;
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* pGraphNode, cudaGraph_t graph,
                                  const cudaGraphNode_t* pDependencies, size_t numDependencies) {
  *pGraphNode = add_node(graph, {pDependencies, numDependencies}, {cudaGraphNodeTypeEmpty});
  return cudaSuccess;
}

cudaError_t cudaGraphAddChildGraphNode(cudaGraphNode_t* pGraphNode, cudaGraph_t graph,
                                       const cudaGraphNode_t* pDependencies, size_t numDependencies,
                                       cudaGraph_t childGraph) {
  std::unique_ptr<CUgraph_st> child = clone_of(*childGraph);
  *pGraphNode = add_node(graph, {pDependencies, numDependencies}, {cudaGraphNodeTypeGraph});
  (*pGraphNode)->bodies.push_back(std::move(child));
  return cudaSuccess;
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* pGraphNode, cudaGraph_t graph,
                                   const cudaGraphNode_t* pDependencies, size_t numDependencies,
                                   const cudaKernelNodeParams* pNodeParams) {
  return add_node(pGraphNode, graph, {pDependencies, numDependencies}, cudaGraphNodeTypeKernel,
                  kernel_call(*pNodeParams));
}

cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t node,
                                         const cudaKernelNodeParams* pNodeParams) {
  return change_node(node, kernel_call(*pNodeParams));
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t hGraphExec, cudaGraphNode_t node,
                                             const cudaKernelNodeParams* pNodeParams) {
  return change_node(hGraphExec, node, kernel_call(*pNodeParams));
}

cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t* pGraphNode, cudaGraph_t graph,
                                     const cudaGraphNode_t* pDependencies, size_t numDependencies,
                                     void* dst, const void* src, size_t count,
                                     cudaMemcpyKind kind) {
  return add_node(
      pGraphNode, graph, {pDependencies, numDependencies}, cudaGraphNodeTypeMemcpy,
      [=](cudaStream_t stream) { return cudaMemcpyAsync(dst, src, count, kind, stream); });
}

cudaError_t cudaGraphAddMemcpyNode(cudaGraphNode_t* pGraphNode, cudaGraph_t graph,
                                   const cudaGraphNode_t* pDependencies, size_t numDependencies,
                                   const cudaMemcpy3DParms* pCopyParams) {
  return add_node(pGraphNode, graph, {pDependencies, numDependencies}, cudaGraphNodeTypeMemcpy,
                  [=](cudaStream_t stream) { return cudaMemcpy3DAsync(pCopyParams, stream); });
}

cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t* pGraphNode, cudaGraph_t graph,
                                   const cudaGraphNode_t* pDependencies, size_t numDependencies,
                                   const cudaMemsetParams* pMemsetParams) {
  return add_node(pGraphNode, graph, {pDependencies, numDependencies}, cudaGraphNodeTypeMemset,
                  [&p = *pMemsetParams](cudaStream_t stream) {
                    return fill({p.dst, p.pitch}, {p.value, p.elementSize}, p.width * p.elementSize,
                                p.height, stream, driver::Form::async);
                  });
}

cudaError_t cudaGraphAddHostNode(cudaGraphNode_t* pGraphNode, cudaGraph_t graph,
                                 const cudaGraphNode_t* pDependencies, size_t numDependencies,
                                 const cudaHostNodeParams* pNodeParams) {
  return add_node(pGraphNode, graph, {pDependencies, numDependencies}, cudaGraphNodeTypeHost,
                  [=](cudaStream_t stream) {
                    return cudaLaunchHostFunc(stream, pNodeParams->fn, pNodeParams->userData);
                  });
}

cudaError_t cudaGraphAddEventRecordNode(cudaGraphNode_t* pGraphNode, cudaGraph_t graph,
                                        const cudaGraphNode_t* pDependencies,
                                        size_t numDependencies, cudaEvent_t event) {
  return add_node(pGraphNode, graph, {pDependencies, numDependencies}, cudaGraphNodeTypeEventRecord,
                  [=](cudaStream_t stream) {
                    return cudaEventRecordWithFlags(event, stream, cudaEventRecordExternal);
                  });
}

cudaError_t cudaGraphAddEventWaitNode(cudaGraphNode_t* pGraphNode, cudaGraph_t graph,
                                      const cudaGraphNode_t* pDependencies, size_t numDependencies,
                                      cudaEvent_t event) {
  return add_node(pGraphNode, graph, {pDependencies, numDependencies}, cudaGraphNodeTypeWaitEvent,
                  [=](cudaStream_t stream) {
                    return cudaStreamWaitEvent(stream, event, cudaEventWaitExternal);
                  });
}

cudaError_t cudaUserObjectCreate(cudaUserObject_t* object_out, void* ptr, cudaHostFn_t destroy,
                                 unsigned initialRefcount, unsigned) {
  *object_out = new CUuserObject_st{ptr, destroy, initialRefcount};
  return cudaSuccess;
}

cudaError_t cudaUserObjectRelease(cudaUserObject_t object, unsigned count) {
  if (object->references.fetch_sub(count) > count) return cudaSuccess;
  object->destroy(object->data);
  delete object;
  return cudaSuccess;
}

cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t object, unsigned count,
                                      unsigned flags) {
  if ((flags & cudaGraphUserObjectMove) == 0) object->references += count;
  graph->retained.emplace_back(
      object, [count](cudaUserObject_t own) { cudaUserObjectRelease(own, count); });
  return cudaSuccess;
}
}

}  // namespace streamsan::virtual_gpu
