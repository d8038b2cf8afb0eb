#pragma once

#include <map>

#include "analysis/order/vector_clock.h"
#include "analysis/ranks/processes.h"
#include "base/hash_map.h"

namespace streamsan {

// Happens-before among the tasks of processes that share memory: by their streams, their shared
// events and their collectives.
class SharingOrder {
 public:
  // A task, or the meeting of the ranks in one collective.
  enum class Node : std::uint64_t {};
  static Node node_of(const Process& process, TaskId task);

  void apply(const Process& process, const TaskQueued& step);
  void apply(const Process& process, const CollectiveCalled& step);
  void apply(const Process& process, const SharedEventUsed& step);

  // Ask only once all that the task comes after has been told. Empty for a forgotten task.
  const VectorClock& clock_of(Node node);
  // Of a task on a stream.
  [[nodiscard]] std::optional<Epoch> epoch_of(Node node) const;
  // `finished` must hold the clocks of all that it includes.
  void forget(const VectorClock& finished, std::uint64_t time);
  [[nodiscard]] std::size_t size() const { return nodes_.size(); }

 private:
  struct Entry {
    std::vector<Node> after;
    std::size_t own_after = 0;  // how many of those are its process's tasks
    std::optional<Epoch> epoch;
    SharedId awaited_event{};
    std::uint64_t time = 0;
    enum class State : std::uint8_t { unvisited, visiting, known } state = State::unvisited;
    VectorClock clock;
  };

  void begin_visit(Entry& entry);

  std::unordered_map<Node, Entry> nodes_;
  std::map<std::pair<std::size_t, StreamId>, Slot> slots_;
  std::map<SharedId, std::map<std::uint64_t, Node>> records_;  // by time
};

}  // namespace streamsan
