#include "torch/backward.h"

#include <ATen/core/Tensor.h>
#include <c10/util/ThreadLocalDebugInfo.h>

#include "recorder/recorder.h"
#include "recorder/stacks.h"

namespace streamsan::pytorch {
namespace {

// The engine carries this to its threads. PyTorch has no slot for tools, and leaves this one
// unused.
constexpr auto kCallerSlot = c10::DebugInfoKind::TEST_INFO_2;

struct Caller final : c10::DebugInfoBase {
  ThreadId thread{};
  StackId stack{};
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

struct OuterNode final : at::ObserverContext {
  StackId forward{};
};

std::unique_ptr<at::ObserverContext> enter_node(const at::RecordFunction& node) {
  auto outer = std::make_unique<OuterNode>();
  outer->forward = std::exchange(this_thread().backward.forward,
                                 forward_lines.get(node.forwardThreadId(), node.seqNr()));
  return outer;
}

void leave_node(const at::RecordFunction& /*node*/, at::ObserverContext* outer) {
  if (outer != nullptr) this_thread().backward.forward = static_cast<OuterNode*>(outer)->forward;
}

}  // namespace

BackwardCall::BackwardCall() {
  when_active([&](ThreadState& thread) {
    auto caller = std::make_shared<Caller>();
    caller->thread = thread.id;
    caller->stack = capture_stack(thread);
    guard_ = std::make_unique<c10::DebugInfoGuard>(kCallerSlot, std::move(caller));
  });
}

BackwardCall::~BackwardCall() = default;

void adopt_backward_caller(ThreadState& thread) {
  const auto* caller = dynamic_cast<const Caller*>(c10::ThreadLocalDebugInfo::get(kCallerSlot));
  // The calling thread has those frames on its own stack.
  if (caller != nullptr && caller->thread != thread.id) thread.backward.caller = caller->stack;
}

void remember_forward(ThreadState& thread, const at::RecordFunction& call) {
  if (call.seqNr() < 0 || std::ranges::none_of(call.inputs(), &requires_grad)) return;
  forward_lines.put(at::RecordFunction::currentThreadId(), call.seqNr(), capture_stack(thread));
}

at::RecordFunctionCallback backward_node_callback() {
  return at::RecordFunctionCallback(&enter_node, &leave_node)
      .scopes({at::RecordScope::BACKWARD_FUNCTION});
}

}  // namespace streamsan::pytorch
