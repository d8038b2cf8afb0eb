#pragma once

// The little that one process must tell about itself, so that several can be checked together. Its
// work becomes a graph of tasks: only what other processes take part in, and the order among that.

#include "events/events.h"

namespace streamsan {

// Both are numbered from 1 in each process.
enum class SiteId : std::uint32_t {};
enum class TaskId : std::uint64_t {};

struct SiteDefined {
  std::string op;
  std::string stream_name;
  std::string stream_phrase;
  Stack stack;
  Stack origin_stack;
};

struct TaskQueued {
  TaskId task{};
  StreamId stream{};          // none for the host's
  std::vector<TaskId> after;  // without those that the host has seen end
  std::uint64_t time = 0;     // zero until the process shares memory or events
};

// These say what a task does. The calls of one task run side by side.
struct CollectiveCalled {
  TaskId task{};
  CommunicatorId communicator{};
  std::uint32_t rank = 0;
  CollectiveSpec spec;
  std::uint64_t sequence = 0;  // among the rank's collectives, or its messages to or from the peer
  SiteId site{};
  ThreadId thread{};
};
struct SharedMemoryAccessed {
  TaskId task{};
  SharedId memory{};
  Access access;  // its addresses count from the memory's start
  std::string tensor;
  SiteId site{};
};
struct SharedEventUsed {
  TaskId task{};
  SharedId event{};
  bool is_record = false;  // or else a wait
};

struct MemoryOpened {
  SharedId memory{};
  SiteId site{};
};
// The process orders work in a way that may reach other processes, and that is not followed.
struct SignalsUsed {};

struct CommunicatorJoined {
  CommunicatorId communicator{};
  std::uint32_t rank = 0;
  std::uint32_t size = 0;
  ProcessGroupId group{};
};
struct CommunicatorLeft {
  CommunicatorId communicator{};
  std::uint32_t rank = 0;
  bool is_aborted = false;
  SiteId site{};
};

// The thread blocks until the tasks end, or until the group's first rank has called NCCL. A second
// one for the same thread adds to the first.
struct WaitBegan {
  ThreadId thread{};
  std::vector<TaskId> tasks;
  ProcessGroupId group{};
  SiteId site{};                        // of the wait for a group
  std::vector<ThreadId> other_callers;  // the living threads that have called collectives too
  bool has_other_threads = false;
};
struct WaitEnded {
  ThreadId thread{};
  bool succeeded = false;
  std::vector<TaskId> finished;
  std::uint64_t time = 0;
};

// Steps last only for one run, so their format may change freely.
using Step =
    std::variant<ProcessDescribed, JobJoined, ProcessEnded, ThreadEnded, SiteDefined, TaskQueued,
                 CollectiveCalled, SharedMemoryAccessed, SharedEventUsed, MemoryOpened, SignalsUsed,
                 CommunicatorJoined, CommunicatorLeft, WaitBegan, WaitEnded>;

}  // namespace streamsan
