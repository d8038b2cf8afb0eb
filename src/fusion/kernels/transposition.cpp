#include "fusion/kernels/transposition.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "fusion/graph/dtypes.h"
#include "fusion/kernels/codegen.h"

namespace streamsan::fusion {
namespace {

constexpr unsigned kTile = 64;
constexpr unsigned kTileRowsAtOnce = 4;
constexpr std::int64_t kShortestSide = kTile / 2;
constexpr std::size_t kBatchDimensions = 2;

std::string transposing_code(unsigned bytes) {
  constexpr std::array kWords{"char", "short", "int", "long long"};
  return fmt::format(R"(using T = unsigned {0};
using Index = unsigned long long;
extern "C" __global__ void __launch_bounds__({1}) {2}(
    const T* __restrict__ from, T* __restrict__ to, unsigned columns, unsigned rows,
    Index from_row, Index to_column, unsigned inner, Index from_inner, Index to_inner,
    unsigned outer, Index from_outer, Index to_outer) {{
  constexpr unsigned S = {3}, R = {4};
  __shared__ T tile[S][S + (3 + sizeof(T)) / sizeof(T)];
  const unsigned across = (columns + S - 1) / S, down = (rows + S - 1) / S;
  const unsigned left = blockIdx.x % across * S, top = blockIdx.x / across % down * S;
  const unsigned batch = blockIdx.x / across / down, x = threadIdx.x, y = threadIdx.y;
  from += batch % inner * from_inner + batch / inner * from_outer + min(left + x, columns - 1);
  to += batch % inner * to_inner + batch / inner * to_outer + top + x;
  T held[S / R];
  #pragma unroll
  for (int k = 0; k < S / R; ++k) held[k] = from[min(top + y + k * R, rows - 1) * from_row];
  #pragma unroll
  for (int k = 0; k < S / R; ++k) tile[y + k * R][x] = held[k];
  __syncthreads();
  #pragma unroll
  for (int k = 0; k < S / R; ++k) {{
    const unsigned column = left + y + k * R;
    if (top + x < rows && column < columns) to[column * to_column] = tile[x][y + k * R];
  }}
}}
)",
                     kWords.at(std::countr_zero(bytes)), kTile * kTileRowsAtOnce, kKernelName,
                     kTile, kTileRowsAtOnce);
}

// The dimensions that have more than one element, from the kernel's innermost outwards.
std::vector<std::size_t> walked_dimensions(const KernelBody& body) {
  std::vector<std::size_t> order(body.sizes.size());
  std::iota(order.begin(), order.end(), 0);
  const Sizes& leading = std::ranges::find(body.ports, true, &Port::is_written)->strides;
  std::ranges::stable_sort(order, {}, [&](std::size_t d) {
    return body.reduces && d + 1 == body.sizes.size() ? -1 : leading[d];
  });
  std::erase_if(order, [&](std::size_t d) { return body.sizes[d] == 1; });
  return order;
}

}  // namespace

std::optional<Transposition> transposition_for(const KernelBody& body, const Port& port) {
  const Sizes& sizes = body.sizes;
  std::vector<std::size_t> order = walked_dimensions(body);
  const auto stride = [&](std::size_t d) { return port.strides[d]; };
  const auto own = std::ranges::find(order, 1, stride);
  if (own == order.end() || own == order.begin() || order.size() > 2 + kBatchDimensions ||
      std::ranges::count(order, 0, stride) > 0) {
    return std::nullopt;
  }
  // The source's elements are adjacent along its columns, and the target's along its rows.
  const std::size_t column = port.is_written ? order[0] : *own;
  const std::size_t row = port.is_written ? *own : order[0];
  const auto [shorter, longer] = std::minmax(sizes[column], sizes[row]);
  if (shorter < kShortestSide || longer > INT32_MAX) return std::nullopt;

  Transposition result{{body.steps[port.step].type.dtype, sizes, Sizes(sizes.size(), 1)}};
  std::int64_t count = 1;
  for (const std::size_t d : order) result.copy.strides[d] = std::exchange(count, count * sizes[d]);
  const Sizes& from = port.is_written ? result.copy.strides : port.strides;
  const Sizes& to = port.is_written ? port.strides : result.copy.strides;
  Sizes numbers{sizes[column], sizes[row], from[row], to[column]};
  std::int64_t tiles = ((shorter + kTile - 1) / kTile) * ((longer + kTile - 1) / kTile);
  std::erase_if(order, [&](std::size_t d) { return d == column || d == row; });
  for (const std::size_t d : order) {
    numbers.insert(numbers.end(), {sizes[d], from[d], to[d]});
    tiles *= sizes[d];
  }
  if (tiles > INT32_MAX) return std::nullopt;
  for (std::size_t i = order.size(); i < kBatchDimensions; ++i)
    numbers.insert(numbers.end(), {1, 0, 0});
  result.kernel = {.code = transposing_code(bytes_of(result.copy.dtype)),
                   .launch = {static_cast<unsigned>(tiles), {kTile, kTileRowsAtOnce}},
                   .indices = {numbers.begin(), numbers.end()}};
  return result;
}

}  // namespace streamsan::fusion
