#include "fusion/graph/program.h"

#include <fmt/format.h>

#include "fusion/graph/lowering.h"

namespace streamsan::fusion {
namespace {

Term term_of(const Operand& operand, std::uint32_t input, Program& program) {
  if (operand.kind == Operand::Kind::constant) return {.input = input, .value = operand.value};
  if (operand.kind == Operand::Kind::host_scalar)
    return {.input = input, .host_dtype = operand.type.dtype};
  if (operand.type.sizes.size() != operand.type.strides.size())
    throw Unfusible("a tensor needs a stride for each size");
  program.steps.push_back({.kind = Step::Kind::load,
                           .type = operand.type,
                           .input = input,
                           .alignment = operand.alignment});
  return {.step = program.steps.size() - 1};
}

Program lower(const Graph& graph, const std::vector<Operand>& inputs, DType default_dtype,
              bool knows_sizes) {
  if (inputs.size() != graph.input_count()) {
    throw Unfusible(
        fmt::format("the graph takes {} inputs, not {}", graph.input_count(), inputs.size()));
  }
  Program program;
  std::vector<Term> given;
  for (std::uint32_t i = 0; i < inputs.size(); ++i) given.push_back(term_of(inputs[i], i, program));
  std::vector<std::vector<Term>> results;
  const auto term = [&](Value value) {
    const std::vector<Term>& terms = value.node == Value::kInput ? given : results[value.node];
    if (value.index >= terms.size()) throw Unfusible("an op has fewer results than are used");
    return terms[value.index];
  };
  Lowering lowering(program, default_dtype, knows_sizes);
  for (const Graph::Node& node : graph.nodes()) {
    std::vector<Term> arguments;
    for (const Argument& argument : node.arguments) {
      const auto* value = std::get_if<Value>(&argument);
      arguments.push_back(value != nullptr ? term(*value)
                                           : Term{.value = std::get<Constant>(argument)});
    }
    results.push_back(lowering.apply(node.op, std::move(arguments)));
  }
  for (const Value output : graph.outputs()) {
    if (!term(output).step) throw Unfusible("an output is no CUDA tensor");
    program.outputs.push_back(*term(output).step);
  }
  return program;
}

}  // namespace

Program lower(const Graph& graph, const std::vector<Operand>& inputs, DType default_dtype) {
  return lower(graph, inputs, default_dtype, true);
}

bool looks_fusible(const Graph& graph, const std::vector<Operand>& inputs, bool knows_sizes) try {
  lower(graph, inputs, DType::float32, knows_sizes);
  return true;
} catch (const Unfusible&) {
  return false;
}

std::vector<TensorType> infer(const Graph& graph, const std::vector<Operand>& inputs) {
  const Program program = lower(graph, inputs, DType::float32);
  std::vector<TensorType> types;
  for (const StepId output : program.outputs) types.push_back(program.steps[output].type);
  return types;
}

}  // namespace streamsan::fusion
