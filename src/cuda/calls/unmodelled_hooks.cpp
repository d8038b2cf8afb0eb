// Calls that touch memory, or let others touch it, in ways that are not followed. Each is counted.

#include "capture/inputs/gaps.h"
#include "capture/stacks/native_stacks.h"
#include "cuda/calls/hooks.h"

namespace streamsan::cuda {

#define STREAM_CALL(name) DRIVER_CALL(name), DRIVER_CALL(name##_ptsz)
#define DEFAULT_STREAM_CALL(name) DRIVER_CALL(name), DRIVER_CALL(name##_ptds)

void add_unmodelled_hooks(Hooks& hooks) {
  hooks.after(
      [](auto*, const Call& call) { note_gap(Gap::unmodelled_call, call.data.functionName); },
      STREAM_CALL(cuMemBatchDecompressAsync), STREAM_CALL(cuMemDiscardBatchAsync),
      STREAM_CALL(cuMemDiscardAndPrefetchBatchAsync), STREAM_CALL(cuMemMapArrayAsync),
      DEFAULT_STREAM_CALL(cuMemcpyAtoD_v2), DEFAULT_STREAM_CALL(cuMemcpyDtoA_v2),
      DEFAULT_STREAM_CALL(cuMemcpyHtoA_v2), DEFAULT_STREAM_CALL(cuMemcpyAtoH_v2),
      DEFAULT_STREAM_CALL(cuMemcpyAtoA_v2), STREAM_CALL(cuMemcpyHtoAAsync_v2),
      STREAM_CALL(cuMemcpyAtoHAsync_v2), DRIVER_CALL(cuLaunchCooperativeKernelMultiDevice),
      DRIVER_CALL(cuLaunch), DRIVER_CALL(cuLaunchGrid), DRIVER_CALL(cuLaunchGridAsync),
      STREAM_CALL(cuSignalExternalSemaphoresAsync));
  // NCCL shares only buffers of its own.
  hooks.after(
      [](auto*, const Call& call) {
        if (!is_called_by_vendor_library()) note_gap(Gap::ipc_memory, call.data.functionName);
      },
      DRIVER_CALL(cuIpcGetMemHandle), DRIVER_CALL(cuIpcOpenMemHandle),
      DRIVER_CALL(cuIpcOpenMemHandle_v2), DRIVER_CALL(cuMemExportToShareableHandle),
      DRIVER_CALL(cuMemImportFromShareableHandle), DRIVER_CALL(cuMemPoolExportPointer),
      DRIVER_CALL(cuMemPoolImportPointer), DRIVER_CALL(cuExternalMemoryGetMappedBuffer),
      DRIVER_CALL(cuGraphicsResourceGetMappedPointer_v2), DRIVER_CALL(cuMulticastBindMem),
      DRIVER_CALL(cuMulticastBindAddr));
  hooks.after(
      [](auto*, const Call& call) { note_gap(Gap::managed_memory, call.data.functionName); },
      DRIVER_CALL(cuLibraryGetManaged));
}

#undef STREAM_CALL
#undef DEFAULT_STREAM_CALL

}  // namespace streamsan::cuda
