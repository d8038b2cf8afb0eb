// wmma, for the shapes of 16 by 16. What a fragment's registers hold is not public, so they are
// laid out as for two mma of 16 by 8.

#include "virtual/executor/instructions/addresses.h"
#include "virtual/executor/instructions/instruction_set.h"
#include "virtual/executor/instructions/matrix_products.h"
#include "virtual/executor/instructions/types.h"

namespace streamsan::executor {
namespace {

enum class Role : U8 { a, b, sum };

// Fits an op's `immediate`.
struct Fragment {
  Role role;
  bool is_row_major;
  U8 element_bytes;
  U8 registers;  // those that are used: a half's a and b have as many again
  U32 unused = 0;
};

// The row and the column of an element of a register.
std::pair<U32, U32> position_of(const Fragment& fragment, U32 word, U32 lane, U32 place) {
  const U32 per_word = 4 / fragment.element_bytes;
  const U32 group = lane / 4;
  if (fragment.role == Role::sum) {
    const U32 element = word * per_word + place;
    return {group + element / 2 % 2 * 8, element / 4 * 8 + lane % 4 * 2 + element % 2};
  }
  const U32 chunks = fragment.registers / 2;
  const U32 chunk = fragment.role == Role::a ? word / 2 : word % chunks;
  const U32 k = (chunk * 4 + lane % 4) * per_word + place;
  if (fragment.role == Role::a) return {group + word % 2 * 8, k};
  return {k, group + word / chunks * 8};
}

// The slots are the fragment's registers, its generic address, and its stride in elements.
void move_fragment(Warp& warp, const Op& op) {
  const auto fragment = std::bit_cast<Fragment>(op.immediate);
  const U32 bytes = fragment.element_bytes;
  for_each_lane(warp.mask, [&](unsigned lane) {
    const Address first = warp.lanes<U64>(op.slots[op.bytes])[lane];
    const U64 stride = warp.lanes<U32>(op.slots[op.bytes + 1])[lane];
    for (U32 word = 0; word < op.bytes; ++word) {
      auto* own = reinterpret_cast<std::byte*>(&warp.lanes<U32>(op.slots[word])[lane]);
      for (U32 place = 0; place * bytes < 4; ++place, own += bytes) {
        const auto [row, column] = position_of(fragment, word % fragment.registers, lane, place);
        const Address at =
            first + bytes * (fragment.is_row_major ? row * stride + column : column * stride + row);
        std::byte* memory = locate_generic(warp, op, lane, {at, at + bytes});
        op.mode == Mode::read ? std::memcpy(own, memory, bytes) : std::memcpy(memory, own, bytes);
      }
    }
  });
}

Register generic_address(Decoder& d, std::size_t operand) {
  const std::string_view name = d.word(operand);
  Symbol address = d.function().symbol_named(name).value_or(Symbol{});
  const Space space = take_space(d);
  if (const auto base = d.function().register_named(name)) address = {space, *base};
  address.offset += d.instruction().operand(operand).number().value_or(0);
  const bool is_shared = address.space == Space::shared;
  const Register base = address.base.id != 0 ? address.base : d.constant(0U);
  return d.compute([](U64 a, U64 b) { return a + b; }, is_shared ? d.resized(base, false) : base,
                   d.constant(address.offset + (is_shared ? kSharedWindow : 0)));
}

void decode_fragment_move(Decoder& d, bool loads, U32 depth) {
  const std::string_view matrix = d.take_required({"a", "b", "c", "d"});
  const Role role = matrix == "a" ? Role::a : matrix == "b" ? Role::b : Role::sum;
  const U32 bytes = bits_of(d.take_type()) / 8;
  const U32 registers = (role == Role::sum ? 16 : depth) * 16 * bytes / 4 / kLanes;
  const Fragment fragment{role, d.take_required({"row", "col"}) == "row", static_cast<U8>(bytes),
                          static_cast<U8>(registers)};
  const std::size_t words = d.word_count(loads ? 0 : 1);
  Decoder::require(std::has_single_bit(bytes) && bytes <= 4 && registers >= 2 &&
                   words >= registers);
  const bool runs_along_depth = role != Role::sum && (role == Role::a) == fragment.is_row_major;
  std::vector<Register> inputs = loads ? std::vector<Register>() : d.inputs<U32>(1, words);
  inputs.push_back(generic_address(d, loads ? 1 : 0));
  inputs.push_back(d.word_count(2) > 0 ? d.input<U32>(2)
                                       : d.constant(runs_along_depth ? depth : 16));
  Op& op = d.add_effect(&move_fragment, loads ? d.outputs(words) : std::vector<Register>(),
                        std::move(inputs));
  op.immediate = std::bit_cast<std::int64_t>(fragment);
  op.mode = loads ? Mode::read : Mode::write;
  op.bytes = static_cast<U8>(words);
  op.site = d.builder().new_site();
}

void decode_fragment_product(Decoder& d) {
  d.take_all({"row", "col"});
  Product product{.sum_type = d.take_type(), .saturates = d.take("satfinite")};
  // With halves, the opcode names only the types of d and c.
  const bool has_halves = !d.instruction().has({"bf16", "tf32", "s8", "u8"});
  product.a_type = has_halves ? "f16" : d.take_type();
  product.b_type = has_halves ? "f16" : d.take_type();
  Decoder::require(d.take_type() == product.sum_type);
  const std::size_t chunks = product.a_type.ends_with('8') ? 1 : 2;
  const std::size_t sums = d.word_count(3) / 2;
  // All are read before any is written, since d may name the same registers.
  std::vector<Register> results;
  for (std::size_t half = 0; half < 2; ++half) {
    const auto words = [&](std::size_t operand, std::size_t first, std::size_t count) {
      std::vector<Register> registers;
      for (std::size_t i = 0; i < count; ++i) registers.push_back(d.input<U32>(operand, first + i));
      return registers;
    };
    product.a = words(1, 0, 2 * chunks);
    product.b = words(2, half * chunks, chunks);
    product.c = words(3, half * sums, sums);
    product.d.clear();
    for (std::size_t i = 0; i < sums; ++i)
      results.push_back(product.d.emplace_back(d.builder().new_register(false)));
    add_product(d, product);
  }
  for (std::size_t word = 0; word < results.size(); ++word) d.assign(results[word], word);
}

}  // namespace

void decode_fragment_instruction(Decoder& d) {
  converge_whole_warp(d);
  const U32 depth = d.take_required({"m16n16k16", "m16n16k8"}) == "m16n16k8" ? 8 : 16;
  const std::string_view action = d.take_required({"load", "store", "mma"});
  action == "mma" ? decode_fragment_product(d) : decode_fragment_move(d, action == "load", depth);
}

}  // namespace streamsan::executor
