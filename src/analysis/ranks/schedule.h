#pragma once

#include <memory>
#include <set>

#include "analysis/ranks/processes.h"
#include "base/hash_map.h"

namespace streamsan {

// The calls that all ranks have made, lined up as NCCL pairs them, and what each waits for.
struct Schedule {
  struct Channel;

  // The `sequence`th operation of a channel.
  struct Place {
    Channel* channel = nullptr;
    std::uint64_t sequence = 0;
    bool is_send = false;  // only the sender's part, which may end before the receiver's
  };
  using Places = std::vector<Place>;

  struct Call {
    [[nodiscard]] bool matches(const Call& other) const {
      return spec.matches(other.spec) && is_barrier == other.is_barrier;
    }

    CollectiveSpec spec;
    SiteId site{};
    std::shared_ptr<const Places> after;
    Place called_after;       // its thread's previous collective, if there is one
    bool is_barrier = false;  // which PyTorch makes of an all-reduce
  };

  struct Member {
    const Process* process = nullptr;
    bool has_left = false;
    bool has_aborted = false;
    SiteId left_at{};
    SiteId last_call{};
  };
  struct Communicator {
    CommunicatorId id{};
    std::uint32_t size = 0;
    std::map<std::uint32_t, Member> members;  // by rank
    const Job* job = nullptr;                 // of its first member
    ProcessGroupId group{};
    bool is_dropped = false;  // nothing more is to be learnt from it
    bool is_partial = false;  // its other ranks are taken to be on other machines
    std::map<std::pair<std::uint32_t, std::uint32_t>, Channel*> channels;
  };

  // One rank's calls on a channel, without those that are done with.
  struct Calls {
    // Null if the call has not been made.
    [[nodiscard]] const Call* find(std::uint64_t sequence) const {
      return sequence >= first && sequence - first < calls.size() ? &calls[sequence - first]
                                                                  : nullptr;
    }

    std::uint64_t first = 0;
    std::deque<Call> calls;
  };
  // Operations that run in turn: a communicator's collectives, or one rank's messages to another.
  struct Channel {
    [[nodiscard]] std::uint32_t side_count() const { return is_messages ? 2 : communicator->size; }
    // Of messages, side 0 sends and side 1 receives. Of collectives, a side is a rank.
    [[nodiscard]] std::uint32_t rank_of(std::uint32_t side) const {
      return !is_messages ? side : side == 0 ? sender : receiver;
    }
    // Null for a rank that has not been seen.
    [[nodiscard]] const Member* member_of(std::uint32_t side) const;
    [[nodiscard]] const Call* find(std::uint32_t side, std::uint64_t sequence) const;

    Communicator* communicator = nullptr;
    std::size_t index = 0;
    bool is_messages = false;
    std::uint32_t sender = 0;
    std::uint32_t receiver = 0;
    std::map<std::uint32_t, Calls> sides;
    std::uint64_t called = 0;  // by the side that is furthest ahead
  };

  struct Host {
    [[nodiscard]] Places awaited_by(const WaitBegan& wait) const;

    const Process* process = nullptr;
    std::map<ThreadId, WaitBegan> waits;
    // One of its waits failed. What it did next, such as raising, says nothing of what went wrong.
    bool is_frozen = false;
    HashMap<TaskId, std::shared_ptr<Places>> tasks;  // where each ends
    HashMap<TaskId, std::shared_ptr<const Places>> starts;
    HashMap<ThreadId, Place> last_collectives;
  };

  void handle(const Process& process, const Step& step);

  std::map<CommunicatorId, Communicator> communicators;
  std::deque<Channel> channels;
  std::map<std::size_t, Host> hosts;  // by process

 private:
  void apply(Host& host, const CommunicatorJoined& step);
  void apply(Host& host, const CommunicatorLeft& step);
  void apply(Host& host, const CollectiveCalled& step);
  static void apply(Host& host, const TaskQueued& step);
  static void apply(Host& host, const WaitBegan& step);
  static void apply(Host& host, const WaitEnded& step);
  static void apply(Host& host, const ThreadEnded& step);
  Channel& channel_of(Communicator& communicator, const CollectiveCalled& step);
};

}  // namespace streamsan
