#pragma once

#include <initializer_list>

#include "virtual/executor/decode/function_decoder.h"
#include "virtual/executor/decode/lane_maps.h"

namespace streamsan::executor {

// Turns one instruction into ops. Operand 0 is its destination. Anything that does not fit throws
// Refusal, and so does a qualifier that nobody has taken: no variant is run by guess.
class Decoder {
 public:
  using Words = std::initializer_list<std::string_view>;

  Decoder(FunctionDecoder& function, const cuda::PtxStep& step);
  void finish();

  [[nodiscard]] FunctionDecoder& function() const { return function_; }
  [[nodiscard]] ProgramBuilder& builder() const { return function_.builder(); }
  [[nodiscard]] const cuda::PtxInstruction& instruction() const { return step_.instruction; }
  [[nodiscard]] std::string_view family() const { return instruction().parts().front(); }
  [[nodiscard]] std::size_t word_count(std::size_t operand) const {
    return instruction().operand(operand).words.size();
  }
  [[nodiscard]] std::string_view word(std::size_t operand, std::size_t word = 0) const;

  bool take(std::string_view qualifier) { return !take_any({qualifier}).empty(); }
  // The first of them that it has, or else empty.
  std::string_view take_any(Words qualifiers);
  std::string_view take_required(Words qualifiers);
  void take_all(Words qualifiers);
  // In the order of the opcode.
  std::string_view take_type();
  std::optional<Rounding> take_rounding();

  template <class Value>
  Register input(std::size_t operand, std::size_t word = 0) {
    return input(operand, word, sizeof(Stored<Value>), std::is_floating_point_v<Value>,
                 std::is_same_v<Value, bool>);
  }
  // Requires that many words.
  template <class Value>
  std::vector<Register> inputs(std::size_t operand, std::size_t count) {
    require(word_count(operand) == count);
    std::vector<Register> all;
    for (std::size_t word = 0; word < count; ++word) all.push_back(input<Value>(operand, word));
    return all;
  }
  template <class Value>
  Register constant(Value value) {
    return builder().preset({Preset::Source::literal, to_stored(value), sizeof(Stored<Value>)});
  }
  // Zero-extended or cut short.
  Register resized(Register value, bool is_wide);
  Register address_of(const Symbol& symbol);

  // Into a register of its own.
  template <class Function, class... Registers>
  Register compute(Function /*function*/, Registers... inputs) {
    using Map = LaneMapOf<Function>;
    return [&]<class... Arguments>(std::tuple<Arguments...>*) {
      return add_computation(vectorised<&Map::run>(), sizeof(typename Map::Output) == 8,
                             {resized(inputs, sizeof(Arguments) == 8)...});
    }(static_cast<typename Map::Inputs*>(nullptr));
  }
  // The same, with the operands from 1 on as its arguments.
  template <class Function>
  Register compute_from_operands(Function function) {
    using Inputs = typename LaneMapOf<Function>::Inputs;
    return [&]<std::size_t... kPlace>(std::index_sequence<kPlace...>) {
      return compute(function, input<std::tuple_element_t<kPlace, Inputs>>(kPlace + 1)...);
    }(std::make_index_sequence<std::tuple_size_v<Inputs>>{});
  }
  // The whole of a simple instruction.
  template <class Function>
  void map(Function function) {
    require(instruction().operands().size() ==
            1 + std::tuple_size_v<typename LaneMapOf<Function>::Inputs>);
    assign(compute_from_operands(function), 0,
           std::is_signed_v<typename LaneMapOf<Function>::Output>);
  }
  // To a word of the destination. The value's own register may be gone afterwards.
  void assign(Register value, std::size_t word = 0, bool is_signed = false);
  void copy(Register target, Register value);

  // For an effect to write.
  Register output(std::size_t word, bool is_wide, bool is_signed = false);
  std::vector<Register> outputs(std::size_t count, bool is_wide = false, bool is_signed = false);
  // These two obey the guard. The op is valid until the next one is added.
  Op& add_effect(Handler handler, std::vector<Register> outputs, std::vector<Register> inputs);
  Op& add_flow(Flow flow, std::vector<Register> inputs = {}, std::optional<Label> target = {});
  Op& last_op() { return function_.code().drafts.back().op; }
  // Lanes that fail the guard branch past all that is added from now on.
  void branch_around();

  static void require(bool condition) {
    if (!condition) throw Refusal{};
  }

 private:
  struct Extension {
    Register value;
    std::size_t word;
    bool is_signed;
  };

  Register input(std::size_t operand, std::size_t word, std::size_t bytes, bool is_float,
                 bool is_predicate);
  Register add_computation(Handler handler, bool is_wide, std::vector<Register> inputs);
  // Nothing for `_`.
  std::optional<Register> destination(std::size_t word);
  void guard_last();

  FunctionDecoder& function_;
  const cuda::PtxStep& step_;
  std::vector<std::string_view> qualifiers_;
  Register guard_;
  Register last_result_;
  std::vector<Extension> extensions_;
  std::optional<Label> end_;
};

}  // namespace streamsan::executor
