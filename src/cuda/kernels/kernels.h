#pragma once

// Finds the accesses of a kernel that no built-in op describes, from its arguments and its PTX.

#include "capture/handles.h"
#include "cuda/calls/driver_declarations.h"
#include "events/events.h"

namespace streamsan::cuda {

struct KernelLaunch {
  CUfunction function = nullptr;  // or a CUkernel
  void** arguments = nullptr;
  void** extra = nullptr;
  bool may_overlap_neighbour = false;  // by programmatic dependent launch
};

// For a launch that this thread is about to make.
Measuring how_to_measure(const KernelLaunch& launch, bool measures_all_ops);

void report_bare_kernel(StreamHandle stream, const KernelLaunch& launch);
void report_custom_kernel(StreamHandle stream, const KernelLaunch& launch);

// For modules and libraries alike.
void module_loaded(Handle module, const void* image);
void module_file_loaded(Handle module, const char* path);
void module_unloaded(Handle module);
void forget_signatures();
// Handles may have been reused while nothing was observed.
void forget_modules();

}  // namespace streamsan::cuda
