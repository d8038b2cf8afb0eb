#pragma once

// The fuser, in libstreamsan_fusion.so: runs graphs of small ops as few CUDA kernels.

#include <ATen/core/ivalue.h>

#include "streamsan/fusion_groups.h"

namespace torch::jit {
struct Graph;
struct Node;
}  // namespace torch::jit

namespace streamsan::fusion {

// Launches on the current stream and never waits. What cannot be fused runs op by op, with a
// warning for each new reason; STREAMSAN_FUSER_DISABLE_FALLBACK=1 makes that an error.
std::vector<at::Tensor> run(GroupId group, c10::ArrayRef<c10::IValue> inputs);

// The pass that set_script_fusion turns on. It makes streamsan::FusionGroup nodes, and registers
// them.
void fuse_script_graph(std::shared_ptr<torch::jit::Graph>& graph);
// Warns if the node is registered already.
void register_group_node(torch::jit::Node* node);
// Replaces the node's inputs on the stack by its outputs.
void run_group_node(const torch::jit::Node* node, std::vector<c10::IValue>& stack);

}  // namespace streamsan::fusion
