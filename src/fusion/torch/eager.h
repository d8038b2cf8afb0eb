#pragma once

#include <ATen/core/ivalue.h>

#include "streamsan/fusion_graph.h"

namespace streamsan::fusion {

// Calls the graph's ops one by one, with all that eager does: autograd, autocast and its errors.
std::vector<at::Tensor> run_eagerly(const Graph& graph, c10::ArrayRef<c10::IValue> inputs);

// Whether autocast would change the dtype of any of its ops.
bool is_subject_to_autocast(const Graph& graph);

}  // namespace streamsan::fusion
