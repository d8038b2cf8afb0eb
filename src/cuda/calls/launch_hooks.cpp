#include "capture/inputs/collectives.h"
#include "capture/inputs/driver_order.h"
#include "capture/inputs/driver_work.h"
#include "cuda/calls/hooks.h"
#include "cuda/kernels/kernels.h"

namespace streamsan::cuda {
namespace {

void report_launch(const Call& call, CUstream stream, const KernelLaunch& launch) {
  if (collectives::take_kernel(call.stream(stream))) return;
  if (!driver::needs_kernel_arguments()) {
    driver::op_kernel_launched(call.stream(stream));
  } else if (driver::op_describes_launch()) {
    report_custom_kernel(call.stream(stream), launch);
  } else {
    report_bare_kernel(call.stream(stream), launch);
  }
}

// A completion event fires once the kernel's blocks have begun, so it does not cover the kernel.
// A programmatic one does if the waiting kernel's own code waits for it.
void report_configured_launch(const Call& call, const CUlaunchConfig& config, KernelLaunch launch) {
  CUevent programmatic = nullptr;
  for (const CUlaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT) {
      programmatic = attribute.value.programmaticEvent.event;
      launch.may_overlap_neighbour = true;
    } else if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
      launch.may_overlap_neighbour |= attribute.value.programmaticStreamSerializationAllowed != 0;
    } else if (attribute.id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT) {
      driver::event_recorded(handle_of(attribute.value.launchCompletionEvent.event),
                             call.stream(config.hStream));
    }
  }
  report_launch(call, config.hStream, launch);
  if (programmatic != nullptr)
    driver::event_recorded(handle_of(programmatic), call.stream(config.hStream));
}

void add_kernel_hooks(Hooks& hooks) {
  hooks.queue_work(
      [](auto* p, const Call& call) { return QueuedWork{call.stream(p->hStream), {p->f}}; },
      STREAM_FUNCTION(cuLaunchKernel), STREAM_FUNCTION(cuLaunchCooperativeKernel));
  hooks.queue_work(
      [](auto* p, const Call& call) {
        return p->config != nullptr ? QueuedWork{call.stream(p->config->hStream), {p->f}}
                                    : QueuedWork{};
      },
      STREAM_FUNCTION(cuLaunchKernelEx));
  hooks.after(
      [](auto* p, const Call& call) {
        report_launch(call, p->hStream, {p->f, p->kernelParams, p->extra});
      },
      STREAM_FUNCTION(cuLaunchKernel));
  hooks.after(
      [](auto* p, const Call& call) {
        report_configured_launch(call, *p->config, {p->f, p->kernelParams, p->extra});
      },
      STREAM_FUNCTION(cuLaunchKernelEx));
  hooks.after(
      [](auto* p, const Call& call) { report_launch(call, p->hStream, {p->f, p->kernelParams}); },
      STREAM_FUNCTION(cuLaunchCooperativeKernel));
}

void add_module_hooks(Hooks& hooks) {
  hooks.after([](auto* p, const Call&) { module_loaded(handle_of(*p->module), p->image); },
              DRIVER_FUNCTION(cuModuleLoadData), DRIVER_FUNCTION(cuModuleLoadDataEx));
  hooks.after([](auto* p, const Call&) { module_loaded(handle_of(*p->module), p->fatCubin); },
              DRIVER_FUNCTION(cuModuleLoadFatBinary));
  hooks.after([](auto* p, const Call&) { module_file_loaded(handle_of(*p->module), p->fname); },
              DRIVER_FUNCTION(cuModuleLoad));
  hooks.after([](auto* p, const Call&) { module_loaded(handle_of(*p->library), p->code); },
              DRIVER_FUNCTION(cuLibraryLoadData));
  hooks.after([](auto* p, const Call&) { module_file_loaded(handle_of(*p->library), p->fileName); },
              DRIVER_FUNCTION(cuLibraryLoadFromFile));
  hooks.before([](auto* p, const Call&) { module_unloaded(handle_of(p->hmod)); },
               DRIVER_FUNCTION(cuModuleUnload));
  hooks.before([](auto* p, const Call&) { module_unloaded(handle_of(p->library)); },
               DRIVER_FUNCTION(cuLibraryUnload));
}

}  // namespace

void add_launch_hooks(Hooks& hooks) {
  add_kernel_hooks(hooks);
  add_module_hooks(hooks);
}

}  // namespace streamsan::cuda
