#pragma once

// NVIDIA's Sanitizer API, which patches the machine code of a kernel's module.

#include <span>
#include <string>

#include "cuda/calls/driver_declarations.h"

namespace streamsan::cuda {

// Call before the driver starts. Throws Error.
void start_patching(const std::string& library);
// For the current context. Throws Error.
void load_patches(const std::string& code);

struct PatchedLaunch {
  CUgraphNode node = nullptr;  // null outside a graph
  std::uint64_t data = 0;      // for the patches
  bool is_patched = false;
};
// The kernels that this thread launches in the context from now on get patches, if they are among
// these. They must be sorted by node, and stay in place until the next call.
void patch_launches(CUcontext context, std::span<PatchedLaunch> launches);

}  // namespace streamsan::cuda
