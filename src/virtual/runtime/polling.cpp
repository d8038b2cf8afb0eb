#include "virtual/runtime/polling.h"

#include "base/hash_map.h"
#include "capture/emit.h"
#include "capture/stacks/stacks.h"
#include "session/session.h"

namespace streamsan::virtual_gpu {
namespace {

constexpr int kPollsToComplete = 8;
constexpr int kPollsOfOneLine = 32;

std::atomic<std::uint64_t> records{0};

// A queue of events is polled only at its head, so it must complete at one go or grow for ever.
bool completes_all(std::atomic<std::uint64_t>& complete, std::uint64_t ordinal, bool is_enough) {
  if (ordinal > complete && is_enough) complete = records.load();
  return ordinal <= complete;
}

struct LibraryPolls {
  bool is_complete(std::uint64_t ordinal) {
    return ordinal <= complete || completes_all(complete, ordinal, ++polls % kPollsToComplete == 0);
  }

  std::atomic<std::uint64_t> complete{0};
  std::atomic<int> polls{0};
};

// A watchdog polls by the clock, which must not decide when an allocator reuses a block.
LibraryPolls allocator_polls;
LibraryPolls watchdog_polls;

// A loop may record its event again at each step, or make a new one.
bool is_complete_for_program(std::atomic<int>& polls, std::uint64_t ordinal) {
  constexpr std::size_t kLinesKept = 1 << 12;
  static std::atomic<std::uint64_t> complete{0};
  thread_local HashMap<std::uint64_t, int> failures_by_line;
  if (failures_by_line.size() > kLinesKept) failures_by_line.clear();
  int& failures = failures_by_line[stack_fingerprint(this_thread())];
  if (completes_all(complete, ordinal, failures + 1 == kPollsOfOneLine) ||
      ++polls % kPollsToComplete == 0) {
    failures = 0;
    return true;
  }
  ++failures;
  return false;
}

// The device keeps no order of its own, since all its work is done at once.
bool has_host_waited(const SyncBegan& sync) {
  bool has_waited = true;
  with_session([&](Session& session) { has_waited = session.detector().is_needless(sync); });
  return has_waited;
}

}  // namespace

std::uint64_t next_record() { return ++records; }

cudaError_t poll(const driver::Awaited& awaited, std::atomic<int>& polls, std::uint64_t ordinal,
                 const Tickets& tickets) {
  bool complete = true;
  bool is_watchdog = false;
  when_active([&](ThreadState& thread) {
    if (has_host_waited(driver::sync_for(awaited, thread))) return;
    is_watchdog = driver::is_watchdog(thread);
    complete = driver::is_librarys_query(awaited, thread)
                   ? (is_watchdog ? watchdog_polls : allocator_polls).is_complete(ordinal)
                   : is_complete_for_program(polls, ordinal);
  });
  // With a little patience, the answer seldom depends on how fast other ranks are.
  complete = complete && wait_for(tickets, is_watchdog ? Patience::none : Patience::brief);
  if (complete) driver::query_succeeded(awaited);
  return complete ? cudaSuccess : cudaErrorNotReady;
}

}  // namespace streamsan::virtual_gpu
