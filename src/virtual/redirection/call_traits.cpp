#include "virtual/redirection/call_traits.h"

#include "virtual/redirection/cpu_aliases.h"

namespace streamsan::virtual_gpu {
namespace {

const char* kind_of(c10::ScalarType type) {
  if (type == c10::kBool || type == c10::kByte) return "mask";
  return c10::isIntegralType(type, false) ? "integer"
         : c10::isComplexType(type)       ? "complex"
                                          : "float";
}

void add_tensor_traits(const std::string& name, const at::Tensor& tensor,
                       std::set<std::string>& traits) {
  constexpr std::int64_t kLarge = 1 << 12;
  constexpr std::array kRanks{":0d", ":1d", ":2d", ":batched"};
  traits.insert(name + ":" + kind_of(tensor.scalar_type()));
  traits.insert(name + (tensor.is_cuda() ? ":cuda" : ":cpu"));
  if (tensor.layout() != c10::kStrided || tensor.is_nested()) {
    traits.insert(name + ":sparse");
    return;
  }
  traits.insert(name + kRanks.at(std::min<std::size_t>(tensor.dim(), kRanks.size() - 1)));
  const std::int64_t count = tensor.numel();
  traits.insert(name + (count == 0 ? ":empty" : count == 1 ? ":single" : ":several"));
  traits.insert(name + (count > kLarge ? ":large" : ":small"));
}

std::string describe(const c10::IValue& value) {
  if (value.isNone() || (value.isTensor() && !value.toTensor().defined())) return "none";
  if (value.isBool()) return value.toBool() ? "true" : "false";
  if (value.isString()) return value.toStringRef();
  if (value.isInt()) return value.toInt() == 0 ? "0" : value.toInt() < 0 ? "negative" : "positive";
  if (value.isDouble())
    return value.toDouble() == 0 ? "0" : value.toDouble() < 0 ? "negative" : "positive";
  return "given";
}

}  // namespace

std::set<std::string> traits_of(const c10::FunctionSchema& schema,
                                c10::ArrayRef<const c10::IValue> arguments) {
  std::set<std::string> traits;
  for (std::size_t i = 0; i < std::min(arguments.size(), schema.arguments().size()); ++i) {
    const std::string& name = schema.arguments()[i].name();
    const std::string value = describe(arguments[i]);
    traits.insert(name + "=" + value);
    if (value != "none") traits.insert(name + "=given");
    if (schema.arguments()[i].is_out()) continue;
    for_each_tensor(arguments[i],
                    [&](const at::Tensor& tensor) { add_tensor_traits(name, tensor, traits); });
  }
  return traits;
}

}  // namespace streamsan::virtual_gpu
