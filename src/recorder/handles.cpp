#include "recorder/handles.h"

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

StreamId Handles::add_stream(StreamHandle stream, ThreadId thread) {
  if (stream.handle == kPerThreadStream) per_thread_keys_.emplace(thread, key(stream, thread));
  return streams_[key(stream, thread)] = stream_ids_.next();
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

void Handles::add_graph(Handle handle, GraphId graph) {
  graphs_[handle] = graph;
  ++handles_per_graph_[graph];
}

GraphId Handles::find_graph(Handle handle) const {
  const GraphId* id = lookup(graphs_, handle);
  return id != nullptr ? *id : GraphId{};
}

GraphId Handles::remove_graph(Handle handle) {
  const GraphId graph = take(graphs_, handle);
  if (!is_set(graph) || --handles_per_graph_[graph] > 0) return {};
  handles_per_graph_.erase(graph);
  return graph;
}

}  // namespace streamsan
