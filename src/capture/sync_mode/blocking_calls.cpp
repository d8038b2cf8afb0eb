#include "capture/sync_mode/blocking_calls.h"

#include "analysis/findings/diagnosis.h"
#include "base/clock.h"
#include "capture/recorder.h"
#include "capture/stacks/stacks.h"
#include "capture/sync_mode/sync_modes.h"

namespace streamsan {
namespace {

// The outermost op that the user would know the sync by. A custom op only if there is no other.
const OpScope* blocked_op(const ThreadState& thread) {
  const auto builtin = std::ranges::find_if(
      thread.ops, [](const OpScope& op) { return op.is_builtin && !op.is_wrapper; });
  if (builtin != thread.ops.end()) return &*builtin;
  const bool in_op =
      !thread.ops.empty() && thread.ops.back().described != Described::by_declaration;
  return in_op ? &thread.ops.back() : nullptr;
}

std::string name_of(NameId op, ThreadState& thread) {
  const RecorderLock lock(thread);
  return the_recorder().interner.text_of(op);
}

// The same for the driver calls of one op, or else of one Python instruction.
std::uint64_t call_key(ThreadState& thread) {
  const OpScope* op = blocked_op(thread);
  return op != nullptr && op->is_builtin ? number(op->call)
                                         : mix(stack_fingerprint(thread), thread.calls);
}

bool is_asked_for(ThreadState& thread) {
  const OpScope* op = blocked_op(thread);
  if (op != nullptr && op->is_builtin) return false;
  const Stack frames = current_frames(thread);
  if (!frames.empty() && frames[0].function == "synchronize") return true;
  if (op != nullptr) return name_of(op->name, thread) == "streamsan::synchronize";
  return frames.empty() || !frames[0].internal || !frames[0].file.ends_with(".py");
}

MemoryKind kind_of(Address address, ThreadState& thread) {
  const RecorderLock lock(thread);
  Recorder& recorder = the_recorder();
  if (recorder.session) return recorder.memory_kind(address);
  Probe* probe = recorder.probe;
  if (probe == nullptr) return MemoryKind::pageable;
  recorder.mutex.unlock();
  const MemoryKind kind = [&]() noexcept { return probe->memory(address).kind; }();
  recorder.mutex.lock();
  return kind;
}

void blocked(ThreadState& thread, Blocker blocker, bool hidden, bool is_copy) {
  BlockingState& state = thread.blocking;
  const OpScope* op = blocked_op(thread);
  const std::uint64_t now = call_key(thread);
  // Outside ops, only a copy tells one turn of a loop from the next.
  const bool continues =
      hidden && state.hidden && now == state.call_key && (op != nullptr || !is_copy);
  state.call_key = now;
  const bool is_librarys_thread = op == nullptr && has_python() && stack_fingerprint(thread) == 0;
  state.hidden = hidden && !is_librarys_thread;
  if (is_librarys_thread) return;

  HostBlocked event{
      .thread = thread.id, .blocker = blocker, .hidden = hidden, .continues = continues};
  if (op != nullptr) event.source.op = op->name;
  const std::uint64_t ended = nanoseconds_now();
  const bool wants_note = !continues && wants_sync_note(thread, hidden);
  bool suppressed = false;
  if (the_recorder().active) {
    event.source.stack = capture_stack(thread);
    event.source.origin_stack = thread.backward.forward;
    locked(thread, [&](Recorder& recorder) {
      const bool is_timed = recorder.session->options().virtual_devices == 0 && state.began != 0;
      if (is_timed) event.nanoseconds = ended - std::min(state.began, ended);
      recorder.emit(event);
      RaceDetector& analysis = recorder.session->analysis();
      suppressed =
          wants_note && analysis.log().suppressions().matches(diagnose(event, analysis.symbols()));
    });
  }
  state.began = 0;
  if (wants_note && !suppressed) post_sync_note(thread, event, name_of(event.source.op, thread));
}

}  // namespace

void note_call_began() noexcept {
  when_watching_syncs([](ThreadState& thread) { thread.blocking.began = nanoseconds_now(); });
}

void note_sync_began(SyncTarget target) noexcept {
  constexpr std::array kByTarget{Blocker::stream_sync, Blocker::event_sync, Blocker::device_sync};
  when_watching_syncs(
      [&](ThreadState& thread) { thread.blocking.sync = kByTarget.at(number(target)); });
  note_call_began();
}

void note_sync_returned() noexcept {
  when_watching_syncs([](ThreadState& thread) {
    BlockingState& state = thread.blocking;
    // That is how PyTorch and CuPy make a blocking copy.
    if (const auto copy = std::exchange(state.copy, {});
        copy && state.copy_call_key == call_key(thread)) {
      blocked(thread, *copy, true, state.copy_is_unreported);
    } else {
      blocked(thread, state.sync, !is_asked_for(thread), false);
    }
  });
}

void note_copy_returned(Address to, Address from, std::uint64_t bytes, bool is_async) noexcept {
  when_watching_syncs([&](ThreadState& thread) {
    const MemoryKind target = kind_of(to, thread);
    const MemoryKind source = kind_of(from, thread);
    if (target == MemoryKind::device && source == MemoryKind::device) return;
    const bool uploads = target == MemoryKind::device;
    const Blocker copy = uploads ? Blocker::upload : Blocker::download;
    const bool blocks = uploads ? source == MemoryKind::pageable && bytes > kLargestStagedUpload
                                : target == MemoryKind::pageable || source != MemoryKind::device;
    BlockingState& state = thread.blocking;
    state.copy = copy;
    state.copy_call_key = call_key(thread);
    state.copy_is_unreported = is_async && !blocks;
    if (!is_async) {
      blocked(thread, copy, true, true);
    } else if (blocks) {
      blocked(thread, uploads ? Blocker::pageable_upload : Blocker::pageable_download, true, true);
    }
  });
}

void note_free_returned() noexcept {
  when_watching_syncs([](ThreadState& thread) { blocked(thread, Blocker::free, true, false); });
}

}  // namespace streamsan
