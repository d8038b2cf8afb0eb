#include "capture/hand_offs/thread_roles.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "capture/emit.h"

namespace streamsan {
namespace {

using Role = HandOffTracker::Role;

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

void assign_role(ThreadState& thread) {
  if (const auto* ids = running_threads.load())
    can_be_followed |= std::ranges::count(*ids, gettid()) > 0;
  const bool was_followed = thread.hand_offs.role() == Role::followed;
  if (can_be_followed && !stopped_following) {
    thread.hand_offs.take_role(Role::followed);
    emit(thread, HandOffAcquired{hand_off_id(HandOffKind::attach)});
  } else if (is_server()) {
    saw_server = true;
    thread.hand_offs.take_role(Role::server);
    emit(thread, HandOffAcquired{hand_off_id(HandOffKind::serve, number(kNativeFutures))});
  } else {
    thread.hand_offs.take_role(Role::unfollowed);
    if (was_followed) emit(thread, HandOffAcquired{hand_off_id(HandOffKind::detach)});
  }
}

ThreadStart::ThreadStart() noexcept {
  when_active([&](ThreadState& thread) {
    if (stopped_following) return;
    if (!thread.hand_offs.has_role()) assign_role(thread);
    period_ = HandOffTracker::reserve_thread();
    id_ = hand_off_id(HandOffKind::thread_start, ++thread_starts);
    emit(thread, HandOffReleased{id_});
  });
}

void ThreadStart::begin() const noexcept {
  can_be_followed = true;
  if (!is_set(id_)) return;
  if (stopped_following) return cancel();
  when_active([&](ThreadState& thread) {
    thread.hand_offs.take_role(Role::followed);
    emit(thread, HandOffAcquired{id_});
  });
  HandOffTracker::cancel_reservation(period_);
}

void ThreadStart::cancel() const noexcept {
  if (!is_set(id_)) return;
  when_active([&](ThreadState& thread) { emit(thread, HandOffDestroyed{id_}); });
  HandOffTracker::cancel_reservation(period_);
}

void enter_pool(ThreadState& thread, HandOffId pool) {
  if (!thread.hand_offs.has_role()) assign_role(thread);
  if (thread.hand_offs.is_in_pool()) return;
  thread.hand_offs.set_in_pool(true);
  emit(thread, HandOffAcquired{hand_off_id(HandOffKind::enter_pool, number(pool))});
}

void leave_pool(ThreadState& thread) {
  if (!thread.hand_offs.has_role() || !thread.hand_offs.is_in_pool()) return;
  thread.hand_offs.set_in_pool(false);
  emit(thread, HandOffAcquired{hand_off_id(HandOffKind::leave_pool)});
}

}  // namespace streamsan
