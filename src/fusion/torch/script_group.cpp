#include "fusion/torch/script_group.h"

#include <torch/csrc/jit/runtime/custom_operator.h>

#include "fusion/graph/op_table.h"
#include "fusion/torch/for_python.h"
#include "fusion/torch/group.h"

namespace streamsan::fusion {
namespace {

namespace jit = torch::jit;

c10::Symbol id_attribute() { return c10::Symbol::attr("group"); }

void require_group_node(const jit::Node* node) {
  TORCH_CHECK(
      node != nullptr && node->kind() == group_kind() && node->hasAttribute(c10::attr::Subgraph),
      "streamsan: expected a streamsan::FusionGroup node with a subgraph, not ",
      node != nullptr ? node->kind().toQualString() : "null");
}

jit::Operation operation_of(const jit::Node* node) {
  require_group_node(node);
  TORCH_CHECK(node->hasAttribute(id_attribute()), "streamsan: this fusion group is not registered");
  Group& group = group_of(static_cast<GroupId>(node->i(id_attribute())));
  return [&group](jit::Stack& stack) {
    const std::size_t count = std::min<std::size_t>(group.graph().input_count(), stack.size());
    std::vector<at::Tensor> outputs = group.run(jit::last(stack, count));
    jit::drop(stack, count);
    for (at::Tensor& output : outputs) stack.emplace_back(std::move(output));
  };
}

const jit::RegisterOperators kGroupOperator({jit::Operator(group_kind(), &operation_of,
                                                           c10::AliasAnalysisKind::PURE_FUNCTION)});

}  // namespace

c10::Symbol group_kind() { return c10::Symbol::fromQualString("streamsan::FusionGroup"); }

std::string op_of(const jit::Node* node) {
  if (node->kind() == c10::prim::ListConstruct) return std::string(kListOp);
  if (node->kind() == c10::prim::ConstantChunk) return "chunk";
  const c10::FunctionSchema* schema = node->maybeSchema();
  return schema != nullptr ? overload_named(schema->name(), schema->overload_name())
                           : node->kind().toQualString();
}

Argument ScriptTranslation::argument(const jit::Value* value) {
  const auto constant = jit::toIValue(value);
  if (constant && !constant->isTensor()) return constant_of(*constant);
  if (!values.contains(value)) {
    values[value] = graph.input();
    inputs.push_back(value);
  }
  return values[value];
}

void ScriptTranslation::add(const jit::Node* node) {
  std::vector<Argument> arguments;
  for (const jit::Value* input : node->inputs()) arguments.push_back(argument(input));
  if (node->kind() == c10::prim::ConstantChunk)
    arguments.insert(arguments.end(),
                     {Constant{node->i(c10::attr::chunks)}, Constant{node->i(c10::attr::dim)}});
  // The results of an op that returns a list are its elements already.
  const Value result = node->kind() == c10::prim::ListUnpack
                           ? values.at(node->input())
                           : graph.call(op_of(node), std::move(arguments));
  for (std::uint32_t i = 0; i < node->outputs().size(); ++i) values[node->output(i)] = result[i];
}

void register_group_node(jit::Node* node) {
  require_group_node(node);
  if (node->hasAttribute(id_attribute())) {
    TORCH_WARN("streamsan: this fusion group is registered already");
  }
  const std::shared_ptr<jit::Graph> subgraph = node->g(c10::attr::Subgraph);
  ScriptTranslation translation;
  for (const jit::Value* input : subgraph->inputs()) translation.argument(input);
  for (const jit::Node* inner : subgraph->nodes()) {
    if (inner->kind() != c10::prim::Constant) translation.add(inner);
  }
  for (const jit::Value* output : subgraph->outputs())
    translation.graph.output(translation.values.at(output));
  node->i_(id_attribute(), static_cast<std::int64_t>(register_graph(translation.graph)));
}

void run_group_node(const jit::Node* node, jit::Stack& stack) { operation_of(node)(stack); }

}  // namespace streamsan::fusion
