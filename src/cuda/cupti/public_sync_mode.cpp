#include <exception>

#include "base/error.h"
#include "base/file.h"
#include "capture/control.h"
#include "capture/stacks/native_stacks.h"
#include "capture/stacks/stacks.h"
#include "capture/sync_mode/sync_modes.h"
#include "cuda/cupti/libtorch.h"
#include "cuda/cupti/observer.h"

namespace streamsan {
namespace {

SyncPolicy prepared(SyncMode mode, bool allow_explicit) {
  if (mode > SyncMode::error) throw Error("a sync mode is allow, warn or error: 0, 1 or 2");
  if (mode != SyncMode::allow) {
    static std::once_flag once;
    std::call_once(once, [] {
      const Options options = current_options();
      if (options.virtual_devices == 0) cuda::observe_blocking_calls(options.cupti_path);
      if (!has_python()) use_native_stacks();
      cuda::call_torch_part("streamsan_serve_sync_modes");
    });
  }
  return {mode, allow_explicit};
}

}  // namespace

void set_sync_mode(SyncMode mode, bool allow_explicit) {
  set_process_policy(prepared(mode, allow_explicit));
}

SyncMode get_sync_mode() { return process_policy().mode; }

void throw_sync_errors() {
  for (const SyncNote& note : take_sync_notes()) {
    if (note.mode == SyncMode::error) throw SyncError(note.message());
    write_to_stderr("streamsan: warning: " + note.message() + "\n");
  }
}

struct SyncModeGuard::State {
  std::optional<SyncPolicy> former;
  std::shared_ptr<void> carried = carry_sync_context();
  int exceptions = std::uncaught_exceptions();
};

SyncModeGuard::SyncModeGuard(SyncMode mode, bool allow_explicit)
    : state_(
          std::make_unique<State>(State{exchange_thread_policy(prepared(mode, allow_explicit))})) {}

SyncModeGuard::~SyncModeGuard() noexcept(false) {
  exchange_thread_policy(state_->former);
  if (std::uncaught_exceptions() > state_->exceptions) {
    take_sync_notes();
  } else {
    throw_sync_errors();
  }
}

}  // namespace streamsan
