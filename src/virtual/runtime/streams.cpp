// Streams and events. All work is done at once, yet counts as pending until something waits for it
// or keeps polling: a query that succeeded by luck would hide a race.

#include <atomic>
#include <chrono>

#include "recorder/driver_order.h"
#include "virtual/runtime/devices.h"
#include "virtual/runtime/errors.h"
#include "virtual/runtime/graphs.h"

struct CUstream_st {  // NOLINT(readability-identifier-naming)
  unsigned flags = 0;
  int priority = 0;
};

struct CUevent_st {                       // NOLINT(readability-identifier-naming)
  std::atomic<std::uint64_t> ordinal{0};  // among all records
  std::atomic<int> polls{0};
  std::chrono::steady_clock::time_point time;
};

namespace streamsan::virtual_gpu {
namespace {

using driver::Awaited;
using driver::Query;

constexpr int kPollsToComplete = 8;

std::atomic<std::uint64_t> records{0};
std::atomic<std::uint64_t> records_complete_for_libraries{0};

bool is_enough_polling(std::atomic<int>& polls) { return ++polls % kPollsToComplete == 0; }

// An allocator polls only its oldest event, so its backlog must complete at one go or grow for
// ever.
bool is_complete_for_libraries(std::uint64_t ordinal) {
  static std::atomic<int> polls{0};
  if (ordinal > records_complete_for_libraries && is_enough_polling(polls)) {
    records_complete_for_libraries = records.load();
  }
  return ordinal <= records_complete_for_libraries;
}

cudaError_t poll(const Awaited& awaited, std::atomic<int>& polls, std::uint64_t ordinal) {
  const Query query = driver::classify_query(awaited);
  const bool complete =
      query == Query::already_ordered ||
      (query == Query::by_library ? is_complete_for_libraries(ordinal) : is_enough_polling(polls));
  if (complete) driver::query_succeeded(awaited);
  return complete ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t wait_for(const Awaited& awaited) {
  driver::sync_began(awaited);
  driver::sync_ended(true);
  return cudaSuccess;
}

Awaited awaited(cudaStream_t stream) {
  return {SyncTarget::stream, handle_of(stream), on_current_device(stream).device};
}

Awaited awaited(cudaEvent_t event) { return {SyncTarget::event, handle_of(event)}; }

bool is_default(cudaStream_t stream) { return handle_of(stream) <= kPerThreadStream; }

}  // namespace

extern "C" {

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* pStream, unsigned flags, int priority) {
  *pStream = new CUstream_st{flags, priority};
  driver::stream_created(on_current_device(*pStream), (flags & cudaStreamNonBlocking) != 0);
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* pStream, unsigned flags) {
  return cudaStreamCreateWithPriority(pStream, flags, 0);
}

cudaError_t cudaStreamCreate(cudaStream_t* pStream) {
  return cudaStreamCreateWithFlags(pStream, 0);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  if (is_default(stream)) return fail(cudaErrorInvalidResourceHandle);
  driver::stream_destroyed(handle_of(stream));
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamGetPriority(cudaStream_t hStream, int* priority) {
  *priority = is_default(hStream) ? 0 : hStream->priority;
  return cudaSuccess;
}

cudaError_t cudaStreamGetFlags(cudaStream_t hStream, unsigned* flags) {
  *flags = is_default(hStream) ? 0 : hStream->flags;
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  note_wait(handle_of(event), handle_of(stream));
  driver::event_waited(handle_of(event), on_current_device(stream));
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const cudaError_t error = forbid_in_capture(handle_of(stream));
  return error != cudaSuccess ? error : wait_for(awaited(stream));
}

cudaError_t cudaDeviceSynchronize() {
  const cudaError_t error = forbid_in_any_capture();
  return error != cudaSuccess
             ? error
             : wait_for({SyncTarget::device, 0, on_current_device(nullptr).device});
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  thread_local std::map<std::pair<Handle, int>, std::atomic<int>> polls;
  const cudaError_t error = forbid_in_capture(handle_of(stream));
  if (error != cudaSuccess) return error;
  return poll(awaited(stream), polls[{handle_of(stream), current_device()}], ++records);
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t fn, void* userData) {
  if (is_capturing(handle_of(stream))) {
    add_graph_node(handle_of(stream), [=] { fn(userData); });
  } else {
    fn(userData);
  }
  return cudaSuccess;
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback,
                                  void* userData, unsigned) {
  callback(stream, cudaSuccess, userData);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  *event = new CUevent_st;
  driver::event_created(handle_of(*event), (flags & cudaEventInterprocess) != 0);
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, 0); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  driver::event_destroyed(handle_of(event));
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned) {
  event->ordinal = ++records;
  event->polls = 0;
  event->time = std::chrono::steady_clock::now();
  note_record(handle_of(event), handle_of(stream));
  driver::event_recorded(handle_of(event), on_current_device(stream));
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return cudaEventRecordWithFlags(event, stream, 0);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) { return wait_for(awaited(event)); }

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return poll(awaited(event), event->polls, event->ordinal);
}

cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  if (cudaEventQuery(end) != cudaSuccess) return cudaErrorNotReady;
  *ms = std::chrono::duration<float, std::milli>(end->time - start->time).count();
  return cudaSuccess;
}
}

}  // namespace streamsan::virtual_gpu
