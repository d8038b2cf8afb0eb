// mma, and the instructions that bring matrices into its registers.

#include "virtual/executor/instructions/addresses.h"
#include "virtual/executor/instructions/instruction_set.h"
#include "virtual/executor/instructions/matrix_products.h"
#include "virtual/executor/instructions/types.h"

namespace streamsan::executor {
namespace {

constexpr std::size_t kRows = 8;
constexpr std::size_t kRowBytes = 16;

// As one register holds it.
using Square = std::array<std::array<U16, kRows>, kRows>;

Lanes<U32> transposed(const Square& square) {
  Lanes<U32> words;
  for (std::size_t column = 0; column < kRows; ++column) {
    for (std::size_t pair = 0; pair < kRows / 2; ++pair)
      words[column * 4 + pair] = square[2 * pair][column] | U32{square[2 * pair + 1][column]} << 16;
  }
  return words;
}

// `immediate` has the number of matrices.
template <bool kTransposes>
void load_matrices(Warp& warp, const Op& op) {
  for (std::size_t matrix = 0; matrix < static_cast<std::size_t>(op.immediate); ++matrix) {
    Square square{};
    for (std::size_t row = 0; row < kRows; ++row) {
      const auto lane = static_cast<unsigned>(matrix * kRows + row);
      if ((warp.mask & kLaneBits[lane]) != 0)
        std::memcpy(&square[row], place_of(warp.memory.places[0], lane, kRowBytes), kRowBytes);
    }
    warp.lanes<U32>(op.slots[matrix]) =
        kTransposes ? transposed(square) : std::bit_cast<Lanes<U32>>(square);
  }
}

void move_matrix(Warp& warp, const Op& op) {
  warp.lanes<U32>(op.slots[0]) = transposed(std::bit_cast<Square>(warp.lanes<U32>(op.slots[1])));
}

void decode_matrix_load(Decoder& d) {
  converge_whole_warp(d);
  d.take_required({"m8n8"});
  d.take_required({"b16"});
  const std::size_t count = d.take_required({"x1", "x2", "x4"})[1] - '0';
  // The other lanes' addresses need not be valid.
  add_locating(d,
               {.operand = 1, .space = take_space(d), .bytes = kRowBytes, .lanes = count * kRows});
  d.add_effect(
       d.take("trans") ? vectorised<&load_matrices<true>>() : vectorised<&load_matrices<false>>(),
       d.outputs(count), {})
      .immediate = static_cast<std::int64_t>(count);
}

void decode_matrix_move(Decoder& d) {
  converge_whole_warp(d);
  for (const char* qualifier : {"m8n8", "trans", "b16"}) d.take_required({qualifier});
  d.add_effect(&move_matrix, d.outputs(1), {d.input<U32>(1)});
}

void decode_product_of_matrices(Decoder& d) {
  converge_whole_warp(d);
  const std::string_view shape = d.take_required(
      {"m16n8k4", "m16n8k8", "m16n8k16", "m16n8k32", "m16n8k64", "m8n8k4", "m8n8k16", "m8n8k32"});
  Decoder::require(d.take_any({"row", "col"}) == "row" && d.take("col"));
  d.take("rn");
  Product product{.sum_type = d.take_type(), .saturates = d.take("satfinite")};
  product.a_type = d.take_type();
  product.b_type = d.take_type();
  Decoder::require(d.take_type() == product.sum_type &&
                   (shape == "m8n8k4") == (product.a_type == "f64"));
  with_word(product.a_type, [&]<class Word>(Word) {
    product.a = d.inputs<Word>(1, d.word_count(1));
    product.b = d.inputs<Word>(2, d.word_count(2));
    product.c = d.inputs<Word>(3, d.word_count(3));
    product.d = d.outputs(d.word_count(0), sizeof(Word) == 8);
  });
  add_product(d, product);
}

}  // namespace

void converge_whole_warp(Decoder& d) {
  d.take_required({"sync"});
  d.take("aligned");
  d.add_flow(Flow::converge, {d.constant(kAllLanes)});
}

Families matrix_families() {
  return {{"ldmatrix", &decode_matrix_load},
          {"movmatrix", &decode_matrix_move},
          {"mma", &decode_product_of_matrices},
          {"wmma", &decode_fragment_instruction}};
}

}  // namespace streamsan::executor
