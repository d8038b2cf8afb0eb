#pragma once

// The TorchScript node streamsan::FusionGroup, and how its subgraph becomes one of the fuser's.

#include <torch/csrc/jit/ir/ir.h>

#include <map>

#include "streamsan/fusion_graph.h"

namespace streamsan::fusion {

c10::Symbol group_kind();

// The name that find_op takes.
std::string op_of(const torch::jit::Node* node);

// Copies script nodes into a graph.
struct ScriptTranslation {
  Graph graph;
  std::map<const torch::jit::Value*, Value> values;
  std::vector<const torch::jit::Value*> inputs;

  // A value that is neither constant nor known becomes an input.
  Argument argument(const torch::jit::Value* value);
  void add(const torch::jit::Node* node);
};

}  // namespace streamsan::fusion
