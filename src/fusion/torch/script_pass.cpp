// The TorchScript front end. A group needs no guard, since it checks its inputs at each call.

#include <torch/csrc/jit/ir/alias_analysis.h>
#include <torch/csrc/jit/passes/pass_manager.h>
#include <torch/csrc/jit/passes/tensorexpr_fuser.h>
#include <torch/csrc/jit/passes/utils/subgraph_utils.h>
#include <torch/csrc/jit/runtime/custom_operator.h>

#include "fusion/graph/op_table.h"
#include "fusion/graph/partition.h"
#include "fusion/torch/for_python.h"
#include "fusion/torch/group.h"

namespace streamsan::fusion {
namespace {

namespace jit = torch::jit;
using Role = Candidate::Role;

c10::Symbol group_kind() { return c10::Symbol::fromQualString("streamsan::FusionGroup"); }
c10::Symbol id_attribute() { return c10::Symbol::attr("group"); }

// Copies script nodes into a graph.
struct Translation {
  Graph graph;
  std::map<const jit::Value*, Value> values;
  std::vector<const jit::Value*> inputs;

  Argument argument(const jit::Value* value) {
    const auto constant = jit::toIValue(value);
    if (constant && !constant->isTensor()) return constant_of(*constant);
    if (!values.contains(value)) {
      values[value] = graph.input();
      inputs.push_back(value);
    }
    return values[value];
  }

