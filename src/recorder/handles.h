#pragma once

#include <map>
#include <vector>

#include "core/events.h"
#include "core/hash_map.h"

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
  };

  [[nodiscard]] StreamId find_stream(StreamHandle stream, ThreadId thread) const {
    const StreamId* id = lookup(streams_, key(stream, thread));
    return id != nullptr ? *id : StreamId{};
  }
  StreamId add_stream(StreamHandle stream, ThreadId thread);
  StreamId remove_stream(Handle handle);
  std::vector<StreamId> take_streams_of(ThreadId thread);

  // Adds the event if it is new.
  EventEntry& event(Handle handle);
  EventId remove_event(Handle handle);

  GraphId begin_capture(StreamId origin);
  GraphId end_capture(StreamId origin);
  // Graphs, their clones and their executables all stand for the capture that they come from.
  void add_graph(Handle handle, GraphId graph);
  [[nodiscard]] GraphId find_graph(Handle handle) const;
  // Gives the capture if this was its last handle.
  GraphId remove_graph(Handle handle);

 private:
  // Real handles are aligned pointers, so odd keys are free for the default streams.
  static std::uint64_t key(StreamHandle stream, ThreadId thread) {
    if (stream.handle > kPerThreadStream) return stream.handle;
    const std::uint64_t owner = stream.handle == kPerThreadStream ? number(thread) : 0;
    return (owner << 32) | (std::uint64_t{stream.device} << 1) | 1;
  }

  HashMap<std::uint64_t, StreamId> streams_;
  std::multimap<ThreadId, std::uint64_t> per_thread_keys_;
  HashMap<Handle, EventEntry> events_;
  HashMap<StreamId, GraphId> captures_;
  HashMap<Handle, GraphId> graphs_;
  HashMap<GraphId, std::size_t> handles_per_graph_;
  IdSource<StreamId> stream_ids_;
  IdSource<EventId> event_ids_;
  IdSource<GraphId> graph_ids_;
};

}  // namespace streamsan
