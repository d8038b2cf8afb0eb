#include "capture/inputs/launch_report.h"

#include "capture/host_guard/pages.h"
#include "capture/stacks/stacks.h"
#include "capture/tables/stream_table.h"

namespace streamsan::driver {

LaunchReport::LaunchReport(StreamHandle stream, ThreadState& thread)
    : thread(thread),
      event{stream_table().id_of(stream, thread),
            {.stack = capture_stack(thread), .origin_stack = thread.backward.forward()}},
      accesses(thread.new_access_list()) {
  if (const RunningOp* op = thread.ops.innermost()) {
    event.source.op = op->name;
    event.call = op->call;
  }
}

void LaunchReport::send(NameId name) {
  if (!is_set(event.source.op)) event.source.op = name;
  event.accesses = accesses;
  emit(thread, event);
  // A guard must be up before the program goes on.
  const auto may_get_guard = [](const Access& access) {
    const Address begin = access.footprint.range().begin;
    return may_be_pinned({begin, begin + 1});
  };
  if (switches.any(Switches::guard_all | Switches::guard_some) &&
      std::ranges::any_of(accesses, may_get_guard))
    flush_events(thread);
}

}  // namespace streamsan::driver
