#include "capture/tables/event_table.h"

#include "base/immortal.h"

namespace streamsan {

EventId EventTable::remove(Handle event) {
  const std::lock_guard lock(lock_);
  return take(entries_, event).id;
}

EventId EventTable::new_id() {
  const std::lock_guard lock(lock_);
  return next_id_.next();
}

void EventTable::reset() {
  const std::lock_guard lock(lock_);
  entries_.clear();
  next_id_ = {};
}

EventTable& event_table() { return immortal<EventTable>(); }

}  // namespace streamsan
