#pragma once

// Gives backward ops, which run on autograd's threads, the lines of backward() and of their
// forward.

#include <ATen/record_function.h>

#include <memory>

#include "recorder/thread_state.h"

namespace c10 {
class DebugInfoGuard;
}  // namespace c10

namespace streamsan::pytorch {

// Lives for the length of a call of backward().
class BackwardCall {
 public:
  BackwardCall();
  ~BackwardCall();

 private:
  std::unique_ptr<c10::DebugInfoGuard> guard_;
};

// At the start of a range that is not an op, as the engine opens one around each node.
void adopt_backward_caller(ThreadState& thread);
// At the start of any range.
void remember_forward(ThreadState& thread, const at::RecordFunction& call);

at::RecordFunctionCallback backward_node_callback();

}  // namespace streamsan::pytorch
