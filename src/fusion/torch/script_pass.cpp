// The pass that replaces TorchScript's ops by groups. A group needs no guard, since it checks its
// inputs at each call.

#include <torch/csrc/jit/ir/alias_analysis.h>
#include <torch/csrc/jit/passes/pass_manager.h>
#include <torch/csrc/jit/passes/tensorexpr_fuser.h>

#include <ranges>

#include "fusion/graph/op_table.h"
#include "fusion/graph/partition.h"
#include "fusion/torch/group.h"
#include "fusion/torch/script_group.h"

namespace streamsan::fusion {
namespace {

namespace jit = torch::jit;
using Role = Candidate::Role;

// What the profile does not say is taken to be harmless.
Operand likely_operand(const jit::Value* value) {
  const auto type = value->type()->cast<c10::TensorType>();
  if (!type) {
    const c10::TypeKind kind = value->type()->kind();
    if (kind == c10::TypeKind::OptionalType) return {.kind = Operand::Kind::constant};
    return {.kind = Operand::Kind::constant,
            .value = kind == c10::TypeKind::ListType    ? Constant(Sizes{-1})
                     : kind == c10::TypeKind::FloatType ? Constant(0.5)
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

bool is_plain_list(const jit::Node* node, const jit::AliasDb& aliases) {
  if (node->kind() != c10::prim::ListConstruct || aliases.hasWriters(node)) return false;
  const c10::TypePtr element = node->output()->type()->containedType(0);
  return element->kind() == c10::TypeKind::IntType ||
         element->isSubtypeOf(*c10::OptionalType::ofTensor());
}

bool lowers(const jit::Node* node, const jit::AliasDb& aliases) try {
  ScriptTranslation one;
  for (const jit::Value* input : node->inputs()) {
    if (is_plain_list(input->node(), aliases)) one.add(input->node());
  }
  one.add(node);
  for (const jit::Value* output : node->outputs()) {
    if (output->hasUses()) one.graph.output(one.values[output]);
  }
  std::vector<Operand> operands;
  for (const jit::Value* input : one.inputs) operands.push_back(likely_operand(input));
  return looks_fusible(one.graph, operands, false);
} catch (const Unfusible&) {
  return false;
}

Role role_of(jit::Node* node, const jit::AliasDb& aliases) {
  if (!node->blocks().empty() || node->hasSideEffects() || aliases.isMutable(node))
    return Role::barrier;
  if (is_plain_list(node, aliases)) return Role::list;
  const bool unpacks = node->kind() == c10::prim::ListUnpack;
  const OpRule* rule = find_op(op_of(unpacks ? node->input()->node() : node));
  if (rule == nullptr || rule->name == kListOp) return Role::opaque;
  if (unpacks)
    return role_of(node->input()->node(), aliases) == Role::view ? Role::view : Role::opaque;
  // These can give back their input, which a later pass must know of if anything writes to it.
  const bool may_alias = rule->kind == OpRule::Kind::view || rule->name == "to" ||
                         rule->name == "type_as" || rule->name == "contiguous" ||
                         rule->name == "dropout";
  if (may_alias && aliases.hasWriters(node)) return Role::opaque;
  if (rule->kind != OpRule::Kind::view) return lowers(node, aliases) ? Role::fusible : Role::opaque;
  const auto is_unpacked = [](const jit::Use& use) {
    return use.user->kind() == c10::prim::ListUnpack;
  };
  const bool gives_list = node->outputs()[0]->type()->kind() == c10::TypeKind::ListType;
  return !gives_list || std::ranges::all_of(node->output()->uses(), is_unpacked) ? Role::view
                                                                                 : Role::opaque;
}

// Where the profile has no sizes, all tensors count the same.
std::int64_t likely_bytes(const jit::Node* node) {
  std::int64_t bytes = 0;
  for (const jit::Value* output : node->outputs()) {
    if (const auto type = output->type()->cast<c10::TensorType>())
      bytes += static_cast<std::int64_t>(
          type->numel().value_or(1) * c10::elementSize(type->scalarType().value_or(c10::kFloat)));
    if (output->type()->isSubtypeOf(*c10::ListType::ofTensors())) return INT32_MAX;
  }
  return bytes;
}

// What becomes of a block's nodes.
struct Rewrite {
  jit::Block* block = nullptr;
  std::vector<jit::Node*> nodes;  // the last is the block's return
  std::vector<Stage> stages;
};

void plan_rewrites(jit::Block* block, const jit::AliasDb& aliases, std::vector<Rewrite>& rewrites) {
  Rewrite rewrite{block, {block->nodes().begin(), block->nodes().end()}};
  rewrite.nodes.push_back(block->return_node());
  std::vector<Candidate> candidates;
  std::map<const jit::Node*, std::size_t> places;
  const std::function<void(jit::Node*)> note_operands = [&](jit::Node* user) {
    for (const jit::Value* input : user->inputs()) {
      if (places.contains(input->node()))
        candidates.back().operands.push_back(places[input->node()]);
    }
    for (jit::Block* inner : user->blocks()) {
      for (jit::Node* node : inner->nodes()) note_operands(node);
      note_operands(inner->return_node());
    }
  };
  for (jit::Node* node : rewrite.nodes) {
    for (jit::Block* inner : node->blocks()) plan_rewrites(inner, aliases, rewrites);
    candidates.push_back(
        {.role = node == block->return_node() ? Role::opaque : role_of(node, aliases),
         .bytes = likely_bytes(node),
         .is_random = node->kind().is_aten() && node->isNondeterministic()});
    note_operands(node);
    // A view of a tensor from outside the block has no first operand to follow.
    if (candidates.back().role == Role::view && !places.contains(node->inputs()[0]->node()))
      candidates.back().role = Role::opaque;
    places[node] = candidates.size() - 1;
  }
  rewrite.stages = partition(candidates);
  rewrites.push_back(std::move(rewrite));
}

// `stages` counts those that each node of the block is in.
jit::Node* make_group(const std::vector<jit::Node*>& members,
                      const std::map<const jit::Node*, int>& stages) {
  jit::Graph& graph = *members[0]->owningGraph();
  jit::Node* group = graph.createWithSubgraph(group_kind());
  jit::Graph& subgraph = *group->g(c10::attr::Subgraph);
  std::map<jit::Value*, jit::Value*> copies;
  const auto copy_of = [&](jit::Value* value) {
    if (copies.contains(value)) return copies[value];
    // A tensor must be an input, even if it is constant.
    if (value->node()->kind() == c10::prim::Constant && !value->type()->cast<c10::TensorType>())
      return copies[value] = subgraph.appendNode(subgraph.createClone(value->node(), {}))->output();
    group->addInput(value);
    return copies[value] = subgraph.addInput()->copyMetadata(value);
  };
  const auto is_outside = [&](const jit::Use& use) {
    const int own = std::ranges::count(members, use.user) > 0 ? 1 : 0;
    return !stages.contains(use.user) || stages.at(use.user) > own;
  };
  std::vector<jit::Value*> outputs;
  for (jit::Node* member : members) {
    jit::Node* copy = subgraph.appendNode(subgraph.createClone(member, copy_of));
    for (jit::Value* result : member->outputs()) {
      copies[result] = copy->output(result->offset());
      if (stages.at(member) == 1 && std::ranges::any_of(result->uses(), is_outside))
        outputs.push_back(result);
    }
  }
  for (jit::Value* output : outputs) {
    subgraph.registerOutput(copies[output]);
    output->replaceAllUsesWith(group->addOutput()->copyMetadata(output));
  }
  return group;
}

void apply(const Rewrite& rewrite) {
  if (std::ranges::none_of(rewrite.stages, &Stage::is_group)) return;
  std::map<const jit::Node*, int> stages;
  for (const jit::Node* node : rewrite.nodes) stages[node] = 0;
  for (const Stage& stage : rewrite.stages) {
    for (const std::size_t place : stage.nodes) ++stages[rewrite.nodes[place]];
  }
  jit::Node* end = rewrite.block->return_node();
  std::set<const jit::Node*> kept;
  for (const Stage& stage : rewrite.stages) {
    std::vector<jit::Node*> members;
    for (const std::size_t place : stage.nodes) members.push_back(rewrite.nodes[place]);
    if (stage.is_group) register_group_node(make_group(members, stages)->insertBefore(end));
    if (!stage.is_group && members[0] != end) members[0]->moveBefore(end);
    if (!stage.is_group) kept.insert(members[0]);
  }
  for (jit::Node* node : std::views::reverse(rewrite.nodes)) {
    if (!kept.contains(node)) node->destroy();
  }
}

}  // namespace

void fuse_script_graph(std::shared_ptr<jit::Graph>& graph) {
  jit::RemoveProfileNodesAndSpecializeTypes(graph);
  std::vector<Rewrite> rewrites;
  plan_rewrites(graph->block(), jit::AliasDb(graph), rewrites);
  for (const Rewrite& rewrite : rewrites) apply(rewrite);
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
