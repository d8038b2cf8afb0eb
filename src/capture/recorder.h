#pragma once

// The process's one recorder. Its lock puts the events of all threads into one order.

#include <atomic>
#include <memory>
#include <mutex>

#include "capture/handles.h"
#include "capture/host_guard/host_guard.h"
#include "capture/memory_map.h"
#include "capture/probe.h"
#include "capture/stacks/interner.h"
#include "capture/thread_state.h"
#include "session/session.h"

namespace streamsan {

struct Recorder {
  template <class Concrete>
  void emit(const Concrete& event) {
    if constexpr (kIsOneOf<Concrete, Launched, GraphLaunched, HostAccessed, HostBlocked, OpBegan,
                           OpEnded>) {
      if (session->options().timeline) read_clock();
    }
    session->emit(event);
  }
  // Forgets what the last session knew, and tells the new one all definitions.
  void begin_session();
  void emit_new_definitions();
  NameId name(const std::string& name, const std::string& schema = {});

  // The stream's id. A stream that is new to us is announced first, which may release the lock for
  // a moment, so resolve streams before anything else.
  StreamId stream(StreamHandle handle, const ThreadState& thread) {
    const StreamId id = handles.find_stream(handle, thread.id, thread.context.id);
    return is_set(id) ? id : discover_stream(handle, thread);
  }
  StreamId add_stream(StreamHandle handle, StreamKind kind, ThreadId thread, Context context);
  // May likewise release the lock.
  MemoryKind memory_kind(Address address);
  void add_mapping(const Mapping& mapping);
  void end_sync(const SyncEnded& event);
  void lift_ended_guards();

  std::mutex mutex;
  std::atomic<bool> active{false};
  std::atomic<int> sync_listeners{0};  // the threads with a sync mode, and the process
  std::unique_ptr<Session> session;
  Probe* probe = nullptr;
  std::atomic<bool> framework_attached{false};
  std::atomic<bool> began_late{false};  // so there is memory that the driver never announced
  std::atomic<Handle (*)(DeviceIndex)> current_stream{nullptr};  // the framework's
  std::atomic<bool (*)()> is_inside_nccl_group{nullptr};
  std::atomic<bool (*)()> allocates_uncached{nullptr};
  std::atomic<void (*)(Handle, const std::string&)> on_stream_named{nullptr};
  Interner interner;
  std::map<std::pair<Handle, DeviceIndex>, StreamDescribed> descriptions;  // outlive a session

  // The rest starts afresh with each session.
  Handles handles;
  MemoryMap memory;
  HashMap<Address, bool> unmapped_words;  // kernel arguments that the driver said are no pointers
  HostGuard host_guard;
  DeviceIndex device_count = 0;  // up to the highest that has a stream
  std::size_t definitions_emitted = 0;
  std::uint64_t order_version = 1;  // changes whenever two launches on a stream can be told apart

 private:
  void read_clock();
  StreamId discover_stream(StreamHandle handle, const ThreadState& thread);
  template <class Question>
  auto ask_probe(Question&& question);
};

Recorder& the_recorder() noexcept;
void count_dropped_event() noexcept;

// Runs `action(thread)` without the lock if a session is active. Nothing that it throws reaches the
// program.
template <class Action>
void when_active(Action&& action) noexcept {
  try {
    if (!the_recorder().active.load(std::memory_order_relaxed)) return;
    ThreadState& thread = this_thread();
    if (!thread.inside_recorder) action(thread);
  } catch (...) {
    count_dropped_event();
  }
}

// The same, and also without a session while a sync mode is set.
template <class Action>
void when_watching_syncs(Action&& action) noexcept {
  try {
    const Recorder& recorder = the_recorder();
    if (!recorder.active.load(std::memory_order_relaxed) &&
        recorder.sync_listeners.load(std::memory_order_relaxed) == 0) {
      return;
    }
    ThreadState& thread = this_thread();
    if (!thread.inside_recorder) action(thread);
  } catch (...) {
    count_dropped_event();
  }
}

// Holds the lock, and keeps out the callbacks that our own work could cause on this thread.
class RecorderLock {
 public:
  explicit RecorderLock(ThreadState& thread) : thread_(thread), lock_(the_recorder().mutex) {
    thread_.inside_recorder = true;
  }
  RecorderLock(const RecorderLock&) = delete;
  RecorderLock& operator=(const RecorderLock&) = delete;
  ~RecorderLock() { thread_.inside_recorder = false; }

 private:
  ThreadState& thread_;
  std::lock_guard<std::mutex> lock_;
};

template <class Action>
void locked(ThreadState& thread, Action&& action) {
  const RecorderLock lock(thread);
  Recorder& recorder = the_recorder();
  if (recorder.session) action(recorder);
}

// Runs `action(recorder, thread)` under the lock if a session is active.
template <class Action>
void with_recorder(Action&& action) noexcept {
  when_active([&](ThreadState& thread) {
    locked(thread, [&](Recorder& recorder) { action(recorder, thread); });
  });
}

}  // namespace streamsan
