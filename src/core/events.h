#pragma once

// Everything that an analysis can know about a program. The real GPU, the virtual GPU and a
// recording all produce these, in one total order.

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "core/access.h"
#include "core/frame.h"
#include "core/ids.h"

namespace streamsan {

// Frames, stacks and names are numbered from 1 in the order of their definitions.
struct FrameDefined {
  Frame frame;
};
struct StackDefined {
  std::vector<FrameId> frames;  // innermost first
};
struct NameDefined {
  std::string name;    // of an op, a kernel or an element type
  std::string schema;  // of an op
};

enum class StreamKind : std::uint8_t { non_blocking, blocking, legacy, per_thread };

struct StreamCreated {
  StreamId stream{};
  DeviceIndex device = 0;
  StreamKind kind = StreamKind::non_blocking;
};
struct StreamDescribed {
  StreamId stream{};
  std::string name;  // an empty name or stack leaves the old one
  StackId made_at{};
};
struct StreamDestroyed {
  StreamId stream{};
};

// Only for events that are known to be unrecorded, so not for shared ones.
struct EventCreated {
  EventId event{};
};
struct EventDestroyed {
  EventId event{};
};
struct EventRecorded {
  EventId event{};
  StreamId stream{};
  StackId stack{};
};
struct EventWaited {
  EventId event{};
  StreamId stream{};
  StackId stack{};
};
struct DeviceEventRecorded {
  EventId event{};
  DeviceIndex device = 0;
};
struct DeviceEventWaited {
  EventId event{};
  DeviceIndex device = 0;
};

enum class SyncTarget : std::uint8_t { stream, event, device };

// A sync or query covers the work that was queued when it began, not when it returned.
struct SyncBegan {
  ThreadId thread{};
  SyncTarget target = SyncTarget::stream;
  std::uint64_t id = 0;  // of the stream, event or device
};
struct SyncEnded {
  ThreadId thread{};
  bool completed = false;
  StackId stack{};
};

enum class Pool : std::uint8_t {
  caching,         // PyTorch's device allocator
  graph,           // a private pool of that allocator
  pinned,          // PyTorch's pinned host allocator
  stream_ordered,  // cuMemAllocAsync
};

struct Allocated {
  Range range;
  Pool pool = Pool::caching;
  StreamId stream{};
  StackId stack{};
};
struct RecordStreamCalled {
  Address block = 0;
  StreamId stream{};
  StackId stack{};
};
struct FreeRequested {
  Address block = 0;
  StackId stack{};
};
// The allocator holds the block back until the work now queued on `stream` is done.
struct FreeGuarded {
  Address block = 0;
  StreamId stream{};
};
struct FreeCompleted {
  Address block = 0;
  bool held_back = false;
};
// The memory went back to the driver, which ends its history.
struct Released {
  Range range;
};

struct Launched {
  StreamId stream{};
  Source source;
  CallId call{};
  bool accesses_known = true;
  std::span<const Access> accesses;
  // The accesses are a kernel's pointers. One into a block reaches to that block's end instead.
  bool reaches_block_ends = false;
};
struct HostAccessed {
  Source source;
  std::span<const Access> accesses;
};

struct CaptureBegan {
  GraphId graph{};
  StreamId stream{};
};
struct CaptureEnded {
  GraphId graph{};
};
struct GraphLaunched {
  GraphId graph{};
  StreamId stream{};
  Source source;
};
struct GraphDestroyed {
  GraphId graph{};
};

enum class Gap : std::uint8_t { dropped_event, pinned_buffer_exported, uncompiled_region };

// Something could not be observed.
struct GapNoted {
  Gap gap = Gap::dropped_event;
};

// An alternative's position is its tag in recordings: only append.
using Event =
    std::variant<FrameDefined, StackDefined, NameDefined, StreamCreated, StreamDescribed,
                 StreamDestroyed, EventCreated, EventDestroyed, EventRecorded, EventWaited,
                 DeviceEventRecorded, DeviceEventWaited, SyncBegan, SyncEnded, Allocated,
                 RecordStreamCalled, FreeRequested, FreeGuarded, FreeCompleted, Released, Launched,
                 HostAccessed, CaptureBegan, CaptureEnded, GraphLaunched, GraphDestroyed, GapNoted>;

}  // namespace streamsan
