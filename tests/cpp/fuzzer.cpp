// For libFuzzer: see docs/development.md. STREAMSAN_FUZZ names the reader.

#include <unistd.h>

#include <cstdlib>

#include "base/file.h"
#include "fuzz_targets.h"
#include "ptx/module_image.h"
#include "ptx/ptx.h"
#include "session/replay.h"

namespace streamsan {
namespace {

void check_recording(std::string_view bytes) try {
  const std::string path = "/dev/shm/streamsan-fuzzer-" + std::to_string(getpid());
  File::create(path).write(bytes);
  const std::unique_ptr<const char, decltype(&unlink)> removal(path.c_str(), &unlink);
  replay({path}, {});
} catch (const Error&) {
  return;
}

void fuzz(std::string_view reader, std::string_view bytes) {
  if (reader == "ptx") cuda::read_ptx(cuda::ptx_of(bytes));
  if (reader == "kernel") check_kernel(bytes);
  if (reader == "records") check_records(bytes);
  if (reader == "recording") check_recording(bytes);
  if (reader == "suppressions") check_suppressions(bytes);
}

}  // namespace
}  // namespace streamsan

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {  // NOLINT
  static const char* const kReader = std::getenv("STREAMSAN_FUZZ");
  streamsan::fuzz(kReader != nullptr ? kReader : "records",
                  {reinterpret_cast<const char*>(data), size});
  return 0;
}
