#include "fusion/graph/program_builder.h"

#include <algorithm>
#include <utility>

namespace streamsan::fusion {
namespace {

// So few elements are read side by side by one thread, which makes the reduction pointwise.
constexpr std::int64_t kLongestUnrolled = 8;

}  // namespace

bool reduces_across_memory(const TensorType& operand, const Dimensions& dimensions) {
  Dimensions order = memory_order(operand);
  std::erase_if(order, [&](std::size_t d) { return operand.strides[d] == 0; });
  return !order.empty() && std::ranges::count(dimensions, order.back()) == 0;
}

StepId ProgramBuilder::add(Step step) {
  program_.steps.push_back(std::move(step));
  return program_.steps.size() - 1;
}

View ProgramBuilder::view_of(StepId id) const {
  const Step& step = program_.steps[id];
  return {step.type.sizes, step.type.strides, step.kind == Step::Kind::view ? step.offset : 0};
}

StepId ProgramBuilder::number(Constant value, DType dtype) {
  return add({.kind = Step::Kind::scalar, .type = {dtype}, .scalar = {.value = std::move(value)}});
}

StepId ProgramBuilder::compute(DType dtype, std::string_view code, std::vector<StepId> operands) {
  Sizes sizes;
  std::vector<TensorType> types;
  for (const StepId operand : operands)
    sizes = broadcast(sizes, types.emplace_back(type_of(operand)).sizes);
  const auto one_hot = code == "$0" ? one_hot_values_.find(operands[0]) : one_hot_values_.end();
  const StepId id = add({.type = {dtype, sizes, elementwise_strides(sizes, types)},
                         .code = std::string(code),
                         .operands = std::move(operands)});
  if (one_hot != one_hot_values_.end()) note_one_hot(id, cast(one_hot->second, dtype));
  return id;
}

StepId ProgramBuilder::cast(StepId source, DType dtype) {
  return type_of(source).dtype == dtype ? source : compute(dtype, "$0", {source});
}

StepId ProgramBuilder::copy(StepId source, Sizes strides) {
  const StepId id = compute(type_of(source).dtype, "$0", {source});
  program_.steps[id].type.strides = std::move(strides);
  return id;
}

StepId ProgramBuilder::view(StepId source, View view) {
  return add({.kind = Step::Kind::view,
              .type = {type_of(source).dtype, std::move(view.sizes), std::move(view.strides)},
              .operands = {program_.base_of(source)},
              .offset = view.offset});
}

StepId ProgramBuilder::reshape(StepId source, const Sizes& sizes) {
  if (!reshaped(view_of(source), sizes))
    source = copy(source, contiguous_strides(sizes_of(source)));
  return view(source, *reshaped(view_of(source), sizes));
}

StepId ProgramBuilder::pad(StepId piece, StepId elsewhere, std::size_t dimension,
                           std::int64_t start, std::int64_t length) {
  Sizes sizes = sizes_of(piece);
  sizes[dimension] = length;
  return add({.kind = Step::Kind::pad,
              .type = {type_of(piece).dtype, sizes, contiguous_strides(sizes)},
              .operands = {piece, elsewhere},
              .offset = start,
              .dimensions = {dimension}});
}

StepId ProgramBuilder::gather(StepId source, const std::vector<Index>& indices) {
  Step step{.kind = Step::Kind::gather, .type = type_of(source), .operands = {source}};
  step.type.strides = contiguous_strides(step.type.sizes);
  for (const auto& [values, lookup, may_count_from_end] : indices) {
    if (lookup.extent == 0) throw Unfusible("an index is for an empty dimension");
    step.operands.push_back(compute(
        DType::int64, may_count_from_end ? "checked($0 < 0 ? $0 + $1 : $0, $1)" : "checked($0, $1)",
        {values, number(lookup.extent, DType::int64)}));
    step.lookups.push_back(lookup);
  }
  return add(std::move(step));
}

StepId ProgramBuilder::coordinate(const Sizes& sizes, std::size_t dimension) {
  return add({.kind = Step::Kind::coordinate,
              .type = {DType::int64, sizes, contiguous_strides(sizes)},
              .dimensions = {dimension}});
}

StepId ProgramBuilder::random(const TensorType& like) {
  const std::int64_t count = element_count(like.sizes);
  program_.draws.push_back({count, is_half(like.dtype) && count % 8 == 0 ? 8U : 4U});
  return add({.kind = Step::Kind::random,
              .type = {DType::float32, like.sizes, preserved_strides(like)},
              .input = static_cast<std::uint32_t>(program_.draws.size() - 1)});
}

StepId ProgramBuilder::accumulate(std::string_view accumulator, DType dtype, StepId operand,
                                  const Dimensions& dimensions) {
  TensorType type = type_of(operand);
  if (element_count(type.sizes, dimensions) == 0)
    throw Unfusible("a reduction fuses only over rows that are not empty");
  for (const std::size_t d : dimensions) type.sizes[d] = 1;
  return add({.kind = Step::Kind::reduce,
              .type = {dtype, type.sizes, preserved_strides(type)},
              .code = std::string(accumulator),
              .operands = {operand},
              .dimensions = dimensions});
}

StepId ProgramBuilder::field(StepId accumulator, std::string_view name) {
  return add(
      {.type = type_of(accumulator), .code = "$0." + std::string(name), .operands = {accumulator}});
}

StepId ProgramBuilder::reduce(std::string_view accumulator, DType dtype, StepId operand,
                              const Dimensions& dimensions) {
  const TensorType type = type_of(operand);
  if (accumulator == "Sum") {
    if (one_hot_values_.contains(operand) && dimensions == Dimensions{1})
      return cast(one_hot_values_[operand], dtype);
    if (const std::optional<StepId> maximum = maximum_subtracted_in(operand, dimensions)) {
      program_.steps[*maximum].code = "SoftmaxSums";
      return sum_of_exponentials(*maximum);
    }
  }
  const std::int64_t count = element_count(type.sizes, dimensions);
  if (count > 0 && count <= kLongestUnrolled && reduces_across_memory(type, dimensions))
    return unrolled(accumulator, dtype, operand, dimensions);
  return field(accumulate(accumulator, dtype, operand, dimensions), "value");
}

std::pair<StepId, StepId> ProgramBuilder::softmax_sums(DType dtype, StepId operand,
                                                       const Dimensions& dimensions) {
  const StepId sums = accumulate("SoftmaxSums", dtype, operand, dimensions);
  return {field(sums, "value"), sum_of_exponentials(sums)};
}

// An infinite maximum less itself is NaN, as in eager.
StepId ProgramBuilder::sum_of_exponentials(StepId accumulator) {
  const StepId largest = field(accumulator, "value");
  return compute(type_of(accumulator).dtype, "$0 + ($1 - $1)",
                 {field(accumulator, "sum"), largest});
}

StepId ProgramBuilder::unrolled(std::string_view accumulator, DType dtype, StepId operand,
                                const Dimensions& dimensions) {
  std::vector<View> pieces{view_of(operand)};
  for (const std::size_t d : dimensions) {
    for (const View& whole : std::exchange(pieces, {})) {
      for (std::int64_t i = 0; i < whole.sizes[d]; ++i)
        pieces.push_back(sliced(whole, d, i, i + 1));
    }
  }
  const bool adds = accumulator == "Sum";
  const char* code = adds                   ? "plus($0, $1)"
                     : accumulator == "Max" ? "maximum($0, $1)"
                                            : "minimum($0, $1)";
  const auto value = [&](const View& piece) { return cast(view(operand, piece), dtype); };
  StepId result = adds ? number(0.0, dtype) : value(pieces[0]);
  for (std::size_t i = adds ? 0 : 1; i < pieces.size(); ++i)
    result = compute(dtype, code, {result, value(pieces[i])});
  return result;
}

// Finds exp(x - amax(x)), whose sum can be had in the same pass as the maximum.
std::optional<StepId> ProgramBuilder::maximum_subtracted_in(StepId weights,
                                                            const Dimensions& dimensions) const {
  const std::vector<Step>& steps = program_.steps;
  if (steps[weights].op != "exp" || is_half(steps[weights].type.dtype)) return std::nullopt;
  const Step& shifted = steps[steps[weights].operands[0]];
  if (shifted.op != "sub") return std::nullopt;
  const Scalar& alpha = steps[shifted.operands[2]].scalar;
  const Step& largest = steps[shifted.operands[1]];
  if (alpha.input || alpha.value != Constant(std::int64_t{1}) || largest.op != "amax")
    return std::nullopt;
  const Step& value = steps[largest.operands[0]];
  if (value.code != "$0.value") return std::nullopt;
  const Step& maximum = steps[value.operands[0]];
  const bool matches =
      maximum.operands[0] == shifted.operands[0] && maximum.dimensions == dimensions;
  return matches ? std::optional(value.operands[0]) : std::nullopt;
}

}  // namespace streamsan::fusion
