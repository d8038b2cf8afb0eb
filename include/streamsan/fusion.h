#pragma once

// The fuser, in libstreamsan_fusion.so: runs graphs of small ops as few CUDA kernels.

#include <ATen/core/ivalue.h>

#include <map>

#include "streamsan/fusion_graph.h"

namespace torch::jit {
struct Graph;
struct Node;
}  // namespace torch::jit

namespace streamsan::fusion {

enum class GroupId : std::uint32_t {};

// Equal graphs get one id, which lasts for the process.
GroupId register_graph(const Graph& graph);

// Launches on the current stream and never waits. What cannot be fused runs op by op, with a
// warning for each new reason; STREAMSAN_FUSER_DISABLE_FALLBACK=1 makes that an error.
std::vector<at::Tensor> run(GroupId group, c10::ArrayRef<c10::IValue> inputs);

struct Counters {
  std::uint64_t groups = 0;
  std::uint64_t plans = 0;  // one for each new set of shapes
  std::uint64_t compilations = 0;
  std::uint64_t disk_hits = 0;
  std::uint64_t fused_calls = 0;
  std::uint64_t launches = 0;
  std::uint64_t fallbacks = 0;
  std::map<std::string, std::uint64_t> fallback_reasons;
};
Counters counters();

struct GroupInfo {
  GroupId id{};
  std::string graph;
  std::vector<std::string> kernels;  // the CUDA source of each that it has run
};
std::vector<GroupInfo> groups();

// Whether TorchScript fuses the functions that it optimises from now on. Gives the former state.
bool set_script_fusion(bool enabled);
// The pass itself. It makes streamsan::FusionGroup nodes, and registers them.
void fuse_script_graph(std::shared_ptr<torch::jit::Graph>& graph);
// Warns if the node is registered already.
void register_group_node(torch::jit::Node* node);
// Replaces the node's inputs on the stack by its outputs.
void run_group_node(const torch::jit::Node* node, std::vector<c10::IValue>& stack);

}  // namespace streamsan::fusion
