#pragma once

#include "capture/handles.h"

namespace streamsan::cuda {

struct KnownContext {
  Context context;
  std::optional<DeviceIndex> device;
};

// For a CUcontext or a CUgreenCtx. One that was not seen being made counts as a primary context.
KnownContext context_of(Handle handle);
// That of the thread's current context. Asks the driver only after that has changed.
DeviceIndex current_device();
void forget_current_device();
// Asks the driver.
DeviceIndex device_of(Handle context);

}  // namespace streamsan::cuda
