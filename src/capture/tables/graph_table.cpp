#include "capture/tables/graph_table.h"

#include <mutex>
#include <utility>

#include "base/immortal.h"

namespace streamsan {

GraphId GraphTable::begin_capture(StreamId origin) {
  const std::lock_guard lock(lock_);
  has_open_capture_ = true;
  return captures_[origin] = next_id_.next();
}

GraphId GraphTable::end_capture(StreamId origin) {
  const std::lock_guard lock(lock_);
  const GraphId id = take(captures_, origin);
  has_open_capture_ = !captures_.empty();
  return id;
}

GraphId GraphTable::id_of(Handle graph) {
  const std::lock_guard lock(lock_);
  GraphId& id = graphs_[graph];
  if (!is_set(id)) id = next_id_.next();
  return id;
}

GraphId GraphTable::assign(Handle graph, GraphId id) {
  const std::lock_guard lock(lock_);
  return std::exchange(graphs_[graph], id);
}

GraphId GraphTable::remove(Handle graph) {
  const std::lock_guard lock(lock_);
  return take(graphs_, graph);
}

void GraphTable::reset() {
  const std::lock_guard lock(lock_);
  captures_.clear();
  has_open_capture_ = false;
  graphs_.clear();
  next_id_ = {};
}

GraphTable& graph_table() { return immortal<GraphTable>(); }

}  // namespace streamsan
