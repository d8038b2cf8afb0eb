#include <fmt/format.h>
#include <fmt/ranges.h>

#include <functional>
#include <map>

#include "fusion/graph/op_table.h"

namespace streamsan::fusion {
namespace {

std::string text_of(Value value) {
  if (value.node == Value::kInput) return fmt::format("x{}", value.index);
  return value.index == 0 ? fmt::format("t{}", value.node)
                          : fmt::format("t{}[{}]", value.node, value.index);
}

// A double's shortest digits give back its bits, and its point tells it from an integer.
struct ConstantText {
  std::string operator()(std::monostate /*none*/) const { return "None"; }
  std::string operator()(double number) const { return fmt::format("{:#}", number); }
  std::string operator()(const std::string& text) const { return fmt::format("{:?}", text); }
  std::string operator()(const auto& other) const { return fmt::format("{}", other); }
};

}  // namespace

Value Graph::input() { return {Value::kInput, input_count_++}; }

void Graph::require_own(Value value) const {
  const bool exists =
      value.node == Value::kInput
          ? value.index < input_count_
          : value.node < nodes_.size() && value.index < find_op(nodes_[value.node].op)->results;
  if (!exists) throw Unfusible(text_of(value) + " is not a value of this graph");
}

Value Graph::call(std::string_view op, std::vector<Argument> arguments) {
  const OpRule* rule = find_op(op);
  if (rule == nullptr) throw Unfusible(fmt::format("the fuser has no op {}", op));
  for (const Argument& argument : arguments) {
    if (const auto* value = std::get_if<Value>(&argument)) require_own(*value);
  }
  // These overloads have no dimensions before their dtype.
  if ((rule->name == "sum" || rule->name == "mean") && op.ends_with(".default") &&
      !arguments.empty())
    arguments.insert(arguments.begin() + 1, {Constant{}, Constant{false}});
  nodes_.push_back({std::string(rule->name), std::move(arguments)});
  return {static_cast<std::uint32_t>(nodes_.size() - 1), 0};
}

void Graph::output(Value value) {
  require_own(value);
  outputs_.push_back(value);
}

Graph Graph::canonical() const {
  constexpr std::size_t kMaxNodes = 2048;  // which also bounds the recursion, here and in planning
  if (nodes_.size() > kMaxNodes)
    throw Unfusible(fmt::format("a graph has at most {} ops", kMaxNodes));
  Graph result;
  result.input_count_ = input_count_;
  std::map<std::uint32_t, Value> copies;
  const std::function<Value(Value)> copy = [&](Value value) {
    if (value.node == Value::kInput) return value;
    if (!copies.contains(value.node)) {
      Node node = nodes_[value.node];
      for (Argument& argument : node.arguments) {
        if (auto* operand = std::get_if<Value>(&argument)) *operand = copy(*operand);
      }
      copies[value.node] = result.call(node.op, std::move(node.arguments));
    }
    return copies[value.node][value.index];
  };
  // Random ops stay, and keep their order, so that they draw what they do in eager.
  for (std::uint32_t i = 0; i < nodes_.size(); ++i) {
    if (find_op(nodes_[i].op)->kind == OpRule::Kind::random) copy({i, 0});
  }
  for (const Value value : outputs_) result.output(copy(value));
  return result;
}

std::string Graph::text() const {
  std::string text = fmt::format("inputs: {}\n", input_count_);
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    std::vector<std::string> arguments;
    for (const Argument& argument : nodes_[i].arguments) {
      const auto* value = std::get_if<Value>(&argument);
      arguments.push_back(value != nullptr
                              ? text_of(*value)
                              : std::visit(ConstantText{}, std::get<Constant>(argument)));
    }
    text += fmt::format("t{} = {}({})\n", i, nodes_[i].op, fmt::join(arguments, ", "));
  }
  std::vector<std::string> outputs;
  for (const Value value : outputs_) outputs.push_back(text_of(value));
  return text + fmt::format("return {}\n", fmt::join(outputs, ", "));
}

}  // namespace streamsan::fusion
