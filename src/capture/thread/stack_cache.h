#pragma once

#include "base/direct_mapped_cache.h"
#include "base/source_file.h"
#include "events/ids.h"

namespace streamsan {

// The stacks that a thread has had, so that naming one again takes no lock.
class StackCache {
 public:
  // None if it is not known.
  [[nodiscard]] StackId find(std::uint64_t fingerprint) const { return stacks_.find(fingerprint); }
  StackId put(std::uint64_t fingerprint, StackId stack) { return stacks_.put(fingerprint, stack); }

  // While one call of an op runs, the stack is the same for as long as its innermost frame is.
  [[nodiscard]] bool knows_op(CallId call, std::uint64_t innermost_frame) const {
    return call == call_ && innermost_frame == innermost_frame_;
  }
  [[nodiscard]] StackId op_stack() const { return op_stack_; }
  void put_op(CallId call, std::uint64_t innermost_frame, StackId stack) {
    call_ = call;
    innermost_frame_ = innermost_frame;
    op_stack_ = stack;
  }

  // Its own, so that no thread waits while another reads a file.
  SourceFiles& sources() { return sources_; }

 private:
  CallId call_{};
  std::uint64_t innermost_frame_ = 0;
  StackId op_stack_{};
  SourceFiles sources_;
  DirectMappedCache<StackId, 2048> stacks_;
};

}  // namespace streamsan
