// Calls that let others touch memory. Those that are not followed are counted.

#include "capture/inputs/driver_order.h"
#include "capture/inputs/driver_sharing.h"
#include "capture/inputs/gaps.h"
#include "capture/stacks/native_stacks.h"
#include "cuda/calls/hooks.h"

namespace streamsan::cuda {
namespace {

std::string_view bytes_of(const auto& handle) { return {handle.reserved, sizeof handle.reserved}; }

// NCCL shares only buffers of its own.
void share_memory(Address address, const CUipcMemHandle& handle) {
  if (!is_called_by_vendor_library()) driver::memory_shared(address, bytes_of(handle));
}

}  // namespace

void add_sharing_hooks(Hooks& hooks) {
  hooks.after([](auto* p, const Call&) { share_memory(p->dptr, *p->pHandle); },
              DRIVER_FUNCTION(cuIpcGetMemHandle));
  hooks.after([](auto* p, const Call&) { share_memory(*p->pdptr, p->handle); },
              DRIVER_FUNCTION(cuIpcOpenMemHandle), DRIVER_FUNCTION(cuIpcOpenMemHandle_v2));
  hooks.after([](auto* p,
                 const Call&) { driver::event_shared(handle_of(p->event), bytes_of(*p->pHandle)); },
              DRIVER_FUNCTION(cuIpcGetEventHandle));
  hooks.after(
      [](auto* p, const Call&) {
        driver::event_created(handle_of(*p->phEvent), true);
        driver::event_shared(handle_of(*p->phEvent), bytes_of(p->handle));
      },
      DRIVER_FUNCTION(cuIpcOpenEventHandle));

  const auto note_sharing = [](auto*, const Call& call) {
    if (!is_called_by_vendor_library()) note_gap(Gap::ipc_memory, call.hook.name);
  };
  hooks.after(note_sharing, DRIVER_CALL(cuMemExportToShareableHandle),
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
