#pragma once

// What the reports of kernels, transfers, stream-ordered memory and graphs share.

#include "capture/host_guard/pinned_guards.h"
#include "capture/recorder.h"
#include "capture/stacks/stacks.h"

namespace streamsan::driver {

// Runs `action(recorder, thread, launch)` under the lock, with the launch's stream and source set.
template <class Action>
void with_launch(StreamHandle stream, Action&& action) noexcept {
  when_active([&](ThreadState& thread) {
    Launched launch{
        .source = {.stack = capture_stack(thread), .origin_stack = thread.backward.forward}};
    if (!thread.ops.empty()) {
      launch.source.op = thread.ops.back().name;
      launch.call = thread.ops.back().call;
    }
    thread.open_free = {};
    thread.does_work = true;
    ++thread.launches;
    thread.scratch.clear();
    locked(thread, [&](Recorder& recorder) {
      launch.stream = recorder.stream(stream, thread);
      action(recorder, thread, launch);
    });
  });
}

// With the accesses in the thread's scratch space.
inline void emit_launch(Recorder& recorder, ThreadState& thread, Launched& launch,
                        const char* name_without_op) {
  if (!is_set(launch.source.op)) launch.source.op = recorder.name(name_without_op);
  launch.accesses = thread.scratch;
  recorder.emit(launch);
  if (has_guarded_memory(recorder)) guard_launch(recorder, launch);
}

}  // namespace streamsan::driver
