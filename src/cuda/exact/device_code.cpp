#include "cuda/exact/device_code.h"

#include <vector>

#include "base/shared_library.h"

namespace streamsan::cuda {
namespace {

constexpr const char* kPatchesSource =
#include "patches.inc"
    ;
constexpr const char* kCollectorSource =
#include "collector.inc"
    ;

std::string compile(const SharedLibrary& nvrtc, const char* source,
                    const std::vector<const char*>& options) {
  const auto call = [&]<class... Arguments>(const char* name, Arguments... arguments) {
    return nvrtc.require<int(Arguments...)>(name)(arguments...);
  };
  void* program = nullptr;
  call("nvrtcCreateProgram", &program, source, "streamsan.cu", 0, nullptr, nullptr);
  const bool has_compiled =
      call("nvrtcCompileProgram", program, static_cast<int>(options.size()), options.data()) == 0;
  std::size_t bytes = 0;
  call(has_compiled ? "nvrtcGetCUBINSize" : "nvrtcGetProgramLogSize", program, &bytes);
  std::string output(bytes, '\0');
  call(has_compiled ? "nvrtcGetCUBIN" : "nvrtcGetProgramLog", program, output.data());
  call("nvrtcDestroyProgram", &program);
  if (!has_compiled) throw Error(fmt::format("NVRTC has failed: {}", output.c_str()));
  return output;
}

}  // namespace

LoggingCode compile_logging_code(const std::string& nvrtc_path, int architecture) {
  const SharedLibrary nvrtc(nvrtc_path);
  const std::string target = fmt::format("-arch=sm_{}", architecture);
  return {compile(nvrtc, kPatchesSource,
                  {target.c_str(), "-std=c++17", "--ptxas-options=-astoolspatch"}),
          compile(nvrtc, kCollectorSource, {target.c_str(), "-std=c++17"})};
}

}  // namespace streamsan::cuda
