#pragma once

// What the rule of an op works with: its arguments, by their places, and ways to add steps.

#include "fusion/graph/program_builder.h"

namespace streamsan::fusion {

// An argument. It is a tensor on the device if it has a step.
struct Term {
  std::optional<StepId> step;
  std::optional<std::uint32_t> input;
  Constant value;
  std::optional<DType> host_dtype;  // of a CPU tensor without dimensions
  std::vector<Term> elements;       // of a list that has tensors
};

// Wherever eager would raise, a rule throws Unfusible, and the fallback then raises eager's error.
class Lowering : public ProgramBuilder {
 public:
  using Places = std::vector<std::size_t>;

  Lowering(Program& program, DType default_dtype, bool knows_sizes)
      : ProgramBuilder(program), default_dtype_(default_dtype), knows_sizes_(knows_sizes) {}

  // Returns the op's results.
  std::vector<Term> apply(std::string_view op, std::vector<Term> arguments);

  void require(bool condition, std::string_view what) const;
  [[nodiscard]] std::string_view code() const { return code_; }
  [[nodiscard]] std::string_view name() const { return op_; }
  [[nodiscard]] std::size_t argument_count() const { return arguments_.size(); }
  [[nodiscard]] bool knows_sizes() const { return knows_sizes_; }

  // Whether the argument is there, and not None.
  [[nodiscard]] bool has(std::size_t place) const;
  [[nodiscard]] bool is_tensor(std::size_t place) const { return term(place).step.has_value(); }
  [[nodiscard]] bool is_number(std::size_t place) const {
    return !is_tensor(place) && !term(place).host_dtype;
  }
  void default_to(std::size_t place, Constant value);
  void replace(std::size_t place, Constant value);
  // The value of an argument that shapes the code.
  const Constant& fixed(std::size_t place);
  double fixed_number(std::size_t place);
  std::int64_t fixed_integer(std::size_t place);
  // One integer stands for a list of itself.
  Sizes fixed_integers(std::size_t place);
  bool is_set(std::size_t place) { return has(place) && fixed_number(place) != 0; }
  DType fixed_dtype(std::size_t place);
  // Gives the elements of a list places of their own.
  Places unpack(std::size_t place);
  [[nodiscard]] StepId step(std::size_t place) const;
  [[nodiscard]] DType floating(DType dtype) const;
  [[nodiscard]] TensorType tensor(std::size_t place) const;

  // Eager's result_type, and the same with integers turned into the default floating type.
  [[nodiscard]] DType common(const Places& places) const;
  [[nodiscard]] DType common_floating(const Places& places) const;

  // The argument as `dtype`.
  StepId as(std::size_t place, DType dtype);
  // The same, but a number from the host keeps the precision of the arithmetic.
  StepId wide(std::size_t place, DType dtype, Scalar::Change change = Scalar::Change::none);

  // Each adds a result, which must be a step of its own.
  void give(StepId step, const Places& layout_from);
  void give_strided(StepId step, Sizes strides);
  void give_contiguous(StepId step) { give_strided(step, contiguous_strides(sizes_of(step))); }
  // These make no new tensor.
  void give_view(StepId step) { results_.push_back({.step = step}); }
  void give_argument(std::size_t place) { results_.push_back(term(place)); }
  void give_nothing() { results_.emplace_back(); }
  void give_arguments_as_list();

 private:
  [[nodiscard]] const Term& term(std::size_t place) const;
  [[nodiscard]] DType dtype_of_number(const Term& term) const;
  StepId scalar(std::size_t place, DType dtype, DType limit, Scalar::Change change);

  DType default_dtype_;
  bool knows_sizes_;
  std::string_view op_;
  std::string_view code_;
  std::vector<Term> arguments_;
  std::vector<Term> results_;
};

}  // namespace streamsan::fusion
