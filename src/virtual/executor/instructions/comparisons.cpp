#include "virtual/executor/instructions/float_rules.h"
#include "virtual/executor/instructions/instruction_set.h"

namespace streamsan::executor {
namespace {

struct Comparison {
  static Comparison take_from(Decoder& d) {
    return {d.take_required({"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs", "equ",
                             "neu", "ltu", "leu", "gtu", "geu", "num", "nan"}),
            d.take_any({"and", "or", "xor"}), d.take("ftz")};
  }

  std::string_view relation;
  std::string_view combination;
  bool flushes = false;
};

template <class T>
Register compare(Decoder& d, std::string_view relation, Register a, Register b) {
  const auto is = [&](Decoder::Words names) {
    return cuda::PtxInstruction::is_one_of(relation, names);
  };
  if (is({"gt", "ge", "hi", "hs", "gtu", "geu"})) std::swap(a, b);
  if (is({"eq"})) return d.compute([](T x, T y) { return x == y; }, a, b);
  if (is({"lt", "gt", "lo", "hi"})) return d.compute([](T x, T y) { return x < y; }, a, b);
  if (is({"le", "ge", "ls", "hs"})) return d.compute([](T x, T y) { return x <= y; }, a, b);
  if constexpr (std::is_floating_point_v<T>) {
    if (is({"ne"})) return d.compute([](T x, T y) -> bool { return (x < y) | (y < x); }, a, b);
    if (is({"equ"})) return d.compute([](T x, T y) { return !((x < y) | (y < x)); }, a, b);
    if (is({"ltu", "gtu"})) return d.compute([](T x, T y) { return !(y <= x); }, a, b);
    if (is({"leu", "geu"})) return d.compute([](T x, T y) { return !(y < x); }, a, b);
    if (is({"num"})) return d.compute([](T x, T y) { return !std::isunordered(x, y); }, a, b);
    if (is({"nan"})) return d.compute([](T x, T y) { return std::isunordered(x, y); }, a, b);
  }
  return d.compute([](T x, T y) { return x != y; }, a, b);
}

// `half` says which of a pair.
Register compare_operands(Decoder& d, const Comparison& how, std::string_view type, U32 half) {
  Register result;
  const auto compare_as = [&]<class T>(T) {
    const auto operand = [&](std::size_t index) {
      if (!how.flushes) return d.input<T>(index);
      return d.compute([](float a) { return flushed(a); }, d.input<float>(index));
    };
    result = compare<T>(d, how.relation, operand(1), operand(2));
  };
  if (is_half(type)) {
    with_half(type, [&]<class Half>(Half) {
      const auto operand = [&](std::size_t index) {
        const Register both = d.input<U32>(index);
        return d.compute([](U32 a, U32 shift) { return widened<Half>(a >> shift); },
                         how.flushes ? flush_halves(d, both) : both, d.constant(16 * half));
      };
      result = compare<float>(d, how.relation, operand(1), operand(2));
    });
  } else if (is_integer(type)) {
    with_integer(type, compare_as);
  } else {
    with_float(type, compare_as);
  }
  return result;
}

Register combined(Decoder& d, const Comparison& how, Register truth) {
  if (how.combination.empty()) return truth;
  const Register other = d.input<bool>(3);
  if (how.combination == "and") return d.compute([](U32 a, U32 b) { return a & b; }, truth, other);
  if (how.combination == "or") return d.compute([](U32 a, U32 b) { return a | b; }, truth, other);
  return d.compute([](U32 a, U32 b) { return a ^ b; }, truth, other);
}

void decode_set_predicate(Decoder& d) {
  const Comparison how = Comparison::take_from(d);
  const std::string_view type = d.take_type();
  const Register truth = compare_operands(d, how, type, 0);
  const Register first = combined(d, how, truth);
  if (d.word_count(0) > 1) {
    const Register second = type.ends_with("x2") ? compare_operands(d, how, type, 1)
                                                 : d.compute([](U32 a) { return ~a; }, truth);
    d.assign(combined(d, how, second), 1);
  }
  d.assign(first);
}

void decode_set(Decoder& d) {
  const Comparison how = Comparison::take_from(d);
  const std::string_view to = d.take_type();
  const std::string_view from = d.take_type();
  Register truth = combined(d, how, compare_operands(d, how, from, 0));
  if (from.ends_with("x2")) {
    truth = d.compute([](U32 low, U32 high) { return (low & 0xffff) | high << 16; }, truth,
                      combined(d, how, compare_operands(d, how, from, 1)));
  }
  const U32 one = to == "f32"    ? 0x3f80'0000
                  : !is_half(to) ? ~0U
                  : to[0] == 'b' ? 0x3f80'3f80
                                 : 0x3c00'3c00;
  d.assign(d.compute([](U32 a, U32 b) { return a & b; }, truth, d.constant(one)));
}

void decode_selection(Decoder& d) {
  const std::string_view type = d.take_type();
  Register condition;
  if (d.family() == "selp") {
    condition = d.input<bool>(3);
  } else if (d.take("s32")) {
    condition = d.compute([](S32 c) { return c >= 0; }, d.input<S32>(3));
  } else {
    d.take_required({"f32"});
    condition = d.compute([](float c, bool flushes) { return (flushes ? flushed(c) : c) >= 0; },
                          d.input<float>(3), d.constant(d.take("ftz")));
  }
  with_word(type, [&]<class T>(T) {
    const auto select = [](T a, T b, S32 truth) {
      const auto mask = static_cast<T>(truth);
      return (a & mask) | (b & ~mask);
    };
    d.assign(d.compute(select, d.input<T>(1), d.input<T>(2), condition));
  });
}

void decode_test(Decoder& d) {
  const std::string_view test =
      d.take_required({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  with_float(d.take_type(), [&]<class T>(T) {
    if (test == "finite") return d.map([](T a) { return std::isfinite(a); });
    if (test == "infinite") return d.map([](T a) { return std::isinf(a); });
    if (test == "number") return d.map([](T a) { return !std::isnan(a); });
    if (test == "notanumber") return d.map([](T a) { return std::isnan(a); });
    if (test == "normal") return d.map([](T a) { return std::isnormal(a) || a == 0; });
    d.map([](T a) { return std::fpclassify(a) == FP_SUBNORMAL; });
  });
}

}  // namespace

Families comparison_families() {
  return {{"setp", &decode_set_predicate},
          {"set", &decode_set},
          {"selp", &decode_selection},
          {"slct", &decode_selection},
          {"testp", &decode_test}};
}

}  // namespace streamsan::executor
