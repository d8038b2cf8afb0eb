#pragma once

// Writes events as a program would cause them. Each step has a line of its own in "test.py".

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "analysis/race_detector.h"

namespace streamsan {

inline Access read(Range range, Extent extent = Extent::exact) {
  return {Mode::read, extent, Footprint(range)};
}
inline Access write(Range range, Extent extent = Extent::exact) {
  return {Mode::write, extent, Footprint(range)};
}

inline constexpr Range kBlock{0x1000, 0x1400};
inline constexpr Range kOtherBlock{0x2000, 0x2400};

class Program {
 public:
  explicit Program(Suppressions suppressions = {}) : analysis(std::move(suppressions)) {}

  StackId next_line() {
    ++line;
    analysis.handle(FrameDefined{{"/home/test.py", "step", line}});
    analysis.handle(StackDefined{{FrameId{line}}});
    return StackId{line};
  }

  StreamId stream(StreamKind kind = StreamKind::non_blocking, DeviceIndex device = 0) {
    const StreamId id = streams_.next();
    analysis.handle(StreamCreated{id, device, kind});
    return id;
  }
  EventId event() {
    const EventId id = events_.next();
    analysis.handle(EventCreated{id});
    return id;
  }

  void launch(StreamId stream, const std::vector<Access>& accesses) {
    analysis.handle(Launched{stream, {.stack = next_line()}, {}, true, accesses});
  }
  void touch_on_host(const std::vector<Access>& accesses) {
    analysis.handle(HostAccessed{{.stack = next_line()}, accesses});
  }
  void record(EventId event, StreamId stream) {
    analysis.handle(EventRecorded{event, stream, next_line()});
  }
  void wait(StreamId stream, EventId event) {
    analysis.handle(EventWaited{event, stream, next_line()});
  }
  void wait(StreamId waiter, StreamId target) {
    const EventId id = event();
    record(id, target);
    wait(waiter, id);
  }
  void sync(SyncTarget target, std::uint64_t id) {
    analysis.handle(SyncBegan{thread, target, id});
    analysis.handle(SyncEnded{thread, true, next_line()});
  }
  void sync(StreamId stream) { sync(SyncTarget::stream, number(stream)); }

  void allocate(Range range, StreamId stream, Pool pool = Pool::caching) {
    analysis.handle(Allocated{range, pool, stream, next_line()});
  }
  void free(Range range) {
    analysis.handle(FreeRequested{range.begin, next_line()});
    analysis.handle(FreeCompleted{range.begin});
  }

  // Such as "race missing-wait".
  [[nodiscard]] std::vector<std::string> verdicts() const {
    std::vector<std::string> result;
    for (const Finding& finding : analysis.findings()) {
      result.push_back(std::string(name_of(category_of(finding))) + " " + finding.cause);
    }
    return result;
  }

  RaceDetector analysis;
  std::uint32_t line = 0;
  ThreadId thread{1};

 private:
  IdSource<StreamId> streams_;
  IdSource<EventId> events_;
};

using Verdicts = std::vector<std::string>;

}  // namespace streamsan
