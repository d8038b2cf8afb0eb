#include "torch/internals/collectives.h"

#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

namespace streamsan::pytorch {

GroupPlace place_in_group(c10::ArrayRef<const c10::IValue> arguments) {
  for (const c10::IValue& argument : arguments) {
    if (!argument.isCustomClass()) continue;
    const c10::IValue& capsule = argument.toObjectRef().getSlot(0);
    auto* group = dynamic_cast<c10d::ProcessGroup*>(capsule.toCapsule().get());
    if (group == nullptr) continue;
    GroupPlace place{group->getRank(), group->getSize()};
    const std::vector<c10::Device> devices = group->getDeviceTypes();
    if (std::ranges::count(devices, c10::kCUDA, &c10::Device::type) == 0) return place;
    const auto backend = group->getBackend(c10::kCUDA);
    place.name = backend->getGroupUid();
    place.cuda_backend = backend->getBackendName();
    return place;
  }
  return {};
}

}  // namespace streamsan::pytorch
