#pragma once

// What graphs are made of, whether they were captured or put together node by node.

#include <cuda_runtime_api.h>

#include <list>
#include <memory>

#include "capture/inputs/driver_graphs.h"
#include "virtual/runtime/gpu.h"

namespace streamsan::virtual_gpu {

// What a node does itself.
struct NodeAction {
  cudaGraphNodeType type = cudaGraphNodeTypeKernel;
  GraphNode run;
  MeasuredNode measure;
  driver::Work work;  // as the analysis knows it
};

// Device memory that says which body of a conditional node runs.
struct Condition {
  std::uint32_t* value = nullptr;
  std::optional<std::uint32_t> initial;  // at each launch
};

// While one lives, a graph may hold addresses.
struct GraphCount {
  GraphCount();
  GraphCount(const GraphCount& /*other*/) : GraphCount() {}
  GraphCount& operator=(const GraphCount&) = default;
  ~GraphCount();
};

}  // namespace streamsan::virtual_gpu

struct CUgraphNode_st {  // NOLINT(readability-identifier-naming)
  cudaGraph_t graph = nullptr;
  streamsan::virtual_gpu::NodeAction action;
  std::vector<cudaGraphNode_t> after;
  std::vector<std::unique_ptr<CUgraph_st>> bodies;  // a child graph, or a conditional node's
  std::vector<cudaGraph_t> body_handles;            // which the program gets a pointer to
  const std::uint32_t* condition = nullptr;
  bool is_switch = false;
};

struct CUgraph_st {  // NOLINT(readability-identifier-naming)
  // If so, the analysis knows the graph from its capture.
  bool is_one_capture = false;
  std::list<CUgraphNode_st> nodes;
  std::vector<streamsan::virtual_gpu::Condition> conditions;
  std::vector<std::shared_ptr<void>> retained;
  streamsan::virtual_gpu::GraphCount count;
};

namespace streamsan::virtual_gpu {

using Dependencies = std::span<const cudaGraphNode_t>;

// Makes a node of what one call on a stream does.
using StreamCall = std::function<cudaError_t(cudaStream_t)>;
cudaError_t capture_action(const StreamCall& call, cudaGraphNodeType type, NodeAction& action);

cudaGraphNode_t add_node(cudaGraph_t graph, Dependencies after, NodeAction action);
cudaError_t add_node(cudaGraphNode_t* node, cudaGraph_t graph, Dependencies after,
                     cudaGraphNodeType type, const StreamCall& call);
cudaError_t change_node(cudaGraphNode_t node, const StreamCall& call);
cudaError_t change_node(cudaGraphExec_t executable, cudaGraphNode_t node, const StreamCall& call);

}  // namespace streamsan::virtual_gpu

// CUDA 13 added a parameter to several calls.
#if CUDART_VERSION >= 13000
#define STREAMSAN_SINCE_13(...) __VA_ARGS__,
#else
#define STREAMSAN_SINCE_13(...)
#endif
