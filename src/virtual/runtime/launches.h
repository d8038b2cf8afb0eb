#pragma once

#include <span>

#include "virtual/runtime/device_code.h"

namespace streamsan::virtual_gpu {

struct LaunchRequest {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
  void** arguments = nullptr;
  void** extra = nullptr;  // the driver's other way to give them, in one buffer
  bool is_cooperative = false;
  bool has_clusters = false;
};

// Runs the kernel at once, and reports what it has touched.
cudaError_t launch(Function* function, const LaunchRequest& request);

// For the runtime's attributes and the driver's, which are laid out alike.
template <class Attribute>
LaunchRequest with_attributes(LaunchRequest request, const Attribute* attributes, unsigned count) {
  for (const auto& attribute :
       std::span(reinterpret_cast<const cudaLaunchAttribute*>(attributes), count)) {
    const auto& size = attribute.val.clusterDim;
    request.is_cooperative |=
        attribute.id == cudaLaunchAttributeCooperative && attribute.val.cooperative != 0;
    request.has_clusters |=
        attribute.id == cudaLaunchAttributeClusterDimension && size.x * size.y * size.z > 1;
  }
  return request;
}

// Processes that share memory may signal each other, so a kernel that waits gets all its time.
void note_shared_memory();

}  // namespace streamsan::virtual_gpu
