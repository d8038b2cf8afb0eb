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
// Call before the launch: from within one, the driver would wait for its own lock for ever.
void patch_module(CUmodule module);

struct PatchedLaunch {
  CUgraphNode node = nullptr;  // null outside a graph
  std::uint64_t data = 0;      // for the patches
  bool is_patched = false;
};
// The kernels that this thread launches in the context from now on are measured, if they are among
// these. They must be sorted by node, and stay in place until the next call.
void measure_launches(CUcontext context, std::span<PatchedLaunch> launches);

}  // namespace streamsan::cuda
