#include "base/demangle.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace streamsan {

std::string function_name(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> full(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), &std::free);
  if (!full) return symbol;
  std::string name;
  int depth = 0;
  for (const char* c = full.get(); *c != '\0'; ++c) {
    if (*c == '<' || *c == '(' || *c == '[') ++depth;
    if (depth == 0 && *c == ' ' && std::string_view(c).starts_with(" const")) break;
    if (depth == 0 && *c == ' ') {
      name.clear();  // that was the return type
    } else if (depth == 0 && (*c != ':' || !(name.empty() || name.ends_with("::")))) {
      name += *c;  // an anonymous namespace leaves its colons behind
    }
    if ((*c == '>' || *c == ')' || *c == ']') && depth > 0) --depth;
  }
  return name.empty() ? full.get() : name;
}

}  // namespace streamsan
