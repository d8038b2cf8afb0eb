#pragma once

// Adds steps to a program.

#include <map>

#include "fusion/graph/dtypes.h"
#include "fusion/graph/program.h"
#include "fusion/graph/views.h"

namespace streamsan::fusion {

class ProgramBuilder {
 public:
  // An index for one dimension of a gather's source.
  struct Index {
    StepId values = 0;  // they broadcast to the result
    Step::Lookup lookup;
    bool may_count_from_end = false;
  };

  explicit ProgramBuilder(Program& program) : program_(program) {}

  // By value, since adding a step moves the others.
  [[nodiscard]] TensorType type_of(StepId id) const { return program_.steps[id].type; }
  [[nodiscard]] Sizes sizes_of(StepId id) const { return program_.steps[id].type.sizes; }
  [[nodiscard]] View view_of(StepId id) const;

  StepId number(Constant value, DType dtype);
  StepId compute(DType dtype, std::string_view code, std::vector<StepId> operands);
  StepId cast(StepId source, DType dtype);
  StepId copy(StepId source, Sizes strides);
  // `view` is derived from view_of(source).
  StepId view(StepId source, View view);
  StepId reshape(StepId source, const Sizes& sizes);
  // A tensor with `length` places along the dimension, in which `piece` begins at `start`.
  StepId pad(StepId piece, StepId elsewhere, std::size_t dimension, std::int64_t start,
             std::int64_t length);
  // `source` is a view with the result's sizes, and strides of zero where the indices decide.
  // A kernel fails an assertion if an index is out of range.
  StepId gather(StepId source, const std::vector<Index>& indices);
  StepId coordinate(const Sizes& sizes, std::size_t dimension);
  StepId random(const TensorType& like);

  // The reduced dimensions stay, with one element. Only `field` may use an accumulator.
  StepId accumulate(std::string_view accumulator, DType dtype, StepId operand,
                    const Dimensions& dimensions);
  StepId field(StepId accumulator, std::string_view name);
  // The value of a Sum, Max or Min.
  StepId reduce(std::string_view accumulator, DType dtype, StepId operand,
                const Dimensions& dimensions);
  // The largest element, and the sum of the exponentials of all less that one.
  std::pair<StepId, StepId> softmax_sums(DType dtype, StepId operand, const Dimensions& dimensions);
  // Each row of `matrix` is zero but for one element, `values`. So its sum needs no pass.
  void note_one_hot(StepId matrix, StepId values) { one_hot_values_[matrix] = values; }

 protected:
  StepId add(Step step);
  [[nodiscard]] Program& program() const { return program_; }

 private:
  StepId unrolled(std::string_view accumulator, DType dtype, StepId operand,
                  const Dimensions& dimensions);
  StepId sum_of_exponentials(StepId accumulator);
  [[nodiscard]] std::optional<StepId> maximum_subtracted_in(StepId weights,
                                                            const Dimensions& dimensions) const;

  Program& program_;
  std::map<StepId, StepId> one_hot_values_;
};

// Whether neighbouring elements go to different results.
bool reduces_across_memory(const TensorType& operand, const Dimensions& dimensions);

}  // namespace streamsan::fusion
