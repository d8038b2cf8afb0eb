#include <algorithm>
#include <limits>

#include "virtual/executor/instructions/instruction_set.h"
#include "virtual/executor/instructions/types.h"

namespace streamsan::executor {
namespace {

template <class Integer>
using Doubled = std::conditional_t<
    std::is_signed_v<Integer>,
    std::tuple_element_t<sizeof(Integer) / 4, std::tuple<S32, S64, __int128>>,
    std::tuple_element_t<sizeof(Integer) / 4, std::tuple<U32, U64, unsigned __int128>>>;

S32 clamped_to_32_bits(S64 value) {
  return static_cast<S32>(std::clamp<S64>(value, INT32_MIN, INT32_MAX));
}

// Takes `.cc` and `.sat`. The carry of a subtraction is that of adding the complement.
void finish_sum(Decoder& d, std::string_view type, Register a, Register b, bool subtracts) {
  const bool takes_carry = d.family().ends_with('c');
  const bool gives_carry = d.take("cc");
  if (d.take("sat")) {
    Decoder::require(type == "s32" && !takes_carry && !gives_carry);
    return d.assign(
        subtracts ? d.compute([](S32 x, S32 y) { return clamped_to_32_bits(S64{x} - y); }, a, b)
                  : d.compute([](S32 x, S32 y) { return clamped_to_32_bits(S64{x} + y); }, a, b));
  }
  with_word(type, [&]<class T>(T) {
    if (!takes_carry && !gives_carry) {
      return d.assign(subtracts ? d.compute([](T x, T y) { return x - y; }, a, b)
                                : d.compute([](T x, T y) { return x + y; }, a, b));
    }
    if (subtracts) b = d.compute([](T y) { return ~y; }, b);
    const Register in = takes_carry ? d.function().carry() : d.constant<U32>(subtracts ? 1 : 0);
    const Register out = d.compute(
        [](T x, T y, U32 carry) -> U32 { return (x + y < x) | (x + y + carry < carry); }, a, b, in);
    d.assign(d.compute([](T x, T y, U32 carry) -> T { return x + y + carry; }, a, b, in));
    if (gives_carry) d.copy(d.function().carry(), out);
  });
}

Register operand_of_type(Decoder& d, std::size_t operand, std::string_view type) {
  return bits_of(type) == 64 ? d.input<U64>(operand) : d.input<U32>(operand);
}

void decode_sum(Decoder& d, std::string_view type) {
  finish_sum(d, type, operand_of_type(d, 1, type), operand_of_type(d, 2, type),
             d.family().starts_with("sub"));
}

Register product(Decoder& d, std::string_view type, std::string_view part) {
  Register result;
  if (d.family().ends_with("24")) {
    const auto low_24 = [&](std::size_t operand) {
      return is_signed(type)
                 ? d.compute([](S32 a) -> S64 { return a << 8 >> 8; }, d.input<U32>(operand))
                 : d.compute([](U32 a) -> U64 { return a << 8 >> 8; }, d.input<U32>(operand));
    };
    return d.compute([](U64 a, U64 b, U32 shift) -> U32 { return a * b >> shift; }, low_24(1),
                     low_24(2), d.constant<U32>(part == "hi" ? 16 : 0));
  }
  if (part == "lo") {
    with_word(type, [&]<class T>(T) {
      result = d.compute_from_operands([](T a, T b) { return a * b; });
    });
    return result;
  }
  with_integer(type, [&]<class T>(T) {
    if (part == "hi") {
      result =
          d.compute_from_operands([](T a, T b) -> T { return Doubled<T>{a} * b >> kBitsIn<T>; });
    } else if constexpr (sizeof(T) < 8) {
      result = d.compute_from_operands([](T a, T b) -> Doubled<T> { return Doubled<T>{a} * b; });
    }
  });
  Decoder::require(result.id != 0);
  return result;
}

void decode_product(Decoder& d, std::string_view type) {
  const std::string_view part = d.take_required({"lo", "hi", "wide"});
  if (d.family().starts_with("mul")) return d.assign(product(d, type, part));
  if (d.family() == "mad" && part == "lo" && !d.instruction().has({"cc"}))
    return with_word(type, [&]<class T>(T) { d.map([](T a, T b, T c) { return a * b + c; }); });
  const Register value = product(d, type, part);
  const std::string_view sum_type = value.is_wide ? "u64" : is_signed(type) ? "s32" : "u32";
  finish_sum(d, sum_type, value, operand_of_type(d, 3, sum_type), false);
}

// By zero, all bits are set. Through double, the host can divide several lanes at once.
template <class T>
T quotient(T a, T b) {
  const bool negates = std::is_signed_v<T> && b == static_cast<T>(-1);
  const T divisor = b == 0 || negates ? T{1} : b;
  T result;
  if constexpr (sizeof(T) == 8) {
    result = a / divisor;
  } else {
    result = static_cast<T>(static_cast<double>(a) / static_cast<double>(divisor));
  }
  return b == 0 ? static_cast<T>(-1) : negates ? static_cast<T>(-a) : result;
}

void decode_remainder(Decoder& d) {
  with_integer(d.take_type(), [&]<class T>(T) {
    d.map([](T a, T b) -> T { return b == 0 ? static_cast<T>(-1) : a - quotient(a, b) * b; });
  });
}

void decode_absolute_difference(Decoder& d) {
  with_integer(d.take_type(), [&]<class T>(T) {
    d.map([](T a, T b, T c) -> T { return c + (a < b ? b - a : a - b); });
  });
}

// dp4a has four bytes in each factor, and dp2a two halves and two bytes.
void decode_dot_product(Decoder& d) {
  const bool has_halves = d.family() == "dp2a";
  const bool is_high = has_halves && d.take_required({"lo", "hi"}) == "hi";
  const std::array are_signed{is_signed(d.take_type()), is_signed(d.take_type())};
  const auto element = [&](std::size_t factor, U32 bits, U32 place) {
    return d.compute(
        [](U32 word, U32 up, U32 down, bool extends) -> U32 {
          return extends ? static_cast<S32>(word << up) >> down : word << up >> down;
        },
        d.input<U32>(1 + factor), d.constant(32 - bits * (place + 1)), d.constant(32 - bits),
        d.constant(are_signed[factor]));
  };
  Register sum = d.input<U32>(3);
  for (U32 place = 0; place < (has_halves ? 2 : 4); ++place) {
    sum = d.compute([](U32 a, U32 b, U32 c) { return a * b + c; },
                    element(0, has_halves ? 16 : 8, place),
                    element(1, 8, place + (is_high ? 2 : 0)), sum);
  }
  d.assign(sum);
}

}  // namespace

void decode_integer_arithmetic(Decoder& d, std::string_view type) {
  const std::string_view family = d.family();
  if (family == "add" || family == "sub") return decode_sum(d, type);
  if (family == "mul" || family == "mad") return decode_product(d, type);
  if (family == "neg") return with_word(type, [&]<class T>(T) { d.map([](T a) { return -a; }); });
  with_integer(type, [&]<class T>(T) {
    if (family == "div") return d.map([](T a, T b) { return quotient(a, b); });
    if (family == "min") return d.map([](T a, T b) { return a < b ? a : b; });
    if (family == "max") return d.map([](T a, T b) { return a > b ? a : b; });
    Decoder::require(family == "abs");
    if constexpr (std::is_signed_v<T>) d.map([](T a) -> T { return a < 0 ? -a : a; });
  });
}

Families integer_families() {
  const auto sum = [](Decoder& d) { decode_sum(d, d.take_type()); };
  const auto multiplication = [](Decoder& d) { decode_product(d, d.take_type()); };
  return {{"addc", sum},
          {"subc", sum},
          {"madc", multiplication},
          {"mul24", multiplication},
          {"mad24", multiplication},
          {"rem", &decode_remainder},
          {"sad", &decode_absolute_difference},
          {"dp4a", &decode_dot_product},
          {"dp2a", &decode_dot_product}};
}

}  // namespace streamsan::executor
