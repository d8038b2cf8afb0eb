#include "fusion/kernels/scalars.h"

#include <bit>
#include <cmath>
#include <limits>

namespace streamsan::fusion {
namespace {

double largest(DType dtype) {
  switch (dtype) {
    case DType::float16:
      return 0x1.ffcp15;
    case DType::bfloat16:
      return 0x1.fep127;
    case DType::float32:
      return std::numeric_limits<float>::max();
    case DType::int32:
      return INT32_MAX;
    default:
      return std::numeric_limits<double>::max();
  }
}

template <class Number>
std::uint64_t bits_as(DType dtype, Number value) {
  switch (dtype) {
    case DType::float32:
      return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    case DType::float64:
      return std::bit_cast<std::uint64_t>(static_cast<double>(value));
    case DType::boolean:
      return value != 0 ? 1 : 0;
    default:
      return static_cast<std::int64_t>(value);
  }
}

}  // namespace

std::uint64_t scalar_argument(const Scalar& scalar, const Constant& value, DType dtype) {
  const auto* given_real = std::get_if<double>(&value);
  const auto* given_whole = std::get_if<std::int64_t>(&value);
  const std::int64_t whole = given_whole != nullptr    ? *given_whole
                             : value == Constant(true) ? 1
                                                       : 0;
  const double real = given_real != nullptr ? *given_real : static_cast<double>(whole);
  if (std::isfinite(real) && std::abs(real) > largest(scalar.limit) &&
      !(scalar.limit == DType::int32 && whole == INT32_MIN)) {
    throw Unfusible("a number is beyond the range of its op's dtype");
  }
  const bool negates = scalar.change == Scalar::Change::negate;
  if (scalar.change == Scalar::Change::invert) return bits_as(dtype, 1 / real);
  if (given_real != nullptr) return bits_as(dtype, negates ? -real : real);
  return bits_as(
      dtype, negates ? static_cast<std::int64_t>(0 - static_cast<std::uint64_t>(whole)) : whole);
}

}  // namespace streamsan::fusion
