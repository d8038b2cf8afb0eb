#include "fusion/torch/parameters.h"

#include <ATen/ScalarOps.h>
#include <ATen/core/List.h>

#include "streamsan/fusion_graph.h"

namespace streamsan::fusion {
namespace {

using TypeKind = c10::TypeKind;

c10::TypePtr without_optional(const c10::TypePtr& type) {
  return type->kind() == TypeKind::OptionalType ? type->containedType(0) : type;
}

c10::IValue converted(const c10::IValue& value, TypeKind kind) {
  if (value.isNone()) return value;
  switch (kind) {
    case TypeKind::TensorType: {
      if (value.isTensor()) return value;
      // So it takes no part in type promotion, as a Python number does not.
      at::Tensor number = c10::scalar_to_tensor(value.toScalar());
      number.unsafeGetTensorImpl()->set_wrapped_number(true);
      return number;
    }
    case TypeKind::FloatType:
      return value.toScalar().toDouble();
    case TypeKind::IntType:
      return value.isInt() ? value : c10::IValue(value.toScalar().toLong());
    case TypeKind::BoolType:
      return value.toScalar().toBool();
    case TypeKind::DeviceObjType:
      return c10::Device(value.toStringRef());
    default:
      return value;
  }
}

template <class Element>
c10::IValue list_of(c10::ArrayRef<const c10::IValue*> values, TypeKind kind) {
  c10::List<Element> list;
  list.reserve(values.size());
  for (const c10::IValue* value : values) list.push_back(converted(*value, kind).to<Element>());
  return list;
}

}  // namespace

Parameter::Parameter(const c10::Argument& parameter, bool is_given_list) {
  c10::TypePtr type = without_optional(parameter.type());
  const bool is_list = type->kind() == TypeKind::ListType;
  if (is_list) {
    has_optional_elements_ = type->containedType(0)->kind() == TypeKind::OptionalType;
    type = without_optional(type->containedType(0));
    if (!is_given_list) repeats_ = parameter.N().value_or(1);
  }
  kind_ = type->kind() == TypeKind::SymIntType ? TypeKind::IntType : type->kind();
  needs_tensor_ = parameter.type()->kind() == TypeKind::TensorType;
  const bool is_element =
      kind_ == TypeKind::TensorType ||
      (!has_optional_elements_ && (kind_ == TypeKind::IntType || kind_ == TypeKind::FloatType ||
                                   kind_ == TypeKind::BoolType || kind_ == TypeKind::NumberType));
  const bool is_single = kind_ == TypeKind::DeviceObjType || kind_ == TypeKind::StringType ||
                         kind_ == TypeKind::GeneratorType;
  if (is_list ? !is_element : is_given_list || !(is_element || is_single))
    throw Unfusible("it takes a " + parameter.type()->str());
}

c10::IValue Parameter::from_value(const c10::IValue& value) const {
  // An op's undefined result reaches the backward pass as None.
  if (value.isNone() && needs_tensor_) return at::Tensor();
  if (repeats_ == 0 || value.isNone()) return converted(value, kind_);
  return from_list(std::vector(repeats_, &value));
}

c10::IValue Parameter::from_list(c10::ArrayRef<const c10::IValue*> values) const {
  if (has_optional_elements_) return list_of<std::optional<at::Tensor>>(values, kind_);
  if (kind_ == TypeKind::TensorType) return list_of<at::Tensor>(values, kind_);
  if (kind_ == TypeKind::IntType) return list_of<std::int64_t>(values, kind_);
  if (kind_ == TypeKind::FloatType) return list_of<double>(values, kind_);
  if (kind_ == TypeKind::BoolType) return list_of<bool>(values, kind_);
  return list_of<c10::Scalar>(values, kind_);
}

}  // namespace streamsan::fusion
