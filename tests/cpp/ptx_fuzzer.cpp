// For libFuzzer: see docs/development.md.

#include <cstdint>

#include "cuda/module_image.h"
#include "cuda/ptx.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {  // NOLINT
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  streamsan::cuda::read_ptx(streamsan::cuda::ptx_of(bytes));
  return 0;
}
