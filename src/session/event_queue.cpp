#include "session/event_queue.h"

#include <memory>

namespace streamsan {

void EventQueue::store(const Event& event, LargeEntry& entry) {
  constexpr std::size_t kAccessesKept = 64;
  if (entry.accesses.capacity() > kAccessesKept) entry.accesses = std::vector<Access>();
  entry.event = event;
  keep_accesses(entry.event, entry.accesses);
}

bool EventQueue::try_push(const ClockRead& sender, const Event& event) {
  std::uint64_t position = 0;
  if (!try_reserve(position)) return false;
  LargeEntry& entry = large_entries_[position % kCapacity];
  entry.sender = sender;
  try {
    store(event, entry);
  } catch (const std::bad_alloc&) {
    entry.event = GapNoted{Gap::dropped_event};  // an unwritten slot would block the queue
  }
  Slot& slot = slots_[position % kCapacity];
  slot.event = std::monostate{};
  slot.written.store(position + 1, std::memory_order_release);
  return true;
}

void EventQueue::abandon_entries() {
  for (; !empty(); ++popped_) std::construct_at(&large_entries_[popped_ % kCapacity]);
}

}  // namespace streamsan
