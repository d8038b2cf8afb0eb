#pragma once

// Tells the analysis what a graph's node does, by capturing it alone.

#include <functional>

#include "capture/inputs/driver_graphs.h"
#include "cuda/calls/driver_declarations.h"

namespace streamsan::cuda {

using driver::name_work;
using driver::Work;

Work kernel_work(const CUDA_KERNEL_NODE_PARAMS& parameters, DeviceIndex device);
Work copy_work(const CUDA_MEMCPY3D& parameters, DeviceIndex device);
Work memset_work(const CUDA_MEMSET_NODE_PARAMS& parameters, DeviceIndex device);
Work host_work(CUhostFn function, DeviceIndex device);
Work event_work(CUevent event, bool is_wait, DeviceIndex device);
// Counts as a launch with unknown accesses.
Work unknown_work(DeviceIndex device);

// Asks the driver. Null for a node that does nothing itself, such as a child graph.
Work work_of(CUgraphNode node, DeviceIndex device);
// Null for a kind of node whose change is not followed.
Work work_of(const CUgraphNodeParams& parameters, DeviceIndex device);

}  // namespace streamsan::cuda
