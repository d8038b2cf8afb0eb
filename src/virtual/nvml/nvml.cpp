// A stand-in for NVML, by which many libraries count GPUs without initialising CUDA.

#include <cuda.h>
#include <fmt/format.h>

#include <array>

#include "virtual/runtime/device_model.h"

namespace streamsan::virtual_gpu {
namespace {

enum Result : int { kSuccess = 0, kInvalidArgument = 2, kNotSupported = 3 };

// A handle is its device's index plus one.
using Device = std::uintptr_t;

Result give_text(char* buffer, unsigned capacity, const std::string& text) {
  if (capacity <= text.size()) return kInvalidArgument;
  buffer[text.copy(buffer, text.size())] = '\0';
  return kSuccess;
}

template <class Value>
Result give(Value* target, std::type_identity_t<Value> value) {
  *target = value;
  return kSuccess;
}

struct Memory {
  unsigned long long total, free, used;
};

}  // namespace

extern "C" {

Result nvmlInit() { return kSuccess; }
Result nvmlInit_v2() { return kSuccess; }
Result nvmlInitWithFlags() { return kSuccess; }
Result nvmlShutdown() { return kSuccess; }
const char* nvmlErrorString(Result result) {
  return result == kSuccess ? "Success" : "Not supported by streamsan's virtual GPU";
}

Result nvmlSystemGetDriverVersion(char* text, unsigned size) {
  return give_text(text, size, "580.0.0");
}
Result nvmlSystemGetCudaDriverVersion(int* version) { return give(version, CUDA_VERSION); }
Result nvmlSystemGetCudaDriverVersion_v2(int* version) {
  return nvmlSystemGetCudaDriverVersion(version);
}

Result nvmlDeviceGetCount_v2(unsigned* count) { return give(count, installed_devices()); }
Result nvmlDeviceGetCount(unsigned* count) { return nvmlDeviceGetCount_v2(count); }

Result nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* device) {
  return index < installed_devices() ? give(device, index + 1) : kInvalidArgument;
}
Result nvmlDeviceGetHandleByIndex(unsigned index, Device* device) {
  return nvmlDeviceGetHandleByIndex_v2(index, device);
}
Result nvmlDeviceGetHandleByPciBusId_v2(const char* id, Device* device) {
  const std::size_t colon = std::string_view(id).find(':');
  if (colon == std::string_view::npos) return kInvalidArgument;
  return nvmlDeviceGetHandleByIndex_v2(std::strtoul(id + colon + 1, nullptr, 16), device);
}

Result nvmlDeviceGetIndex(Device device, unsigned* index) { return give(index, device - 1); }
Result nvmlDeviceGetName(Device, char* text, unsigned size) {
  return give_text(text, size, kDeviceName);
}
Result nvmlDeviceGetUUID(Device device, char* text, unsigned size) {
  return give_text(text, size, fmt::format("GPU-00000000-0000-0000-0000-{:012x}", device - 1));
}
Result nvmlDeviceGetCudaComputeCapability(Device, int* major, int* minor) {
  give(major, kComputeMajor);
  return give(minor, kComputeMinor);
}
Result nvmlDeviceGetMemoryInfo(Device, Memory* memory) {
  return give(memory, {kDeviceBytes, kDeviceBytes, 0});
}
Result nvmlDeviceGetComputeRunningProcesses(Device, unsigned* count) { return give(count, 0); }

Result nvmlDeviceGetUtilizationRates(Device, std::array<unsigned, 2>* rates) {
  return give(rates, {});
}

// PyTorch insists on finding these.
Result nvmlDeviceGetNvLinkRemoteDeviceType() { return kNotSupported; }
Result nvmlDeviceGetNvLinkRemotePciInfo_v2() { return kNotSupported; }
}

}  // namespace streamsan::virtual_gpu
