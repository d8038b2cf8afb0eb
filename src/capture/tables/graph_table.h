#pragma once

#include <atomic>

#include "base/hash_map.h"
#include "capture/handles.h"
#include "capture/table_lock.h"

namespace streamsan {

// Maps the driver's graphs and executables, and the captures under way, to ids. Thread-safe.
class GraphTable {
 public:
  GraphId begin_capture(StreamId origin);
  // None if its beginning was not seen.
  GraphId end_capture(StreamId origin);
  // Takes no lock.
  [[nodiscard]] bool has_open_capture() const { return has_open_capture_; }

  // Adds the graph if it is new.
  GraphId id_of(Handle graph);
  // These two return the id that the handle had, or none.
  GraphId assign(Handle graph, GraphId id);
  GraphId remove(Handle graph);

  // For a new session.
  void reset();
  TableLock& lock_for_fork() { return lock_; }

 private:
  std::atomic<bool> has_open_capture_{false};
  TableLock lock_;
  HashMap<StreamId, GraphId> captures_;
  HashMap<Handle, GraphId> graphs_;
  IdSource<GraphId> next_id_;
};

GraphTable& graph_table();

}  // namespace streamsan
