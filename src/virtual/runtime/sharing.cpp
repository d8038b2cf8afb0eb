// CUDA IPC. Device memory is private until it is first exported, and then moves to shared memory.

#include "virtual/runtime/sharing.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <mutex>

#include "base/clock.h"
#include "base/error.h"
#include "base/immortal.h"
#include "capture/inputs/driver_memory.h"
#include "capture/inputs/driver_order.h"
#include "capture/inputs/driver_sharing.h"
#include "virtual/device/pending_work.h"
#include "virtual/device/shared_file.h"
#include "virtual/runtime/devices.h"
#include "virtual/runtime/errors.h"
#include "virtual/runtime/launches.h"

namespace streamsan::virtual_gpu {
namespace {

struct MemoryHandle {
  SharedFile::Address file;
  std::uint64_t bytes = 0;
  std::uint64_t time = 0;
};

struct Exports {
  std::mutex mutex;
  std::map<Address, std::pair<SharedFile, MemoryHandle>> memories;
};

std::string_view bytes_of(const auto& handle) { return {handle.reserved, sizeof handle.reserved}; }

// Pages that were never touched stay so.
void copy_used_pages(std::byte* to, const std::byte* from, std::size_t bytes) {
  static constexpr std::array<std::byte, 4096> kZeros{};
  for (std::size_t at = 0; at < bytes; at += kZeros.size()) {
    const std::size_t size = std::min(kZeros.size(), bytes - at);
    if (std::memcmp(from + at, kZeros.data(), size) != 0) std::memcpy(to + at, from + at, size);
  }
}

MemoryHandle export_memory(Range range) {
  // Another process cannot wait for what is pending here.
  wait_for_bytes(on_current_device(nullptr), {.written = {range}}, Patience::endless);
  auto& exports = immortal<Exports>();
  const std::lock_guard lock(exports.mutex);
  if (const auto known = exports.memories.find(range.begin); known != exports.memories.end())
    return known->second.second;
  SharedFile file = SharedFile::create("streamsan-ipc");
  file.grow(range.size());
  auto* memory = reinterpret_cast<std::byte*>(range.begin);
  auto* copy = static_cast<std::byte*>(file.map(0, range.size()));
  copy_used_pages(copy, memory, range.size());
  munmap(copy, range.size());
  std::ignore = file.map(0, range.size(), memory);
  const MemoryHandle handle{file.address(), range.size(), nanoseconds_now()};
  exports.memories.try_emplace(range.begin, std::move(file), handle);
  return handle;
}

}  // namespace

void end_export(Address memory) {
  const std::lock_guard lock(immortal<Exports>().mutex);
  immortal<Exports>().memories.erase(memory);
}

extern "C" {

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* devPtr) try {
  const std::optional<Range> range = exportable_allocation(handle_of(devPtr));
  if (!range) return fail(cudaErrorInvalidValue, "only memory from cudaMalloc can be shared");
  const MemoryHandle contents = export_memory(*range);
  *handle = {};
  std::memcpy(handle->reserved, &contents, sizeof contents);
  note_shared_memory();
  driver::memory_shared(range->begin, bytes_of(*handle));
  return cudaSuccess;
} catch (const Error& error) {
  return fail(cudaErrorMapBufferObjectFailed, error.what());
}

cudaError_t cudaIpcOpenMemHandle(void** devPtr, cudaIpcMemHandle_t handle, unsigned) try {
  MemoryHandle contents;
  std::memcpy(static_cast<void*>(&contents), handle.reserved, sizeof contents);
  if (contents.file.process == getpid())
    return fail(cudaErrorDeviceUninitialized, "a process cannot open its own IPC handle");
  *devPtr = SharedFile::open(contents.file).map(0, contents.bytes);
  const Range range{handle_of(*devPtr), handle_of(*devPtr) + contents.bytes};
  add_imported(range);
  driver::mapped({range, MemoryKind::device});
  note_shared_memory();
  driver::memory_shared(range.begin, bytes_of(handle));
  return cudaSuccess;
} catch (const Error& error) {
  return fail(cudaErrorInvalidResourceHandle, error.what());
}

cudaError_t cudaIpcCloseMemHandle(void* devPtr) { return cudaFree(devPtr); }

// An event's work is done before its record returns, so its handle need only name it.
cudaError_t cudaIpcGetEventHandle(cudaIpcEventHandle_t* handle, cudaEvent_t event) {
  const std::uint64_t name = interprocess_name_of(event);
  if (name == 0)
    return fail(cudaErrorInvalidResourceHandle, "the event is not an interprocess one");
  *handle = {};
  std::memcpy(handle->reserved, &name, sizeof name);
  driver::event_shared(handle_of(event), bytes_of(*handle));
  return cudaSuccess;
}

cudaError_t cudaIpcOpenEventHandle(cudaEvent_t* event, cudaIpcEventHandle_t handle) {
  cudaEventCreateWithFlags(event, cudaEventInterprocess | cudaEventDisableTiming);
  driver::event_shared(handle_of(*event), bytes_of(handle));
  return cudaSuccess;
}
}

}  // namespace streamsan::virtual_gpu
