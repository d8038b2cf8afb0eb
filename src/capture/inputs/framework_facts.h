#pragma once

// What the capture can ask of PyTorch. Each question may be asked inside a driver's callback.

#include <optional>

#include "capture/handles.h"

namespace streamsan::framework {

struct Queries {
  Handle (*current_stream)(DeviceIndex) = nullptr;
  bool (*allocates_uncached)() = nullptr;
};
void set_queries(const Queries& queries);
void set_attached(bool is_on);

// Whether its ops are being observed.
bool is_attached();
// None until CUDA is initialised.
std::optional<Handle> current_stream(DeviceIndex device);
// Whether each tensor is a cudaMalloc of its own.
bool allocates_uncached();

}  // namespace streamsan::framework
