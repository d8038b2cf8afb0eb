#include "python/interpreter/queue_items.h"

#include <mutex>

#include "base/hash_map.h"
#include "base/immortal.h"
#include "base/spin_lock.h"
#include "capture/inputs/hand_offs.h"

namespace streamsan::python {
namespace {

// How often each object is in each queue. Items past the cap go by the whole queue.
class QueuedItems {
 public:
  using Counts = HashMap<const void*, std::size_t>;

  bool add(HandOffId queue, const void* item) {
    const std::lock_guard lock(lock_);
    Counts& counts = by_queue_[queue];
    if (counts.size() >= kMostPerQueue && !counts.contains(item)) return false;
    ++counts[item];
    return true;
  }

  // Returns how often it was there.
  std::size_t remove(HandOffId queue, const void* item) {
    const std::lock_guard lock(lock_);
    Counts* counts = lookup(by_queue_, queue);
    const std::size_t count = counts != nullptr ? take(*counts, item) : 0;
    if (count > 1) (*counts)[item] = count - 1;
    return count;
  }

  Counts remove_all(HandOffId queue) {
    const std::lock_guard lock(lock_);
    return take(by_queue_, queue);
  }

 private:
  static constexpr std::size_t kMostPerQueue = 256;

  SpinLock lock_;  // against other interpreters, which have a GIL of their own
  HashMap<HandOffId, Counts> by_queue_;
};

// The top bit keeps it apart from all addresses.
HandOffId hand_off_of(HandOffId queue, const void* item) {
  return HandOffId{mix(WordHash{}(queue), reinterpret_cast<std::uintptr_t>(item)) | 1ULL << 63U};
}

}  // namespace

void item_put(HandOffId queue, const void* item) {
  if (immortal<QueuedItems>().add(queue, item)) hand_off_released(hand_off_of(queue, item));
}

void item_taken(HandOffId queue, const void* item) {
  const std::size_t count = immortal<QueuedItems>().remove(queue, item);
  hand_off_acquired(count > 0 ? hand_off_of(queue, item) : queue);
  if (count == 1) hand_off_destroyed(hand_off_of(queue, item));
}

void queue_destroyed(HandOffId queue) {
  for (const auto& [item, count] : immortal<QueuedItems>().remove_all(queue))
    hand_off_destroyed(hand_off_of(queue, item));
}

}  // namespace streamsan::python
