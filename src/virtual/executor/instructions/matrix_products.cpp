// Products are exact and sums are rounded to the nearest, where tensor cores cut bits off.

#include "virtual/executor/instructions/matrix_products.h"

#include <algorithm>

#include "virtual/executor/instructions/float_rules.h"

namespace streamsan::executor {
namespace {

constexpr std::size_t kColumns = 8;
constexpr std::size_t kWordsOfRow = 4;

// How the elements in a word become floats.
template <class Small>
struct SmallFloats {
  static constexpr U32 kCount = 4 / sizeof(Small);
  static float element(U32 word, U32 place) {
    return widened<Small>(word >> (place * 32 / kCount));
  }
};
struct TensorFloats {
  static constexpr U32 kCount = 1;
  static float element(U32 word, U32 /*place*/) { return std::bit_cast<float>(word & 0xffff'e000); }
};
template <class Word, U32 kBits>
struct Integers {
  static constexpr U32 kCount = 32 / kBits;
  static float element(U32 word, U32 place) {
    return static_cast<float>(
        static_cast<S32>(static_cast<Word>(word << (32 - kBits * (place + 1))) >> (32 - kBits)));
  }
};

enum class Sum : U8 { single, half, integer, saturating };

// Rows of eight, so that lane l's two elements are at 2l and 2l + 1.
using Tile = std::array<float, 2 * kLanes>;
using Row = float __attribute__((vector_size(kColumns * sizeof(float))));

Tile read_sums(const Warp& warp, const Slot* slots, Sum sum) {
  Tile tile{};
  const Lanes<U32>& even = warp.lanes<U32>(slots[0]);
  if (sum == Sum::half) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      tile[2 * lane] = widened<Float16>(even[lane]);
      tile[2 * lane + 1] = widened<Float16>(even[lane] >> 16);
    }
  } else if (sum == Sum::single) {
    const Lanes<U32>& odd = warp.lanes<U32>(slots[1]);
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      tile[2 * lane] = std::bit_cast<float>(even[lane]);
      tile[2 * lane + 1] = std::bit_cast<float>(odd[lane]);
    }
  }
  return tile;
}

// The products of small integers, and their sums, are exact as floats. `c` is added only now.
void write_sums(const Warp& warp, const Tile& tile, const Slot* c, Sum sum, Lanes<U32>* d) {
  if (sum == Sum::single) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      d[0][lane] = std::bit_cast<U32>(tile[2 * lane]);
      d[1][lane] = std::bit_cast<U32>(tile[2 * lane + 1]);
    }
  } else if (sum == Sum::half) {
    for (std::size_t lane = 0; lane < kLanes; ++lane)
      d[0][lane] = narrowed<Float16>(tile[2 * lane]) | narrowed<Float16>(tile[2 * lane + 1]) << 16;
  } else {
    for (std::size_t at = 0; at < tile.size(); ++at) {
      const S64 total =
          S64{static_cast<S32>(warp.lanes<U32>(c[at % 2])[at / 2])} + static_cast<S32>(tile[at]);
      d[at % 2][at / 2] =
          sum == Sum::saturating ? std::clamp<S64>(total, INT32_MIN, INT32_MAX) : total;
    }
  }
}

// `immediate` has the number of b's registers, and `bytes` that of the tiles of eight rows.
template <class A, class B>
void multiply(Warp& warp, const Op& op) {
  constexpr std::size_t kDepth = kWordsOfRow * A::kCount;
  const auto sum = static_cast<Sum>(op.variant);
  const std::size_t chunks = op.immediate;
  const std::size_t tiles = op.bytes;
  const std::size_t per_tile = sum == Sum::half ? 1 : 2;
  const Slot* a = &op.slots[tiles * per_tile];
  const Slot* b = a + tiles * chunks;
  const Slot* c = b + chunks;

  std::array<std::array<float, kDepth * kColumns>, 2> b_rows;
  for (std::size_t chunk = 0; chunk < chunks; ++chunk) {
    const Lanes<U32>& columns = warp.lanes<U32>(b[chunk]);
    Lanes<U32> words;
    for (std::size_t column = 0; column < kColumns; ++column) {
      for (std::size_t word = 0; word < kWordsOfRow; ++word)
        words[word * kColumns + column] = columns[column * kWordsOfRow + word];
    }
    for (U32 place = 0; place < B::kCount; ++place) {
      for (std::size_t at = 0; at < kLanes; ++at)
        b_rows[chunk][place * kLanes + at] = B::element(words[at], place);
    }
  }

  std::array<Lanes<U32>, 4> results;
  for (std::size_t half = 0; half < tiles; ++half) {
    Tile tile = read_sums(warp, c + half * per_tile, sum);
    std::array<Row, kColumns> rows;
    std::memcpy(&rows, &tile, sizeof tile);
    for (std::size_t chunk = 0; chunk < chunks; ++chunk) {
      const Lanes<U32>& words = warp.lanes<U32>(a[chunk * tiles + half]);
      std::array<Lanes<float>, A::kCount> elements;
      for (U32 place = 0; place < A::kCount; ++place) {
        for (std::size_t lane = 0; lane < kLanes; ++lane)
          elements[place][lane] = A::element(words[lane], place);
      }
#pragma GCC unroll 1
      for (std::size_t k = 0; k < kDepth; ++k) {
        Row b_row;
        std::memcpy(&b_row, &b_rows[chunk][k * kColumns], sizeof b_row);
        const float* column = &elements[k / kWordsOfRow][k % kWordsOfRow];
        for (std::size_t row = 0; row < rows.size(); ++row)
          rows[row] += column[row * kWordsOfRow] * b_row;
      }
    }
    std::memcpy(&tile, &rows, sizeof tile);
    write_sums(warp, tile, c + half * per_tile, sum, &results[half * per_tile]);
  }
  for (std::size_t i = 0; i < tiles * per_tile; ++i) warp.lanes<U32>(op.slots[i]) = results[i];
}

