#include "virtual/executor/instructions/instruction_set.h"

#include "virtual/executor/instructions/types.h"

namespace streamsan::executor {
namespace {

void decode_arithmetic(Decoder& d) {
  const std::string_view type = d.take_type();
  if (is_integer(type)) return decode_integer_arithmetic(d, type);
  is_half(type) ? decode_half_arithmetic(d, type) : decode_float_arithmetic(d, type);
}

}  // namespace

void decode_instruction(Decoder& decoder) {
  static const Families kFamilies = [] {
    Families all{{"cvt", &decode_conversion}};
    for (const char* name :
         {"add", "sub", "mul", "mad", "fma", "div", "abs", "neg", "min", "max", "rcp", "sqrt",
          "rsqrt", "ex2", "lg2", "sin", "cos", "tanh", "copysign"})
      all[name] = &decode_arithmetic;
    for (const auto more :
         {&integer_families, &bit_families, &comparison_families, &move_families, &memory_families,
          &atomic_families, &warp_families, &barrier_families, &matrix_families, &control_families})
      all.merge(more());
    return all;
  }();
  const auto family = kFamilies.find(decoder.family());
  Decoder::require(family != kFamilies.end());
  family->second(decoder);
}

}  // namespace streamsan::executor
