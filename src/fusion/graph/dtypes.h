#pragma once

#include <optional>

#include "streamsan/fusion_graph.h"

namespace streamsan::fusion {

constexpr bool is_half(DType dtype) { return dtype == DType::float16 || dtype == DType::bfloat16; }
constexpr bool is_floating(DType dtype) {
  return is_half(dtype) || dtype == DType::float32 || dtype == DType::float64;
}
// The type that arithmetic is done in.
constexpr DType widened(DType dtype) { return is_half(dtype) ? DType::float32 : dtype; }

constexpr unsigned bytes_of(DType dtype) {
  if (dtype == DType::boolean) return 1;
  if (is_half(dtype)) return 2;
  return dtype == DType::int32 || dtype == DType::float32 ? 4 : 8;
}

constexpr std::optional<DType> dtype_numbered(std::int64_t number) {
  const bool is_known = (number >= 3 && number <= 7) || number == 11 || number == 15;
  return is_known ? std::optional(static_cast<DType>(number)) : std::nullopt;
}

// Its name in the device library, and that of the register which holds it.
constexpr const char* stored_type(DType dtype) {
  switch (dtype) {
    case DType::boolean:
      return "bool";
    case DType::int32:
      return "int";
    case DType::int64:
      return "int64";
    case DType::float16:
      return "half";
    case DType::bfloat16:
      return "bfloat16";
    case DType::float32:
      return "float";
    default:
      return "double";
  }
}
constexpr const char* register_type(DType dtype) { return stored_type(widened(dtype)); }

}  // namespace streamsan::fusion
