#include "torch/internals/hidden_ops.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>

#include <atomic>
#include <mutex>

#include "base/immortal.h"

namespace streamsan::pytorch {
namespace {

// PyTorch fixes the flag when an op is defined, but reads it from the heap at each call. An
// explicit instantiation may name private members. Other threads read the flag meanwhile,
// so it is written atomically; either value is right for them.
bool& observed_flag(const c10::OperatorHandle& op);

template <auto kDefinition, auto kFlag>
struct FlagAccess {
  friend bool& observed_flag(const c10::OperatorHandle& op) {
    return const_cast<bool&>((op.*kDefinition)->op.*kFlag);
  }
};
template struct FlagAccess<&c10::OperatorHandle::operatorDef_,
                           &c10::impl::OperatorEntry::is_observed_>;

struct Hidden {
  std::mutex mutex;
  std::vector<bool*> flags;  // of built-in ops, which are never removed
};

Hidden& hidden() { return immortal<Hidden>(); }

std::atomic<bool> may_hide{true};

}  // namespace

void hide(const c10::OperatorHandle& op) {
  if (!may_hide) return;
  const std::lock_guard lock(hidden().mutex);
  bool& flag = observed_flag(op);
  if (may_hide && std::atomic_ref(flag).exchange(false, std::memory_order_relaxed)) {
    hidden().flags.push_back(&flag);
  }
}

void show_ops_if_others_observe() {
  if (may_hide.load(std::memory_order_relaxed) &&
      at::getStepCallbacks(at::RecordScope::FUNCTION).callbacks_.size() > 1) {
    show_ops(true);
  }
}

void show_ops(bool for_ever) {
  const std::lock_guard lock(hidden().mutex);
  if (for_ever) may_hide = false;
  for (bool* flag : std::exchange(hidden().flags, {})) {
    std::atomic_ref(*flag).store(true, std::memory_order_relaxed);
  }
}

}  // namespace streamsan::pytorch
