#pragma once

#include <cstdint>

#include "ptx/pointer_flow.h"
#include "ptx/ptx_instruction.h"
#include "ptx/ptx_registers.h"

namespace streamsan::cuda {

// What an instruction that touches no memory makes of the pointers among its operands.
class PtxArithmetic {
 public:
  using Value = PointerFlow::Value;

  PtxArithmetic(const PtxInstruction& instruction, PtxRegisters& registers, PointerFlow& flow)
      : instruction_(instruction), registers_(registers), flow_(flow) {}

  Value result() {
    if (instruction_.is({"setp", "set", "isspacep", "testp"})) return PointerFlow::kInteger;
    if (instruction_.has({"v2", "v4"})) return combine_all(Op::scramble);
    if (instruction_.is({"mov"})) return moved();
    if (instruction_.is({"shfl"})) return source(1);
    if (instruction_.is({"cvta"})) return converted_address();
    if (instruction_.is({"selp", "slct"})) return combine(Op::choice);
    if (instruction_.is({"rem"})) return combine(Op::truncate);
    if (instruction_.is({"and"})) return masked();
    if (instruction_.is({"mad"}) && (instruction_.has({"wide"}) || is_wide()))
      return flow_.add(Op::sum, combine(Op::scramble), source(3));
    return is_wide() ? wide_result() : combine_all(Op::scramble);
  }

 private:
  using Op = PointerFlow::Op;
  // No alignment clears these bits of an address, and no index within a page has them.
  static constexpr std::uint64_t kHighBits = (1ULL << 47) - (1ULL << 24);

  [[nodiscard]] bool is_wide() const { return instruction_.has_64_bit_integers(); }
  Value source(std::size_t index) { return registers_.value_of(instruction_.operand(index)); }
  Value combine(Op op) { return flow_.add(op, source(1), source(2)); }

  Value combine_all(Op op) {
    Value value = combine(op);
    for (std::size_t i = 3; i < instruction_.operands().size(); ++i)
      value = flow_.add(op, value, source(i));
    return value;
  }

  Value wide_result() {
    // Compilers write `or` for a sum that cannot carry.
    if (instruction_.is({"add", "or"})) return combine(Op::sum);
    if (instruction_.is({"sub"})) return combine(Op::difference);
    if (instruction_.is({"neg", "not"}))
      return flow_.add(Op::difference, PointerFlow::kInteger, source(1));
    if (instruction_.is({"min", "max"})) return combine(Op::choice);
    const auto is_wide_type = [](std::string_view part) { return part == "u64" || part == "s64"; };
    if (instruction_.is({"cvt"}) && std::ranges::count_if(instruction_.parts(), is_wide_type) == 2)
      return source(1);
    const auto flipped = instruction_.operand(2).number();
    if (instruction_.is({"xor"}) && flipped && (*flipped & kHighBits) == 0) return source(1);
    return combine_all(Op::scramble);
  }

  // A pointer is split in two for a shuffle. The high half says where it points.
  Value moved() {
    const auto& halves = instruction_.operand(1).words;
    return halves.size() == 2 && is_wide() ? registers_.value_of(halves[1]) : source(1);
  }

  Value converted_address() {
    if (!instruction_.has({"global"})) return PointerFlow::kVariable;
    flow_.declare_pointer(source(1));
    return source(1);
  }

  Value masked() {
    const std::size_t mask_index = instruction_.operand(1).number() ? 1 : 2;
    const auto mask = instruction_.operand(mask_index).number();
    if (mask && (*mask & kHighBits) == 0) return combine(Op::truncate);
    if (mask && is_wide() && (*mask & kHighBits) == kHighBits) return source(3 - mask_index);
    return combine(Op::scramble);
  }

  const PtxInstruction& instruction_;
  PtxRegisters& registers_;
  PointerFlow& flow_;
};

}  // namespace streamsan::cuda
