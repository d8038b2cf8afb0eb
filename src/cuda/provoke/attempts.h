#pragma once

#include <list>

#include "analysis/findings/provocation.h"
#include "capture/inputs/provoking.h"
#include "cuda/provoke/holds.h"

namespace streamsan::cuda {

// The holds that are under way, and what came of the earlier ones. Not thread-safe.
class Attempts {
 public:
  using Clock = std::chrono::steady_clock;
  struct Attempt {
    std::vector<std::size_t> races;  // whose earlier access it holds back
    StreamHandle stream;
    Holds* holds = nullptr;
    volatile HoldState* state = nullptr;
    CallId call{};
    bool is_captured = false;
    std::vector<Access> accesses;  // none for a graph's replay
    Clock::time_point deadline;
    std::vector<std::size_t> released_for;
    bool is_released_by_host = false;
    HoldState counted;
  };

  explicit Attempts(std::vector<Provocation> races);

  // Whether some are under way that end by themselves, unlike those in graphs.
  [[nodiscard]] bool has_queued_holds() const;

  // Returns the attempt that holds this launch back, if any does.
  Attempt* hold(const driver::SiteMatches& site, StreamHandle stream, CallId call, Holds& holds);
  // Call after a launch or an access by the host, which has no stream.
  void release(const driver::SiteMatches& site, std::optional<StreamHandle> stream,
               std::span<const Access> accesses);
  void note_blocked_host(const Stack& stack, std::chrono::nanoseconds time);

  // Lets the holds go whose time is up, and counts those that have ended. They are removed only if
  // nobody has one in hand.
  void update(bool may_remove);
  void let_all_go();
  // What has been counted since the last call.
  std::vector<Provocation> take_news();

 private:
  struct Tally {
    Clock::duration time_lost{};
    Clock::time_point last_expiry;
  };

  void expire(Attempt& attempt, Clock::time_point now);
  void count(Attempt& attempt);

  std::vector<Provocation> races_;  // with the counts that are news
  std::vector<Tally> tallies_;
  std::list<Attempt> open_;
  bool has_news_ = true;
};

}  // namespace streamsan::cuda
