#include "events/gap.h"

#include <array>

#include "events/ids.h"

namespace streamsan {
namespace {

struct GapText {
  std::string_view name;
  std::string_view description;
};

constexpr std::array kGapTexts{
    GapText{"dropped-event", "an event that was dropped after an internal error"},
    GapText{"unguarded-pinned-memory",
            "accesses to pinned memory by NumPy or native code, which could not be watched"},
    GapText{"uncompiled-region", "a torch.compile region that ran uncompiled"},
    GapText{"unknown-launch", "a launch whose accesses are unknown"},
    GapText{"unknown-memory", "a kernel's pointer to unknown memory"},
    GapText{"indirect-access", "a kernel's accesses through pointers that it loads from memory"},
    GapText{"ipc-memory",
            "accesses to shared (IPC) memory by processes that were not checked with it"},
    GapText{"managed-memory", "the host's accesses to managed memory"},
    GapText{"changed-graph", "a graph that was built or changed in a way that is not followed"},
    GapText{"unknown-order", "a wait for a signal whose sender is unknown"},
    GapText{"early-start", "a kernel that may start before the one that it depends on has ended"},
    GapText{"unmodelled-call", "a driver call that is not modelled"},
    GapText{"shared-workspace", "a library's workspace that unordered graph replays may share"},
    GapText{"unknown-allocator", "op outputs from an allocator that cannot be watched"},
    GapText{"host-function-signal", "an access that is safe only if a host function signals it"},
    GapText{"unlaunched-collective", "a grouped collective whose kernel was not seen"},
    GapText{"refused-work", "work that the virtual GPU cannot run"},
    GapText{"after-shutdown", "work after checking had ended, at exit"},
    GapText{"streams-within-op", "the order among one custom op's kernels on several streams"},
    GapText{"thread-order", "whether only another thread's sync keeps two accesses apart"},
    GapText{"uncompared-collective", "whether the ranks agree on a collective"},
    GapText{"unmeasured-launch",
            "a kernel that --exact could not measure, whose bytes are a guess"},
    GapText{"failed-kernel", "the rest of a kernel that has failed an assert or trapped"},
};
static_assert(kGapTexts.size() == number(Gap::failed_kernel) + 1);

// A recording of a later release may hold a gap that this one has no name for.
GapText text_of(Gap gap) {
  return number(gap) < kGapTexts.size() ? kGapTexts[number(gap)]
                                        : GapText{"other", "work that was not checked"};
}

}  // namespace

std::string_view name_of(Gap gap) { return text_of(gap).name; }
std::string_view description_of(Gap gap) { return text_of(gap).description; }

}  // namespace streamsan
