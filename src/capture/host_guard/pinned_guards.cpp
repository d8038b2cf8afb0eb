#include "capture/host_guard/pinned_guards.h"

#include "capture/host_guard/host_faults.h"
#include "capture/host_guard/libc_hooks.h"
#include "capture/host_guard/pages.h"
#include "capture/stacks/stacks.h"

namespace streamsan {
namespace {

void guard(Recorder& recorder, const Access& access, Epoch work, const Source& source) {
  const Range range = access.footprint.range();
  if (access.extent == Extent::uncertain || !may_be_pinned({range.begin, range.begin + 1})) return;
  const Mapping* mapping = recorder.memory.find(range.begin);
  if (mapping == nullptr || mapping->kind != MemoryKind::pinned) return;
  if (!recorder.session->options().guard_host && !recorder.host_guard.watches(range)) return;
  // A page that is only partly pinned may hold anything, such as the heap's own records.
  const Range pages = outer_pages(range).intersection(
      mapping->is_among_pinned ? outer_pages(mapping->range) : inner_pages(mapping->range));
  bool is_guarded = pages.contains(range);
  if (!recorder.session->options().guards) {
    is_guarded = false;
  } else if (!pages.empty()) {
    if (recorder.host_guard.is_idle()) take_over_faults();
    is_guarded &= recorder.host_guard.protect({pages, access.footprint, access.mode, work});
  }
  if (!is_guarded) recorder.emit(GapNoted{Gap::unguarded_pinned_memory, source});
}

}  // namespace

void guard_launch(Recorder& recorder, const Launched& launch) {
  const std::optional<Epoch> work = recorder.session->analysis().last_launch(launch.stream);
  if (!work) return;
  for (const Access& access : launch.accesses) guard(recorder, access, *work, launch.source);
}

void guard_replay(Recorder& recorder, const GraphLaunched& replay) {
  RaceDetector& analysis = recorder.session->analysis();
  const std::optional<Epoch> end = analysis.last_launch(replay.stream);
  const ReplayPlan* plan = analysis.plan_of(replay.graph);
  if (!end || plan == nullptr) return;
  for (const ReplayPlan::Step& step : plan->steps) {
    for (const CapturedAccess* each : step.accesses)
      guard(recorder, each->access, *end, replay.source);
  }
}

void guard_exported(Range range) noexcept {
  if (range.empty()) return;
  when_active([&](ThreadState& thread) {
    hook_libc();
    const Source source{.stack = capture_stack(thread)};
    locked(thread, [&](Recorder& recorder) {
      HostGuard& guards = recorder.host_guard;
      if (guards.watches_all_of(range) && !guards.was_opened()) return;
      guards.watch(range);
      for (const PastAccess& use : recorder.session->analysis().pending_accesses(range))
        guard(recorder, use.access, use.actor.epoch, source);
    });
  });
}

}  // namespace streamsan
