#pragma once

// How an op touches one of its arguments, and what decides that call by call.

#include <ATen/core/ivalue.h>

#include <array>
#include <vector>

#include "torch/ops/tensor_access.h"

namespace streamsan::pytorch {

// The arguments of a call that one decision depends on, in the order that the decision wants.
class Parameters {
 public:
  using Positions = std::array<std::uint8_t, 6>;
  static constexpr std::uint8_t kAbsent = UINT8_MAX;

  Parameters(c10::ArrayRef<const c10::IValue> arguments, const Positions& positions)
      : arguments_(arguments), positions_(positions) {}

  // None for one that the op lacks.
  const c10::IValue& operator[](std::size_t i) const {
    if (positions_[i] < arguments_.size()) return arguments_[positions_[i]];
    static const c10::IValue kNone;
    return kNone;
  }
  [[nodiscard]] const c10::TensorImpl& tensor(std::size_t i) const {
    return *(*this)[i].toTensor().unsafeGetTensorImpl();
  }
  // Whether it is true, non-zero or a tensor.
  [[nodiscard]] bool is_set(std::size_t i) const {
    const c10::IValue& value = (*this)[i];
    if (value.isInt()) return value.toInt() != 0;
    if (value.isBool()) return value.toBool();
    if (value.isTensor()) return value.toTensor().defined();
    if (value.isDouble()) return value.toDouble() != 0;
    if (value.isComplexDouble()) return value.toComplexDouble() != 0.0;
    return !value.isNone();
  }
  [[nodiscard]] c10::ArrayRef<const c10::IValue> all_arguments() const { return arguments_; }

 private:
  c10::ArrayRef<const c10::IValue> arguments_;
  const Positions& positions_;
};

// Both may throw on arguments that the op itself is about to refuse. A selector gives its surest
// parts first, so that a certain race is not first announced as a possible one.
using Predicate = bool (*)(const Parameters&);
using Selector = void (*)(const Parameters&, const TensorPart& whole,
                          std::vector<TensorPart>& touched);

enum class Truth : std::uint8_t {
  untouched,
  only_read,
  written,
  partly_touched,   // in places that the values decide, which are taken to select something
  perhaps_touched,  // depending on the path that the op takes
  read_by_host,     // if it is a CPU tensor, though the op launches kernels
};

struct Use {
  Mode mode = Mode::read;
  Extent extent = Extent::exact;
  bool is_touched = true;
  bool is_read_by_host = false;

  void apply(Truth truth) {
    if (truth == Truth::untouched) is_touched = false;
    if (truth == Truth::only_read) mode = Mode::read;
    if (truth == Truth::written) mode = Mode::write;
    if (truth == Truth::partly_touched) extent = std::max(extent, Extent::guessed);
    if (truth == Truth::perhaps_touched) extent = Extent::uncertain;
    if (truth == Truth::read_by_host) is_read_by_host = true;
  }
};

struct ArgumentRule {
  struct Condition {
    Truth truth;
    Predicate holds;
    Parameters::Positions parameters;
  };

  std::uint16_t argument = 0;
  Use use;
  std::vector<Condition> conditions;
  Selector selector = nullptr;  // null for the whole argument
  Parameters::Positions selector_parameters{};

  [[nodiscard]] Use use_in(c10::ArrayRef<const c10::IValue> arguments) const {
    Use result = use;
    for (const Condition& condition : conditions) {
      if (condition.holds({arguments, condition.parameters})) result.apply(condition.truth);
    }
    return result;
  }
};

}  // namespace streamsan::pytorch
