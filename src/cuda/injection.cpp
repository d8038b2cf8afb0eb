// The driver loads the library that CUDA_INJECTION64_PATH names, and calls this as it initialises.
// That is how `streamsan run` gets into a program without a rebuild.

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "core/file.h"
#include "cuda/native_stacks.h"
#include "cuda/observer.h"
#include "cuda/shared_library.h"
#include "recorder/control.h"

namespace streamsan::cuda {
namespace {

void attach_to_libtorch() {
  if (dlopen("libc10_cuda.so", RTLD_LAZY | RTLD_NOLOAD) == nullptr) return;
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&attach_to_libtorch), &self);
  const std::string soname = "libstreamsan_torch.so";
  const SharedLibrary library(soname,
                              std::filesystem::path(self.dli_fname).replace_filename(soname));
  library.require<void()>("streamsan_attach_to_libtorch")();
}

void inject(const Options& options) {
  // Python starts the session itself, earlier.
  const bool is_native = start_session(options);
  start_observing(options.cupti_path);
  if (!is_native) return;
  use_native_stacks();
  attach_to_libtorch();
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
