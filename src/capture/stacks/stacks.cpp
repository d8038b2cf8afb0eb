#include "capture/stacks/stacks.h"

#include <atomic>
#include <optional>

#include "capture/recorder.h"

namespace streamsan {
namespace {

std::array<std::atomic<StackProvider*>, 3> providers{};

Stack read_frames(bool inside_op) {
  Stack frames;
  for (const auto& slot : providers) {
    if (StackProvider* provider = slot.load()) provider->append_frames(inside_op, frames);
  }
  return frames;
}

StackId intern(std::uint64_t fingerprint, bool inside_op, StackId outer) {
  std::optional<StackId> id;
  with_recorder([&](Recorder& recorder, ThreadState&) {
    if (const StackId* known = recorder.interner.find_stack(fingerprint)) id = *known;
  });
  if (id) return *id;
  // Outside the lock: naming native frames takes the dynamic loader's.
  const Stack frames = read_frames(inside_op);
  with_recorder([&](Recorder& recorder, ThreadState&) {
    id = recorder.interner.stack(fingerprint, frames, outer);
    recorder.emit_new_definitions();
  });
  return id.value_or(StackId{});
}

}  // namespace

void set_stack_provider(Language language, StackProvider* provider) {
  providers.at(number(language)) = provider;
}

Stack current_frames(ThreadState& thread) {
  Stack frames = read_frames(!thread.ops.empty());
  const RecorderLock lock(thread);
  for (Frame& frame : frames) {
    frame.internal = the_recorder().interner.is_internal(frame);
    if (!frame.internal) break;
  }
  return frames;
}

std::uint64_t stack_fingerprint(const ThreadState& thread) {
  const bool inside_op = !thread.ops.empty();
  std::uint64_t fingerprint = 0;
  for (const auto& slot : providers) {
    StackProvider* provider = slot.load(std::memory_order_acquire);
    if (provider != nullptr) fingerprint = mix(fingerprint, provider->fingerprint(inside_op));
  }
  return fingerprint;
}

StackId capture_stack(ThreadState& thread) {
  std::uint64_t fingerprint = stack_fingerprint(thread);
  if (fingerprint == 0) return thread.backward.caller;
  fingerprint = mix(fingerprint, number(thread.backward.caller));
  auto& cached = thread.stack_cache[fingerprint % thread.stack_cache.size()];
  if (cached.fingerprint != fingerprint || !is_set(cached.stack)) {
    cached = {fingerprint, intern(fingerprint, !thread.ops.empty(), thread.backward.caller)};
  }
  return cached.stack;
}

bool has_python() { return providers[number(Language::python)].load() != nullptr; }

bool has_python_frames() {
  StackProvider* python = providers[number(Language::python)].load();
  return python != nullptr && python->fingerprint(false) != 0;
}

}  // namespace streamsan
