#pragma once

#include "analysis/ranks/schedule.h"

namespace streamsan {

// How far a schedule can run under some rules. What is left over waits for something.
class Simulation {
 public:
  enum class Rules : std::uint8_t {
    // Only what NCCL promises: no send is buffered, and collectives start in the order of their
    // calls.
    promised,
    // What it does in practice.
    actual,
    // The same, and a rank is taken to make a missing call unless it provably never will.
    hopeful,
  };

  // Why the channel's next operation cannot end.
  struct Obstacle {
    std::uint32_t side = 0;
    bool is_missing = false;                  // the side has not made its call
    const Schedule::Channel* next = nullptr;  // what the side waits for, if that is a channel
  };

  Simulation(const Schedule& schedule, Rules rules) : schedule_(&schedule), rules_(rules) {}
  // Goes on from where `start` is.
  Simulation(const Simulation& start, Rules rules) : Simulation(start) { rules_ = rules; }

  // `may_end` has the last word on each operation.
  template <class MayEnd>
  void run(MayEnd&& may_end) {
    for (bool has_moved = true; has_moved;) {
      has_moved = false;
      for (const Schedule::Channel& channel : schedule_->channels) {
        while (send_early(channel)) has_moved = true;
        while (is_pending(channel) && !obstacle_of(channel) && may_end(channel, ended(channel))) {
          force(channel);
          has_moved = true;
        }
      }
    }
  }
  // Ends the channel's next operation, whatever it waits for.
  void force(const Schedule::Channel& channel);

  // How many of the channel's operations have ended.
  [[nodiscard]] std::uint64_t ended(const Schedule::Channel& channel) const {
    return channel.index < cursors_.size() ? cursors_[channel.index].ended : 0;
  }
  [[nodiscard]] bool has_ended(const Schedule::Place& place) const;
  [[nodiscard]] bool is_pending(const Schedule::Channel& channel) const {
    return !channel.communicator->is_dropped && ended(channel) < channel.called;
  }
  // Of a pending channel.
  [[nodiscard]] std::optional<Obstacle> obstacle_of(const Schedule::Channel& channel) const;
  [[nodiscard]] std::optional<Obstacle> obstacle_of(const Schedule::Channel& channel,
                                                    std::uint32_t side) const;

  // Whether the process can still make a call.
  [[nodiscard]] bool may_go_on(const Schedule::Host& host) const {
    Visited visited;
    return may_go_on(host, visited);
  }
  // The process that is the side's, or must become it. Null if that is not known.
  [[nodiscard]] const Schedule::Host* host_of(const Schedule::Channel& channel,
                                              std::uint32_t side) const;

 private:
  struct Cursor {
    std::uint64_t ended = 0;
    std::uint64_t sent = 0;
  };
  using Visited = std::vector<const Schedule::Host*>;

  Cursor& cursor_of(const Schedule::Channel& channel);
  bool send_early(const Schedule::Channel& channel);
  [[nodiscard]] const Schedule::Place* first_pending(const Schedule::Places& places) const;
  [[nodiscard]] bool may_call(const Schedule::Channel& channel, std::uint32_t side) const;
  [[nodiscard]] bool may_go_on(const Schedule::Host& host, Visited& visited) const;
  [[nodiscard]] bool may_end(const Schedule::Host& host, const WaitBegan& wait,
                             Visited& visited) const;
  // Whether any rank of the job may go on, but for those that `is_excluded`.
  template <class Predicate>
  [[nodiscard]] bool may_any_go_on(const Job* job, Predicate&& is_excluded, Visited& visited) const;

  const Schedule* schedule_;
  Rules rules_;
  std::vector<Cursor> cursors_;  // by channel
};

}  // namespace streamsan
