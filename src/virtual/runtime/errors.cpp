#include "virtual/runtime/errors.h"

#include <atomic>
#include <utility>

#include "base/error.h"
#include "capture/inputs/gaps.h"
#include "capture/results.h"
#include "virtual/device/pending_work.h"

namespace streamsan::virtual_gpu {
namespace {

thread_local cudaError_t last_error = cudaSuccess;
thread_local cudaError_t explained_error = cudaSuccess;
thread_local std::string explanation;

std::atomic<cudaError_t> later_error{cudaErrorLaunchFailure};

struct ErrorText {
  const char* name;
  const char* description;
};

ErrorText text_of(cudaError_t code) {
  switch (code) {
    case cudaSuccess:
      return {"cudaSuccess", "no error"};
    case cudaErrorInvalidValue:
      return {"cudaErrorInvalidValue", "invalid argument"};
    case cudaErrorMemoryAllocation:
      return {"cudaErrorMemoryAllocation", "out of memory"};
    case cudaErrorNoDevice:
      return {"cudaErrorNoDevice", "no CUDA-capable device is detected"};
    case cudaErrorInvalidDevice:
      return {"cudaErrorInvalidDevice", "invalid device ordinal"};
    case cudaErrorInvalidResourceHandle:
      return {"cudaErrorInvalidResourceHandle", "invalid resource handle"};
    case cudaErrorNotReady:
      return {"cudaErrorNotReady", "device not ready"};
    case cudaErrorLaunchFailure:
      return {"cudaErrorLaunchFailure", "unspecified launch failure"};
    case cudaErrorNotSupported:
      return {"cudaErrorNotSupported", "operation not supported"};
    case cudaErrorStreamCaptureUnsupported:
      return {"cudaErrorStreamCaptureUnsupported",
              "operation not permitted when stream is capturing"};
    case cudaErrorStreamCaptureInvalidated:
      return {"cudaErrorStreamCaptureInvalidated",
              "operation failed due to a previous error during capture"};
    case cudaErrorStreamCaptureUnjoined:
      return {"cudaErrorStreamCaptureUnjoined", "capturing stream has unjoined work"};
    case cudaErrorInvalidDeviceFunction:
      return {"cudaErrorInvalidDeviceFunction", "invalid device function"};
    case cudaErrorInvalidSymbol:
      return {"cudaErrorInvalidSymbol", "invalid device symbol"};
    case cudaErrorSymbolNotFound:
      return {"cudaErrorSymbolNotFound", "named symbol not found"};
    case cudaErrorFileNotFound:
      return {"cudaErrorFileNotFound", "file not found"};
    case cudaErrorAssert:
      return {"cudaErrorAssert", "device-side assert triggered"};
    case cudaErrorIllegalAddress:
      return {"cudaErrorIllegalAddress", "an illegal memory access was encountered"};
    case cudaErrorMisalignedAddress:
      return {"cudaErrorMisalignedAddress", "misaligned address"};
    case cudaErrorLaunchTimeout:
      return {"cudaErrorLaunchTimeout", "the launch timed out and was terminated"};
    default:
      return {"cudaErrorUnknown", "unknown error"};
  }
}

}  // namespace

cudaError_t fail(cudaError_t code, std::string message) {
  explanation = std::move(message);
  return last_error = explained_error = code;
}

cudaError_t fail_later(cudaError_t code, const std::string& detail) {
  later_error = code;
  set_failure(&later_error, std::string(text_of(code).description) + " (" + detail + ")");
  return cudaSuccess;
}

cudaError_t take_failure() try {
  raise_failure();
  return cudaSuccess;
} catch (const Error& error) {
  const cudaError_t code = later_error;
  const bool is_kernels = std::string_view(error.what()).starts_with(text_of(code).description);
  return fail(is_kernels ? code : cudaErrorLaunchFailure, error.what());
}

cudaError_t refuse(const std::string& what) {
  const std::string message = "the virtual GPU cannot run " + what;
  add_problem(message);
  note_gap(Gap::refused_work);
  return fail(cudaErrorNotSupported, "streamsan: " + message);
}

const char* last_message() { return explanation.c_str(); }

extern "C" {

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

cudaError_t cudaPeekAtLastError() { return last_error; }

const char* cudaGetErrorName(cudaError_t error) { return text_of(error).name; }

const char* cudaGetErrorString(cudaError_t error) {
  return error == explained_error && !explanation.empty() ? last_message()
                                                          : text_of(error).description;
}
}

}  // namespace streamsan::virtual_gpu
