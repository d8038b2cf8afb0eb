#include "virtual/device/small_floats.h"

#include <gtest/gtest.h>

#include <cmath>

namespace streamsan::virtual_gpu {
namespace {

template <class Small>
class SmallFloats : public testing::Test {};
using Types = testing::Types<Float16, BFloat16, Float8E4M3, Float8E5M2>;
TYPED_TEST_SUITE(SmallFloats, Types);

TYPED_TEST(SmallFloats, RoundToTheNearestAndTiesToTheEven) {
  const auto value_of = [](unsigned bits) {
    return static_cast<float>(
        std::bit_cast<TypeParam>(static_cast<decltype(TypeParam::bits)>(bits)));
  };
  for (unsigned bits = 0; std::isfinite(value_of(bits + 1)); ++bits) {
    const float low = value_of(bits);
    const float middle = low + (value_of(bits + 1) - low) / 2;
    ASSERT_EQ(TypeParam(low).bits, bits);
    ASSERT_EQ(static_cast<float>(TypeParam(-low)), -low);
    ASSERT_EQ(TypeParam(std::nextafter(middle, 0.F)).bits, bits);
    ASSERT_EQ(TypeParam(middle).bits, bits + bits % 2);
    ASSERT_EQ(TypeParam(std::nextafter(middle, INFINITY)).bits, bits + 1);
  }
  EXPECT_TRUE(std::isnan(static_cast<float>(TypeParam(NAN))));
}

TEST(SmallFloat, OverflowsOrSaturates) {
  EXPECT_EQ(static_cast<float>(Float16(65519.F)), 65504.F);
  EXPECT_EQ(static_cast<float>(Float16(65520.F)), INFINITY);
  EXPECT_EQ(static_cast<float>(Float8E4M3(1e9F)), 448.F);
  EXPECT_EQ(static_cast<float>(Float8E5M2(-INFINITY)), -57344.F);
}

}  // namespace
}  // namespace streamsan::virtual_gpu
