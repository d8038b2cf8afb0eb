#pragma once

// What a graph is made of.

#include <memory>
#include <vector>

#include "analysis/races/history.h"

namespace streamsan {

// Memory that a graph uses but does not keep allocated.
struct BorrowedMemory {
  Owner owner;
  bool is_freed = false;
};

struct CapturedAccess {
  Access access;
  Source source;
  std::shared_ptr<const BorrowedMemory> borrowed;
};

// What a node does at each replay.
struct NodeWork {
  enum class Role : std::uint8_t { launch, event_record, event_wait, host_function };

  Role role = Role::launch;
  std::vector<CapturedAccess> accesses;
  bool accesses_known = true;
  bool awaits_measurement = false;  // so it is checked against the others only at a replay
  std::vector<CollectiveLaunched> collectives;
  EventId event{};
  // Where it was captured.
  StreamId stream{};
  Source source;
  CallId call{};
};

// The epoch and the clock order it among the nodes of its own graph only.
struct GraphNode {
  NodeId id{};
  std::shared_ptr<NodeWork> work;  // null while the node is disabled
  Epoch epoch;
  VectorClock clock;
};

}  // namespace streamsan
