#include "capture/inputs/gaps.h"

#include "capture/emit.h"
#include "capture/stacks/names.h"
#include "capture/stacks/stacks.h"

namespace streamsan {

void note_gap(Gap gap, const std::string& subject) noexcept {
  when_active([&](ThreadState& thread) {
    Source source{.stack = capture_stack(thread), .origin_stack = thread.backward.forward()};
    if (const RunningOp* op = thread.ops.innermost()) source.op = op->name;
    if (!subject.empty()) source.op = intern_name(subject);
    emit(thread, GapNoted{gap, source});
  });
}

}  // namespace streamsan
