#pragma once

// A hold is a kernel that keeps its stream waiting until another stream releases it, the host lets
// it go, or its time is up.

#include <chrono>
#include <cstdint>
#include <vector>

#include "cuda/calls/own_work.h"

namespace streamsan::cuda {

// In memory that the host and the device share. Those of a graph count on with each replay.
struct HoldState {
  std::uint32_t ends = 0;
  std::uint32_t releases = 0;
  std::uint32_t releases_in_time = 0;
  std::uint32_t may_go = 0;
};

// Those of one context. Not thread-safe.
class Holds {
 public:
  // In the current context. Throws Error.
  Holds();

  // Null if all are in use, or the launch fails.
  volatile HoldState* hold(CUstream stream, std::chrono::nanoseconds longest);
  bool release(volatile HoldState* state, CUstream stream) const;
  // Once no kernel will use it again.
  void recycle(volatile HoldState* state) { unused_.push_back(state); }

 private:
  [[nodiscard]] CUdeviceptr on_device(volatile HoldState* state) const;

  CUfunction hold_;
  CUfunction release_;
  SharedWithDevice states_;
  std::vector<volatile HoldState*> unused_;
};

}  // namespace streamsan::cuda
