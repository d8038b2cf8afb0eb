#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "events/footprint.h"
#include "ptx/ptx_module.h"

namespace streamsan::executor {

// A module whose global variables have their memory and their first values.
struct LoadedModule {
  // Throws Error.
  LoadedModule(std::string ptx, const std::function<Address(std::size_t)>& allocate);

  const std::string text;
  cuda::PtxModule syntax;
  std::unordered_map<std::string_view, std::size_t> functions;  // their places in `syntax`
  std::unordered_map<std::string_view, Range> globals;          // constant ones too
};

// Returns the offset of a variable that follows `used` bytes, and adds its own to those.
inline std::size_t place_after(std::size_t& used, const cuda::PtxVariable& variable) {
  const std::size_t offset =
      (used + variable.alignment - 1) / variable.alignment * variable.alignment;
  used = offset + variable.bytes();
  return offset;
}

}  // namespace streamsan::executor
