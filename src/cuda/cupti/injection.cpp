// The driver loads the library that CUDA_INJECTION64_PATH names, and calls this as it initialises.
// That is how `streamsan run` gets into a program without a rebuild.

#include <fmt/format.h>

#include <cstdlib>

#include "base/file.h"
#include "capture/control.h"
#include "capture/hand_offs/pthread_hooks.h"
#include "capture/results.h"
#include "capture/stacks/native_stacks.h"
#include "capture/sync_mode/sync_modes.h"
#include "cuda/cupti/libtorch.h"
#include "cuda/cupti/observer.h"

namespace streamsan::cuda {
namespace {

void inject(const Options& options) {
  // Python starts the session itself, earlier.
  const bool is_native = start_session(options);
  start_observing(options.cupti_path);
  if (!is_native) return;
  use_native_stacks();
  follow_native_threads();
  call_torch_part("streamsan_attach_to_libtorch");
  set_process_policy({static_cast<SyncMode>(options.sync_mode), options.allow_explicit_syncs});
}

}  // namespace
}  // namespace streamsan::cuda

extern "C" int InitializeInjection() {  // NOLINT(readability-identifier-naming)
  using namespace streamsan;
  const char* options = std::getenv(kOptionsVariable);
  try {
    if (options != nullptr) cuda::inject(Options::parse(options));
  } catch (const std::exception& error) {
    write_to_stderr(fmt::format("streamsan: this process is not checked: {}\n", error.what()));
    add_problem(error.what());
  }
  return 1;
}
