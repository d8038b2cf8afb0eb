#pragma once

// The definition of a race, by brute force: a graph of all actions, and sets of single bytes.

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "events/events.h"

namespace streamsan {

using Bytes = std::set<Address>;

inline Bytes bytes_of(Address begin, std::uint64_t run,
                      const std::vector<Footprint::Dimension>& dimensions) {
  Bytes bytes;
  for (std::uint64_t i = 0; i < run; ++i) bytes.insert(begin + i);
  for (const auto& dimension : dimensions) {
    Bytes repeated;
    for (std::uint64_t i = 0; i < dimension.count; ++i) {
      for (const Address byte : bytes) repeated.insert(byte + i * dimension.stride);
    }
    bytes = repeated;
  }
  return bytes;
}

inline bool share_a_byte(const Bytes& a, const Bytes& b) {
  return std::ranges::any_of(a, [&](Address byte) { return b.contains(byte); });
}

class Oracle {
 public:
  using Nodes = std::vector<std::size_t>;
  struct Touch {
    std::uint32_t line;
    StreamId stream;
    Mode mode;
    Bytes bytes;
    std::size_t node = 0;
  };

  void add_stream(StreamId id, StreamKind kind, DeviceIndex device) {
    streams_[id] = {kind, device};
  }

  std::size_t act(StreamId id, Nodes after = {}) {
    Stream& stream = streams_.at(id);
    after.insert(after.end(), host_.begin(), host_.end());
    for (const auto& [other_id, other] : streams_) {
      if (other_id == id || are_coupled(stream, other)) {
        after.insert(after.end(), other.latest.begin(), other.latest.end());
      }
    }
    stream.latest = {add_node(after)};
    return stream.latest[0];
  }

  void record(EventId event, StreamId stream) { events_[event] = {act(stream)}; }
  void wait(StreamId stream, EventId event) {
    if (events_.contains(event)) act(stream, events_[event]);
  }

  Nodes work_of(SyncTarget target, std::uint64_t id) const {
    if (target == SyncTarget::event)
      return events_.contains(EventId{id}) ? events_.at(EventId{id}) : Nodes{};
    Nodes work;
    for (const auto& [other_id, other] : streams_) {
      bool covered = target == SyncTarget::device ? other.device == id : number(other_id) == id;
      if (target == SyncTarget::stream) {
        const Stream& awaited = streams_.at(static_cast<StreamId>(id));
        covered |= awaited.kind == StreamKind::legacy && are_coupled(awaited, other);
      }
      if (covered) work.insert(work.end(), other.latest.begin(), other.latest.end());
    }
    return work;
  }
  void host_waits_for(Nodes work) {
    work.insert(work.end(), host_.begin(), host_.end());
    host_ = {add_node(work)};
  }

  // One launch, or with no stream one access by the host.
  void touch(StreamId stream, std::vector<Touch> touches) {
    const std::size_t node = is_set(stream) ? act(stream) : 0;
    const std::vector<char> before = reachable_from(is_set(stream) ? Nodes{node} : host_);
    for (Touch& now : touches) {
      now.node = node;
      for (const Touch& past : touches_) {
        const bool are_compatible = now.mode == past.mode && now.mode != Mode::write;
        if (!are_compatible && share_a_byte(now.bytes, past.bytes))
          (before[past.node] == 0 ? races : ordered_conflicts).emplace(past.line, now.line);
      }
    }
    if (is_set(stream)) touches_.insert(touches_.end(), touches.begin(), touches.end());
  }

  void release(Range range) {
    for (Touch& past : touches_)
      std::erase_if(past.bytes, [&](Address byte) { return range.contains(byte); });
  }

  std::set<std::pair<std::uint32_t, std::uint32_t>> races;  // earlier and later line
  std::set<std::pair<std::uint32_t, std::uint32_t>> ordered_conflicts;

 private:
  struct Stream {
    StreamKind kind;
    DeviceIndex device;
    Nodes latest;  // none, or one
  };

  static bool are_coupled(const Stream& a, const Stream& b) {
    return a.device == b.device && a.kind != StreamKind::non_blocking &&
           b.kind != StreamKind::non_blocking &&
           (a.kind == StreamKind::legacy || b.kind == StreamKind::legacy);
  }

  std::size_t add_node(const Nodes& after) {
    predecessors_.push_back(after);
    return predecessors_.size() - 1;
  }

  [[nodiscard]] std::vector<char> reachable_from(Nodes open) const {
    std::vector<char> seen(predecessors_.size());
    while (!open.empty()) {
      const std::size_t node = open.back();
      open.pop_back();
      if (std::exchange(seen[node], 1) != 0) continue;
      open.insert(open.end(), predecessors_[node].begin(), predecessors_[node].end());
    }
    return seen;
  }

  std::map<StreamId, Stream> streams_;
  std::map<EventId, Nodes> events_;
  std::vector<Nodes> predecessors_;
  Nodes host_;
  std::vector<Touch> touches_;
};

}  // namespace streamsan
