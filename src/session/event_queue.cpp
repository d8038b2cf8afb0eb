#include "session/event_queue.h"

#include <memory>

namespace streamsan {

void EventQueue::store(const Event& event, Slot& slot) {
  constexpr std::size_t kAccessesKept = 64;
  if (slot.accesses.capacity() > kAccessesKept) slot.accesses = std::vector<Access>();
  slot.entry.event = event;
  const auto own = [&](std::span<const Access>& accesses) {
    slot.accesses.assign(accesses.begin(), accesses.end());
    accesses = slot.accesses;
  };
  if (auto* launch = std::get_if<Launched>(&slot.entry.event)) own(launch->accesses);
  if (auto* access = std::get_if<HostAccessed>(&slot.entry.event)) own(access->accesses);
}

bool EventQueue::try_push(const ClockRead& sender, const Event& event) {
  std::uint64_t position = pushed_.load();
  do {
    if (position >= popped_.load() + kCapacity) return false;
  } while (!pushed_.compare_exchange_weak(position, position + 1));

  Slot& slot = slots_[position % kCapacity];
  slot.entry.sender = sender;
  try {
    store(event, slot);
  } catch (const std::bad_alloc&) {
    slot.entry.event = GapNoted{Gap::dropped_event};  // an unwritten slot would block the queue
  }
  slot.written.store(position + 1);
  return true;
}

void EventQueue::abandon_entries() {
  for (; popped_ != pushed_; ++popped_) std::construct_at(&slots_[popped_ % kCapacity]);
}

}  // namespace streamsan
