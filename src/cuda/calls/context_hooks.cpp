#include <atomic>
#include <mutex>

#include "base/hash_map.h"
#include "base/immortal.h"
#include "capture/inputs/driver_order.h"
#include "cuda/calls/contexts.h"
#include "cuda/calls/driver_api.h"
#include "cuda/calls/hooks.h"
#include "cuda/kernels/kernels.h"

namespace streamsan::cuda {
namespace {

struct Contexts {
  std::mutex mutex;
  HashMap<Handle, KnownContext> by_handle;
  IdSource<ContextId> ids;
};

Contexts& contexts() { return immortal<Contexts>(); }

std::atomic<bool> has_other_contexts{false};

struct CurrentDevice {
  CUdevice device = 0;
  bool is_known = false;
};
thread_local CurrentDevice threads_device;

void add_context(Handle handle, CUdevice device, bool is_green) {
  const std::lock_guard lock(contexts().mutex);
  contexts().by_handle[handle] = {{contexts().ids.next(), is_green}, device};
  has_other_contexts = true;
}

void add_alias(Handle alias, Handle handle) {
  const KnownContext known = context_of(handle);
  const std::lock_guard lock(contexts().mutex);
  contexts().by_handle[alias] = known;
}

// Its kernels go with it, and their handles can come back for others.
void remove_context(Handle handle) {
  const ContextId id = context_of(handle).context.id;
  forget_signatures();
  const std::lock_guard lock(contexts().mutex);
  auto& all = contexts().by_handle;
  for (auto entry = all.begin(); entry != all.end();)
    entry = entry->second.context.id == id ? all.erase(entry) : std::next(entry);
}

void follow_current_context() {
  forget_current_device();
  if (!has_other_contexts) return;
  CUcontext current = nullptr;
  driver_api().cuCtxGetCurrent(&current);
  driver::context_entered(context_of(handle_of(current)).context);
}

}  // namespace

KnownContext context_of(Handle handle) {
  if (!has_other_contexts) return {};
  const std::lock_guard lock(contexts().mutex);
  const KnownContext* known = lookup(contexts().by_handle, handle);
  return known != nullptr ? *known : KnownContext{};
}

DeviceIndex current_device() {
  CurrentDevice& current = threads_device;
  if (!current.is_known)
    current.is_known = driver_api().cuCtxGetDevice(&current.device) == CUDA_SUCCESS;
  return current.device;
}

void forget_current_device() { threads_device.is_known = false; }

DeviceIndex device_of(Handle context) {
  if (driver_api().cuCtxGetDevice_v2 == nullptr) {  // CUDA 12 tells only the current one's
    CUcontext current = nullptr;
    driver_api().cuCtxGetCurrent(&current);
    if (context != 0 && context != handle_of(current))
      report_unmodelled_call("a call on another device's context, with a driver for CUDA 12");
    return current_device();
  }
  CUdevice device = 0;
  driver_api().cuCtxGetDevice_v2(&device, reinterpret_cast<CUcontext>(context));
  return device;
}

void add_context_hooks(Hooks& hooks) {
  // Wrapped so that the checking starts with the driver.
  hooks.after([](auto*, const Call&) { forget_current_device(); }, DRIVER_CALL(cuInit));
  hooks.after(
      [](auto* p, const Call&) {
        add_context(handle_of(*p->pctx), p->dev, false);
        follow_current_context();
      },
      DRIVER_FUNCTION(cuCtxCreate), DRIVER_FUNCTION(cuCtxCreate_v2),
      DRIVER_FUNCTION(cuCtxCreate_v3), DRIVER_FUNCTION(cuCtxCreate_v4));
  hooks.after([](auto* p, const Call&) { add_context(handle_of(*p->phCtx), p->dev, true); },
              DRIVER_FUNCTION(cuGreenCtxCreate));
  hooks.after([](auto* p, const Call&) { add_alias(handle_of(*p->pContext), handle_of(p->hCtx)); },
              DRIVER_FUNCTION(cuCtxFromGreenCtx));

  hooks.before([](auto* p, const Call&) { remove_context(handle_of(p->ctx)); },
               DRIVER_FUNCTION(cuCtxDestroy), DRIVER_FUNCTION(cuCtxDestroy_v2));
  hooks.before([](auto* p, const Call&) { remove_context(handle_of(p->hCtx)); },
               DRIVER_FUNCTION(cuGreenCtxDestroy));
  hooks.after([](auto*, const Call&) { forget_signatures(); },
              DRIVER_CALL(cuDevicePrimaryCtxReset_v2), DRIVER_CALL(cuDevicePrimaryCtxRelease_v2),
              DRIVER_CALL(cuDevicePrimaryCtxReset), DRIVER_CALL(cuDevicePrimaryCtxRelease));

  hooks.after([](auto*, const Call&) { follow_current_context(); }, DRIVER_CALL(cuCtxSetCurrent),
              DRIVER_CALL(cuCtxPushCurrent_v2), DRIVER_CALL(cuCtxPopCurrent_v2),
              DRIVER_CALL(cuCtxPushCurrent), DRIVER_CALL(cuCtxPopCurrent),
              DRIVER_CALL(cuCtxDestroy), DRIVER_CALL(cuCtxDestroy_v2));
  // This destroys the context if nobody else is attached to it.
  hooks.after(
      [](auto*, const Call&) {
        forget_signatures();
        follow_current_context();
      },
      DRIVER_CALL(cuCtxDetach));
}

}  // namespace streamsan::cuda
