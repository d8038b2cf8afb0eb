#include "capture/handles.h"

namespace streamsan {
namespace {

template <class Key, class Value>
Value take(HashMap<Key, Value>& map, std::type_identity_t<Key> key) {
  const Value* found = lookup(map, key);
  const Value value = found != nullptr ? *found : Value{};
  map.erase(key);
  return value;
}

}  // namespace

StreamId Handles::add_stream(StreamHandle stream, ThreadId thread, ContextId context) {
  const std::uint64_t own_key = key(stream, thread, context);
  if (stream.handle == kPerThreadStream) per_thread_keys_.emplace(thread, own_key);
  return streams_[own_key] = stream_ids_.next();
}

StreamId Handles::remove_stream(Handle handle) {
  return handle > kPerThreadStream ? take(streams_, handle) : StreamId{};
}

std::vector<StreamId> Handles::take_streams_of(ThreadId thread) {
  std::vector<StreamId> ids;
  const auto [first, last] = per_thread_keys_.equal_range(thread);
  for (auto entry = first; entry != last; ++entry) ids.push_back(take(streams_, entry->second));
  per_thread_keys_.erase(first, last);
  return ids;
}

Handles::EventEntry& Handles::event(Handle handle) {
  EventEntry& entry = events_[handle];
  if (!is_set(entry.id)) entry.id = event_ids_.next();
  return entry;
}

EventId Handles::remove_event(Handle handle) { return take(events_, handle).id; }

GraphId Handles::begin_capture(StreamId origin) { return captures_[origin] = graph_ids_.next(); }

GraphId Handles::end_capture(StreamId origin) { return take(captures_, origin); }

GraphId Handles::graph(Handle handle) {
  GraphId& id = graphs_[handle];
  if (!is_set(id)) id = graph_ids_.next();
  return id;
}

GraphId Handles::remove_graph(Handle handle) { return take(graphs_, handle); }

}  // namespace streamsan
