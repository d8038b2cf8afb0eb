#include "capture/recorder.h"

#include "base/clock.h"
#include "base/error.h"
#include "capture/host_guard/pages.h"

namespace streamsan {

// Never destroyed: the program's threads and static destructors can outlive ours.
// NOLINTNEXTLINE(bugprone-exception-escape): its tables start empty
Recorder& the_recorder() noexcept {
  static auto* const kRecorder = new Recorder;  // NOLINT(bugprone-unhandled-exception-at-new)
  return *kRecorder;
}

void count_dropped_event() noexcept {
  try {
    locked(this_thread(), [](Recorder& recorder) { recorder.emit(GapNoted{Gap::dropped_event}); });
  } catch (...) {
    write_to_stderr("streamsan: an event was lost\n");
  }
}

void Recorder::read_clock() {
  const ThreadState& thread = this_thread();
  const std::uint64_t now = nanoseconds_now();
  const bool has_call = thread.call_began != 0 && thread.call_began < now;
  session->emit(
      ClockRead{thread.id, now, thread.correlation, has_call ? now - thread.call_began : 0});
}

void Recorder::begin_session() {
  handles = {};
  memory = {};
  unmapped_words.clear();
  host_guard.unwatch({0, Footprint::kAddressLimit});
  device_count = 0;
  definitions_emitted = 0;
  ++order_version;
  emit_new_definitions();
}

void Recorder::emit_new_definitions() {
  if (!session) return;
  const std::vector<Event>& definitions = interner.definitions();
  while (definitions_emitted < definitions.size()) emit(definitions[definitions_emitted++]);
}

NameId Recorder::name(const std::string& name, const std::string& schema) {
  const NameId id = interner.name(name, schema);
  emit_new_definitions();
  return id;
}

template <class Question>
auto Recorder::ask_probe(Question&& question) {
  Probe* asked = probe;
  mutex.unlock();
  const auto answer = [&]() noexcept { return question(*asked); }();
  mutex.lock();
  if (!session) throw Error("the session ended meanwhile");
  return answer;
}

StreamId Recorder::discover_stream(StreamHandle handle, const ThreadState& thread) {
  if (handle.handle <= kPerThreadStream) {
    const bool per_thread = handle.handle == kPerThreadStream;
    return add_stream(handle, per_thread ? StreamKind::per_thread : StreamKind::legacy, thread.id,
                      thread.context);
  }
  Probe::StreamFacts facts{.device = handle.device};
  if (probe != nullptr) facts = ask_probe([&](Probe& driver) { return driver.stream(handle); });
  const StreamId raced = handles.find_stream(handle, thread.id, thread.context.id);
  return is_set(raced)
             ? raced
             : add_stream({handle.handle, facts.device}, facts.kind, thread.id, thread.context);
}

StreamId Recorder::add_stream(StreamHandle handle, StreamKind kind, ThreadId thread,
                              Context context) {
  session->note_cuda_use();
  const StreamId id = handles.add_stream(handle, thread, context.id);
  device_count = std::max(device_count, handle.device + 1);
  emit(StreamCreated{id, handle.device, kind, context});
  const auto described = descriptions.find({handle.handle, handle.device});
  if (described != descriptions.end()) {
    described->second.stream = id;
    emit(described->second);
  }
  return id;
}

MemoryKind Recorder::memory_kind(Address address) {
  if (const Mapping* known = memory.find(address)) return known->kind;
  if (probe == nullptr) return MemoryKind::pageable;
  const Mapping mapping = ask_probe([&](Probe& driver) { return driver.memory(address); });
  if (mapping.kind != MemoryKind::pageable && !mapping.range.empty()) add_mapping(mapping);
  if (mapping.is_managed) emit(GapNoted{Gap::managed_memory});
  return mapping.kind;
}

void Recorder::add_mapping(const Mapping& mapping) {
  memory.add(mapping);
  if (mapping.kind == MemoryKind::pinned) note_pinned(mapping.range);
}

void Recorder::end_sync(const SyncEnded& event) {
  ThreadState& thread = this_thread();
  ++thread.syncs;
  thread.launches_before_last_sync = thread.launches;
  emit(event);
  lift_ended_guards();
}

void Recorder::lift_ended_guards() {
  host_guard.lift_if(
      [&](const HostGuard::Span& span) { return session->analysis().may_be_past(span.work); });
}

}  // namespace streamsan
