#include "capture/host_guard/pinned_guards.h"

#include <mutex>

#include "base/immortal.h"
#include "capture/emit.h"
#include "capture/host_guard/host_faults.h"
#include "capture/host_guard/libc_hooks.h"
#include "capture/host_guard/pages.h"
#include "capture/stacks/stacks.h"
#include "capture/tables/memory_table.h"

namespace streamsan {

bool PinnedGuards::guard(const Access& access, Epoch work, const Options& options) {
  const Range range = access.footprint.range();
  if (access.extent == Extent::uncertain || !may_be_pinned({range.begin, range.begin + 1}))
    return true;
  const Mapping mapping = memory_table().find(range.begin);
  if (mapping.kind != MemoryKind::pinned) return true;
  if (!options.guard_host && !pages_.watches(range)) return true;
  // A page that is only partly pinned may hold anything, such as the heap's own records.
  const Range pages = outer_pages(range).intersection(
      mapping.is_among_pinned ? outer_pages(mapping.range) : inner_pages(mapping.range));
  if (!options.guards || pages.empty()) return false;
  if (pages_.is_idle()) take_over_faults();
  return pages_.protect({pages, access.footprint, access.mode, work}) && pages.contains(range);
}

std::size_t PinnedGuards::follow(const Event& event, RaceDetector& detector,
                                 const Options& options) {
  std::size_t unguarded = 0;
  const auto add = [&](const Access& access, std::optional<Epoch> work) {
    if (work && !guard(access, *work, options)) ++unguarded;
  };
  // This can bring findings to light, and printing them must not hold up a page fault.
  const auto* exported = std::get_if<PointerExported>(&event);
  const std::vector<PastAccess> pending =
      exported != nullptr ? detector.pending_accesses(exported->range) : std::vector<PastAccess>();

  const std::lock_guard lock(lock_);
  if (exported != nullptr) {
    pages_.watch(exported->range);
    for (const PastAccess& use : pending) add(use.access, use.actor.epoch);
  } else if (const auto* launch = std::get_if<Launched>(&event)) {
    if (!options.guard_host && !pages_.watches_any()) return 0;
    const std::optional<Epoch> work = detector.last_launch(launch->stream);
    for (const Access& access : launch->accesses) add(access, work);
  } else if (const auto* replay = std::get_if<GraphLaunched>(&event)) {
    const ReplayPlan* plan = detector.plan_of(replay->graph);
    if (plan == nullptr || (!options.guard_host && !pages_.watches_any())) return 0;
    const std::optional<Epoch> end = detector.last_launch(replay->stream);
    for (const ReplayPlan::Step& step : plan->steps) {
      for (const CapturedAccess* each : step.accesses) add(each->access, end);
    }
  } else {
    pages_.lift_if([&](const HostGuard::Span& span) { return detector.may_be_past(span.work); });
  }
  return unguarded;
}

bool PinnedGuards::already_guards(Range range) {
  const std::lock_guard lock(lock_);
  return pages_.watches_all_of(range) && !pages_.was_opened();
}

void PinnedGuards::forget(Range range) {
  const std::lock_guard lock(lock_);
  pages_.unwatch(range);
}

void PinnedGuards::lift_all() {
  const std::lock_guard lock(lock_);
  pages_.lift_all();
}

HostGuard::Opening PinnedGuards::open_for(Range touched, Mode mode) {
  const std::lock_guard lock(lock_);
  return pages_.open_for(touched, mode);
}

void PinnedGuards::hold_open(Range buffer, Mode mode) {
  const std::lock_guard lock(lock_);
  pages_.hold_open(buffer, mode);
}

void PinnedGuards::let_close(Range buffer, Mode mode) {
  const std::lock_guard lock(lock_);
  pages_.let_close(buffer, mode);
}

Range PinnedGuards::suspend(Range range) {
  const std::lock_guard lock(lock_);
  return pages_.suspend(range);
}

void PinnedGuards::restore(Range range) {
  const std::lock_guard lock(lock_);
  pages_.restore(range);
}

PinnedGuards& pinned_guards() { return immortal<PinnedGuards>(); }

void guard_exported(Range range, ThreadState& thread) {
  if (range.empty()) return;
  hook_libc();
  if (pinned_guards().already_guards(range)) return;
  emit(thread, PointerExported{range, capture_stack(thread)});
}

}  // namespace streamsan
