#include "torch/op_names.h"

#include <ATen/record_function.h>

#include <mutex>

#include "recorder/recorder.h"
#include "torch/hidden_ops.h"
#include "torch/running_ops.h"
#include "torch/script_stacks.h"

namespace streamsan::pytorch {
namespace {

std::unique_ptr<at::ObserverContext> enter(const at::RecordFunction& call) {
  when_watching_syncs([&](ThreadState& thread) {
    RunningOps& ops = running_ops(thread);
    if (const OpDigest* digest = ops.recognise(thread, call)) ops.enter(thread, &call, *digest, {});
  });
  return nullptr;
}

void leave(const at::RecordFunction& call, at::ObserverContext* /*context*/) {
  ThreadState& thread = this_thread();
  if (thread.operands) running_ops(thread).leave(thread, &call);
}

struct Demand {
  std::mutex mutex;
  bool wanted = false;
  bool given = false;
  std::optional<at::CallbackHandle> callback;
};

void update(bool Demand::* field, bool value) {
  static auto* const kDemand = new Demand;
  const std::lock_guard lock(kDemand->mutex);
  kDemand->*field = value;
  const bool needed = kDemand->wanted && !kDemand->given;
  if (needed == kDemand->callback.has_value()) return;
  if (needed) {
    use_script_stacks();
    kDemand->callback = at::addGlobalCallback(
        at::RecordFunctionCallback(&enter, &leave).scopes({at::RecordScope::FUNCTION}));
  } else {
    at::removeCallback(*std::exchange(kDemand->callback, {}));
    show_ops(false);
  }
}

}  // namespace

void set_op_names_wanted(bool wanted) { update(&Demand::wanted, wanted); }

void set_op_names_given(bool given) { update(&Demand::given, given); }

}  // namespace streamsan::pytorch
