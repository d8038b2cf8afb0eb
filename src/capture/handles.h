#pragma once

#include <map>
#include <vector>

#include "base/hash_map.h"
#include "events/events.h"

namespace streamsan {

// The driver's name for a stream, event or graph. It may be reused once that is destroyed.
using Handle = std::uintptr_t;

inline constexpr Handle kLegacyStream = 1;  // as is 0
inline constexpr Handle kPerThreadStream = 2;

struct StreamHandle {
  Handle handle = 0;
  DeviceIndex device = 0;  // the current one, which decides what a default stream means
};

// Maps the driver's handles to ids.
class Handles {
 public:
  enum class Holder : std::uint8_t { unknown, program, allocator };
  struct EventEntry {
    EventId id{};
    Holder holder = Holder::unknown;
    // Recorded on another stream than PyTorch's current one, and not awaited since.
    bool may_end_collective = false;
  };

  [[nodiscard]] StreamId find_stream(StreamHandle stream, ThreadId thread,
                                     ContextId context) const {
    const StreamId* id = lookup(streams_, key(stream, thread, context));
    return id != nullptr ? *id : StreamId{};
  }
  StreamId add_stream(StreamHandle stream, ThreadId thread, ContextId context);
  StreamId remove_stream(Handle handle);
  std::vector<StreamId> take_streams_of(ThreadId thread);

  // Adds the event if it is new.
  EventEntry& event(Handle handle);
  EventId remove_event(Handle handle);
  // For an event that the driver has no handle for.
  EventId new_event() { return event_ids_.next(); }

  GraphId begin_capture(StreamId origin);
  GraphId end_capture(StreamId origin);
  // For graphs and executables alike.
  void add_graph(Handle handle, GraphId graph) { graphs_[handle] = graph; }
  // Adds the graph if it is new.
  GraphId graph(Handle handle);
  GraphId remove_graph(Handle handle);

 private:
  // Real handles are aligned pointers, so odd keys are free for the default streams.
  static std::uint64_t key(StreamHandle stream, ThreadId thread, ContextId context) {
    if (stream.handle > kPerThreadStream) return stream.handle;
    const std::uint64_t owner = stream.handle == kPerThreadStream ? number(thread) : 0;
    return (owner << 32) | (number(context) << 10) | (std::uint64_t{stream.device} << 1) | 1;
  }

  HashMap<std::uint64_t, StreamId> streams_;
  std::multimap<ThreadId, std::uint64_t> per_thread_keys_;
  HashMap<Handle, EventEntry> events_;
  HashMap<StreamId, GraphId> captures_;
  HashMap<Handle, GraphId> graphs_;
  IdSource<StreamId> stream_ids_;
  IdSource<EventId> event_ids_;
  IdSource<GraphId> graph_ids_;
};

}  // namespace streamsan
