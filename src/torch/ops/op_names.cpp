#include "torch/ops/op_names.h"

#include <ATen/record_function.h>

#include <mutex>

#include "base/immortal.h"
#include "capture/emit.h"
#include "torch/internals/hidden_ops.h"
#include "torch/ops/running_ops.h"
#include "torch/ops/script_stacks.h"

namespace streamsan::pytorch {
namespace {

struct Demand {
  std::mutex mutex;
  bool wanted = false;
  bool given = false;
  std::optional<at::CallbackHandle> callback;
};

Demand& demand() { return immortal<Demand>(); }

// Under the lock, because the race checker may be starting, and must see it.
void hide_while_alone(const OpDigest& digest) {
  const std::lock_guard lock(demand().mutex);
  if (demand().callback) hide(*digest.op);
}

std::unique_ptr<at::ObserverContext> note_name(const at::RecordFunction& call) {
  when_watching_syncs([&](ThreadState& thread) {
    RunningOps& ops = running_ops(thread);
    const OpDigest* digest = ops.recognise(thread, call);
    if (digest == nullptr) return;
    if (digest->never_blocks) hide_while_alone(*digest);
    ops.enter(thread, &call, *digest, {});
  });
  return nullptr;
}

void forget_name(const at::RecordFunction& call, at::ObserverContext* /*context*/) {
  ThreadState& thread = this_thread();
  if (thread.ops.operands() != nullptr) running_ops(thread).leave(thread, &call);
}

void update(bool Demand::* field, bool value) {
  Demand& state = demand();
  const std::lock_guard lock(state.mutex);
  state.*field = value;
  const bool needed = state.wanted && !state.given;
  if (needed == state.callback.has_value()) return;
  if (needed) {
    use_script_stacks();
    state.callback = at::addGlobalCallback(
        at::RecordFunctionCallback(&note_name, &forget_name).scopes({at::RecordScope::FUNCTION}));
  } else {
    at::removeCallback(*std::exchange(state.callback, {}));
    show_ops(false);
  }
}

}  // namespace

void set_op_names_wanted(bool wanted) { update(&Demand::wanted, wanted); }

void set_op_names_given(bool given) { update(&Demand::given, given); }

}  // namespace streamsan::pytorch
