// Ops that put pieces side by side, and ops that pick elements by tensors of indices.

#include <algorithm>
#include <set>

#include "fusion/graph/op_table.h"

namespace streamsan::fusion {
namespace {

// A kernel reads every piece for each element.
constexpr std::size_t kMostPieces = 8;

StepId zero_like(Lowering& op, StepId step) {
  const DType dtype = op.type_of(step).dtype;
  return op.cast(op.number(0.0, widened(dtype)), dtype);
}

std::size_t dimension_of(Lowering& op, std::size_t place, std::size_t rank) {
  return dimension_at(op.has(place) ? op.fixed_integer(place) : 0, rank);
}

StepId joined(Lowering& op, const std::vector<StepId>& pieces, std::size_t dimension) {
  op.require(pieces.size() <= kMostPieces, "at most 8 tensors");
  Sizes sizes = op.sizes_of(pieces[0]);
  std::int64_t length = 0;
  for (const StepId piece : pieces) {
    const Sizes own = op.sizes_of(piece);
    if (own.size() == sizes.size()) length += sizes[dimension] = own[dimension];
    op.require(own == sizes, "tensors that differ in one dimension only");
  }
  StepId result = zero_like(op, pieces[0]);
  std::int64_t start = 0;
  for (const StepId piece : pieces) {
    result = op.pad(piece, result, dimension, start, length);
    start += op.sizes_of(piece)[dimension];
  }
  return result;
}

// Stacking gives each tensor one more dimension first.
template <bool kStacks>
void concatenate(Lowering& op) {
  const Lowering::Places places = op.unpack(0);
  const DType dtype = op.common(places);
  std::vector<StepId> pieces;
  bool is_channels_last = true;
  for (const std::size_t place : places) {
    StepId piece = op.step(place);
    const std::size_t rank = op.sizes_of(piece).size();
    if (kStacks)
      piece = op.view(piece, unsqueezed(op.view_of(piece), dimension_of(op, 1, rank + 1)));
    is_channels_last &= looks_channels_last(op.type_of(piece));
    // An empty vector may stand for nothing, whatever the shape of the others.
    if (op.sizes_of(piece) != Sizes{0}) pieces.push_back(op.cast(piece, dtype));
  }
  op.require(!pieces.empty(), "a tensor that is not empty");
  const StepId result = joined(op, pieces, dimension_of(op, 1, op.sizes_of(pieces[0]).size()));
  is_channels_last ? op.give_strided(result, channels_last_strides(op.sizes_of(result)))
                   : op.give_contiguous(result);
}

// Along each dimension, the tensor's end is joined to its start.
void roll(Lowering& op) {
  const Sizes sizes = op.tensor(0).sizes;
  const Sizes shifts = op.fixed_integers(1);
  const Sizes dimensions = op.has(2) ? op.fixed_integers(2) : Sizes{};
  op.require(!shifts.empty() && shifts.size() == dimensions.size(), "a dimension for each shift");
  op.require(!sizes.empty() && element_count(sizes) > 0, "a tensor that is not empty");
  StepId result = op.step(0);
  for (std::size_t i = 0; i < shifts.size(); ++i) {
    const std::size_t d = dimension_at(dimensions[i], sizes.size());
    const std::int64_t cut = (sizes[d] - shifts[i] % sizes[d]) % sizes[d];
    const View whole = op.view_of(result);
    std::vector<StepId> pieces{op.view(result, sliced(whole, d, cut, sizes[d]))};
    if (cut > 0) pieces.push_back(op.view(result, sliced(whole, d, 0, cut)));
    result = joined(op, pieces, d);
  }
  op.give_contiguous(result);
}

void constant_pad(Lowering& op) {
  const TensorType input = op.tensor(0);
  const Sizes amounts = op.fixed_integers(1);
  op.require(amounts.size() % 2 == 0 && amounts.size() / 2 <= input.sizes.size(),
             "two amounts for each padded dimension");
  op.default_to(2, std::int64_t{0});
  const bool is_fraction = !is_floating(input.dtype) && is_floating(op.common({2}));
  const StepId filler = op.cast(op.as(2, is_fraction ? DType::float64 : input.dtype), input.dtype);
  StepId result = op.step(0);
  for (std::size_t i = 0; i < amounts.size(); i += 2) {
    const std::size_t d = input.sizes.size() - 1 - i / 2;
    op.require(amounts[i] >= 0 && amounts[i + 1] >= 0, "amounts that are not negative");
    if (amounts[i] + amounts[i + 1] > 0)
      result = op.pad(result, filler, d, amounts[i], amounts[i] + input.sizes[d] + amounts[i + 1]);
  }
  if (result == op.step(0))
    return op.give_strided(op.compute(input.dtype, "$0", {result}), preserved_strides(input));
  op.give_strided(result, suggested_strides(input, op.sizes_of(result)));
}

void pad_by_mode(Lowering& op) {
  op.require(!op.has(2) || op.fixed(2) == Constant("constant"), "a constant");
  op.replace(2, op.has(3) ? op.fixed(3) : Constant{});
  constant_pad(op);
}

// Puts `piece` where slicing or selecting, with the arguments from the third on, would take it.
template <bool kSelects>
StepId scattered(Lowering& op, StepId piece, StepId elsewhere, const Sizes& sizes) {
  const std::size_t d = dimension_of(op, 2, sizes.size());
  const auto integer_or = [&](std::size_t place, std::int64_t absent) {
    return op.has(place) ? op.fixed_integer(place) : absent;
  };
  const std::int64_t start = integer_or(3, 0);
  const std::int64_t end = !kSelects     ? integer_or(4, INT64_MAX)
                           : start == -1 ? INT64_MAX
                                         : start + 1;
  op.require(
      kSelects ? start >= -sizes[d] && d <= op.sizes_of(piece).size() : integer_or(5, 1) == 1,
      "a step of 1, within the tensor");
  if (kSelects) piece = op.view(piece, unsqueezed(op.view_of(piece), d));
  const View place = sliced({sizes, Sizes(sizes.size(), 1)}, d, start, end);
  op.require(place.sizes == op.sizes_of(piece), "a source of its slice's shape");
  return op.pad(piece, elsewhere, d, place.offset, sizes[d]);
}

template <bool kSelects>
void slicing_backward(Lowering& op) {
  op.give_contiguous(
      scattered<kSelects>(op, op.step(0), zero_like(op, op.step(0)), op.fixed_integers(1)));
}

template <bool kSelects>
void slicing_scatter(Lowering& op) {
  const TensorType whole = op.tensor(0);
  op.require(whole.strides == preserved_strides(whole), "a tensor without gaps");
  op.give_strided(scattered<kSelects>(op, op.as(1, whole.dtype), op.step(0), whole.sizes),
                  whole.strides);
}

StepId indices_at(Lowering& op, std::size_t place) {
  const DType dtype = op.tensor(place).dtype;
  op.require(dtype == DType::int64 || dtype == DType::int32, "indices that are integers");
  return op.step(place);
}

// Eager expands the indices to one shape, and makes them contiguous unless their strides agree.
View index_layout(Lowering& op, const std::vector<StepId>& indices, const Sizes& shape) {
  std::set<Sizes> strides;
  for (const StepId index : indices) strides.insert(expanded(op.view_of(index), shape).strides);
  return {shape, strides.size() == 1 ? *strides.begin() : contiguous_strides(shape)};
}

// Also gives the strides of an elementwise result. The indices broadcast together, and their shape
// takes the place of the indexed dimensions, or comes first if those are not adjacent.
std::pair<StepId, Sizes> indexed(Lowering& op, const Dimensions& dimensions,
                                 const std::vector<StepId>& indices, bool may_count_from_end) {
  const View source = op.view_of(op.step(0));
  Sizes shape;
  for (const StepId index : indices) shape = broadcast(shape, op.sizes_of(index));
  View start = without(source, dimensions);
  const bool are_adjacent = dimensions.back() - dimensions[0] + 1 == dimensions.size();
  const auto before = static_cast<std::ptrdiff_t>(are_adjacent ? dimensions[0] : 0);
  const std::size_t after = start.sizes.size() - before;
  start.sizes.insert(start.sizes.begin() + before, shape.begin(), shape.end());
  start.strides.insert(start.strides.begin() + before, shape.size(), 0);
  std::vector<ProgramBuilder::Index> lookups;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    Sizes lined_up = op.sizes_of(indices[i]);
    lined_up.insert(lined_up.end(), after, 1);
    const std::size_t d = dimensions[i];
    lookups.push_back({op.reshape(indices[i], lined_up),
                       {source.sizes[d], source.strides[d]},
                       may_count_from_end});
  }
  View layout = index_layout(op, indices, shape);
  for (std::size_t i = 0; i < after; ++i) layout = unsqueezed(layout, layout.sizes.size());
  for (std::ptrdiff_t i = 0; i < before; ++i) layout = unsqueezed(layout, 0);
  const TensorType operands[] = {{.sizes = start.sizes, .strides = start.strides},
                                 {.sizes = layout.sizes, .strides = layout.strides}};
  return {op.gather(op.view(op.step(0), start), lookups),
          elementwise_strides(start.sizes, operands)};
}

void embedding(Lowering& op) {
  op.require(op.tensor(0).sizes.size() == 2, "a matrix");
  op.give_contiguous(indexed(op, {0}, {indices_at(op, 1)}, false).first);
}

void index_select(Lowering& op) {
  op.require(op.tensor(2).sizes.size() == 1, "a vector of indices");
  op.give_contiguous(
      indexed(op, {dimension_of(op, 1, op.tensor(0).sizes.size())}, {indices_at(op, 2)}, false)
          .first);
}

void index_by_tensors(Lowering& op) {
  const Lowering::Places places = op.unpack(1);
  op.require(places.size() <= op.tensor(0).sizes.size(), "an index for each dimension at most");
  Dimensions dimensions;
  std::vector<StepId> indices;
  for (std::size_t d = 0; d < places.size(); ++d) {
    if (!op.has(places[d])) continue;
    dimensions.push_back(d);
    indices.push_back(indices_at(op, places[d]));
  }
  const auto [result, strides] = indexed(op, dimensions, indices, true);
  op.give_strided(result, strides);
}

void gather_along(Lowering& op) {
  const View source = op.view_of(op.step(0));
  const std::size_t along = dimension_of(op, 1, source.sizes.size());
  View start{op.tensor(2).sizes, source.strides, source.offset};
  op.require(start.sizes.size() == source.sizes.size(), "indices with its input's dimensions");
  for (std::size_t d = 0; d < start.sizes.size(); ++d)
    op.require(d == along || start.sizes[d] <= source.sizes[d], "indices no larger than its input");
  start.strides[along] = 0;
  op.give_contiguous(
      op.gather(op.view(op.step(0), std::move(start)),
                {{indices_at(op, 2), {source.sizes[along], source.strides[along]}}}));
}

const OpRule kIndexingRules[] = {
    {"cat", kOnly, &concatenate<false>},
    {"stack", kOnly, &concatenate<true>},
    {"roll", kOnly, &roll},
    {"constant_pad_nd", kOnly, &constant_pad},
    {"pad", kOnly, &pad_by_mode},
    {"slice_backward", kOnly, &slicing_backward<false>},
    {"select_backward", kOnly, &slicing_backward<true>},
    {"slice_scatter", kOnly, &slicing_scatter<false>},
    {"select_scatter", kOnly, &slicing_scatter<true>},
    {"embedding", kOnly, &embedding},
    {"index_select", kOnly, &index_select},
    {"index", "Tensor", &index_by_tensors},
    {"gather", kOnly, &gather_along},
};

}  // namespace

std::span<const OpRule> indexing_ops() { return kIndexingRules; }

}  // namespace streamsan::fusion
