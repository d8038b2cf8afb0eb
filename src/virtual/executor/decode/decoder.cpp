#include "virtual/executor/decode/decoder.h"

#include <fmt/format.h>

#include "virtual/executor/decode/special_registers.h"

namespace streamsan::executor {
namespace {

Refusal unknown_name(std::string_view name) { return {fmt::format("with the operand {}", name)}; }

}  // namespace

Decoder::Decoder(FunctionDecoder& function, const cuda::PtxStep& step)
    : function_(function),
      step_(step),
      qualifiers_(instruction().parts().begin() + 1, instruction().parts().end()) {
  if (instruction().has_expression()) throw Refusal{"with an expression for an operand"};
  if (step.guard.empty()) return;
  const std::optional<Register> guard = function.register_named(step.guard);
  if (!guard || guard->is_wide) throw unknown_name(step.guard);
  guard_ = *guard;
  if (std::ranges::count(instruction().operand(0).words, step.guard) > 0)
    guard_ = compute([](std::uint32_t old) { return old; }, guard_);
}

void Decoder::finish() {
  require(qualifiers_.empty());
  for (const Extension& extension : extensions_)
    assign(extension.value, extension.word, extension.is_signed);
  if (end_) function_.place(*end_);
}

std::string_view Decoder::word(std::size_t operand, std::size_t word) const {
  require(word < word_count(operand));
  return instruction().operand(operand).words[word];
}

std::string_view Decoder::take_any(Words qualifiers) {
  const auto found = std::ranges::find_first_of(qualifiers_, qualifiers);
  if (found == qualifiers_.end()) return {};
  const std::string_view taken = *found;
  qualifiers_.erase(found);
  return taken;
}

std::string_view Decoder::take_required(Words qualifiers) {
  const std::string_view taken = take_any(qualifiers);
  require(!taken.empty());
  return taken;
}

void Decoder::take_all(Words qualifiers) {
  while (!take_any(qualifiers).empty()) {
  }
}

std::string_view Decoder::take_type() {
  return take_required({"b32",  "f32",    "s32",    "u32",    "b64",  "s64",  "u64", "b16", "pred",
                        "s16",  "u16",    "f64",    "f16",    "bf16", "b8",   "s8",  "u8",  "f16x2",
                        "tf32", "bf16x2", "e4m3x2", "e5m2x2", "e4m3", "e5m2", "s4",  "u4"});
}

std::optional<Rounding> Decoder::take_rounding() {
  const std::string_view taken = take_any({"rn", "rz", "rm", "rp"});
  if (taken.empty()) return std::nullopt;
  return static_cast<Rounding>(std::string_view("nzmp").find(taken[1]));
}

Register Decoder::resized(Register value, bool is_wide) {
  if (value.is_wide == is_wide) return value;
  return is_wide ? compute([](std::uint32_t narrow) -> std::uint64_t { return narrow; }, value)
                 : compute([](std::uint64_t wide) -> std::uint32_t { return wide; }, value);
}

Register Decoder::address_of(const Symbol& symbol) {
  if (symbol.base.id == 0) return constant(symbol.offset);
  if (symbol.offset == 0) return symbol.base;
  return compute([](std::uint32_t base, std::uint32_t offset) { return base + offset; },
                 symbol.base, constant(static_cast<std::uint32_t>(symbol.offset)));
}

Register Decoder::input(std::size_t operand, std::size_t word, std::size_t bytes, bool is_float,
                        bool is_predicate) {
  const cuda::PtxInstruction::Operand& syntax = instruction().operand(operand);
  const std::string_view name = this->word(operand, word);
  const bool is_sum = !syntax.is_vector && !syntax.is_list && syntax.words.size() > 1;
  const auto literal_of = [&](std::uint64_t bits) {
    return bytes == 8 ? constant(bits) : constant(static_cast<std::uint32_t>(bits));
  };
  Register value;
  if (const auto own = function_.register_named(name); own && !is_sum) {
    value = *own;
  } else if (const auto literal = syntax.literal(word); literal && !is_sum) {
    const std::uint64_t bits = literal->bits(bytes, is_float);
    value = is_predicate ? constant(bits != 0) : literal_of(bits);
  } else if (const auto special = special_register_named(name); special && !is_sum) {
    value = builder().preset(*special);
  } else if (auto symbol = function_.symbol_named(name)) {
    symbol->offset += is_sum ? syntax.number().value_or(0) : 0;
    value = symbol->base.id == 0 ? literal_of(symbol->offset) : address_of(*symbol);
  } else {
    throw unknown_name(name);
  }
  if (syntax.is_inverted) value = compute([](bool truth) { return !truth; }, value);
  return resized(value, bytes == 8);
}

Register Decoder::add_computation(Handler handler, bool is_wide, std::vector<Register> inputs) {
  last_result_ = builder().new_register(is_wide);
  function_.code().drafts.push_back(
      {{.run = handler, .is_wide = is_wide}, {last_result_}, std::move(inputs)});
  return last_result_;
}

std::optional<Register> Decoder::destination(std::size_t word) {
  const std::string_view name = this->word(0, word);
  if (name == "_") return std::nullopt;
  const std::optional<Register> target = function_.register_named(name);
  if (!target) throw unknown_name(name);
  return target;
}

void Decoder::guard_last() {
  function_.code().drafts.back().guard = guard_;
  last_op().is_guard_inverted = step_.is_guard_inverted;
  last_result_ = {};
}

void Decoder::assign(Register value, std::size_t word, bool is_signed) {
  const std::optional<Register> target = destination(word);
  if (!target) return;
  if (is_signed && target->is_wide && !value.is_wide)
    value = compute([](std::int32_t narrow) -> std::int64_t { return narrow; }, value);
  copy(*target, value);
}

void Decoder::copy(Register target, Register value) {
  value = resized(value, target.is_wide);
  // A result that was just computed goes straight to its target.
  if (value.id != last_result_.id) {
    target.is_wide ? compute([](std::uint64_t same) { return same; }, value)
                   : compute([](std::uint32_t same) { return same; }, value);
  }
  function_.code().drafts.back().outputs = {target};
  guard_last();
}

Register Decoder::output(std::size_t word, bool is_wide, bool is_signed) {
  const std::optional<Register> target = destination(word);
  if (target && target->is_wide == is_wide) return *target;
  return extensions_.emplace_back(builder().new_register(is_wide), word, is_signed).value;
}

std::vector<Register> Decoder::outputs(std::size_t count, bool is_wide, bool is_signed) {
  require(word_count(0) == count);
  std::vector<Register> all;
  for (std::size_t word = 0; word < count; ++word) all.push_back(output(word, is_wide, is_signed));
  return all;
}

Op& Decoder::add_effect(Handler handler, std::vector<Register> outputs,
                        std::vector<Register> inputs) {
  require(outputs.size() + inputs.size() <= Op().slots.size());
  function_.code().drafts.push_back(
      {{.run = handler, .flow = Flow::effect}, std::move(outputs), std::move(inputs)});
  guard_last();
  return last_op();
}

Op& Decoder::add_flow(Flow flow, std::vector<Register> inputs, std::optional<Label> target) {
  function_.code().drafts.push_back({{.flow = flow}, {}, std::move(inputs), {}, target});
  guard_last();
  return last_op();
}

void Decoder::branch_around() {
  if (guard_.id == 0) return;
  end_ = builder().new_label();
  add_flow(Flow::branch, {}, end_).is_guard_inverted = !step_.is_guard_inverted;
  guard_ = {};
}

}  // namespace streamsan::executor
