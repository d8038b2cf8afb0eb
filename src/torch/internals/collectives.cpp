#include "torch/internals/collectives.h"

#include <dlfcn.h>

#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

namespace streamsan::pytorch {

Membership membership_in(c10::ArrayRef<const c10::IValue> arguments) {
  for (const c10::IValue& argument : arguments) {
    if (!argument.isCustomClass()) continue;
    const c10::IValue& capsule = argument.toObjectRef().getSlot(0);
    if (const auto* group = dynamic_cast<const c10d::ProcessGroup*>(capsule.toCapsule().get())) {
      return {group->getRank(), group->getSize()};
    }
  }
  return {};
}

// The counter is thread-local and not public, and its header needs NCCL's.
bool is_inside_nccl_group() {
  thread_local const auto* const kDepth = [] {
    void* library = dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
    const char* counter = "_ZN4c10d16ProcessGroupNCCL23ncclActiveGroupCounter_E";
    return static_cast<const std::uint64_t*>(library != nullptr ? dlsym(library, counter)
                                                                : nullptr);
  }();
  return kDepth != nullptr && *kDepth > 0;
}

}  // namespace streamsan::pytorch
