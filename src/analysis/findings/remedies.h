#pragma once

// Tells from a race's lines and memory which kinds of fix can end it, and which later races such a
// fix would end too.

#include <array>
#include <deque>
#include <map>

#include "analysis/findings/finding.h"
#include "analysis/races/conflict.h"

namespace streamsan {

// Which fixes end a race.
struct Proof {
  bool wait = false;           // placed before the later access's line
  bool record_stream = false;  // placed before the free
};

class Remedies {
 public:
  explicit Remedies(const Symbols& symbols) : symbols_(symbols) {}

  // For every launch.
  void note_work(StackId stack, std::uint64_t sequence) {
    if (recent_[turns_ % recent_.size()].first != stack)
      recent_[++turns_ % recent_.size()] = {stack, sequence};
  }

  [[nodiscard]] Proof prove(const Race& race) const;
  // Takes the fixes as made, from here on, at this occurrence of the finding's race. The wait goes
  // before the later access, unless `wait_after` names a line of the earlier one.
  void apply(std::size_t finding, const Race& race, Proof proof, const Frame* wait_after = nullptr);

  struct Cure {
    std::size_t finding = 0;
    Remedy::Action action = Remedy::Action::wait;
  };
  // The first finding whose fix would have ended this race too.
  [[nodiscard]] std::optional<Cure> cure_of(const Race& race) const;

 private:
  struct Wait {
    std::uint64_t ordering = 0;
    std::optional<Epoch> before;  // the launch that waits; none for the host
    VectorClock covers;
    std::uint64_t earlier_access = 0;  // its place among all events
  };
  // A tensor, by where it is allocated and freed, and the stream that it is recorded on.
  using Guard = std::tuple<StackId, StackId, StreamId>;
  struct Applied {
    bool certain = false;
    std::deque<Wait> waits;
    std::optional<Frame> wait_after;
    std::optional<Guard> guard;
  };

  static Guard guard_for(const Race& race);
  [[nodiscard]] bool line_began_after_earlier(const Race& race) const;

  const Symbols& symbols_;
  std::array<std::pair<StackId, std::uint64_t>, 64> recent_{};  // where the launches' stack changed
  std::size_t turns_ = 0;
  std::map<std::size_t, Applied> applied_;
};

}  // namespace streamsan
