#pragma once

// A sync mode speaks up during the call that blocks, so it has its own copy of the session's rules.

#include "analysis/findings/suppressions.h"
#include "capture/table_lock.h"

namespace streamsan {

void set_sync_suppressions(Suppressions suppressions);
bool is_suppressed(const HostBlocked& sync);

TableLock& sync_suppressions_lock();

}  // namespace streamsan
