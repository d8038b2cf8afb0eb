#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace streamsan::cuda {

// What a kernel does through a parameter, should that be a pointer.
enum class PointerUse : std::uint8_t { none, read, write, unknown };

// By kernel name, in the order of the parameters.
using PtxKernels = std::map<std::string, std::vector<PointerUse>>;

// Safe on any text. What it cannot follow comes out as unknown, or is left out.
PtxKernels read_ptx(std::string_view text);

}  // namespace streamsan::cuda
