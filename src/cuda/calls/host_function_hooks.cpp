// The driver is given a wrapper in place of the program's host function, so that the function's
// accesses are known to follow its stream's work.

#include <memory>

#include "capture/inputs/driver_order.h"
#include "capture/stacks/native_stacks.h"
#include "cuda/calls/driver_api.h"
#include "cuda/calls/hooks.h"

namespace streamsan::cuda {
namespace {

template <class Function>
struct Wrapped {
  Function function;
  void* data;
  EventId id;
};

void CUDA_CB run_host_function(void* data) {
  const std::unique_ptr<Wrapped<CUhostFn>> wrapped(static_cast<Wrapped<CUhostFn>*>(data));
  const driver::RunningHostFunction running(wrapped->id);
  wrapped->function(wrapped->data);
}

void CUDA_CB run_callback(CUstream stream, CUresult status, void* data) {
  const std::unique_ptr<Wrapped<CUstreamCallback>> wrapped(
      static_cast<Wrapped<CUstreamCallback>*>(data));
  const driver::RunningHostFunction running(wrapped->id);
  wrapped->function(stream, status, wrapped->data);
}

bool is_being_captured(StreamHandle stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  driver_api().cuStreamIsCapturing(reinterpret_cast<CUstream>(stream.handle), &status);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

// An entry hook may change the call's parameters. A library's own host functions tell
// the program nothing, and a graph's outlive any wrapper.
template <class Function>
void wrap(const Function& function, void* const& data, Function wrapper, StreamHandle stream) {
  if (function == nullptr || is_in_internal_library(reinterpret_cast<const void*>(function)))
    return;
  const EventId id = driver::host_function_queued(stream);
  if (!is_set(id) || is_being_captured(stream)) return;
  const_cast<void*&>(data) = new Wrapped<Function>{function, data, id};
  const_cast<Function&>(function) = wrapper;
}

template <class... Functions>
void add_function_hook(Hooks& hooks, Functions... functions) {
  hooks.before(
      [](auto* p, const Call& call) {
        wrap<CUhostFn>(p->fn, p->userData, &run_host_function, call.stream(p->hStream));
      },
      functions...);
  // In a capture it has made a node, which is named by its stream.
  hooks.after([](auto* p, const Call& call) { call.last_stream = call.stream(p->hStream); },
              functions...);
}

}  // namespace

void add_host_function_hooks(Hooks& hooks) {
  add_function_hook(hooks, STREAM_FUNCTION(cuLaunchHostFunc));
#if CUDA_VERSION >= 13020
  add_function_hook(hooks, STREAM_FUNCTION(cuLaunchHostFunc_v2));
#endif
  hooks.before(
      [](auto* p, const Call& call) {
        wrap<CUstreamCallback>(p->callback, p->userData, &run_callback, call.stream(p->hStream));
      },
      STREAM_FUNCTION(cuStreamAddCallback));
}

}  // namespace streamsan::cuda
