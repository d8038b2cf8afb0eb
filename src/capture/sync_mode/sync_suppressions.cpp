#include "capture/sync_mode/sync_suppressions.h"

#include <mutex>

#include "analysis/findings/diagnosis.h"
#include "base/immortal.h"
#include "capture/stacks/interner.h"

namespace streamsan {
namespace {

struct SyncRules {
  TableLock lock;
  Suppressions suppressions;
  std::atomic<bool> is_empty{true};
};

}  // namespace

void set_sync_suppressions(Suppressions suppressions) {
  auto& rules = immortal<SyncRules>();
  const std::lock_guard lock(rules.lock);
  rules.is_empty = suppressions.all_rules().empty();
  rules.suppressions = std::move(suppressions);
}

bool is_suppressed(const HostBlocked& sync) {
  auto& rules = immortal<SyncRules>();
  if (rules.is_empty) return false;
  const Finding finding =
      diagnose(sync, AccessSite{.op = interner().text_of(sync.source.op),
                                .stack = interner().frames_of(sync.source.stack),
                                .origin_stack = interner().frames_of(sync.source.origin_stack)});
  const std::lock_guard lock(rules.lock);
  return rules.suppressions.matches(finding);
}

TableLock& sync_suppressions_lock() { return immortal<SyncRules>().lock; }

}  // namespace streamsan
