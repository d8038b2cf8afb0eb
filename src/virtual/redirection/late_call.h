#pragma once

#include "virtual/device/pending_work.h"
#include "virtual/redirection/cpu_call.h"
#include "virtual/redirection/indexed_bytes.h"
#include "virtual/runtime/gpu.h"

namespace streamsan::virtual_gpu {

// Runs an op after its call has returned: in a graph's replay, or once a collective has given it
// its input. It then knows only addresses, and the values that the host's scalars had at the call.
class LateCall {
 public:
  using Stack = torch::jit::Stack;

  LateCall(const CpuCall& call, const c10::OperatorHandle& op, const c10::OperatorHandle& target);

  [[nodiscard]] const std::vector<std::size_t>& written_arguments() const { return written_; }

  // Waits for the pending work in the op's way. If that takes long, it rehearses the op on whatever
  // the memory holds, for the shapes of its results, which then replace `on_host`. In that case it
  // returns the arguments for defer().
  std::optional<Stack> wait_or_rehearse(StreamHandle stream, const Stack& arguments, Stack& on_host,
                                        bool may_defer) const;
  void defer(StreamHandle stream, const Stack& arguments, const Stack& on_host,
             const Stack& results) const;

  [[nodiscard]] GraphNode graph_node(c10::Device device, const Stack& arguments,
                                     const Stack& results) const;
  // `guesses` are filled in once the launch is reported.
  [[nodiscard]] MeasuredNode measured_node(
      c10::Device device, const Stack& arguments, const Stack& results, const IndexedBytes& indexed,
      std::shared_ptr<const std::vector<Access>> guesses) const;

 private:
  [[nodiscard]] Touched touched_by(const Stack& arguments, const Stack& results = {}) const;
  [[nodiscard]] bool can_rehearse(StreamHandle stream, const Stack& arguments) const;
  bool rehearse(Stack& on_host) const;

  CpuCall call_;
  std::vector<std::size_t> written_;
  bool is_native_;  // Python needs the GIL, which a thread that waits for the result may hold
  bool takes_any_values_;
};

}  // namespace streamsan::virtual_gpu
