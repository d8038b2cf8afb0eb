#pragma once

// An FX graph gives an op Python's values, and the dispatcher wants those of its schema's types.

#include <ATen/core/function_schema.h>

namespace streamsan::fusion {

class Parameter {
 public:
  // Throws Unfusible for a type that no graph's value is converted to.
  Parameter(const c10::Argument& parameter, bool is_given_list);
  // For a value that needs no conversion.
  Parameter() = default;

  [[nodiscard]] c10::IValue from_value(const c10::IValue& value) const;
  [[nodiscard]] c10::IValue from_list(c10::ArrayRef<const c10::IValue*> values) const;

 private:
  c10::TypeKind kind_ = c10::TypeKind::AnyType;  // for a list, of its elements
  bool has_optional_elements_ = false;
  bool needs_tensor_ = false;
  std::size_t repeats_ = 0;  // of one number that stands for a list, as in a kernel's size
};

}  // namespace streamsan::fusion