void multiply_doubles(Warp& warp, const Op& op) {
  const auto value = [&](std::size_t slot, std::size_t lane) {
    return std::bit_cast<double>(warp.lanes<double>(op.slots[slot])[lane]);
  };
  std::array<Lanes<U64>, 2> results;
  for (std::size_t at = 0; at < 2 * std::size_t{kLanes}; ++at) {
    double sum = value(4 + at % 2, at / 2);
    for (std::size_t k = 0; k < kWordsOfRow; ++k)
      sum = std::fma(value(2, at / kColumns * kWordsOfRow + k),
                     value(3, at % kColumns * kWordsOfRow + k), sum);
    results[at % 2][at / 2] = to_stored(sum);
  }
  for (std::size_t i = 0; i < 2; ++i) warp.lanes<double>(op.slots[i]) = results[i];
}

template <class First, class Second>
Handler for_either(const Product& product, std::string_view first, std::string_view second) {
  Decoder::require(product.b_type == first || product.b_type == second);
  if (product.a_type == first) {
    return product.b_type == first ? vectorised<&multiply<First, First>>()
                                   : vectorised<&multiply<First, Second>>();
  }
  Decoder::require(product.a_type == second);
  return product.b_type == first ? vectorised<&multiply<Second, First>>()
                                 : vectorised<&multiply<Second, Second>>();
}

Handler handler_for(const Product& product) {
  using namespace virtual_gpu;
  const std::string_view type = product.a_type;
  if (type.ends_with('8'))
    return for_either<Integers<S32, 8>, Integers<U32, 8>>(product, "s8", "u8");
  if (type == "s4" || type == "u4")
    return for_either<Integers<S32, 4>, Integers<U32, 4>>(product, "s4", "u4");
  if (type[0] == 'e')
    return for_either<SmallFloats<Float8E4M3>, SmallFloats<Float8E5M2>>(product, "e4m3", "e5m2");
  Decoder::require(type == product.b_type);
  if (type == "f16") return vectorised<&multiply<SmallFloats<Float16>, SmallFloats<Float16>>>();
  if (type == "bf16") return vectorised<&multiply<SmallFloats<BFloat16>, SmallFloats<BFloat16>>>();
  if (type == "tf32") return vectorised<&multiply<TensorFloats, TensorFloats>>();
  Decoder::require(type == "f64" && product.sum_type == "f64" && product.a.size() == 1);
  return &multiply_doubles;
}

}  // namespace

void add_product(Decoder& d, const Product& product) {
  const Sum sum = product.sum_type == "f16"   ? Sum::half
                  : product.sum_type != "s32" ? Sum::single
                  : product.saturates         ? Sum::saturating
                                              : Sum::integer;
  const std::size_t chunks = product.b.size();
  const std::size_t tiles = product.c.size() / (sum == Sum::half ? 1 : 2);
  Decoder::require(chunks - 1 < 2 && tiles - 1 < 2 && product.a.size() == chunks * tiles &&
                   product.d.size() == product.c.size() && product.c.size() % tiles == 0 &&
                   product.c.size() != 3);
  std::vector<Register> inputs = product.a;
  inputs.insert(inputs.end(), product.b.begin(), product.b.end());
  inputs.insert(inputs.end(), product.c.begin(), product.c.end());
  Op& op = d.add_effect(handler_for(product), product.d, std::move(inputs));
  op.immediate = static_cast<std::int64_t>(chunks);
  op.bytes = static_cast<U8>(tiles);
  op.variant = number(sum);
}

}  // namespace streamsan::executor
