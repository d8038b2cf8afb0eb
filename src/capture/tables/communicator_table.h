#pragma once

#include <optional>

#include "base/hash_map.h"
#include "capture/handles.h"
#include "capture/table_lock.h"

namespace streamsan {

struct Membership {
  CommunicatorId id{};  // none if its creation was not seen
  std::uint32_t rank = 0;
  std::uint32_t size = 0;
  DeviceIndex device = 0;
};

// Knows this process's place in each NCCL communicator. Thread-safe.
class CommunicatorTable {
 public:
  void add(Handle communicator, const Membership& membership);
  std::optional<Membership> find(Handle communicator);
  void remove(Handle communicator);
  // The same in all ranks that give the same `choice` to the communicator's next split. None if the
  // communicator has no id.
  CommunicatorId next_child_id(Handle communicator, std::uint64_t choice);

  // For a new session.
  void reset();
  TableLock& lock_for_fork() { return lock_; }

 private:
  struct Entry {
    Membership membership;
    std::uint64_t children = 0;
  };

  TableLock lock_;
  HashMap<Handle, Entry> entries_;
};

CommunicatorTable& communicator_table();

}  // namespace streamsan
