#pragma once

#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>

#include <set>
#include <string>

namespace streamsan::virtual_gpu {

// Facts about a call's arguments that can decide whether it blocks the host, such as
// "indices:mask", "accumulate=true" or "weight=none".
std::set<std::string> traits_of(const c10::FunctionSchema& schema,
                                c10::ArrayRef<const c10::IValue> arguments);

}  // namespace streamsan::virtual_gpu
