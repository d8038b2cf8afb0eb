#include "cuda/cupti/libtorch.h"

#include <filesystem>

#include "base/shared_library.h"
#include "capture/control.h"

namespace streamsan::cuda {
namespace {

SharedLibrary load_adapter() try {
  std::filesystem::path folder = current_options().adapter_folder;
  if (Dl_info self{}; folder.empty() && dladdr(reinterpret_cast<void*>(&load_adapter), &self) != 0)
    folder = std::filesystem::path(self.dli_fname).parent_path();
  const std::string soname = "libstreamsan_torch.so";
  return SharedLibrary(soname, folder / soname);
} catch (const Error& error) {
  throw Error(fmt::format(
      "the adapter for libtorch cannot be loaded ({}): install the same PyTorch beside streamsan, "
      "and use streamsan run or link streamsan::torch",
      error.what()));
}

}  // namespace

void call_torch_part(const char* function) {
  if (dlopen("libc10_cuda.so", RTLD_LAZY | RTLD_NOLOAD) != nullptr)
    load_adapter().require<void()>(function)();
}

}  // namespace streamsan::cuda
