#include "cuda/calls/node_work.h"

#include "capture/inputs/driver_order.h"
#include "capture/inputs/driver_work.h"
#include "capture/inputs/gaps.h"
#include "capture/stacks/names.h"
#include "capture/stacks/native_stacks.h"
#include "cuda/calls/driver_api.h"
#include "cuda/calls/hooks.h"
#include "cuda/calls/transfer_shapes.h"
#include "cuda/kernels/kernels.h"

namespace streamsan::cuda {
namespace {

// On a stream that only the analysis knows of.
template <class Report>
Work capture_alone(DeviceIndex device, Report&& report) {
  const Handle place = 0;
  const StreamHandle stream{handle_of(&place), device};
  driver::stream_created(stream, true);
  driver::capture_began(stream);
  report(stream);
  Work work = name_work(stream);
  driver::capture_ended(stream, 0);
  driver::stream_destroyed(stream.handle);
  return work;
}

template <class Parameters, class Use>
Work with_parameters(CUresult (*get)(CUgraphNode, Parameters*), CUgraphNode node,
                     DeviceIndex device, Use&& use) {
  Parameters parameters{};  // NOLINT(bugprone-invalid-enum-default-initialization): filled next
  return get(node, &parameters) == CUDA_SUCCESS ? use(parameters, device) : unknown_work(device);
}

}  // namespace

Work kernel_work(const CUDA_KERNEL_NODE_PARAMS& parameters, DeviceIndex device) {
  auto* function =
      parameters.func != nullptr ? parameters.func : reinterpret_cast<CUfunction>(parameters.kern);
  return capture_alone(device, [&](StreamHandle stream) {
    report_bare_kernel(stream, {function, parameters.kernelParams, parameters.extra});
  });
}

Work copy_work(const CUDA_MEMCPY3D& parameters, DeviceIndex device) {
  const CopiedBytes bytes = bytes_of_copy(parameters);
  return capture_alone(device, [&](StreamHandle stream) {
    driver::copied(stream, bytes.to, bytes.from, driver::Form::async);
  });
}

Work memset_work(const CUDA_MEMSET_NODE_PARAMS& parameters, DeviceIndex device) {
  const Footprint bytes = box(parameters.dst, parameters.width * parameters.elementSize,
                              {parameters.height, parameters.pitch});
  return capture_alone(device, [&](StreamHandle stream) { driver::filled(stream, bytes); });
}

Work host_work(CUhostFn function, DeviceIndex device) {
  return capture_alone(device, [&](StreamHandle stream) {
    if (!is_in_internal_library(reinterpret_cast<const void*>(function)))
      driver::host_function_queued(stream);
  });
}

Work event_work(CUevent event, bool is_wait, DeviceIndex device) {
  return capture_alone(device, [&](StreamHandle stream) {
    (is_wait ? driver::event_waited : driver::event_recorded)(handle_of(event), stream, true);
  });
}

Work unknown_work(DeviceIndex device) {
  note_gap(Gap::changed_graph);
  return capture_alone(device, [](StreamHandle stream) {
    driver::bare_kernel_launched(stream, {intern_name("graph node")});
  });
}

Work work_of(CUgraphNode node, DeviceIndex device) {
  const DriverApi& api = driver_api();
  CUgraphNodeType type{};
  if (api.cuGraphNodeGetType(node, &type) != CUDA_SUCCESS) return unknown_work(device);
  switch (type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      return with_parameters(api.cuGraphKernelNodeGetParams_v2, node, device, &kernel_work);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return with_parameters(api.cuGraphMemcpyNodeGetParams, node, device, &copy_work);
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return with_parameters(api.cuGraphMemsetNodeGetParams, node, device, &memset_work);
    case CU_GRAPH_NODE_TYPE_HOST:
      return with_parameters(api.cuGraphHostNodeGetParams, node, device,
                             [](const auto& p, DeviceIndex d) { return host_work(p.fn, d); });
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      return with_parameters(api.cuGraphEventWaitNodeGetEvent, node, device,
                             [](CUevent e, DeviceIndex d) { return event_work(e, true, d); });
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      return with_parameters(api.cuGraphEventRecordNodeGetEvent, node, device,
                             [](CUevent e, DeviceIndex d) { return event_work(e, false, d); });
    case CU_GRAPH_NODE_TYPE_EMPTY:
    case CU_GRAPH_NODE_TYPE_GRAPH:
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
      return nullptr;
    default:
      return unknown_work(device);
  }
}

Work work_of(const CUgraphNodeParams& parameters, DeviceIndex device) {
  const auto& kernel = parameters.kernel;
  const auto& fill = parameters.memset;
  switch (parameters.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      return kernel_work({.func = kernel.func,
                          .kernelParams = kernel.kernelParams,
                          .extra = kernel.extra,
                          .kern = kernel.kern},
                         device);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return copy_work(parameters.memcpy.copyParams, device);
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return memset_work(
          {fill.dst, fill.pitch, fill.value, fill.elementSize, fill.width, fill.height}, device);
    case CU_GRAPH_NODE_TYPE_HOST:
      return host_work(parameters.host.fn, device);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      return event_work(parameters.eventWait.event, true, device);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      return event_work(parameters.eventRecord.event, false, device);
    default:
      return nullptr;
  }
}

}  // namespace streamsan::cuda
