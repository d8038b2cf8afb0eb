#include "torch/profiling/op_trace.h"

#include <ATen/core/Tensor.h>

#include "capture/emit.h"
#include "capture/stacks/names.h"
#include "capture/stacks/stacks.h"
#include "torch/internals/hidden_ops.h"
#include "torch/ops/running_ops.h"
#include "torch/profiling/producers.h"

namespace streamsan::pytorch {
namespace {

void add_producers(const c10::IValue& value, std::vector<Producer>& producers) {
  if (value.isTensor() && value.toTensor().defined()) {
    producers.push_back(producer_of(*value.toTensor().unsafeGetTensorImpl()));
  } else if (value.isList()) {
    for (const c10::IValue& item : value.toListRef()) add_producers(item, producers);
  }
}

std::unique_ptr<at::ObserverContext> trace_begin(const at::RecordFunction& call) {
  when_active([&](ThreadState& thread) {
    if (call.isAsync()) return;
    const OpDigest* digest = running_ops(thread).digests.digest_of(call);
    OpBegan op{call.handle(), digest != nullptr ? digest->name : intern_name(call.name()),
               capture_stack(thread)};
    for (const c10::IValue& input : call.inputs()) add_producers(input, op.inputs);
    emit(thread, op);
  });
  return nullptr;
}

void trace_end(const at::RecordFunction& call, at::ObserverContext* /*context*/) {
  when_active([&](ThreadState& thread) {
    note_outputs(call);
    emit(thread, OpEnded{call.handle()});
  });
}

}  // namespace

void trace_ops() {
  static std::once_flag once;
  std::call_once(once, [] {
    show_ops(true);
    at::addGlobalCallback(at::RecordFunctionCallback(&trace_begin, &trace_end)
                              .needsInputs(true)
                              .needsOutputs(true)
                              .needsIds(true));
  });
}

}  // namespace streamsan::pytorch
