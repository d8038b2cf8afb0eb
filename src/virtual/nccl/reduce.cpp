#include "virtual/nccl/reduce.h"

#include <array>
#include <cstring>
#include <functional>
#include <tuple>

#include "virtual/device/small_floats.h"

namespace streamsan::virtual_nccl {
namespace {

// What an element is computed in.
template <class Element>
using Wide = std::conditional_t<std::is_arithmetic_v<Element>, Element, float>;

// Buffers need not be aligned.
template <class Element>
Wide<Element> load(const std::byte* elements, std::size_t index) {
  Element element;
  std::memcpy(&element, elements + index * sizeof element, sizeof element);
  return static_cast<Wide<Element>>(element);
}

template <class Element>
void store(std::byte* elements, std::size_t index, Wide<Element> value) {
  const auto element = static_cast<Element>(value);
  std::memcpy(elements + index * sizeof element, &element, sizeof element);
}

// Integers wrap around.
template <class Value, class Operation>
Value apply(Operation operation, Value a, Value b) {
  if constexpr (std::is_integral_v<Value>) {
    using Bits = std::make_unsigned_t<Value>;
    return static_cast<Value>(operation(static_cast<Bits>(a), static_cast<Bits>(b)));
  } else {
    return operation(a, b);
  }
}

template <class Element, class Combine>
void reduce_with(Combine combine, bool averages, std::span<const std::byte* const> inputs,
                 std::byte* output, std::size_t count) {
  using Value = Wide<Element>;
  std::array<Value, 1024> tile;
  for (std::size_t first = 0; first < count; first += tile.size()) {
    const std::size_t size = std::min(tile.size(), count - first);
    const std::byte* leader = inputs[0];
    for (std::size_t i = 0; i < size; ++i) tile[i] = load<Element>(leader, first + i);
    for (const std::byte* input : inputs.subspan(1)) {
      for (std::size_t i = 0; i < size; ++i)
        tile[i] = combine(tile[i], load<Element>(input, first + i));
    }
    const auto ranks = static_cast<std::common_type_t<Value, int>>(inputs.size());
    for (std::size_t i = 0; averages && i < size; ++i)
      tile[i] = static_cast<Value>(tile[i] / ranks);
    for (std::size_t i = 0; i < size; ++i) store<Element>(output, first + i, tile[i]);
  }
}

template <class Visit>
void with_element(ElementType type, Visit&& visit) {
  using namespace virtual_gpu;
  using Elements =
      std::tuple<std::int8_t, std::uint8_t, std::int32_t, std::uint32_t, std::int64_t,
                 std::uint64_t, Float16, float, double, BFloat16, Float8E4M3, Float8E5M2>;
  int index = 0;
  std::apply(
      [&](auto... each) { ((index++ == static_cast<int>(type) ? visit(each) : void()), ...); },
      Elements{});
}

}  // namespace

void reduce(ElementType type, Reduction reduction, std::span<const std::byte* const> inputs,
            std::byte* output, std::size_t count) {
  with_element(type, [&]<class Element>(Element) {
    using Value = Wide<Element>;
    const auto run = [&](auto combine) {
      reduce_with<Element>(combine, reduction == Reduction::average, inputs, output, count);
    };
    // As in CUDA's fmax and fmin, a number wins over a NaN.
    // NOLINTBEGIN(misc-redundant-expression)
    if (reduction == Reduction::max)
      return run([](Value a, Value b) { return b > a || a != a ? b : a; });
    if (reduction == Reduction::min)
      return run([](Value a, Value b) { return b < a || a != a ? b : a; });
    // NOLINTEND(misc-redundant-expression)
    if (reduction == Reduction::product)
      return run([](Value a, Value b) { return apply(std::multiplies(), a, b); });
    run([](Value a, Value b) { return apply(std::plus(), a, b); });
  });
}

void multiply(ElementType type, const std::byte* input, const std::byte* factor, std::byte* output,
              std::size_t count) {
  with_element(type, [&]<class Element>(Element) {
    const auto scale = load<Element>(factor, 0);
    for (std::size_t i = 0; i < count; ++i)
      store<Element>(output, i, apply(std::multiplies(), load<Element>(input, i), scale));
  });
}

}  // namespace streamsan::virtual_nccl
