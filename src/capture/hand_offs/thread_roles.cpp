#include "capture/hand_offs/thread_roles.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "capture/emit.h"

namespace streamsan {
namespace {

std::atomic<const std::vector<std::uint64_t>*> running_threads{nullptr};
std::atomic<const char*> server_name{nullptr};
std::atomic<bool> saw_server{false};
std::atomic<bool> stopped_following{false};
std::atomic<std::uint64_t> thread_starts{0};
thread_local bool can_be_followed = false;  // it outlasts a session, and a fork

bool is_server() {
  const char* wanted = server_name;
  std::array<char, 16> name{};
  return wanted != nullptr && pthread_getname_np(pthread_self(), name.data(), name.size()) == 0 &&
         std::strcmp(name.data(), wanted) == 0;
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

void set_server_name(const char* name) { server_name = name; }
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
