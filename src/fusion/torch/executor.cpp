#include "fusion/torch/executor.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <numeric>
#include <ranges>

#include "fusion/graph/op_table.h"
#include "fusion/torch/call_values.h"
#include "fusion/torch/group.h"
#include "fusion/torch/parameters.h"

namespace streamsan::fusion {

using ValueSlot = Executor::Slot;

struct BoundArgument {
  Parameter parameter;
  std::vector<ValueSlot> slots;
  bool is_list = false;
  std::optional<c10::IValue> fixed;  // the same in each run

  [[nodiscard]] c10::IValue read(const std::vector<c10::IValue>& values) const {
    if (fixed) return *fixed;
    if (!is_list) return parameter.from_value(values[slots[0]]);
    c10::SmallVector<const c10::IValue*, 8> elements;
    for (const ValueSlot slot : slots) elements.push_back(&values[slot]);
    return parameter.from_list(elements);
  }
};

struct Instruction {
  std::optional<c10::OperatorHandle> op;
  Group* group = nullptr;
  std::vector<BoundArgument> arguments;
  Executor::Results results;
  std::vector<ValueSlot> last_uses;
  bool makes_view = false;
  // Autograd's records of views and versions cost more than a view itself, and matter only for a
  // tensor that leaves the graph.
  bool skips_autograd = false;
  const ViewOp* view = nullptr;
  std::vector<char> spare;  // see Group

  // Without the dispatcher. Returns false for what only that gets right, such as errors.
  bool make_views(std::vector<c10::IValue>& stack) const try {
    if (!stack[0].isTensor() || !is_plain(stack[0].toTensor()) || is_mode_active()) return false;
    c10::SmallVector<Constant, 4> constants;
    for (std::size_t i = 1; i < stack.size(); ++i) constants.push_back(constant_of(stack[i]));
    const at::Tensor base = stack[0].toTensor();
    const std::vector<View> views = view->apply({base.sizes().vec(), base.strides().vec()},
                                                {constants.data(), constants.size()});
    stack.clear();
    for (const View& each : views) stack.emplace_back(alias_of(base, each, base.dtype()));
    return true;
  } catch (const Unfusible&) {
    return false;
  }

