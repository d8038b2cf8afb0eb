#pragma once

namespace streamsan {

// Unwinding costs microseconds, so only programs without Python get native frames.
void use_native_stacks();

// Whether one of NVIDIA's libraries, such as NCCL, makes this call to the driver. Slow.
bool is_called_by_vendor_library();
// Whether the function is NVIDIA's, PyTorch's or the system's.
bool is_in_internal_library(const void* function);

}  // namespace streamsan
