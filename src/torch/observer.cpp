#include "torch/observer.h"

#include <ATen/core/Tensor.h>
#include <ATen/record_function.h>

#include "recorder/control.h"
#include "recorder/framework.h"
#include "recorder/recorder.h"
#include "torch/allocators.h"
#include "torch/backward.h"
#include "torch/hidden_ops.h"
#include "torch/op_names.h"
#include "torch/op_trace.h"
#include "torch/pinned_allocator.h"
#include "torch/running_ops.h"
#include "torch/script_stacks.h"
#include "torch/sync_framework.h"
#include "torch/tensor_access.h"

namespace streamsan::pytorch {
namespace {

Address device_block(const c10::IValue& value) {
  return value.isTensor() ? storage_address(*value.toTensor().unsafeGetTensorImpl(), c10::kCUDA)
                          : 0;
}

std::unique_ptr<at::ObserverContext> enter(const at::RecordFunction& call) {
  when_active([&](ThreadState& thread) {
    RunningOps& ops = running_ops(thread);
    if (const OpDigest* digest = ops.recognise(thread, call)) {
      const auto arguments = call.inputs();
      // Without Python to say so, a tensor on the device is the proof that CUDA is initialised.
      if (!is_device_allocator_watched() && std::ranges::any_of(arguments, &device_block)) {
        watch_device_allocator();
      }
      if (digest->is_record_stream && device_block(arguments[0]) != 0 &&
          arguments[1].toStream().device_type() == c10::kCUDA) {
        framework::record_stream_called(device_block(arguments[0]),
                                        handle_of(arguments[1].toStream()));
      }
      ops.enter(thread, &call, *digest, arguments);
    } else {
      enter_range(thread, call);
    }
    remember_forward(thread, call);
  });
  return nullptr;
}

// Also without a session, which may have ended during the op.
void leave(const at::RecordFunction& call, at::ObserverContext* /*context*/) {
  ThreadState& thread = this_thread();
  if (thread.operands) running_ops(thread).leave(thread, &call);
  leave_range(thread, call);
}

at::CallbackHandle callback() {
  static const auto kHandle = [] {
    prepare_tensor_labels();
    use_script_stacks();
    watch_pinned_allocator();
    // No outputs: the blocks that an op allocates say the same, and cost nothing to box.
    return at::addGlobalCallback(at::RecordFunctionCallback(&enter, &leave)
                                     .needsInputs(true)
                                     .scopes({at::RecordScope::FUNCTION}));
  }();
  return kHandle;
}

}  // namespace

void start_observing() {
  set_op_names_given(true);
  at::reenableCallback(callback());
  streamsan_serve_sync_modes();
  if (current_options().timeline) trace_ops();
  framework::set_attached(true);
}

void stop_observing() {
  at::disableCallback(callback());
  framework::set_attached(false);
  forget_device_blocks();
  show_ops(false);
  set_op_names_given(false);
}

}  // namespace streamsan::pytorch

extern "C" void streamsan_attach_to_libtorch() { streamsan::pytorch::start_observing(); }
