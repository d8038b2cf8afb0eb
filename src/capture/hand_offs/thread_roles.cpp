#include "capture/hand_offs/thread_roles.h"

#include <unistd.h>
#include <unwind.h>

#include <algorithm>

#include "capture/emit.h"

namespace streamsan {
namespace {

std::atomic<const std::vector<std::uint64_t>*> running_threads{nullptr};
std::atomic<const void*> server_loop{nullptr};
std::atomic<bool> saw_server{false};
std::atomic<bool> stopped_following{false};
std::atomic<std::uint64_t> thread_starts{0};
thread_local bool can_be_followed = false;  // it outlasts a session, and a fork

bool is_server() {
  if (server_loop == nullptr) return false;
  bool is_in_loop = false;
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* found) {
        if (_Unwind_GetRegionStart(frame) != reinterpret_cast<std::uintptr_t>(server_loop.load()))
          return _URC_NO_REASON;
        *static_cast<bool*>(found) = true;
        return _URC_NORMAL_STOP;
      },
      &is_in_loop);
  return is_in_loop;
}

void take_role(ThreadState& thread, const RoleTaken& event) {
  thread.hand_offs.take_role(event.role);
  emit(thread, event);
}

}  // namespace

void follow_running_threads(std::vector<std::uint64_t> ids) {
  if (running_threads != nullptr) return;
  can_be_followed = std::ranges::count(ids, gettid()) > 0;
  running_threads = new std::vector(std::move(ids));
  HandOffTracker::begin_period();
}

void set_server_loop(const void* function) { server_loop = function; }
bool has_servers() { return saw_server; }

void stop_following_threads() {
  if (!stopped_following.exchange(true)) HandOffTracker::begin_period();
}

void detail::assign_role(ThreadState& thread) {
  if (const auto* ids = running_threads.load())
    can_be_followed |= std::ranges::count(*ids, gettid()) > 0;
  if (can_be_followed && !stopped_following) {
    take_role(thread, {ThreadRole::followed});
  } else if (is_server()) {
    saw_server = true;
    take_role(thread, {.role = ThreadRole::server, .results = kNativeFutures});
  } else if (thread.hand_offs.role() == ThreadRole::followed) {
    take_role(thread, {ThreadRole::unfollowed});
  } else {
    thread.hand_offs.take_role(ThreadRole::unfollowed);  // as the analysis assumes
  }
}

ThreadStart::ThreadStart() noexcept {
  when_active([&](ThreadState& thread) {
    if (stopped_following) return;
    ensure_role(thread);
    period_ = HandOffTracker::reserve_thread();
    id_ = ThreadStartId{++thread_starts};
    emit(thread, ThreadRequested{id_});
  });
}

void ThreadStart::begin() const noexcept {
  can_be_followed = true;
  if (!is_set(id_)) return;
  if (stopped_following) return cancel();
  when_active([&](ThreadState& thread) { take_role(thread, {ThreadRole::followed, id_}); });
  HandOffTracker::cancel_reservation(period_);
}

void ThreadStart::cancel() const noexcept {
  if (!is_set(id_)) return;
  when_active([&](ThreadState& thread) { emit(thread, ThreadRequestCancelled{id_}); });
  HandOffTracker::cancel_reservation(period_);
}

void enter_pool(ThreadState& thread, HandOffId pool) {
  ensure_role(thread);
  if (thread.hand_offs.is_in_pool()) return;
  thread.hand_offs.set_in_pool(true);
  emit(thread, PoolChanged{pool});
}

void leave_pool(ThreadState& thread) {
  if (!thread.hand_offs.has_role() || !thread.hand_offs.is_in_pool()) return;
  thread.hand_offs.set_in_pool(false);
  emit(thread, PoolChanged{});
}

}  // namespace streamsan
