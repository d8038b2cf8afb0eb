// Graphs and captures.

#include "virtual/driver/copies.h"
#include "virtual/runtime/graph_model.h"
#include "virtual/runtime/transfers.h"

namespace streamsan::virtual_gpu {
namespace {

// For either version of a kernel node's parameters.
StreamCall kernel_node_call(const auto& p) {
  return [&p](cudaStream_t stream) {
    auto* function = p.func != nullptr ? p.func : reinterpret_cast<CUfunction>(p.kern);
    return static_cast<cudaError_t>(
        cuLaunchKernel(function, p.gridDimX, p.gridDimY, p.gridDimZ, p.blockDimX, p.blockDimY,
                       p.blockDimZ, p.sharedMemBytes, stream, p.kernelParams, p.extra));
  };
}

StreamCall copy_node_call(const CUDA_MEMCPY3D& p) {
  return
      [copy = runtimes_copy(p)](cudaStream_t stream) { return cudaMemcpy3DAsync(&copy, stream); };
}

StreamCall memset_node_call(const auto& p) {
  return [&p](cudaStream_t stream) {
    return fill({pointer_to(p.dst), p.pitch}, {p.value, p.elementSize}, p.width * p.elementSize,
                p.height, stream, driver::Form::async);
  };
}

// For the driver's parameters or the runtime's.
cudaError_t add_conditional_node(CUgraphNode* added, CUgraph graph, Dependencies after, auto& p) {
  const auto type = static_cast<CUgraphConditionalNodeType>(p.type);
  if (type == CU_GRAPH_COND_TYPE_WHILE) return refuse("a graph's WHILE node");
  CUgraphNode_st& node = *(*added = add_node(graph, after, {cudaGraphNodeTypeConditional}));
  node.condition = static_cast<const std::uint32_t*>(pointer_to(p.handle));
  node.is_switch = type != CU_GRAPH_COND_TYPE_IF;
  for (unsigned body = 0; body < p.size; ++body)
    node.body_handles.push_back(node.bodies.emplace_back(std::make_unique<CUgraph_st>()).get());
  p.phGraph_out = node.body_handles.data();
  return cudaSuccess;
}

cudaError_t add_any_node(CUgraphNode* node, CUgraph graph, Dependencies after,
                         CUgraphNodeParams& p) {
  const auto type = static_cast<cudaGraphNodeType>(p.type);
  switch (p.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      return add_node(node, graph, after, type, kernel_node_call(p.kernel));
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return add_node(node, graph, after, type, copy_node_call(p.memcpy.copyParams));
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return add_node(node, graph, after, type, memset_node_call(p.memset));
    case CU_GRAPH_NODE_TYPE_EMPTY:
      return cudaGraphAddEmptyNode(node, graph, after.data(), after.size());
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
      return add_conditional_node(node, graph, after, p.conditional);
    default:
      return refuse("cuGraphAddNode for nodes of type " + std::to_string(type));
  }
}

}  // namespace

extern "C" {

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
  return as_drivers(cudaStreamBeginCapture(hStream, static_cast<cudaStreamCaptureMode>(mode)));
}

CUresult cuStreamBeginCaptureToGraph(CUstream hStream, CUgraph hGraph,
                                     const CUgraphNode* dependencies, const CUgraphEdgeData*,
                                     size_t numDependencies, CUstreamCaptureMode mode) {
  return as_drivers(cudaStreamBeginCaptureToGraph(hStream, hGraph, dependencies, nullptr,
                                                  numDependencies,
                                                  static_cast<cudaStreamCaptureMode>(mode)));
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph* phGraph) {
  return as_drivers(cudaStreamEndCapture(hStream, phGraph));
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus* captureStatus) {
  return as_drivers(
      cudaStreamIsCapturing(hStream, as_runtimes<cudaStreamCaptureStatus>(captureStatus)));
}

CUresult cuStreamGetCaptureInfo(CUstream hStream, CUstreamCaptureStatus* captureStatus_out,
                                cuuint64_t* id_out, CUgraph* graph_out,
                                const CUgraphNode** dependencies_out,
                                STREAMSAN_SINCE_13(const CUgraphEdgeData** edgeData_out)
                                    size_t* numDependencies_out) {
  return as_drivers(cudaStreamGetCaptureInfo(
      hStream, as_runtimes<cudaStreamCaptureStatus>(captureStatus_out),
      as_runtimes<unsigned long long>(id_out), graph_out, dependencies_out,
      STREAMSAN_SINCE_13(as_runtimes<const cudaGraphEdgeData*>(edgeData_out)) numDependencies_out));
}

CUresult cuStreamUpdateCaptureDependencies(CUstream hStream, CUgraphNode* dependencies,
                                           STREAMSAN_SINCE_13(const CUgraphEdgeData*)
                                               size_t numDependencies,
                                           unsigned flags) {
  return as_drivers(cudaStreamUpdateCaptureDependencies(
      hStream, dependencies, STREAMSAN_SINCE_13(nullptr) numDependencies, flags));
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return as_drivers(cudaThreadExchangeStreamCaptureMode(as_runtimes<cudaStreamCaptureMode>(mode)));
}

CUresult cuGraphCreate(CUgraph* phGraph, unsigned flags) {
  return as_drivers(cudaGraphCreate(phGraph, flags));
}

CUresult cuGraphClone(CUgraph* phGraphClone, CUgraph originalGraph) {
  return as_drivers(cudaGraphClone(phGraphClone, originalGraph));
}

CUresult cuGraphDestroy(CUgraph hGraph) { return as_drivers(cudaGraphDestroy(hGraph)); }

CUresult cuGraphGetNodes(CUgraph hGraph, CUgraphNode* nodes, size_t* numNodes) {
  return as_drivers(cudaGraphGetNodes(hGraph, nodes, numNodes));
}

CUresult cuGraphNodeGetType(CUgraphNode hNode, CUgraphNodeType* type) {
  return as_drivers(cudaGraphNodeGetType(hNode, as_runtimes<cudaGraphNodeType>(type)));
}

CUresult cuGraphAddDependencies(CUgraph hGraph, const CUgraphNode* from, const CUgraphNode* to,
                                STREAMSAN_SINCE_13(const CUgraphEdgeData*) size_t numDependencies) {
  return as_drivers(
      cudaGraphAddDependencies(hGraph, from, to, STREAMSAN_SINCE_13(nullptr) numDependencies));
}

CUresult cuGraphRemoveDependencies(CUgraph hGraph, const CUgraphNode* from, const CUgraphNode* to,
                                   STREAMSAN_SINCE_13(const CUgraphEdgeData*)
                                       size_t numDependencies) {
  return as_drivers(
      cudaGraphRemoveDependencies(hGraph, from, to, STREAMSAN_SINCE_13(nullptr) numDependencies));
}

CUresult cuGraphAddNode(CUgraphNode* phGraphNode, CUgraph hGraph, const CUgraphNode* dependencies,
                        STREAMSAN_SINCE_13(const CUgraphEdgeData*) size_t numDependencies,
                        CUgraphNodeParams* nodeParams) {
  return as_drivers(
      add_any_node(phGraphNode, hGraph, {dependencies, numDependencies}, *nodeParams));
}

CUresult cuGraphAddEmptyNode(CUgraphNode* phGraphNode, CUgraph hGraph,
                             const CUgraphNode* dependencies, size_t numDependencies) {
  return as_drivers(cudaGraphAddEmptyNode(phGraphNode, hGraph, dependencies, numDependencies));
}

CUresult cuGraphAddChildGraphNode(CUgraphNode* phGraphNode, CUgraph hGraph,
                                  const CUgraphNode* dependencies, size_t numDependencies,
                                  CUgraph childGraph) {
  return as_drivers(
      cudaGraphAddChildGraphNode(phGraphNode, hGraph, dependencies, numDependencies, childGraph));
}

CUresult cuGraphAddEventRecordNode(CUgraphNode* phGraphNode, CUgraph hGraph,
                                   const CUgraphNode* dependencies, size_t numDependencies,
                                   CUevent event) {
  return as_drivers(
      cudaGraphAddEventRecordNode(phGraphNode, hGraph, dependencies, numDependencies, event));
}

CUresult cuGraphAddEventWaitNode(CUgraphNode* phGraphNode, CUgraph hGraph,
                                 const CUgraphNode* dependencies, size_t numDependencies,
                                 CUevent event) {
  return as_drivers(
      cudaGraphAddEventWaitNode(phGraphNode, hGraph, dependencies, numDependencies, event));
}

CUresult cuGraphAddHostNode(CUgraphNode* phGraphNode, CUgraph hGraph,
                            const CUgraphNode* dependencies, size_t numDependencies,
                            const CUDA_HOST_NODE_PARAMS* nodeParams) {
  return as_drivers(cudaGraphAddHostNode(phGraphNode, hGraph, dependencies, numDependencies,
                                         as_runtimes<const cudaHostNodeParams>(nodeParams)));
}

CUresult cuGraphAddKernelNode(CUgraphNode* phGraphNode, CUgraph hGraph,
                              const CUgraphNode* dependencies, size_t numDependencies,
                              const CUDA_KERNEL_NODE_PARAMS* nodeParams) {
  return as_drivers(add_node(phGraphNode, hGraph, {dependencies, numDependencies},
                             cudaGraphNodeTypeKernel, kernel_node_call(*nodeParams)));
}

CUresult cuGraphAddMemcpyNode(CUgraphNode* phGraphNode, CUgraph hGraph,
                              const CUgraphNode* dependencies, size_t numDependencies,
                              const CUDA_MEMCPY3D* copyParams, CUcontext) {
  return as_drivers(add_node(phGraphNode, hGraph, {dependencies, numDependencies},
                             cudaGraphNodeTypeMemcpy, copy_node_call(*copyParams)));
}

CUresult cuGraphAddMemsetNode(CUgraphNode* phGraphNode, CUgraph hGraph,
                              const CUgraphNode* dependencies, size_t numDependencies,
                              const CUDA_MEMSET_NODE_PARAMS* memsetParams, CUcontext) {
  return as_drivers(add_node(phGraphNode, hGraph, {dependencies, numDependencies},
                             cudaGraphNodeTypeMemset, memset_node_call(*memsetParams)));
}

CUresult cuGraphKernelNodeSetParams(CUgraphNode hNode, const CUDA_KERNEL_NODE_PARAMS* nodeParams) {
  return as_drivers(change_node(hNode, kernel_node_call(*nodeParams)));
}

CUresult cuGraphMemcpyNodeSetParams(CUgraphNode hNode, const CUDA_MEMCPY3D* nodeParams) {
  return as_drivers(change_node(hNode, copy_node_call(*nodeParams)));
}

CUresult cuGraphMemsetNodeSetParams(CUgraphNode hNode, const CUDA_MEMSET_NODE_PARAMS* nodeParams) {
  return as_drivers(change_node(hNode, memset_node_call(*nodeParams)));
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* phGraphExec, CUgraph hGraph,
                                     unsigned long long flags) {
  return as_drivers(cudaGraphInstantiateWithFlags(phGraphExec, hGraph, flags));
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec hGraphExec, CUgraphNode hNode,
                                        const CUDA_KERNEL_NODE_PARAMS* nodeParams) {
  return as_drivers(change_node(hGraphExec, hNode, kernel_node_call(*nodeParams)));
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec hGraphExec, CUgraphNode hNode,
                                        const CUDA_MEMCPY3D* copyParams, CUcontext) {
  return as_drivers(change_node(hGraphExec, hNode, copy_node_call(*copyParams)));
}

CUresult cuGraphExecMemsetNodeSetParams(CUgraphExec hGraphExec, CUgraphNode hNode,
                                        const CUDA_MEMSET_NODE_PARAMS* memsetParams, CUcontext) {
  return as_drivers(change_node(hGraphExec, hNode, memset_node_call(*memsetParams)));
}

CUresult cuGraphNodeSetEnabled(CUgraphExec hGraphExec, CUgraphNode hNode, unsigned isEnabled) {
  return as_drivers(cudaGraphNodeSetEnabled(hGraphExec, hNode, isEnabled));
}

CUresult cuGraphExecUpdate(CUgraphExec hGraphExec, CUgraph hGraph,
                           CUgraphExecUpdateResultInfo* resultInfo) {
  return as_drivers(cudaGraphExecUpdate(hGraphExec, hGraph,
                                        as_runtimes<cudaGraphExecUpdateResultInfo>(resultInfo)));
}

CUresult cuGraphUpload(CUgraphExec hGraphExec, CUstream hStream) {
  return as_drivers(cudaGraphUpload(hGraphExec, hStream));
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
  return as_drivers(cudaGraphLaunch(hGraphExec, hStream));
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) {
  return as_drivers(cudaGraphExecDestroy(hGraphExec));
}

// The handle is the address of the condition.
CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle* pHandle_out, CUgraph hGraph,
                                        CUcontext, unsigned defaultLaunchValue, unsigned flags) {
  void* value = nullptr;
  if (const cudaError_t error = cudaMalloc(&value, sizeof defaultLaunchValue))
    return as_drivers(error);
  hGraph->conditions.push_back({static_cast<std::uint32_t*>(value)});
  if ((flags & CU_GRAPH_COND_ASSIGN_DEFAULT) != 0)
    hGraph->conditions.back().initial = defaultLaunchValue;
  *pHandle_out = handle_of(value);
  return CUDA_SUCCESS;
}

cudaError_t cudaGraphConditionalHandleCreate(cudaGraphConditionalHandle* pHandle_out,
                                             cudaGraph_t graph, unsigned defaultLaunchValue,
                                             unsigned flags) {
  return static_cast<cudaError_t>(
      cuGraphConditionalHandleCreate(as_runtimes<CUgraphConditionalHandle>(pHandle_out), graph,
                                     nullptr, defaultLaunchValue, flags));
}

cudaError_t cudaGraphAddNode(cudaGraphNode_t* pGraphNode, cudaGraph_t graph,
                             const cudaGraphNode_t* pDependencies,
                             STREAMSAN_SINCE_13(const cudaGraphEdgeData*) size_t numDependencies,
                             cudaGraphNodeParams* nodeParams) {
  if (nodeParams->type != cudaGraphNodeTypeConditional)
    return refuse("cudaGraphAddNode for other than conditional nodes");
  return add_conditional_node(pGraphNode, graph, {pDependencies, numDependencies},
                              nodeParams->conditional);
}
}

}  // namespace streamsan::virtual_gpu
