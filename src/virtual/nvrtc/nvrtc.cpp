// Stands in for NVRTC, and passes the work on to the real one. A program that asks for machine code
// gets PTX instead, which the stand-in driver loads all the same.

#include <dlfcn.h>

#include <cstdint>
#include <string>
#include <vector>

namespace {

// No function has more parameters than this, and all of them are pointers or integers.
using Word = std::uintptr_t;
using AnyFunction = Word(Word, Word, Word, Word, Word, Word);

void* real_library = nullptr;

template <class Function = AnyFunction>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(real_library, name));
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// Comes before any other call. Returns whether the library could be loaded.
bool streamsan_use_nvrtc(const char* path) {
  return (real_library = dlopen(path, RTLD_LAZY)) != nullptr;
}

int nvrtcCompileProgram(void* program, int count, const char* const* given) {
  std::vector<std::string> options(given, given + count);
  for (std::string& option : options) {
    const std::size_t machine = option.find("sm_");
    const bool names_target =
        machine == 0 || option.starts_with("-arch") || option.starts_with("--gpu-arch");
    if (names_target && machine != std::string::npos) option.replace(machine, 3, "compute_");
  }
  std::vector<const char*> pointers{"-lineinfo"};  // for the reports of bad accesses
  for (const std::string& option : options) {
    if (option != "-lineinfo" && option != "--generate-line-info")
      pointers.push_back(option.c_str());
  }
  return real<decltype(nvrtcCompileProgram)>("nvrtcCompileProgram")(
      program, static_cast<int>(pointers.size()), pointers.data());
}

// A function that the real one lacks gives NVRTC_ERROR_INTERNAL_ERROR.
#define STREAMSAN_PASS_TO(name, target)                           \
  Word name(Word a, Word b, Word c, Word d, Word e, Word f) {     \
    AnyFunction* function = real(#target);                        \
    return function != nullptr ? function(a, b, c, d, e, f) : 11; \
  }
#define STREAMSAN_PASS(name) STREAMSAN_PASS_TO(name, name)

STREAMSAN_PASS_TO(nvrtcGetCUBIN, nvrtcGetPTX)
STREAMSAN_PASS_TO(nvrtcGetCUBINSize, nvrtcGetPTXSize)
STREAMSAN_PASS(nvrtcAddNameExpression)
STREAMSAN_PASS(nvrtcCreateProgram)
STREAMSAN_PASS(nvrtcDestroyProgram)
STREAMSAN_PASS(nvrtcGetErrorString)
STREAMSAN_PASS(nvrtcGetLTOIR)
STREAMSAN_PASS(nvrtcGetLTOIRSize)
STREAMSAN_PASS(nvrtcGetLoweredName)
STREAMSAN_PASS(nvrtcGetNVVM)
STREAMSAN_PASS(nvrtcGetNVVMSize)
STREAMSAN_PASS(nvrtcGetNumSupportedArchs)
STREAMSAN_PASS(nvrtcGetOptiXIR)
STREAMSAN_PASS(nvrtcGetOptiXIRSize)
STREAMSAN_PASS(nvrtcGetPCHCreateStatus)
STREAMSAN_PASS(nvrtcGetPCHHeapSize)
STREAMSAN_PASS(nvrtcGetPCHHeapSizeRequired)
STREAMSAN_PASS(nvrtcGetPTX)
STREAMSAN_PASS(nvrtcGetPTXSize)
STREAMSAN_PASS(nvrtcGetProgramLog)
STREAMSAN_PASS(nvrtcGetProgramLogSize)
STREAMSAN_PASS(nvrtcGetSupportedArchs)
STREAMSAN_PASS(nvrtcSetFlowCallback)
STREAMSAN_PASS(nvrtcSetPCHHeapSize)
STREAMSAN_PASS(nvrtcVersion)
}
#pragma GCC visibility pop
