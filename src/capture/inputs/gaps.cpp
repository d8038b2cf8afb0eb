#include "capture/inputs/gaps.h"

#include "capture/recorder.h"
#include "capture/stacks/stacks.h"

namespace streamsan {

void note_gap(Gap gap, const std::string& subject) noexcept {
  when_active([&](ThreadState& thread) {
    Source source{.stack = capture_stack(thread), .origin_stack = thread.backward.forward};
    if (!thread.ops.empty()) source.op = thread.ops.back().name;
    locked(thread, [&](Recorder& recorder) {
      if (!subject.empty()) source.op = recorder.name(subject);
      recorder.emit(GapNoted{gap, source});
    });
  });
}

}  // namespace streamsan
