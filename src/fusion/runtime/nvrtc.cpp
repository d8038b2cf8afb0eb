#include "fusion/runtime/nvrtc.h"

#include <cuda.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>

#include "fusion/runtime/library.h"

namespace streamsan::fusion {
namespace {

// PyTorch has usually loaded it. Else it is in the nvidia package beside PyTorch's.
void* open_nvrtc() {
  const std::string soname = fmt::format("libnvrtc.so.{}", CUDA_VERSION / 1000);
  if (void* loaded = dlopen(soname.c_str(), RTLD_LAZY | RTLD_NOLOAD)) return loaded;
  std::array<char, 4096> origin{};
  void* c10 = dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD);
  if (c10 != nullptr && dlinfo(c10, RTLD_DI_ORIGIN, origin.data()) == 0) {
    for (const std::string& package :
         {fmt::format("cu{}", CUDA_VERSION / 1000), std::string("cuda_nvrtc")}) {
      const std::string path =
          fmt::format("{}/../../nvidia/{}/lib/{}", origin.data(), package, soname);
      if (void* found = dlopen(path.c_str(), RTLD_LAZY)) return found;
    }
  }
  return dlopen(soname.c_str(), RTLD_LAZY);
}

struct Nvrtc {
  void* library = open_nvrtc();
#define STREAMSAN_FUNCTION(name) \
  decltype(::name)* name = symbol_of<decltype(::name)>(library, #name, "NVRTC")
  STREAMSAN_FUNCTION(nvrtcCompileProgram);
  STREAMSAN_FUNCTION(nvrtcCreateProgram);
  STREAMSAN_FUNCTION(nvrtcDestroyProgram);
  STREAMSAN_FUNCTION(nvrtcGetCUBIN);
  STREAMSAN_FUNCTION(nvrtcGetCUBINSize);
  STREAMSAN_FUNCTION(nvrtcGetNumSupportedArchs);
  STREAMSAN_FUNCTION(nvrtcGetPTX);
  STREAMSAN_FUNCTION(nvrtcGetPTXSize);
  STREAMSAN_FUNCTION(nvrtcGetProgramLog);
  STREAMSAN_FUNCTION(nvrtcGetProgramLogSize);
  STREAMSAN_FUNCTION(nvrtcGetSupportedArchs);
  STREAMSAN_FUNCTION(nvrtcVersion);
#undef STREAMSAN_FUNCTION
};

const Nvrtc& nvrtc() {
  static const Nvrtc kNvrtc;
  return kNvrtc;
}

std::pair<int, int> version() {
  std::pair<int, int> version;
  nvrtc().nvrtcVersion(&version.first, &version.second);
  return version;
}

// The newest that the compiler knows and the GPU can run.
int target_for(int architecture) {
  int count = 0;
  nvrtc().nvrtcGetNumSupportedArchs(&count);
  std::vector<int> known(count);
  nvrtc().nvrtcGetSupportedArchs(known.data());
  std::erase_if(known, [&](int each) { return each > architecture; });
  if (known.empty()) throw Unfusible("this GPU is too old for NVRTC");
  return std::ranges::max(known);
}

std::vector<std::string> options_for(int architecture) {
  const int target = target_for(architecture);
  std::vector<std::string> options{
      fmt::format("-arch={}_{}", target == architecture ? "sm" : "compute", target), "-std=c++17",
      "-w"};
  if (version() >= std::pair(12, 4)) options.emplace_back("--minimal");
  if (version() >= std::pair(12, 9)) options.emplace_back("--no-cache");  // we have our own
  return options;
}

std::string read(nvrtcProgram program, nvrtcResult (*size_of)(nvrtcProgram, std::size_t*),
                 nvrtcResult (*get)(nvrtcProgram, char*)) {
  std::size_t size = 0;
  size_of(program, &size);
  std::string bytes(size, '\0');
  if (size > 0) get(program, bytes.data());
  return bytes;
}

}  // namespace

std::string compiler_identity(int architecture) {
  // The virtual GPU's stand-in gives PTX in place of machine code.
  const bool is_stand_in = dlsym(nvrtc().library, "streamsan_use_nvrtc") != nullptr;
  return fmt::format("NVRTC {}.{} {}{}\n", version().first, version().second,
                     fmt::join(options_for(architecture), " "), is_stand_in ? " as PTX" : "");
}

std::string compile_with_nvrtc(const std::string& source, int architecture) {
  const Nvrtc& api = nvrtc();
  const std::vector<std::string> options = options_for(architecture);
  std::vector<const char*> pointers;
  for (const std::string& option : options) pointers.push_back(option.c_str());
  nvrtcProgram program = nullptr;
  if (api.nvrtcCreateProgram(&program, source.c_str(), "fused.cu", 0, nullptr, nullptr) !=
      NVRTC_SUCCESS) {
    throw Unfusible("NVRTC cannot make a program");
  }
  const std::unique_ptr<nvrtcProgram, decltype(api.nvrtcDestroyProgram)> owner(
      &program, api.nvrtcDestroyProgram);
  if (api.nvrtcCompileProgram(program, static_cast<int>(pointers.size()), pointers.data()) !=
      NVRTC_SUCCESS) {
    const std::string log = read(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog);
    throw Unfusible("NVRTC fails: " + log.substr(0, std::min<std::size_t>(log.find('\0'), 1000)));
  }
  return target_for(architecture) == architecture
             ? read(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN)
             : read(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX);
}

}  // namespace streamsan::fusion