  void add(const jit::Node* node) {
    const c10::FunctionSchema* schema = node->maybeSchema();
    if (schema == nullptr)
      throw Unfusible(std::string("the fuser has no op ") + node->kind().toQualString());
    std::vector<Argument> arguments;
    for (const jit::Value* input : node->inputs()) arguments.push_back(argument(input));
    const std::string& overload = schema->overload_name();
    const Value result = graph.call(
        schema->name() + "." + (overload.empty() ? "default" : overload), std::move(arguments));
    for (std::uint32_t i = 0; i < node->outputs().size(); ++i) values[node->output(i)] = result[i];
  }
};

// What the profile does not say is taken to be harmless.
Operand likely_operand(const jit::Value* value) {
  const auto type = value->type()->cast<c10::TensorType>();
  if (!type) {
    const c10::TypeKind kind = value->type()->kind();
    if (kind == c10::TypeKind::OptionalType) return {.kind = Operand::Kind::constant};
    return {.kind = Operand::Kind::constant,
            .value = kind == c10::TypeKind::ListType    ? Constant(Sizes{-1})
                     : kind == c10::TypeKind::FloatType ? Constant(2.0)
                                                        : Constant(std::int64_t{-1})};
  }
  if (type->requiresGrad().value_or(false) && c10::GradMode::is_enabled())
    throw Unfusible("it needs a gradient");
  const DType dtype = dtype_of(type->scalarType().value_or(c10::kFloat));
  const Sizes ones(type->dim().value_or(1), 1);
  if (!type->device() || type->device()->is_cuda()) return {.type = {dtype, ones, ones}};
  if (!ones.empty()) throw Unfusible("it is on the CPU");
  return {Operand::Kind::host_scalar, {dtype}};
}

bool is_fusible(jit::Node* node, const jit::AliasDb& aliases) try {
  if (!node->kind().is_aten() || find_op(node->kind().toUnqualString()) == nullptr) return false;
  // These can give back their input, which a later pass must know of if anything writes to it.
  if ((node->kind() == c10::aten::to || node->kind() == c10::aten::type_as) &&
      aliases.hasWriters(node))
    return false;
  Translation one;
  one.add(node);
  for (const jit::Value* output : node->outputs()) {
    if (output->hasUses()) one.graph.output(one.values[output]);
  }
  std::vector<Operand> operands;
  for (const jit::Value* input : one.inputs) operands.push_back(likely_operand(input));
  return looks_fusible(one.graph, operands);
} catch (const Unfusible&) {
  return false;
}

bool is_barrier(jit::Node* node, const jit::AliasDb& aliases) {
  return !node->blocks().empty() || node->hasSideEffects() || aliases.isMutable(node);
}

void find_groups(jit::Block* block, const jit::AliasDb& aliases,
                 std::vector<std::vector<jit::Node*>>& groups) {
  std::vector<jit::Node*> nodes;
  std::vector<Candidate> candidates;
  std::map<const jit::Node*, std::size_t> places;
  for (jit::Node* node : block->nodes()) {
    for (jit::Block* inner : node->blocks()) find_groups(inner, aliases, groups);
    Candidate& candidate = candidates.emplace_back();
    candidate.role = is_barrier(node, aliases)   ? Role::barrier
                     : is_fusible(node, aliases) ? Role::fusible
                                                 : Role::opaque;
    for (const jit::Value* input : node->inputs()) {
      if (places.contains(input->node())) candidate.operands.push_back(places[input->node()]);
    }
    places[node] = nodes.size();
    nodes.push_back(node);
  }
  for (const std::vector<std::size_t>& members : partition(candidates)) {
    groups.emplace_back();
    for (const std::size_t member : members) groups.back().push_back(nodes[member]);
  }
}

// Merging copies constants into the subgraph, where a tensor could not be an input.
void take_out_tensor_constants(jit::Node* group) {
  const std::shared_ptr<jit::Graph> subgraph = group->g(c10::attr::Subgraph);
  for (auto node = subgraph->nodes().begin(); node != subgraph->nodes().end(); ++node) {
    if (node->kind() != c10::prim::Constant || !node->output()->type()->cast<c10::TensorType>())
      continue;
    jit::Node* outer =
        group->owningGraph()->createClone(*node, [](jit::Value* value) { return value; });
    group->addInput(outer->insertBefore(group)->output());
    node->output()->replaceAllUsesWith(subgraph->addInput()->setType(node->output()->type()));
    node.destroyCurrent();
  }
}

// Merging also makes an output of each result that nothing uses.
void drop_unused_outputs(jit::Node* group) {
  for (std::size_t i = group->outputs().size(); i-- > 0;) {
    if (group->output(i)->hasUses()) continue;
    group->eraseOutput(i);
    group->g(c10::attr::Subgraph)->eraseOutput(i);
  }
}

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

void register_group_node(jit::Node* node) {
  require_group_node(node);
  if (node->hasAttribute(id_attribute())) {
    TORCH_WARN("streamsan: this fusion group is registered already");
  }
  const std::shared_ptr<jit::Graph> subgraph = node->g(c10::attr::Subgraph);
  Translation translation;
  for (const jit::Value* input : subgraph->inputs()) translation.argument(input);
  for (const jit::Node* inner : subgraph->nodes()) {
    if (inner->kind() != c10::prim::Constant) translation.add(inner);
  }
  for (const jit::Value* output : subgraph->outputs())
    translation.graph.output(translation.values.at(output));
  node->i_(id_attribute(), static_cast<std::int64_t>(register_graph(translation.graph)));
}

void run_group_node(const jit::Node* node, jit::Stack& stack) { operation_of(node)(stack); }

void fuse_script_graph(std::shared_ptr<jit::Graph>& graph) {
  jit::RemoveProfileNodesAndSpecializeTypes(graph);
  std::vector<std::vector<jit::Node*>> groups;
  find_groups(graph->block(), jit::AliasDb(graph), groups);
  for (const std::vector<jit::Node*>& members : groups) {
    jit::Node* group = jit::SubgraphUtils::createSingletonSubgraph(members.back(), group_kind());
    for (auto member = members.rbegin() + 1; member != members.rend(); ++member) {
      jit::SubgraphUtils::mergeNodeIntoSubgraph(*member, group);
    }
    take_out_tensor_constants(group);
    drop_unused_outputs(group);
    register_group_node(group);
  }
}

bool set_script_fusion(bool enabled) {
  static std::atomic<bool> is_enabled{false};
  // Before NNC, which gets what is left, and then wipes the profiled types. Nothing guards them.
  [[maybe_unused]] static const auto kPass =
      jit::registerPrePass([](std::shared_ptr<jit::Graph>& graph) {
        if (!is_enabled) return;
        fuse_script_graph(graph);
        if (!jit::tensorExprFuserEnabled()) jit::RemoveTensorTypeSpecializations(graph);
      });
  return is_enabled.exchange(enabled);
}

}  // namespace streamsan::fusion
