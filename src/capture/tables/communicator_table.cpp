#include "capture/tables/communicator_table.h"

#include <mutex>

#include "base/immortal.h"

namespace streamsan {

void CommunicatorTable::add(Handle communicator, const Membership& membership) {
  const std::lock_guard lock(lock_);
  entries_[communicator] = {membership};
}

std::optional<Membership> CommunicatorTable::find(Handle communicator) {
  const std::lock_guard lock(lock_);
  const Entry* entry = lookup(entries_, communicator);
  return entry != nullptr ? std::optional(entry->membership) : std::nullopt;
}

void CommunicatorTable::remove(Handle communicator) {
  const std::lock_guard lock(lock_);
  entries_.erase(communicator);
}

CommunicatorId CommunicatorTable::next_child_id(Handle communicator, std::uint64_t choice) {
  const std::lock_guard lock(lock_);
  Entry* entry = lookup(entries_, communicator);
  if (entry == nullptr || !is_set(entry->membership.id)) return {};
  return CommunicatorId{mix(mix(number(entry->membership.id), ++entry->children), choice)};
}

void CommunicatorTable::reset() {
  const std::lock_guard lock(lock_);
  entries_.clear();
}

CommunicatorTable& communicator_table() { return immortal<CommunicatorTable>(); }

}  // namespace streamsan
