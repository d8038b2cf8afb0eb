// Streams and events, and ordering through words in memory.

#include <atomic>
#include <chrono>
#include <cstring>

#include "base/backoff.h"
#include "capture/host_guard/raw_accesses.h"
#include "capture/inputs/driver_order.h"
#include "virtual/device/pending_work.h"
#include "virtual/driver/results.h"
#include "virtual/runtime/captures.h"
#include "virtual/runtime/devices.h"

namespace streamsan::virtual_gpu {
namespace {

template <class Word>
cudaError_t write_value(CUstream stream, CUdeviceptr address, Word value) {
  const Range word{address, address + sizeof value};
  enqueue(on_current_device(stream), cudaGraphNodeTypeKernel, word, [=](StreamHandle running) {
    wait_for_stream(running);
    const DriverAccess writable(word);
    std::atomic_ref(*static_cast<Word*>(pointer_to(address))).store(value);
  });
  driver::value_written(address, value, on_current_device(stream));
  return cudaSuccess;
}

template <class Word>
bool has_value(CUdeviceptr address, Word wanted, Comparison comparison) {
  const DriverAccess readable({address, address + sizeof wanted});
  const Word word = std::atomic_ref(*static_cast<Word*>(pointer_to(address))).load();
  if (comparison == Comparison::at_least)
    return static_cast<std::make_signed_t<Word>>(word - wanted) >= 0;
  if (comparison == Comparison::equal) return word == wanted;
  return (comparison == Comparison::any_bit ? word & wanted : ~(word | wanted)) != 0;
}

// Later work would run at once, so the host waits in the stream's place.
template <class Word>
cudaError_t wait_for_value(CUstream stream, CUdeviceptr address, Word value, unsigned flags) {
  if (is_capturing(handle_of(stream))) return refuse("a wait for a value in a graph");
  const auto comparison = static_cast<Comparison>(flags & 3);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  for (Backoff backoff; !has_value(address, value, comparison); backoff.wait()) {
    if (std::chrono::steady_clock::now() > deadline)
      return refuse("a stream's wait for a value that is written only later");
  }
  driver::value_waited({address, value, {}, comparison, sizeof value == 8},
                       on_current_device(stream));
  return cudaSuccess;
}

}  // namespace

extern "C" {

CUresult cuStreamCreate(CUstream* phStream, unsigned Flags) {
  return as_drivers(cudaStreamCreateWithFlags(phStream, Flags));
}

CUresult cuStreamCreateWithPriority(CUstream* phStream, unsigned flags, int priority) {
  return as_drivers(cudaStreamCreateWithPriority(phStream, flags, priority));
}

CUresult cuStreamDestroy(CUstream hStream) { return as_drivers(cudaStreamDestroy(hStream)); }

CUresult cuStreamGetFlags(CUstream hStream, unsigned* flags) {
  return as_drivers(cudaStreamGetFlags(hStream, flags));
}

CUresult cuStreamGetPriority(CUstream hStream, int* priority) {
  return as_drivers(cudaStreamGetPriority(hStream, priority));
}

CUresult cuStreamQuery(CUstream hStream) { return as_drivers(cudaStreamQuery(hStream)); }

CUresult cuStreamSynchronize(CUstream hStream) {
  return as_drivers(cudaStreamSynchronize(hStream));
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags) {
  return as_drivers(cudaStreamWaitEvent(hStream, hEvent, Flags));
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void* userData) {
  return as_drivers(cudaLaunchHostFunc(hStream, fn, userData));
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr addr, cuuint32_t value, unsigned) {
  return as_drivers(write_value(stream, addr, value));
}

CUresult cuStreamWriteValue64(CUstream stream, CUdeviceptr addr, cuuint64_t value, unsigned) {
  return as_drivers(write_value(stream, addr, value));
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr addr, cuuint32_t value, unsigned flags) {
  return as_drivers(wait_for_value(stream, addr, value, flags));
}

CUresult cuStreamWaitValue64(CUstream stream, CUdeviceptr addr, cuuint64_t value, unsigned flags) {
  return as_drivers(wait_for_value(stream, addr, value, flags));
}

CUresult cuEventCreate(CUevent* phEvent, unsigned Flags) {
  return as_drivers(cudaEventCreateWithFlags(phEvent, Flags));
}

CUresult cuEventDestroy(CUevent hEvent) { return as_drivers(cudaEventDestroy(hEvent)); }

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
  return as_drivers(cudaEventRecord(hEvent, hStream));
}

CUresult cuEventRecordWithFlags(CUevent hEvent, CUstream hStream, unsigned flags) {
  return as_drivers(cudaEventRecordWithFlags(hEvent, hStream, flags));
}

CUresult cuEventQuery(CUevent hEvent) { return as_drivers(cudaEventQuery(hEvent)); }

CUresult cuEventSynchronize(CUevent hEvent) { return as_drivers(cudaEventSynchronize(hEvent)); }

CUresult cuEventElapsedTime(float* pMilliseconds, CUevent hStart, CUevent hEnd) {
  return as_drivers(cudaEventElapsedTime(pMilliseconds, hStart, hEnd));
}

CUresult cuStreamGetCtx(CUstream, CUcontext* pctx) { return cuCtxGetCurrent(pctx); }
}

}  // namespace streamsan::virtual_gpu
