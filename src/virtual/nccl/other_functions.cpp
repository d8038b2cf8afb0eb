// The rest of NCCL's functions: errors, memory, and those that are refused.

#include <dlfcn.h>

#include <array>

#include "virtual/nccl/handles.h"
#include "virtual/nccl/watchdog.h"
#include "virtual/runtime/errors.h"

namespace streamsan::virtual_nccl {
namespace {

using nccl::Result;

Result refuse(const char* function) {
  virtual_gpu::refuse(std::string("NCCL's ") + function);
  set_last_error(virtual_gpu::last_message());
  cudaGetLastError();  // NCCL's failure is not the next kernel's
  return nccl::kInvalidUsage;
}

template <class Value>
Result give(Value* target, Value value) {
  if (target != nullptr) *target = value;
  return target != nullptr ? nccl::kSuccess : nccl::kInvalidArgument;
}

}  // namespace

extern "C" {

// For a rank that waits for another before it has made any call.
void streamsan_watch_ranks() { start_watchdog(); }

// That of the real library, which PyTorch was built for.
Result ncclGetVersion(int* version) {
  constexpr int kOldestSupported = 22703;
  auto* real = reinterpret_cast<Result (*)(int*)>(dlsym(RTLD_DEFAULT, "pncclGetVersion"));
  return real != nullptr ? real(version) : give(version, kOldestSupported);
}

const char* ncclGetErrorString(unsigned result) {
  constexpr std::array kTexts{"no error",
                              "unhandled cuda error",
                              "unhandled system error",
                              "internal error",
                              "invalid argument",
                              "invalid usage",
                              "remote process exited or there was a network error",
                              "NCCL operation in progress"};
  return result < kTexts.size() ? kTexts.at(result) : "unknown result code";
}

const char* ncclGetLastError(Handle) { return last_error(); }

Result ncclMemAlloc(void** memory, size_t bytes) {
  return cudaMalloc(memory, bytes) == cudaSuccess ? nccl::kSuccess : nccl::kUnhandledCudaError;
}
Result ncclMemFree(void* memory) {
  return cudaFree(memory) == cudaSuccess ? nccl::kSuccess : nccl::kUnhandledCudaError;
}

// These only tune NCCL, so a buffer is its own registration.
Result ncclCommRegister(Handle, void* buffer, size_t, void** handle) {
  return give(handle, buffer);
}
Result ncclCommDeregister(Handle, void*) { return nccl::kSuccess; }
Result ncclCommWindowRegister(Handle, void* buffer, size_t, void** window, int) {
  return give(window, buffer);
}
Result ncclCommWindowDeregister(Handle, void*) { return nccl::kSuccess; }
Result ncclWinGetUserPtr(Handle, void* window, void** buffer) { return give(buffer, window); }
Result ncclCommSuspend(Handle, int) { return nccl::kSuccess; }
Result ncclCommResume(Handle) { return nccl::kSuccess; }
Result ncclCommMemStats(Handle, int, std::uint64_t* value) { return give(value, std::uint64_t{0}); }
Result ncclSetEncryption(const void*) { return nccl::kSuccess; }

// One-sided calls, the interface for device code, and growing a communicator.
#define REFUSED(name) \
  Result name() { return refuse(#name); }
REFUSED(ncclPutSignal)
REFUSED(ncclSignal)
REFUSED(ncclWaitSignal)
REFUSED(ncclDevCommCreate)
REFUSED(ncclDevCommDestroy)
REFUSED(ncclCommQueryProperties)
REFUSED(ncclGetLsaDevicePointer)
REFUSED(ncclGetLsaMultimemDevicePointer)
REFUSED(ncclGetMultimemDevicePointer)
REFUSED(ncclGetMultimemDeviceLeInfo)
REFUSED(ncclGetPeerDevicePointer)
REFUSED(ncclGetPeerDeviceLeInfo)
REFUSED(ncclCommGetUniqueId)
REFUSED(ncclCommGrow)
}

}  // namespace streamsan::virtual_nccl
