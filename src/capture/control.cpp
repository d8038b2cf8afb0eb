#include "capture/control.h"

#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <ranges>

#include "capture/emit.h"
#include "capture/host_guard/pinned_guards.h"
#include "capture/probe.h"
#include "capture/stacks/interner.h"
#include "capture/sync_mode/sync_suppressions.h"
#include "capture/tables/communicator_table.h"
#include "capture/tables/event_table.h"
#include "capture/tables/graph_table.h"
#include "capture/tables/memory_table.h"
#include "capture/tables/stream_table.h"
#include "session/session.h"

namespace streamsan {
namespace {

constexpr unsigned kSwitchesOfSession = ~unsigned{Switches::sync_mode};

TableLock starting;
std::atomic<bool> is_ending{false};
std::atomic<bool> has_failed{false};
std::atomic<void (*)()> finish_work{nullptr};

unsigned switches_for(const Options& options) {
  const auto when = [](bool is_on, unsigned which) { return is_on ? which : 0; };
  return Switches::session | when(options.timeline, Switches::timeline) |
         when(options.virtual_devices == 0, Switches::real_times) |
         when(options.guards, Switches::guards) | when(options.guard_host, Switches::guard_all);
}

std::unique_ptr<Session> make_session(const Options& options) try {
  return std::make_unique<Session>(options, &pinned_guards());
} catch (const Error& error) {
  Journal(options.run_directory)
      .conclude({.coverage = {.failures = 1},
                 .problems = {std::string("a process was not checked: ") + error.what()}});
  throw;
}

void begin(const Options& options) {
  std::unique_ptr<Session> session = make_session(options);
  set_sync_suppressions(session->detector().log().suppressions());
  HandOffTracker::begin_period();
  stream_table().reset();
  event_table().reset();
  communicator_table().reset();
  graph_table().reset();
  memory_table().reset();
  pinned_guards().forget({0, Footprint::kAddressLimit});
  interner().with_definitions([&](const std::vector<Event>& definitions) {
    live_channel().with_session([&](std::unique_ptr<Session>& slot) {
      STREAMSAN_ASSERT(!slot);
      slot = std::move(session);
      for (const Event& definition : definitions) slot->handle({this_thread().id()}, definition);
      switches.turn_on(switches_for(options));
    });
  });
}

// The order of all locks. A thread that holds one of the first may wait for the channel, whose
// consumer may wait for one of the last.
auto locks_before_channel() {
  return std::array{&starting, &interner().lock_for_fork(), &stream_table().lock_for_fork()};
}
auto locks_after_channel() {
  return std::array{&pinned_guards().lock_for_fork(),      &memory_table().lock_for_fork(),
                    &event_table().lock_for_fork(),        &graph_table().lock_for_fork(),
                    &communicator_table().lock_for_fork(), &sync_suppressions_lock()};
}

void lock_all() {
  for (TableLock* lock : locks_before_channel()) lock->lock();
  live_channel().pause();
  for (TableLock* lock : locks_after_channel()) lock->lock();
}

void unlock_tables() {
  for (TableLock* lock : locks_after_channel()) lock->unlock();
  for (TableLock* lock : locks_before_channel()) lock->unlock();
}

void continue_in_parent() {
  unlock_tables();
  const ThreadState::Busy busy(this_thread());
  live_channel().resume();
}

// CUDA does not survive a fork, so a child can launch work only if its parent never has.
void continue_in_child() {
  unlock_tables();
  finish_work = nullptr;
  switches.turn_off(kSwitchesOfSession);
  const Session* parents = live_channel().resume_in_child();
  pinned_guards().lift_all();
  if (parents == nullptr || parents->saw_cuda()) return;
  try {
    begin(parents->options());
  } catch (const std::exception& error) {
    write_to_stderr(std::string("streamsan: a child is not checked: ") + error.what() + "\n");
  }
}

void end_thread() {
  when_active([](ThreadState& thread) {
    stream_table().remove_per_thread_streams(thread);
    emit(thread, ThreadEnded{thread.id()});
  });
}

void install_process_handlers() {
  pthread_atfork(&lock_all, &continue_in_parent, &continue_in_child);
  on_thread_end(&end_thread);
  on_exit(
      [](int status, void*) {
        const int verdict = conclude_at_exit(status);
        if (verdict == status) return;
        std::fflush(nullptr);
        _exit(verdict);
      },
      nullptr);
}

void flush_probe() {
  bool is_open = false;
  with_session([&](Session& session) { is_open = session.saw_cuda() && !session.is_concluded(); });
  Probe* probe = is_open ? current_probe() : nullptr;
  if (probe == nullptr) return;
  probe->catch_up();
  probe->flush();
}

// At exit, and from Python's atexit, nothing may be thrown.
void conclude(const std::function<bool(const Session&)>& should_end) noexcept try {
  flush_probe();
  with_session_slot([&](std::unique_ptr<Session>& session) {
    if (!session) return;
    pinned_guards().lift_all();
    session->conclude();
    if (!should_end(*session)) return;
    switches.turn_off(kSwitchesOfSession);
    session.reset();
  });
} catch (const std::exception& error) {
  write_to_stderr(std::string("streamsan: the results could not be concluded: ") + error.what() +
                  "\n");
}

}  // namespace

bool start_session(const Options& options) {
  static std::once_flag once;
  std::call_once(once, &install_process_handlers);
  const std::lock_guard lock(starting);
  if (session_is_active()) return false;
  begin(options);
  return true;
}

void end_session() {
  conclude([](const Session&) { return true; });
}

void note_program_end(bool is_failure) {
  if (Probe* probe = is_ending.exchange(true) ? nullptr : current_probe()) probe->catch_up();
  if (is_failure) has_failed = true;
  when_active([](ThreadState& thread) { emit(thread, ProcessEnded{has_failed}); });
}

bool program_is_ending() { return is_ending; }

void finish_before_exit(void (*finish)()) { finish_work = finish; }

int conclude_at_exit(int status) {
  note_program_end(status != 0);
  if (auto* finish = finish_work.exchange(nullptr); finish != nullptr && !has_failed) finish();
  conclude([&](const Session& session) {
    if (status == 0 && session.journal().hides_failure()) status = kFindingExitStatus;
    return !session.journal().is_kept();
  });
  return status;
}

bool session_is_active() { return switches.any(Switches::session); }

Options current_options() {
  Options options;
  with_session([&](Session& session) { options = session.options(); });
  return options;
}

void set_childrens_directory(const std::string& directory) {
  with_session([&](Session& session) { session.set_childrens_directory(directory); });
}

}  // namespace streamsan
