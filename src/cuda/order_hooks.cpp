#include "cuda/hooks.h"
#include "cuda/native_stacks.h"
#include "recorder/driver_order.h"

namespace streamsan::cuda {
namespace {

driver::Awaited awaited(CUstream stream, const Call& call) {
  const StreamHandle resolved = call.stream(stream);
  return {SyncTarget::stream, resolved.handle, resolved.device};
}

driver::Awaited awaited(CUevent event) { return {SyncTarget::event, handle_of(event)}; }

void created(CUstream stream, unsigned flags, const Call& call) {
  driver::stream_created(call.stream(stream), (flags & CU_STREAM_NON_BLOCKING) != 0);
}

void add_stream_hooks(Hooks& hooks) {
  hooks.after([](auto* p, const Call& call) { created(*p->phStream, p->Flags, call); },
              DRIVER_FUNCTION(cuStreamCreate));
  hooks.after([](auto* p, const Call& call) { created(*p->phStream, p->flags, call); },
              DRIVER_FUNCTION(cuStreamCreateWithPriority), DRIVER_FUNCTION(cuGreenCtxStreamCreate));
  hooks.before([](auto* p, const Call&) { driver::stream_destroyed(handle_of(p->hStream)); },
               DRIVER_FUNCTION(cuStreamDestroy_v2));
}

void add_event_hooks(Hooks& hooks) {
  hooks.after(
      [](auto* p, const Call&) {
        driver::event_created(handle_of(*p->phEvent), (p->Flags & CU_EVENT_INTERPROCESS) != 0);
      },
      DRIVER_FUNCTION(cuEventCreate));
  hooks.after([](auto* p, const Call&) { driver::event_created(handle_of(*p->phEvent), true); },
              DRIVER_FUNCTION(cuIpcOpenEventHandle));
  hooks.before([](auto* p, const Call&) { driver::event_destroyed(handle_of(p->hEvent)); },
               DRIVER_FUNCTION(cuEventDestroy_v2));
  hooks.after(
      [](auto* p, const Call& call) {
        driver::event_recorded(handle_of(p->hEvent), call.stream(p->hStream));
      },
      STREAM_FUNCTION(cuEventRecord), STREAM_FUNCTION(cuEventRecordWithFlags));
  hooks.after(
      [](auto* p, const Call& call) {
        // NCCL waits on its fresh events by design, which is nothing for its user to mend.
        if (!driver::was_recorded(handle_of(p->hEvent)) && is_called_by_vendor_library()) return;
        driver::event_waited(handle_of(p->hEvent), call.stream(p->hStream));
      },
      STREAM_FUNCTION(cuStreamWaitEvent));
  hooks.after(
      [](auto* p, const Call& call) {
        driver::device_event_recorded(handle_of(p->hEvent), call.device());
      },
      DRIVER_FUNCTION(cuCtxRecordEvent));
  hooks.after(
      [](auto* p, const Call& call) {
        driver::device_event_waited(handle_of(p->hEvent), call.device());
      },
      DRIVER_FUNCTION(cuCtxWaitEvent));
}

void add_value_hooks(Hooks& hooks) {
  hooks.after(
      [](auto* p, const Call& call) { driver::value_written(p->addr, call.stream(p->stream)); },
      STREAM_FUNCTION(cuStreamWriteValue32_v2), STREAM_FUNCTION(cuStreamWriteValue64_v2));
  hooks.after(
      [](auto* p, const Call& call) { driver::value_waited(p->addr, call.stream(p->stream)); },
      STREAM_FUNCTION(cuStreamWaitValue32_v2), STREAM_FUNCTION(cuStreamWaitValue64_v2));
  hooks.after(
      [](auto* p, const Call& call) {
        for (const CUstreamBatchMemOpParams& op : std::span(p->paramArray, p->count)) {
          if (op.operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 ||
              op.operation == CU_STREAM_MEM_OP_WAIT_VALUE_64) {
            driver::value_waited(op.waitValue.address, call.stream(p->stream));
          } else if (op.operation == CU_STREAM_MEM_OP_WRITE_VALUE_32 ||
                     op.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64) {
            driver::value_written(op.writeValue.address, call.stream(p->stream));
          }
        }
      },
      STREAM_FUNCTION(cuStreamBatchMemOp_v2));
}

template <class Target, class... Functions>
void add_sync_hook(Hooks& hooks, Target /*target*/, Functions... functions) {
  hooks.before([](auto* p, const Call& call) { driver::sync_began(Target{}(p, call)); },
               functions...);
  hooks.after_any_result([](auto*, const Call& call) { driver::sync_ended(call.succeeded()); },
                         functions...);
  hooks.may_block(functions...);
}

void add_sync_hooks(Hooks& hooks) {
  add_sync_hook(
      hooks, [](auto* p, const Call& call) { return awaited(p->hStream, call); },
      STREAM_FUNCTION(cuStreamSynchronize));
  add_sync_hook(
      hooks, [](auto* p, const Call&) { return awaited(p->hEvent); },
      DRIVER_FUNCTION(cuEventSynchronize));
  add_sync_hook(
      hooks,
      [](auto*, const Call& call) { return driver::Awaited{SyncTarget::device, 0, call.device()}; },
      Function<void>{CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, "cuCtxSynchronize"},
      DRIVER_FUNCTION(cuCtxSynchronize_v2));

  hooks.after([](auto* p, const Call& call) { driver::query_succeeded(awaited(p->hStream, call)); },
              STREAM_FUNCTION(cuStreamQuery));
  hooks.after([](auto* p, const Call&) { driver::query_succeeded(awaited(p->hEvent)); },
              DRIVER_FUNCTION(cuEventQuery));
  hooks.after(
      [](auto* p, const Call&) {
        driver::query_succeeded(awaited(p->hStart));
        driver::query_succeeded(awaited(p->hEnd));
      },
      DRIVER_FUNCTION(cuEventElapsedTime), DRIVER_FUNCTION(cuEventElapsedTime_v2));
}

}  // namespace

void add_order_hooks(Hooks& hooks) {
  add_stream_hooks(hooks);
  add_event_hooks(hooks);
  add_value_hooks(hooks);
  add_sync_hooks(hooks);
}

}  // namespace streamsan::cuda
