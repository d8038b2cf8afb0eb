#pragma once

// Gives backward ops, which run on autograd's threads, the lines of backward() and of their
// forward, and follows the hand-offs between those threads and the caller.

#include <ATen/record_function.h>

#include <memory>

#include "capture/thread/thread_state.h"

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
  std::shared_ptr<void> sync_context_;
  bool has_entered_pool_ = false;
};

// For each range that is not an op. The engine opens one around each node, which is cheaper to
// recognise than to observe nodes as well.
void enter_range(ThreadState& thread, const at::RecordFunction& range);

// At the start of any range.
void remember_forward(ThreadState& thread, const at::RecordFunction& call);

}  // namespace streamsan::pytorch
