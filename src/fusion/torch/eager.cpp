#include "fusion/torch/eager.h"

#include <ATen/ScalarOps.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include "fusion/graph/op_table.h"
#include "fusion/torch/operands.h"
#include "fusion/torch/parameters.h"

namespace streamsan::fusion {
namespace {

using Stack = std::vector<c10::IValue>;

std::vector<c10::OperatorHandle> handles_of(const std::string& op) {
  std::vector<c10::OperatorHandle> handles;
  for (const std::string_view overload : overloads_of(*find_op(op))) {
    const auto found = c10::Dispatcher::singleton().findSchema(
        {"aten::" + op, std::string(overload == "default" ? "" : overload)});
    if (found) handles.push_back(*found);
  }
  return handles;
}

// The value as the parameter takes it, if it does. A number becomes a tensor only if `may_wrap`.
std::optional<c10::IValue> fitted(const c10::IValue& value, const c10::Argument& parameter,
                                  bool may_wrap) {
  c10::TypePtr type = parameter.type();
  if (const auto optional = type->cast<c10::OptionalType>()) {
    if (value.isNone()) return value;
    type = optional->getElementType();
  }
  const c10::TypeKind kind = type->kind();
  if (kind == c10::TypeKind::TensorType && value.isScalar() && may_wrap) {
    return at::native::wrapped_scalar_tensor(value.toScalar());
  }
  if (kind == c10::TypeKind::FloatType && value.isInt()) return static_cast<double>(value.toInt());
  if (kind == c10::TypeKind::ListType && value.isInt()) return Sizes{value.toInt()};
  if (kind == c10::TypeKind::ListType && value.isList()) {
    std::vector<const c10::IValue*> elements;
    for (const c10::IValue& element : value.toListRef()) elements.push_back(&element);
    const auto is_integer = [](const c10::IValue* element) { return element->isInt(); };
    if (type->isSubtypeOf(*c10::ListType::ofInts()) && !std::ranges::all_of(elements, is_integer))
      return std::nullopt;
    return Parameter(parameter, true).from_list(elements);
  }
  const bool fits = kind == c10::TypeKind::TensorType   ? value.isTensor()
                    : kind == c10::TypeKind::NumberType ? value.isScalar()
                                                        : value.type()->isSubtypeOf(*type);
  return fits ? std::optional(value) : std::nullopt;
}

std::optional<Stack> bind(const c10::FunctionSchema& schema, const Stack& given, bool may_wrap) {
  if (given.size() > schema.arguments().size()) return std::nullopt;
  Stack stack;
  for (const c10::Argument& parameter : schema.arguments()) {
    auto value = stack.size() < given.size() ? fitted(given[stack.size()], parameter, may_wrap)
                                             : parameter.default_value();
    if (!value) return std::nullopt;
    stack.push_back(std::move(*value));
  }
  return stack;
}

Stack call(const std::string& op, const Stack& arguments) {
  if (op == kListOp) {
    c10::impl::GenericList list(c10::AnyType::get());
    for (const c10::IValue& element : arguments) list.push_back(element);
    return {list};
  }
  const std::vector<c10::OperatorHandle> handles = handles_of(op);
  for (const bool may_wrap : {false, true}) {
    for (const c10::OperatorHandle& handle : handles) {
      if (std::optional<Stack> stack = bind(handle.schema(), arguments, may_wrap)) {
        handle.callBoxed(*stack);
        return stack->size() == 1 && stack->front().isList() ? stack->front().toListRef().vec()
                                                             : std::move(*stack);
      }
    }
  }
  TORCH_CHECK_TYPE(false, "streamsan: aten::", op,
                   " does not take the arguments that the graph gives it");
}

// For each node, the last that uses its results. Outputs are used to the end.
std::vector<std::size_t> last_uses(const Graph& graph) {
  std::vector<std::size_t> uses(graph.nodes().size());
  const auto note = [&](const Value* value, std::size_t user) {
    if (value != nullptr && value->node != Value::kInput) uses[value->node] = user;
  };
  for (std::size_t i = 0; i < uses.size(); ++i) {
    for (const Argument& argument : graph.nodes()[i].arguments)
      note(std::get_if<Value>(&argument), i);
  }
  for (const Value& output : graph.outputs()) note(&output, uses.size());
  return uses;
}

}  // namespace

std::vector<at::Tensor> run_eagerly(const Graph& graph, c10::ArrayRef<c10::IValue> inputs) {
  const std::vector<std::size_t> uses = last_uses(graph);
  std::vector<Stack> results;
  const auto value_of = [&](Value value) -> const c10::IValue& {
    if (value.node == Value::kInput) return inputs[value.index];
    TORCH_CHECK_INDEX(value.index < results[value.node].size(), "streamsan: the graph uses result ",
                      value.index, " of ", graph.nodes()[value.node].op, ", which has ",
                      results[value.node].size());
    return results[value.node][value.index];
  };
  for (const Graph::Node& node : graph.nodes()) {
    Stack arguments;
    for (const Argument& argument : node.arguments) {
      const auto* value = std::get_if<Value>(&argument);
      arguments.push_back(value != nullptr ? value_of(*value)
                                           : ivalue_of(std::get<Constant>(argument)));
    }
    for (std::size_t earlier = 0; earlier < results.size(); ++earlier) {
      if (uses[earlier] == results.size()) results[earlier].clear();
    }
    results.push_back(call(node.op, arguments));
  }
  std::vector<at::Tensor> outputs;
  for (const Value output : graph.outputs()) outputs.push_back(value_of(output).toTensor());
  return outputs;
}

bool is_subject_to_autocast(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Graph::Node& node) {
    // These are made of an op that is.
    return node.op == "square" || node.op == "rms_norm" || node.op == "cross_entropy_loss" ||
           std::ranges::any_of(handles_of(node.op), [](const c10::OperatorHandle& handle) {
             return handle.hasKernelForDispatchKey(c10::DispatchKey::AutocastCUDA);
           });
  });
}

}  // namespace streamsan::fusion
