#include "torch/ops/backward.h"

#include <ATen/core/Tensor.h>
#include <c10/util/ThreadLocalDebugInfo.h>
#include <torch/csrc/autograd/function.h>

#include "base/hash_map.h"
#include "capture/emit.h"
#include "capture/stacks/stacks.h"
#include "torch/internals/private_names.h"

namespace streamsan::pytorch {
namespace {

// The engine's threads and the callers of backward() hand off to each other through its queues,
// which are not seen. So for the length of a call they share all that they know.
constexpr HandOffId kEngine{2};

struct Caller final : c10::DebugInfoBase {
  ThreadId thread{};
  StackId stack{};
  bool is_in_pool = false;
};

// The lines of the latest forward ops. A graph that outgrows it loses only its oldest origins.
class ForwardLines {
 public:
  void put(std::uint64_t thread, std::int64_t sequence, StackId stack) {
    slot(thread, sequence).store(tag(thread, sequence) | number(stack), std::memory_order_relaxed);
  }

  StackId get(std::uint64_t thread, std::int64_t sequence) {
    const std::uint64_t entry = slot(thread, sequence).load(std::memory_order_relaxed);
    return (entry & ~kStackBits) == tag(thread, sequence) ? static_cast<StackId>(entry & kStackBits)
                                                          : StackId{};
  }

 private:
  static constexpr std::uint64_t kStackBits = UINT32_MAX;

  static std::uint64_t tag(std::uint64_t thread, std::int64_t sequence) {
    return mix(mix(1, thread), sequence) & ~kStackBits;
  }
  std::atomic<std::uint64_t>& slot(std::uint64_t thread, std::int64_t sequence) {
    return entries_[(mix(0, thread) + sequence) % entries_.size()];
  }

  std::array<std::atomic<std::uint64_t>, 1 << 18> entries_{};
};

ForwardLines forward_lines;

bool requires_grad(const c10::IValue& value) {
  if (value.isTensor()) return value.toTensor().requires_grad();
  return value.isTensorList() && std::ranges::any_of(value.toListRef(), &requires_grad);
}

}  // namespace

BackwardCall::BackwardCall() {
  when_active([&](ThreadState& thread) {
    auto caller = std::make_shared<Caller>();
    caller->thread = thread.id();
    caller->stack = capture_stack(thread);
    ensure_role(thread);
    has_entered_pool_ =
        thread.hand_offs.role() == ThreadRole::followed && !thread.hand_offs.is_in_pool();
    if (has_entered_pool_) enter_pool(thread, kEngine);
    caller->is_in_pool = thread.hand_offs.is_in_pool();
    guard_ = std::make_unique<c10::DebugInfoGuard>(kBackwardCallerSlot, std::move(caller));
  });
  when_watching_syncs([&](ThreadState&) { sync_context_ = carry_sync_context(); });
}

BackwardCall::~BackwardCall() {
  if (has_entered_pool_) when_active([](ThreadState& thread) { leave_pool(thread); });
}

void enter_range(ThreadState& thread, const at::RecordFunction& range) {
  if (!is_backward_node(range)) return;
  if (const auto node = torch::autograd::get_current_node()) {
    thread.backward.enter(
        &range,
        forward_lines.get(node->thread_id(), static_cast<std::int64_t>(node->sequence_nr())));
  }
  const auto* caller =
      dynamic_cast<const Caller*>(c10::ThreadLocalDebugInfo::get(kBackwardCallerSlot));
  if (thread.hand_offs.role() != ThreadRole::followed)
    caller != nullptr && caller->is_in_pool ? enter_pool(thread, kEngine) : leave_pool(thread);
  // The calling thread has those frames on its own stack.
  if (caller != nullptr && caller->thread != thread.id()) thread.backward.set_caller(caller->stack);
}

void remember_forward(ThreadState& thread, const at::RecordFunction& call) {
  if (call.seqNr() < 0 || std::ranges::none_of(call.inputs(), &requires_grad)) return;
  forward_lines.put(at::RecordFunction::currentThreadId(), call.seqNr(), capture_stack(thread));
}

}  // namespace streamsan::pytorch
