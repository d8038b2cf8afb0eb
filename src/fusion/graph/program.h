#pragma once

// A graph for one set of input types, as steps on single elements.

#include <optional>

#include "streamsan/fusion_graph.h"

namespace streamsan::fusion {

using StepId = std::uint32_t;

// A number that the host passes to the kernel.
struct Scalar {
  enum class Change : std::uint8_t { none, negate, invert };

  std::optional<std::uint32_t> input;  // else it is `value`
  Constant value;
  Change change = Change::none;
  DType limit = DType::float64;  // eager treats a number beyond this type's range in its own ways
};

struct Step {
  enum class Kind : std::uint8_t { load, scalar, compute, reduce };

  Kind kind = Kind::compute;
  TensorType type;  // only a tensor that the graph can name has strides
  // For compute, an expression in which $0 and so on are the operands and $T is the result's
  // register type. For reduce, the accumulator's template.
  std::string code;
  std::vector<StepId> operands;
  std::uint32_t input = 0;
  Scalar scalar;
  // Set for the results of a row op: the shape that it works on.
  std::optional<Sizes> rows;
  bool drops_last_dimension = false;
};

struct Program {
  std::vector<Step> steps;
  std::vector<StepId> outputs;
  std::vector<std::uint32_t> fixed_inputs;  // numbers whose values shaped the code
};

// Throws Unfusible.
Program lower(const Graph& graph, const std::vector<Operand>& inputs, DType default_dtype);

// Whether an op is likely to fuse, where only its inputs' dtypes and ranks are known.
bool looks_fusible(const Graph& graph, const std::vector<Operand>& inputs);

}  // namespace streamsan::fusion
