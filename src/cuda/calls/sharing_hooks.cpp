// Calls that let others touch memory unseen. Each is counted.

#include "capture/inputs/gaps.h"
#include "capture/stacks/native_stacks.h"
#include "cuda/calls/hooks.h"

namespace streamsan::cuda {

void add_sharing_hooks(Hooks& hooks) {
  // NCCL shares only buffers of its own.
  const auto note_sharing = [](auto*, const Call& call) {
    if (!is_called_by_vendor_library()) note_gap(Gap::ipc_memory, call.hook.name);
  };
  hooks.after(note_sharing, DRIVER_CALL(cuIpcGetMemHandle), DRIVER_CALL(cuIpcOpenMemHandle),
              DRIVER_CALL(cuIpcOpenMemHandle_v2), DRIVER_CALL(cuMemExportToShareableHandle),
              DRIVER_CALL(cuMemImportFromShareableHandle), DRIVER_CALL(cuMemPoolExportPointer),
              DRIVER_CALL(cuMemPoolImportPointer), DRIVER_CALL(cuExternalMemoryGetMappedBuffer),
              DRIVER_CALL(cuExternalMemoryGetMappedMipmappedArray),
              DRIVER_CALL(cuGraphicsResourceGetMappedPointer_v2), DRIVER_CALL(cuMulticastBindMem),
              DRIVER_CALL(cuMulticastBindAddr));
#if CUDA_VERSION >= 13020
  hooks.after(note_sharing, DRIVER_CALL(cuMulticastBindMem_v2),
              DRIVER_CALL(cuMulticastBindAddr_v2));
#endif
  hooks.after([](auto*, const Call& call) { note_gap(Gap::managed_memory, call.hook.name); },
              DRIVER_CALL(cuLibraryGetManaged));
}

}  // namespace streamsan::cuda
