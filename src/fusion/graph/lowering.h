#pragma once

// What the rule of an op works with: its arguments, by their places, and ways to add steps.

#include <initializer_list>

#include "fusion/graph/dtypes.h"
#include "fusion/graph/program.h"

namespace streamsan::fusion {

// An argument. It is a tensor on the device if it has a step.
struct Term {
  std::optional<StepId> step;
  std::optional<std::uint32_t> input;
  Constant value;
  std::optional<DType> host_dtype;  // of a CPU tensor without dimensions
};

// Wherever eager would raise, a rule throws Unfusible, and the fallback then raises eager's error.
class Lowering {
 public:
  using Places = std::initializer_list<std::size_t>;

  Lowering(Program& program, DType default_dtype, bool knows_sizes)
      : program_(program), default_dtype_(default_dtype), knows_sizes_(knows_sizes) {}

  // Returns the op's results.
  std::vector<Term> apply(std::string_view op, std::vector<Term> arguments);

  void require(bool condition, std::string_view what) const;
  [[nodiscard]] std::string_view code() const { return code_; }
  [[nodiscard]] bool knows_sizes() const { return knows_sizes_; }

  // Whether the argument is there, and not None.
  [[nodiscard]] bool has(std::size_t place) const;
  [[nodiscard]] bool is_tensor(std::size_t place) const { return term(place).step.has_value(); }
  [[nodiscard]] bool is_number(std::size_t place) const {
    return !is_tensor(place) && !term(place).host_dtype;
  }
  void default_to(std::size_t place, Constant value);
  // The value of an argument that shapes the code.
  const Constant& fixed(std::size_t place);
  double fixed_number(std::size_t place);
  DType fixed_dtype(std::size_t place);
  [[nodiscard]] TensorType tensor(std::size_t place) const;

  // Eager's result_type, and the same with integers turned into the default floating type.
  [[nodiscard]] DType common(Places places) const;
  [[nodiscard]] DType common_floating(Places places) const;

  // The argument as `dtype`.
  StepId as(std::size_t place, DType dtype);
  // The same, but a number from the host keeps the precision of the arithmetic.
  StepId wide(std::size_t place, DType dtype, Scalar::Change change = Scalar::Change::none);
  StepId number(double value, DType dtype);
  StepId compute(DType dtype, std::string_view code, std::vector<StepId> operands);
  StepId reduce(DType dtype, std::string_view accumulator, StepId operand);

  // Each adds a result, which must be a step of its own.
  void give(StepId step, Places layout_from);
  void give(StepId step, Sizes strides);
  void give_row_result(StepId step, const Sizes& rows, bool drops_last_dimension = false);
  void give_argument(std::size_t place) { results_.push_back(term(place)); }

  [[nodiscard]] const Sizes& sizes_of(StepId step) const { return program_.steps[step].type.sizes; }

 private:
  [[nodiscard]] const Term& term(std::size_t place) const;
  [[nodiscard]] DType dtype_of_number(const Term& term) const;
  StepId scalar(std::size_t place, DType dtype, DType limit, Scalar::Change change);
  StepId add(Step step);

  Program& program_;
  DType default_dtype_;
  bool knows_sizes_;
  std::string_view op_;
  std::string_view code_;
  std::vector<Term> arguments_;
  std::vector<Term> results_;
};

}  // namespace streamsan::fusion
