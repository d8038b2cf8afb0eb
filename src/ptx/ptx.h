#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace streamsan::cuda {

// What a kernel does through a parameter, should that be a pointer.
enum class PointerUse : std::uint8_t { none, read, write, unknown };

struct PtxKernel {
  std::vector<PointerUse> parameters;
  // Through pointers that it loads from memory, or through tensor maps.
  bool reaches_other_memory = false;
  bool uses_descriptors = false;  // tensor maps, textures or surfaces
};

// By name.
using PtxKernels = std::map<std::string, PtxKernel>;

// Safe on any text. What it cannot follow comes out as unknown, or is left out.
PtxKernels read_ptx(std::string_view text);

}  // namespace streamsan::cuda
