#pragma once

// Tells the analysis what a graph's node does, by capturing it alone.

#include <functional>
#include <memory>

#include "capture/handles.h"
#include "cuda/calls/driver_declarations.h"

namespace streamsan::cuda {

// The analysis knows the work by its id for as long as this lives.
struct NamedWork {
  NamedWork();
  NamedWork(const NamedWork&) = delete;
  NamedWork& operator=(const NamedWork&) = delete;
  ~NamedWork();

  NodeId id;
};
using Work = std::shared_ptr<const NamedWork>;

inline NodeId id_of(const Work& work) { return work ? work->id : NodeId{}; }

// Names what the stream has captured since its last node.
Work name_work(StreamHandle stream);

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
