#include <algorithm>
#include <map>

#include "virtual/executor/instructions/instruction_set.h"
#include "virtual/executor/instructions/types.h"

namespace streamsan::executor {
namespace {

template <class T>
T low_bits(U32 count) {
  return count >= kBitsIn<T> ? ~T{0} : (T{1} << (count % kBitsIn<T>)) - 1;
}

// The host leaves a shift by the whole width undefined.
template <class T>
T shifted_left(T a, U32 count) {
  return count >= kBitsIn<T> ? 0 : a << (count % kBitsIn<T>);
}

template <class T>
T shifted_right(T a, U32 count) {
  const T shifted = a >> std::min(count, kBitsIn<T> - 1);
  return std::is_signed_v<T> || count < kBitsIn<T> ? shifted : 0;
}

void decode_logic(Decoder& d) {
  const std::string_view type = d.take_type();
  const std::string_view family = d.family();
  if (type == "pred") {
    if (family == "not") return d.map([](bool a) { return !a; });
    const Register a = d.input<bool>(1);
    const Register b = d.input<bool>(2);
    if (family == "and") return d.assign(d.compute([](U32 x, U32 y) { return x & y; }, a, b));
    if (family == "or") return d.assign(d.compute([](U32 x, U32 y) { return x | y; }, a, b));
    return d.assign(d.compute([](U32 x, U32 y) { return x ^ y; }, a, b));
  }
  with_word(type, [&]<class T>(T) {
    if (family == "and") return d.map([](T a, T b) { return a & b; });
    if (family == "or") return d.map([](T a, T b) { return a | b; });
    if (family == "xor") return d.map([](T a, T b) { return a ^ b; });
    d.map([](T a) { return ~a; });
  });
}

void decode_lookup_logic(Decoder& d) {
  d.take_required({"b32"});
  d.map([](U32 a, U32 b, U32 c, U32 table) {
    const auto entry = [&](U32 place) { return -((table >> place) & 1); };
    const auto choose = [](U32 bits, U32 set, U32 clear) { return (bits & set) | (~bits & clear); };
    const auto by_c = [&](U32 place) { return choose(c, entry(place + 1), entry(place)); };
    return choose(a, choose(b, by_c(6), by_c(4)), choose(b, by_c(2), by_c(0)));
  });
}

void decode_funnel_shift(Decoder& d) {
  d.take_required({"b32"});
  const Register count = d.take_required({"clamp", "wrap"}) == "clamp"
                             ? d.compute([](U32 n) { return std::min(n, 32U); }, d.input<U32>(3))
                             : d.compute([](U32 n) { return n % 32; }, d.input<U32>(3));
  const Register right =
      d.take_required({"l", "r"}) == "r" ? count : d.compute([](U32 n) { return 32 - n; }, count);
  d.assign(d.compute(
      [](U32 low, U32 high, U32 n) { return shifted_right(low, n) | shifted_left(high, 32 - n); },
      d.input<U32>(1), d.input<U32>(2), right));
}

void decode_permute(Decoder& d) {
  // Each mode is four selectors of the plain form.
  static const std::map<std::string_view, U64> kModes{
      {"f4e", 0x6543'5432'4321'3210}, {"b4e", 0x0123'7012'6701'5670},
      {"rc8", 0x3333'2222'1111'0000}, {"ecl", 0x3333'3222'3211'3210},
      {"ecr", 0x3210'2210'1110'0000}, {"rc16", 0x3232'1010'3232'1010}};
  d.take_required({"b32"});
  Register selector = d.input<U32>(3);
  if (const auto mode = d.take_any({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"}); !mode.empty()) {
    selector = d.compute([](U64 all, U32 c) -> U32 { return all >> (c % 4 * 16); },
                         d.constant(kModes.at(mode)), selector);
  }
  d.assign(d.compute(
      [](U32 a, U32 b, U32 c) {
        const auto byte = [&](U32 nibble) {
          const U32 chosen = (((nibble & 4) != 0 ? b : a) >> (nibble % 4 * 8)) & 0xff;
          return (nibble & 8) != 0 ? -(chosen >> 7) & 0xff : chosen;
        };
        return byte(c) | byte(c >> 4) << 8 | byte(c >> 8) << 16 | byte(c >> 12) << 24;
      },
      d.input<U32>(1), d.input<U32>(2), selector));
}

// Only the 32-bit forms ignore the higher bits of a position or a length.
template <class T>
U32 field_operand(U32 value) {
  return sizeof(T) == 4 ? value & 0xff : std::min(value, 0xffU);
}

void decode_field_extract(Decoder& d) {
  with_integer<32>(d.take_type(), [&]<class T>(T) {
    d.map([](T a, U32 position, U32 length) -> T {
      using Bits = std::make_unsigned_t<T>;
      length = field_operand<T>(length);
      const auto mask = low_bits<Bits>(length);
      const Bits field = shifted_right(a, field_operand<T>(position)) & mask;
      const bool is_negative = std::is_signed_v<T> && (field & ~(mask >> 1)) != 0;
      return is_negative ? field | ~mask : field;
    });
  });
}

void decode_field_insert(Decoder& d) {
  with_word(d.take_type(), [&]<class T>(T) {
    d.map([](T field, T base, U32 position, U32 length) {
      position = field_operand<T>(position);
      const T mask = shifted_left(low_bits<T>(field_operand<T>(length)), position);
      return (base & ~mask) | (shifted_left(field, position) & mask);
    });
  });
}

void decode_find(Decoder& d) {
  with_integer<32>(d.take_type(), [&]<class T>(T) {
    d.assign(d.compute(
        [](T a, bool as_shift) -> U32 {
          const auto bits = static_cast<std::make_unsigned_t<T>>(std::cmp_less(a, 0) ? ~a : a);
          const U32 zeros = std::countl_zero(bits);
          return bits == 0 ? ~0U : as_shift ? zeros : kBitsIn<T> - 1 - zeros;
        },
        d.input<T>(1), d.constant(d.take("shiftamt"))));
  });
}

// The position of the offset-th set bit, counted from the base.
void decode_find_nth(Decoder& d) {
  d.take_required({"b32"});
  d.map([](U32 mask, U32 base, S32 offset) -> U32 {
    if (offset == 0) return base < 32 && ((mask >> base) & 1) != 0 ? base : ~0U;
    const S32 step = offset > 0 ? 1 : -1;
    for (U32 position = base; position < 32; position += step) {
      if (((mask >> position) & 1) != 0) offset -= step;
      if (offset == 0) return position;
    }
    return ~0U;
  });
}

Register bounded_count(Decoder& d, std::size_t operand, bool wraps) {
  return d.compute([](U32 n, bool wraps) { return wraps ? n % 32 : n; }, d.input<U32>(operand),
                   d.constant(wraps));
}

void decode_mask(Decoder& d) {
  d.take_required({"b32"});
  const bool wraps = d.take_required({"clamp", "wrap"}) == "wrap";
  d.assign(d.compute([](U32 at, U32 width) { return shifted_left(low_bits<U32>(width), at); },
                     bounded_count(d, 1, wraps), bounded_count(d, 2, wraps)));
}

void decode_extension(Decoder& d) {
  const bool wraps = d.take_required({"clamp", "wrap"}) == "wrap";
  d.assign(d.compute(
      [](U32 a, U32 width, bool extends) {
        const auto mask = low_bits<U32>(width);
        return extends && (a & mask & ~(mask >> 1)) != 0 ? a | ~mask : a & mask;
      },
      d.input<U32>(1), bounded_count(d, 2, wraps),
      d.constant(d.take_required({"s32", "u32"}) == "s32")));
}

void decode_count(Decoder& d) {
  with_word(d.take_required({"b32", "b64"}), [&]<class T>(T) {
    if (d.family() == "popc") return d.map([](T a) -> U32 { return std::popcount(a); });
    if (d.family() == "clz") return d.map([](T a) -> U32 { return std::countl_zero(a); });
    d.map([](T a) {
      T mask = ~T{0};
      for (U32 width = kBitsIn<T> / 2; width > 0; width /= 2) {
        mask ^= mask << width;
        a = ((a >> width) & mask) | ((a << width) & ~mask);
      }
      return a;
    });
  });
}

}  // namespace

Families bit_families() {
  return {
      {"and", &decode_logic},
      {"or", &decode_logic},
      {"xor", &decode_logic},
      {"not", &decode_logic},
      {"cnot",
       [](Decoder& d) {
         with_integer(d.take_type(), [&]<class T>(T) { d.map([](T a) -> T { return a == 0; }); });
       }},
      {"lop3", &decode_lookup_logic},
      {"shl",
       [](Decoder& d) {
         with_word(d.take_type(),
                   [&]<class T>(T) { d.map([](T a, U32 n) { return shifted_left(a, n); }); });
       }},
      {"shr",
       [](Decoder& d) {
         with_integer(d.take_type(),
                      [&]<class T>(T) { d.map([](T a, U32 n) { return shifted_right(a, n); }); });
       }},
      {"shf", &decode_funnel_shift},
      {"prmt", &decode_permute},
      {"bfe", &decode_field_extract},
      {"bfi", &decode_field_insert},
      {"bfind", &decode_find},
      {"fns", &decode_find_nth},
      {"bmsk", &decode_mask},
      {"szext", &decode_extension},
      {"popc", &decode_count},
      {"clz", &decode_count},
      {"brev", &decode_count},
  };
}

}  // namespace streamsan::executor
