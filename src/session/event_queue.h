#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "base/assert.h"
#include "events/events.h"

namespace streamsan {

// A bounded queue, first in, first out, that any thread may push to without a lock. Only one thread
// at a time may take from it.
class EventQueue {
 public:
  static constexpr std::uint64_t kCapacity = 1024;

  struct Entry {
    ClockRead sender;
    Event event;
  };

  // Returns false if the queue is full. Copies the accesses that the event borrows.
  bool try_push(const ClockRead& sender, const Event& event);

  // Null until the oldest entry is completely written.
  [[nodiscard]] const Entry* front() const {
    const std::uint64_t position = popped_.load();
    const Slot& slot = slots_[position % kCapacity];
    return slot.written.load() == position + 1 ? &slot.entry : nullptr;
  }
  void pop() {
    STREAMSAN_ASSERT(front() != nullptr);
    ++popped_;
  }

  // Counts since the start. A push counts from when it begins.
  [[nodiscard]] std::uint64_t pushed() const { return pushed_.load(); }
  [[nodiscard]] std::uint64_t popped() const { return popped_.load(); }

  // For a forked child, in which the other threads' pushes never end.
  void abandon_entries();

 private:
  static constexpr std::size_t kCacheLineBytes = 64;

  struct alignas(kCacheLineBytes) Slot {
    std::atomic<std::uint64_t> written{0};  // the position of its entry, plus one
    Entry entry;
    std::vector<Access> accesses;
  };

  static void store(const Event& event, Slot& slot);

  alignas(kCacheLineBytes) std::atomic<std::uint64_t> pushed_{0};
  alignas(kCacheLineBytes) std::atomic<std::uint64_t> popped_{0};
  std::array<Slot, kCapacity> slots_;
};

}  // namespace streamsan
