#include "capture/native_start.h"

#include <cstdlib>

#include "base/file.h"
#include "capture/control.h"
#include "capture/hand_offs/pthread_hooks.h"
#include "capture/results.h"
#include "capture/stacks/native_stacks.h"
#include "capture/sync_mode/sync_modes.h"

namespace streamsan {

void start_from_environment(void (*observe)(const Options&), void (*attach)()) try {
  const char* text = std::getenv(kOptionsVariable);
  if (text == nullptr) return;
  const Options options = Options::parse(text);
  const bool is_native = start_session(options);
  if (observe != nullptr) observe(options);
  if (!is_native) return;
  use_native_stacks();
  follow_native_threads();
  if (attach != nullptr) attach();
  set_process_policy({static_cast<SyncMode>(options.sync_mode), options.allow_explicit_syncs});
} catch (const std::exception& error) {
  write_to_stderr(std::string("streamsan: this process is not checked: ") + error.what() + "\n");
  add_problem(error.what());
}

}  // namespace streamsan
