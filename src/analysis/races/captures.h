#pragma once

#include <map>
#include <memory>
#include <vector>

#include "analysis/races/borrowed_blocks.h"
#include "analysis/races/race_checker.h"

namespace streamsan {

// The stream captures that are under way. Each has a checker of its own, which finds the races
// between its branches.
class Captures {
 public:
  Captures(RaceChecker& process, BorrowedBlocks& borrowed, ConflictSink& sink)
      : process_(process), borrowed_(borrowed), sink_(sink) {}

  [[nodiscard]] bool empty() const { return captures_.empty(); }
  [[nodiscard]] bool includes(StreamId stream) const { return streams_.contains(stream); }

  template <class Visit>
  void for_each_checker(Visit&& visit) {
    for (auto& [id, capture] : captures_) visit(capture->checker);
  }

  void apply(const CaptureBegan& event);
  void apply(const CaptureRewired& event);
  // Returns the captured nodes.
  std::optional<std::vector<GraphNode>> apply(const CaptureEnded& event);
  // Returns the work that has the name now, or null.
  std::shared_ptr<NodeWork> apply(const NodeCaptured& event);

  // These return whether the event was captured. If not, it belongs to the process.
  bool take(const Launched& event, std::uint64_t sequence);
  bool take(const EventRecorded& event);
  bool take(const EventWaited& event, std::uint64_t sequence);
  bool take(const HostFunctionQueued& event);
  bool take(const CollectiveLaunched& event);

 private:
  struct Capture {
    explicit Capture(ConflictSink& sink) : checker(sink, RaceChecker::World::capture) {}
    RaceChecker checker;
    std::vector<GraphNode> nodes;
    HashMap<StreamId, std::vector<std::size_t>> unnamed;  // the places of each stream's last nodes
    std::vector<CollectiveLaunched> collectives;          // for the next launch
    bool is_rewired = false;
  };

  Capture* capture_of(StreamId stream);
  static GraphNode& add_node(Capture& capture, NodeWork work);
  CapturedAccess keep(Capture& capture, const Access& access, const Source& source);

  RaceChecker& process_;
  BorrowedBlocks& borrowed_;
  ConflictSink& sink_;
  std::map<GraphId, std::unique_ptr<Capture>> captures_;
  std::map<StreamId, GraphId> streams_;
  std::map<EventId, GraphId> events_;
};

}  // namespace streamsan