  void call(std::vector<c10::IValue>& stack) const {
    const bool is_below_autograd = skips_autograd && !c10::GradMode::is_enabled();
    if (view != nullptr && is_below_autograd && make_views(stack)) return;
    if (group != nullptr) {
      std::vector<at::Tensor> outputs = group->run_in_compiled_graph(stack, spare);
      stack.assign(std::make_move_iterator(outputs.begin()),
                   std::make_move_iterator(outputs.end()));
    } else if (op) {
      std::optional<at::AutoDispatchBelowADInplaceOrView> below_autograd;
      if (is_below_autograd) below_autograd.emplace();
      op->callBoxed(stack);
    }
    if (stack.size() == 1 && stack[0].isList()) stack = stack[0].toListRef().vec();
  }
};

namespace {

bool can_return(const c10::FunctionSchema& schema) {
  return std::ranges::all_of(schema.returns(), [&](const c10::Argument& result) {
    const c10::Type& type = *result.type();
    return type.isSubtypeOf(*c10::OptionalType::ofTensor()) ||
           type.isSubtypeOf(*c10::NumberType::get()) || type.kind() == c10::TypeKind::BoolType ||
           (schema.returns().size() == 1 && type == *c10::ListType::ofTensors());
  });
}

// Memory is spare after its last use if this run made it, and only ATen's ops and groups saw it.
// Any other op may still be using it on another stream, or may change the stream.
void mark_spare_inputs(std::vector<Instruction>& instructions, std::size_t slots) {
  const auto is_foreign = [](const Instruction& each) {
    return each.group == nullptr && !each.op->schema().name().starts_with("aten::");
  };
  std::vector<ValueSlot> owners(slots);
  std::iota(owners.begin(), owners.end(), 0);
  std::vector<bool> is_private(slots);
  for (const Instruction& instruction : instructions) {
    if (is_foreign(instruction) && instruction.op->schema().returns().empty()) return;
    for (const BoundArgument& argument : instruction.arguments) {
      for (const ValueSlot slot : argument.slots)
        is_private[owners[slot]] = is_private[owners[slot]] && !is_foreign(instruction);
    }
    for (const std::optional<ValueSlot>& result : instruction.results) {
      if (!result || is_foreign(instruction)) continue;
      const bool is_alias = instruction.makes_view || instruction.view != nullptr;
      if (is_alias && !instruction.arguments[0].slots.empty())
        owners[*result] = owners[instruction.arguments[0].slots[0]];
      is_private[*result] = !is_alias;
    }
  }
  for (Instruction& instruction : instructions) {
    if (instruction.group == nullptr) continue;
    for (const BoundArgument& argument : instruction.arguments)
      instruction.spare.push_back(is_private[owners[argument.slots[0]]] ? 1 : 0);
  }
}

}  // namespace

struct Executor::Program {
  std::size_t inputs = 0;
  std::vector<c10::IValue> start;  // of a run's slots: the constants, and else nothing
  std::vector<bool> is_constant;
  std::vector<Instruction> instructions;
  std::vector<Slot> outputs;
};

Executor::Executor(std::size_t inputs) : program_(std::make_unique<Program>()) {
  program_->inputs = inputs;
  for (std::size_t i = 0; i < inputs; ++i) add_slot();
}

Executor::~Executor() = default;

Executor::Slot Executor::add_slot() {
  program_->start.emplace_back();
  program_->is_constant.push_back(false);
  return program_->start.size() - 1;
}

Executor::Slot Executor::add_constant(const Constant& constant) {
  const Slot slot = add_slot();
  program_->start[slot] = ivalue_of(constant);
  program_->is_constant[slot] = true;
  return slot;
}

void Executor::add_op(const std::string& name, const std::string& overload,
                      const std::vector<Argument>& arguments, Results results) {
  Instruction instruction{.op = c10::Dispatcher::singleton().findSchema({name, overload}),
                          .results = std::move(results)};
  if (!instruction.op || !can_return(instruction.op->schema()))
    throw Unfusible(name + " can be called only from Python");
  const c10::FunctionSchema& schema = instruction.op->schema();
  for (std::size_t i = 0; i < schema.arguments().size(); ++i) {
    const c10::Argument& parameter = schema.arguments()[i];
    BoundArgument& bound = instruction.arguments.emplace_back();
    if (std::holds_alternative<std::monostate>(arguments.at(i))) {
      bound.fixed = parameter.default_value();
      if (!bound.fixed) throw Unfusible(name + " lacks an argument");
      continue;
    }
    const auto* list = std::get_if<std::vector<Slot>>(&arguments[i]);
    bound.is_list = list != nullptr;
    bound.slots = bound.is_list ? *list : std::vector{std::get<Slot>(arguments[i])};
    bound.parameter = Parameter(parameter, bound.is_list);
    // A tensor for a number is not kept, since the compiler's fake mode would make it.
    if (std::ranges::all_of(bound.slots,
                            [&](Slot slot) { return program_->is_constant.at(slot); }) &&
        !parameter.type()->isSubtypeOf(*c10::OptionalType::ofTensor()))
      bound.fixed = bound.read(program_->start);
  }
  instruction.makes_view = std::ranges::any_of(
      schema.returns(), [](const c10::Argument& result) { return result.alias_info() != nullptr; });
  instruction.skips_autograd = name.starts_with("aten::") && !schema.is_mutable();
  if (const OpRule* rule = find_op(overload_named(name, overload)))
    instruction.view = find_view(rule->name);
  program_->instructions.push_back(std::move(instruction));
}

void Executor::add_group(GroupId group, const std::vector<Slot>& inputs, Results results) {
  Instruction instruction{.group = &group_of(group), .results = std::move(results)};
  for (const Slot slot : inputs) instruction.arguments.push_back({.slots = {slot}});
  program_->instructions.push_back(std::move(instruction));
}

void Executor::finish(std::vector<Slot> outputs) {
  std::vector<bool> leaves(program_->start.size());
  for (const Slot slot : outputs) leaves.at(slot) = true;
  std::vector<bool> is_used_later = leaves;
  for (Instruction& instruction : std::views::reverse(program_->instructions)) {
    for (std::optional<Slot>& result : instruction.results) {
      if (result && !is_used_later.at(*result)) result.reset();
      if (result && instruction.makes_view && leaves[*result]) instruction.skips_autograd = false;
    }
    for (const BoundArgument& argument : instruction.arguments) {
      for (const Slot slot : argument.slots) {
        if (!is_used_later.at(slot)) instruction.last_uses.push_back(slot);
        is_used_later[slot] = true;
        if (!instruction.skips_autograd && instruction.group == nullptr) leaves[slot] = true;
      }
    }
  }
  mark_spare_inputs(program_->instructions, leaves.size());
  program_->outputs = std::move(outputs);
}

void Executor::run(Call& call) const {
  Call::Values& given = *call.values_;
  TORCH_CHECK_TYPE(given.inputs.size() == program_->inputs, "streamsan: a compiled graph takes ",
                   program_->inputs, " inputs, not ", given.inputs.size());
  std::vector<c10::IValue> values = program_->start;
  std::ranges::move(given.inputs, values.begin());
  std::vector<c10::IValue> stack;
  for (const Instruction& instruction : program_->instructions) {
    for (const BoundArgument& argument : instruction.arguments)
      stack.push_back(argument.read(values));
    for (const Slot slot : instruction.last_uses) values[slot] = {};
    instruction.call(stack);
    for (std::size_t i = 0; i < instruction.results.size(); ++i) {
      if (const std::optional<Slot> result = instruction.results[i])
        values[*result] = std::move(stack.at(i));
    }
    stack.clear();
  }
  for (const Slot slot : program_->outputs) given.outputs.push_back(values[slot]);
}

}  // namespace streamsan::fusion
