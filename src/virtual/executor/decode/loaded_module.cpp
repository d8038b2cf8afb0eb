#include "virtual/executor/decode/loaded_module.h"

#include <fmt/format.h>

#include <cstring>

#include "base/error.h"
#include "virtual/executor/machine/program.h"

namespace streamsan::executor {
namespace {

using cuda::PtxTokens;
using cuda::PtxVariable;

Address address_of(std::string_view name, const LoadedModule& module) {
  if (const auto global = module.globals.find(name); global != module.globals.end())
    return global->second.begin;
  const auto function = module.functions.find(name);
  return function != module.functions.end() ? kFunctionWindow + function->second : 0;
}

// Each is a sum of numbers and addresses. `0xFF00(address)` stands for one byte of that.
std::vector<std::uint64_t> values_of(const PtxVariable& variable, const LoadedModule& module) {
  std::vector<std::uint64_t> values;
  std::optional<std::uint64_t> sum;
  std::uint64_t byte_mask = 0;
  bool is_negative = false;
  PtxTokens tokens(variable.initializer);
  for (std::string_view token = ","; !token.empty();) {
    token = tokens.next();
    if (PtxTokens::is_number(token)) {
      const auto literal = cuda::PtxLiteral::parse(token, is_negative);
      if (!literal) throw Error(fmt::format("the first value of {} is unreadable", variable.name));
      const std::uint64_t bits =
          literal->bits(variable.element_bytes, variable.type == "f32" || variable.type == "f64");
      if (tokens.peek() == "(") {
        byte_mask = bits;
      } else {
        sum = sum.value_or(0) + bits;
      }
    } else if (PtxTokens::is_name(token) && token != "generic") {
      sum = sum.value_or(0) + address_of(token, module);
    } else if ((token == "," || token.empty()) && sum) {
      values.push_back(byte_mask != 0 ? *sum >> std::countr_zero(byte_mask) : *sum);
      sum.reset();
      byte_mask = 0;
    }
    is_negative = token == "-";
  }
  return values;
}

bool is_in_global_memory(const PtxVariable& variable) {
  return variable.space == cuda::PtxSpace::global || variable.space == cuda::PtxSpace::constant;
}

}  // namespace

LoadedModule::LoadedModule(std::string ptx, const std::function<Address(std::size_t)>& allocate)
    : text(std::move(ptx)), syntax(cuda::parse_module(text)) {
  for (std::size_t i = 0; i < syntax.functions.size(); ++i) functions[syntax.functions[i].name] = i;
  for (PtxVariable& variable : syntax.variables) {
    if (!is_in_global_memory(variable)) continue;
    if (variable.elements == 0) variable.elements = values_of(variable, *this).size();
    if (variable.bytes() == 0) continue;
    const Address memory = allocate(variable.bytes());
    if (memory == 0) throw Error(fmt::format("there is no memory for {}", variable.name));
    globals[variable.name] = {memory, memory + variable.bytes()};
  }
  for (const PtxVariable& variable : syntax.variables) {
    if (!is_in_global_memory(variable) || variable.bytes() == 0) continue;
    Range rest = globals.at(variable.name);
    for (const std::uint64_t value : values_of(variable, *this)) {
      if (rest.size() < variable.element_bytes) break;
      std::memcpy(reinterpret_cast<void*>(rest.begin), &value,
                  std::min<std::size_t>(sizeof value, variable.element_bytes));
      rest.begin += variable.element_bytes;
    }
  }
}

}  // namespace streamsan::executor
