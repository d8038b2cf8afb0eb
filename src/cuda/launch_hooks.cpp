#include "cuda/hooks.h"
#include "cuda/kernels.h"
#include "recorder/driver_order.h"
#include "recorder/driver_work.h"

namespace streamsan::cuda {
namespace {

void report_launch(const Call& call, CUstream stream, const KernelLaunch& launch) {
  if (driver::op_describes_launch()) {
    driver::op_kernel_launched(call.stream(stream));
  } else {
    report_bare_kernel(call.stream(stream), launch);
  }
}

// Such an event can fire before the kernel ends; it is then up to device code to wait.
void report_launch_events(const Call& call, const CUlaunchConfig& config) {
  for (const CUlaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT) {
      driver::event_recorded(handle_of(attribute.value.programmaticEvent.event),
                             call.stream(config.hStream));
    } else if (attribute.id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT) {
      driver::event_recorded(handle_of(attribute.value.launchCompletionEvent.event),
                             call.stream(config.hStream));
    }
  }
}

void add_kernel_hooks(Hooks& hooks) {
  hooks.after(
      [](auto* p, const Call& call) {
        report_launch(call, p->hStream, {p->f, call.data.symbolName, p->kernelParams, p->extra});
      },
      STREAM_FUNCTION(cuLaunchKernel));
  hooks.after(
      [](auto* p, const Call& call) {
        report_launch(call, p->config->hStream,
                      {p->f, call.data.symbolName, p->kernelParams, p->extra});
        report_launch_events(call, *p->config);
      },
      STREAM_FUNCTION(cuLaunchKernelEx));
  hooks.after(
      [](auto* p, const Call& call) {
        report_launch(call, p->hStream, {p->f, call.data.symbolName, p->kernelParams});
      },
      STREAM_FUNCTION(cuLaunchCooperativeKernel));
}

void add_module_hooks(Hooks& hooks) {
  hooks.after([](auto* p, const Call&) { module_loaded(handle_of(*p->module), p->image); },
              DRIVER_FUNCTION(cuModuleLoadData), DRIVER_FUNCTION(cuModuleLoadDataEx));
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

void add_graph_hooks(Hooks& hooks) {
  hooks.after([](auto* p, const Call& call) { driver::capture_began(call.stream(p->hStream)); },
              STREAM_FUNCTION(cuStreamBeginCapture_v2),
              STREAM_FUNCTION(cuStreamBeginCaptureToGraph));
  hooks.after_any_result(
      [](auto* p, const Call& call) {
        const bool has_graph = call.succeeded() && p->phGraph != nullptr;
        driver::capture_ended(call.stream(p->hStream), has_graph ? handle_of(*p->phGraph) : 0);
      },
      STREAM_FUNCTION(cuStreamEndCapture));
  hooks.after(
      [](auto* p, const Call&) {
        driver::graph_derived(handle_of(*p->phGraphExec), handle_of(p->hGraph));
      },
      DRIVER_FUNCTION(cuGraphInstantiate_v2), DRIVER_FUNCTION(cuGraphInstantiateWithFlags),
      STREAM_FUNCTION(cuGraphInstantiateWithParams));
  hooks.after(
      [](auto* p, const Call&) {
        driver::graph_derived(handle_of(*p->phGraphClone), handle_of(p->originalGraph));
      },
      DRIVER_FUNCTION(cuGraphClone));
  hooks.after(
      [](auto* p, const Call&) {
        driver::graph_derived(handle_of(p->hGraphExec), handle_of(p->hGraph));
      },
      DRIVER_FUNCTION(cuGraphExecUpdate), DRIVER_FUNCTION(cuGraphExecUpdate_v2));
  hooks.before([](auto* p, const Call&) { driver::graph_destroyed(handle_of(p->hGraph)); },
               DRIVER_FUNCTION(cuGraphDestroy));
  hooks.before([](auto* p, const Call&) { driver::graph_destroyed(handle_of(p->hGraphExec)); },
               DRIVER_FUNCTION(cuGraphExecDestroy));
  hooks.after(
      [](auto* p, const Call& call) {
        const auto& [executable, stream] = *p;  // the twins name these differently
        driver::graph_launched(handle_of(executable), call.stream(stream));
      },
      STREAM_FUNCTION(cuGraphLaunch));
}

}  // namespace

void add_launch_hooks(Hooks& hooks) {
  add_kernel_hooks(hooks);
  add_module_hooks(hooks);
  add_graph_hooks(hooks);
}

}  // namespace streamsan::cuda
