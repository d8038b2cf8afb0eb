#pragma once

#include <map>
#include <memory>
#include <vector>

#include "core/race_checker.h"

namespace streamsan {

// CUDA graphs. A capture has a checker of its own, which finds the races between its branches; a
// replay is one launch that makes all the captured accesses.
class Graphs {
 public:
  Graphs(RaceChecker& process, ConflictSink& sink) : process_(process), sink_(sink) {}

  [[nodiscard]] bool is_capturing() const { return !captures_.empty(); }

  // The checker that work on the stream belongs to.
  RaceChecker& checker_of(StreamId stream);
  // Also notes which capture the event now belongs to.
  RaceChecker& checker_of(const EventRecorded& event);
  // Also lets the stream join the event's capture.
  RaceChecker& checker_of(const EventWaited& event);

  template <class Visit>
  void for_each_capture(Visit&& visit) {
    for (auto& [id, capture] : captures_) visit(capture->checker);
  }

  void apply(const CaptureBegan& event);
  void apply(const CaptureEnded& event);
  void apply(const GraphDestroyed& event);
  // Keeps a launch of a stream that is being captured for replays, and gives its accesses.
  std::vector<Access> capture(const Launched& event);
  // Gives whether all of the graph's accesses are known.
  bool replay(const GraphLaunched& event, std::uint64_t sequence);
  void note_free(const FreeRequested& event);

 private:
  struct CapturedAccess {
    Access access;
    Source source;
    Address block = 0;  // set if the memory is not reserved for the graph
    Owner owner;
  };
  struct Graph {
    std::vector<CapturedAccess> accesses;
    bool accesses_known = true;
    HashMap<std::uint64_t, StackId> borrowed;  // where each borrowed block was freed, by serial
    VectorClock last_replay;
  };
  struct Capture {
    explicit Capture(ConflictSink& sink) : checker(sink) {}
    RaceChecker checker;
    Graph graph;
  };

  Capture* capture_of(StreamId stream);
  bool still_owns_memory(const Graph& graph, const CapturedAccess& captured, const Actor& actor);

  RaceChecker& process_;
  ConflictSink& sink_;
  std::map<GraphId, std::unique_ptr<Capture>> captures_;
  std::map<GraphId, Graph> graphs_;
  std::map<StreamId, GraphId> capturing_streams_;
  std::map<EventId, GraphId> captured_events_;
  std::multimap<std::uint64_t, GraphId> borrowers_;  // by the serial of the block's owner
};

}  // namespace streamsan
