#pragma once

#include <mutex>

#include "base/hash_map.h"
#include "capture/handles.h"
#include "capture/table_lock.h"

namespace streamsan {

// Maps the driver's events to ids, and knows whose they are. Thread-safe.
class EventTable {
 public:
  // Unknown until it is first recorded.
  enum class Holder : std::uint8_t { unknown, program, allocator };
  struct Entry {
    EventId id{};
    Holder holder = Holder::unknown;
    // Recorded on another stream than PyTorch's current one, and not awaited since.
    bool may_end_collective = false;
    bool is_shared = false;  // with another process
  };

  // Adds the event if it is new. `change` runs under the lock. Returns the entry as it leaves it.
  template <class Change>
  Entry update(Handle event, Change&& change) {
    const std::lock_guard lock(lock_);
    Entry& entry = entries_[event];
    if (!is_set(entry.id)) entry.id = next_id_.next();
    change(entry);
    return entry;
  }
  Entry entry_of(Handle event) {
    return update(event, [](Entry&) {});
  }
  // Returns its id, or none if it was not known.
  EventId remove(Handle event);
  // For an event that the driver has no handle for.
  EventId new_id();

  // For a new session.
  void reset();
  TableLock& lock_for_fork() { return lock_; }

 private:
  TableLock lock_;
  HashMap<Handle, Entry> entries_;
  IdSource<EventId> next_id_;
};

EventTable& event_table();

}  // namespace streamsan
