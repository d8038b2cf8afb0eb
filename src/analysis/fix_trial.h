#pragma once

// Changes a run's events to what they would have been with one fix made.

#include <functional>
#include <set>

#include "analysis/findings/finding.h"
#include "base/hash_map.h"
#include "events/events.h"

namespace streamsan {

class FixTrial {
 public:
  using Sink = std::function<void(const Event&)>;

  // A copy changes the memory that is used, so only the fixes that add order can be tried.
  static bool can_try(const Finding& finding, const Fix& fix);

  FixTrial(const Finding& finding, const Fix& fix, Sink sink);

  void handle(const Event& event);
  // Whether the earlier line used several streams. The trial waits for the latest of them, but the
  // fix's code may name another.
  [[nodiscard]] bool is_ambiguous() const { return is_ambiguous_; }

 private:
  // Ids differ between processes, and between the calls of a function that makes a stream. So a
  // stream is known by where it was made.
  [[nodiscard]] bool is_stream_of(const AccessSite& party, StreamId stream) const;
  bool has_line(StackId stack, const Frame* line);

  void work(const Event& event, const Source& source, StreamId stream);
  // Returns whether the thread has just come to the anchor's line.
  bool follow_line(StackId stack, bool is_inside);
  void reach_fix();
  void guard_free(const FreeRequested& event);

  const Finding& finding_;
  const AccessSite& earlier_;
  const AccessSite& later_;
  const Fix::Action action_;
  const Fix::Anchor anchor_;
  Sink sink_;
  Symbols symbols_;
  std::map<std::pair<StackId, const Frame*>, bool> has_line_;

  ThreadId thread_{};
  std::set<ThreadId> inside_line_;
  StreamId awaited_{};  // the stream that last made the earlier access
  bool is_ambiguous_ = false;
  bool is_recorded_ = false;
  std::set<StreamId> waiters_;  // that have waited since
  std::set<Address> guarded_blocks_;
};

}  // namespace streamsan
