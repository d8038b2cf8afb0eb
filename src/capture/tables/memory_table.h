#pragma once

#include <atomic>
#include <optional>

#include "base/hash_map.h"
#include "capture/table_lock.h"
#include "capture/tables/memory_map.h"
#include "capture/thread/thread_state.h"

namespace streamsan {

// The memory that the driver has handed out or pinned. Thread-safe.
class MemoryTable {
 public:
  // Returns whether it takes the place of other memory.
  bool add(const Mapping& mapping);
  // For memory that is older than the session.
  void add_older(const Mapping& mapping);
  void remove(Range range);

  // Pageable, and without a range, for an address that is not known.
  Mapping find(Address address);
  // The same, but asks the driver about an address that is not known.
  Mapping resolve(Address address, ThreadState& thread);
  // The same for a kernel's argument. Most are plain numbers, so each is asked about only once.
  Mapping resolve_argument(Address word, ThreadState& thread);
  // Also works without a session.
  MemoryKind kind_of(Address address, ThreadState& thread);
  bool has_pinned_in(Range range);
  // Whether there may be memory that the driver never announced.
  [[nodiscard]] bool has_older_memory() const { return has_older_memory_; }

  // For a new session.
  void reset();
  TableLock& lock_for_fork() { return lock_; }

 private:
  TableLock lock_;
  MemoryMap mappings_;
  HashMap<Address, bool> plain_numbers_;
  std::atomic<bool> has_older_memory_{false};
};

MemoryTable& memory_table();

}  // namespace streamsan
