#pragma once

#include <ATen/core/ivalue.h>

#include "capture/thread/thread_state.h"
#include "torch/ops/op_digest.h"

namespace streamsan::pytorch {

// The ops that are running on one thread, with their tensors. Most ops launch nothing, so a tensor
// is turned into bytes only at a launch, when an `out=` also has its final size.
class RunningOps final : public Operands {
 public:
  using Arguments = c10::ArrayRef<const c10::IValue>;

  // Null for a range that is not an op. Also hides the op from now on, if it tells us nothing.
  const OpDigest* recognise(const ThreadState& thread, const at::RecordFunction& call);

  // `call` identifies the op until leave().
  void enter(ThreadState& thread, const void* call, const OpDigest& digest, Arguments arguments);
  void leave(ThreadState& thread, const void* call);

  void append_device_accesses(std::vector<Access>& accesses) override;
  TensorLabel label_at(Address address) override;

  DigestCache digests;

 private:
  struct Operand {
    // Weak, because holding a tensor would change when the program's memory is freed.
    c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl> tensor;
    Use use;
    bool pinned;
    bool reported = false;  // by an op that this one called
    bool is_given_to_kernel = false;
    std::uint8_t part_count = 0;  // zero for the whole tensor
    std::uint32_t first_part = 0;
  };
  struct Op {
    const void* call;
    const OpDigest* digest;
    std::size_t first_operand;
    std::size_t first_part;
    std::uint64_t copies_before;
    bool has_pinned = false;
    bool has_hidden_memory = false;
    bool is_first_of_group = false;
  };

  void add(Op& op, const c10::IValue& value, Use use);
  void add(Op& op, const at::Tensor& tensor, Use use);
  void select_parts(const ArgumentRule& rule, Arguments arguments);
  std::span<Operand> innermost_operands();
  void append_accesses(const Operand& operand, std::vector<Access>& accesses) const;
  [[nodiscard]] bool is_used_in_place(const Operand& pinned) const;
  void mark_reported(const Operand& pinned);
  void report_host_accesses(const Op& op);

  std::vector<Op> ops_;
  std::vector<Operand> operands_;
  std::vector<TensorPart> parts_;
  std::vector<Access> scratch_;
};

inline RunningOps& running_ops(ThreadState& thread) {
  if (thread.ops.operands() == nullptr) thread.ops.set_operands(std::make_unique<RunningOps>());
  return static_cast<RunningOps&>(*thread.ops.operands());
}

}  // namespace streamsan::pytorch
