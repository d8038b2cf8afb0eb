#pragma once

#include <cuda_runtime_api.h>

#include "capture/handles.h"

namespace streamsan::virtual_gpu {

int current_device();
Context current_context();
void enter_context(int device, Context context);

inline Handle handle_of(const void* pointer) { return reinterpret_cast<Handle>(pointer); }

inline StreamHandle on_current_device(cudaStream_t stream) {
  return {handle_of(stream), static_cast<DeviceIndex>(current_device())};
}
// Of the current device.
cudaError_t synchronize_context(ContextId context);

}  // namespace streamsan::virtual_gpu
