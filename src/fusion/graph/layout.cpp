#include "fusion/graph/layout.h"

#include <algorithm>
#include <numeric>

namespace streamsan::fusion {
namespace {

// Dimensions, from the fastest.
using Order = std::vector<std::size_t>;

Order last_first(std::size_t rank) {
  Order order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  return order;
}

Sizes strides_in(const Order& order, const Sizes& sizes, std::int64_t smallest_size) {
  Sizes strides(sizes.size());
  std::int64_t stride = 1;
  for (const std::size_t dimension : order) {
    strides[dimension] = stride;
    stride *= std::max(sizes[dimension], smallest_size);
  }
  return strides;
}

bool is_packed_in(const Order& order, const TensorType& tensor) {
  if (order.size() != tensor.sizes.size()) return false;
  const Sizes packed = strides_in(order, tensor.sizes, 0);
  return std::ranges::all_of(
      order, [&](std::size_t d) { return tensor.sizes[d] == 1 || tensor.strides[d] == packed[d]; });
}

Order channels_fastest(std::size_t rank) {
  Order order = last_first(rank);
  std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  return order;
}

bool is_dense(const TensorType& tensor) {
  Order order = last_first(tensor.sizes.size());
  std::ranges::stable_sort(order, {}, [&](std::size_t d) { return tensor.strides[d]; });
  return is_contiguous(tensor) || is_packed_in(order, tensor);
}

// Positive if dimension `a` should be slower than `b`, and zero if no operand has an opinion.
int compare(const Sizes& sizes, std::span<const Sizes> strides, std::size_t a, std::size_t b) {
  for (const Sizes& each : strides) {
    if (each[a] == 0 || each[b] == 0) continue;
    if (each[a] != each[b]) return each[a] > each[b] ? 1 : -1;
    if (sizes[a] > sizes[b]) return 1;
  }
  return 0;
}

// The comparison is no strict order, so only an insertion sort that skips ties gives eager's
// result.
Order sorted(const Sizes& sizes, std::span<const Sizes> strides) {
  Order order = last_first(sizes.size());
  for (std::size_t next = 1; next < order.size(); ++next) {
    std::size_t moving = next;
    for (std::size_t place = next; place-- > 0;) {
      const int verdict = compare(sizes, strides, order[place], order[moving]);
      if (verdict < 0) break;
      if (verdict > 0) {
        std::swap(order[place], order[moving]);
        moving = place;
      }
    }
  }
  return order;
}

}  // namespace

std::int64_t element_count(const Sizes& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies{});
}

std::int64_t element_count(const Sizes& sizes, const Dimensions& dimensions) {
  std::int64_t count = 1;
  for (const std::size_t d : dimensions) count *= sizes[d];
  return count;
}

std::size_t dimension_at(std::int64_t index, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (index < -count || index >= count) throw Unfusible("a dimension is out of range");
  return index < 0 ? index + count : index;
}

Dimensions memory_order(const TensorType& tensor) {
  Dimensions order;
  for (std::size_t d = 0; d < tensor.sizes.size(); ++d) {
    if (tensor.sizes[d] != 1) order.push_back(d);
  }
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t d) { return tensor.strides[d]; });
  return order;
}

bool is_contiguous(const TensorType& tensor) {
  return element_count(tensor.sizes) == 0 || is_packed_in(last_first(tensor.sizes.size()), tensor);
}

bool looks_channels_last(const TensorType& tensor) {
  const auto& [dtype, sizes, strides] = tensor;
  if ((sizes.size() != 4 && sizes.size() != 5) || strides[1] == 0) return false;
  std::int64_t least = strides[1];
  for (const std::size_t d : channels_fastest(sizes.size())) {
    // With one element for each sample, both formats fit, and the contiguous one wins.
    if (sizes[d] == 0 || strides[d] < least || (d == 0 && least == strides[1])) return false;
    least = strides[d] * sizes[d];
  }
  return true;
}

Sizes channels_last_strides(const Sizes& sizes) {
  return strides_in(channels_fastest(sizes.size()), sizes, 0);
}

Sizes suggested_strides(const TensorType& tensor, const Sizes& sizes) {
  return looks_channels_last(tensor) ? channels_last_strides(sizes) : contiguous_strides(sizes);
}

Sizes broadcast(const Sizes& first, const Sizes& second) {
  if (first.size() < second.size()) return broadcast(second, first);
  Sizes sizes = first;
  for (std::size_t i = 0; i < second.size(); ++i) {
    std::int64_t& size = sizes[first.size() - second.size() + i];
    if (size == 1) size = second[i];
    if (second[i] != 1 && second[i] != size) throw Unfusible("the shapes do not broadcast");
  }
  return sizes;
}

Sizes contiguous_strides(const Sizes& sizes) {
  return strides_in(last_first(sizes.size()), sizes, 1);
}

Sizes elementwise_strides(const Sizes& sizes, std::span<const TensorType> operands) {
  const auto all = [&](auto&& test) {
    return std::ranges::all_of(
        operands, [&](const TensorType& each) { return each.sizes == sizes && test(each); });
  };
  if (all(is_contiguous)) return contiguous_strides(sizes);
  if (all([](const TensorType& each) { return is_packed_in(channels_fastest(4), each); })) {
    return channels_last_strides(sizes);
  }
  if (all([&](const TensorType& each) {
        return is_dense(each) && each.strides == operands[0].strides;
      })) {
    return operands[0].strides;
  }
  std::vector<Sizes> strides;
  for (const TensorType& operand : operands) {
    Sizes& expanded = strides.emplace_back(sizes.size(), 0);
    const std::size_t first = sizes.size() - operand.sizes.size();
    for (std::size_t i = 0; i < operand.sizes.size(); ++i) {
      if (operand.sizes[i] == sizes[first + i]) expanded[first + i] = operand.strides[i];
    }
  }
  const Order order = sorted(sizes, strides);
  return order == last_first(sizes.size()) ? contiguous_strides(sizes)
                                           : strides_in(order, sizes, 0);
}

Sizes preserved_strides(const TensorType& source) {
  if (is_dense(source)) return source.strides;
  return strides_in(sorted(source.sizes, {&source.strides, 1}), source.sizes, 1);
}

}  // namespace streamsan::fusion
