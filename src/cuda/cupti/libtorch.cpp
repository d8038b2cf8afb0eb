#include "cuda/cupti/libtorch.h"

#include <filesystem>

#include "base/shared_library.h"

namespace streamsan::cuda {

void call_torch_part(const char* function) {
  if (dlopen("libc10_cuda.so", RTLD_LAZY | RTLD_NOLOAD) == nullptr) return;
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&call_torch_part), &self);
  const std::string soname = "libstreamsan_torch.so";
  const SharedLibrary library(soname,
                              std::filesystem::path(self.dli_fname).replace_filename(soname));
  library.require<void()>(function)();
}

}  // namespace streamsan::cuda
