#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "ptx/pointer_flow.h"
#include "ptx/ptx_instruction.h"

namespace streamsan::cuda {

// The value behind each name in a function's body. Up to the next label a register holds what it
// was last given, and elsewhere anything that it is ever given.
class PtxRegisters {
 public:
  using Value = PointerFlow::Value;

  explicit PtxRegisters(PointerFlow& flow) : flow_(flow) {}

  void open_scope() { scopes_.emplace_back(); }
  void close_scope() { scopes_.pop_back(); }
  [[nodiscard]] std::size_t depth() const { return scopes_.size(); }
  void pass_label() { ++block_; }
  void declare(std::string_view name) { scopes_.back()[name] = {flow_.add(Op::none)}; }

  Value value_of(std::string_view word) {
    if (PtxTokens::is_number(word)) return word == "0" ? PointerFlow::kNull : PointerFlow::kInteger;
    const Register& found = find(word);
    return found.block == block_ ? found.latest : found.any;
  }

  // All of the operand's words, combined by `op`.
  Value value_of(const PtxInstruction::Operand& operand, PointerFlow::Op op = Op::scramble) {
    if (operand.words.empty()) return PointerFlow::kInteger;
    Value value = value_of(operand.words[0]);
    for (std::size_t i = 1; i < operand.words.size(); ++i)
      value = flow_.add(op, value, value_of(operand.words[i]));
    return value;
  }

  void assign(std::string_view name, Value value, bool is_conditional) {
    if (!PtxTokens::is_name(name)) return;
    const bool keeps_old = is_conditional || name.find('.') != std::string_view::npos;
    const Value latest = keeps_old ? flow_.add(Op::choice, value_of(name), value) : value;
    Register& target = find(name);
    flow_.assign(target.any, value);
    target = {target.any, latest, block_};
  }

  // At the end: a name that was never given a value is a variable's.
  void resolve_variables() {
    for (const Value value : undeclared_) {
      if (!flow_.is_assigned(value)) flow_.assign(value, PointerFlow::kVariable);
    }
  }

 private:
  using Op = PointerFlow::Op;
  struct Register {
    Value any = PointerFlow::kInteger;
    Value latest = PointerFlow::kInteger;
    std::size_t block = 0;
  };

  Register& find(std::string_view name) {
    name = name.substr(0, name.find('.'));  // "%v.x" is a part of the vector "%v"
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->find(name); found != scope->end()) return found->second;
    }
    const Value value = flow_.add(Op::none);
    if (!name.starts_with('%') && name != "WARP_SZ") undeclared_.push_back(value);
    return scopes_.front()[name] = {value};
  }

  PointerFlow& flow_;
  std::vector<std::unordered_map<std::string_view, Register>> scopes_;
  std::vector<Value> undeclared_;
  std::size_t block_ = 1;
};

}  // namespace streamsan::cuda
