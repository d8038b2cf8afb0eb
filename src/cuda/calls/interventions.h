#pragma once

// For the modes that do more than watch, and put work of their own around the program's.

#include "cuda/kernels/kernels.h"

namespace streamsan::cuda {

// What a call puts on a stream: a kernel, a graph, or else a transfer.
struct QueuedWork {
  StreamHandle stream;
  KernelLaunch kernel;
  CUgraphExec graph = nullptr;
};

// Its own calls to the driver are not observed.
class Intervention {
 public:
  virtual ~Intervention() = default;
  virtual void before(const QueuedWork& work) = 0;
  // The call's hooks have run by now.
  virtual void after(const QueuedWork& work, bool has_succeeded) = 0;
  // Has it report what is still to come of the work so far.
  virtual void catch_up() = 0;
};

// Call before the first wrapped call. It must outlive every thread.
void add_intervention(Intervention* intervention);
std::span<Intervention* const> interventions();

}  // namespace streamsan::cuda
