#pragma once

#include "capture/emit.h"
#include "capture/handles.h"

namespace streamsan::driver {

// A launch that is being described: of a kernel, a transfer, a graph or stream-ordered memory. A
// thread describes one at a time.
struct LaunchReport {
  // Fills in the stream, and the running op and line.
  LaunchReport(StreamHandle stream, ThreadState& thread);

  void add(Mode mode, const Footprint& bytes) {
    accesses.push_back({.mode = mode, .footprint = bytes});
  }
  // For code that may not know of PyTorch's current stream.
  void note_ignored_stream(DeviceIndex device);
  // `name` is for a launch outside any op.
  void send(NameId name);

  ThreadState& thread;
  Launched event;
  std::vector<Access>& accesses;
};

template <class Action>
void report_launch(StreamHandle stream, Action&& action) noexcept {
  when_active([&](ThreadState& thread) {
    LaunchReport launch(stream, thread);
    action(launch);
  });
}

}  // namespace streamsan::driver
