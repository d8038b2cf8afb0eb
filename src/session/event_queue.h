#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "base/assert.h"
#include "base/backoff.h"
#include "events/events.h"

namespace streamsan {

// Two events that nearly always come together.
struct WholeFree {
  FreeRequested request;
  FreeCompleted completion;
};

// The allocator's events are most of what is queued, and each fits into one cache line.
template <class Concrete>
concept AllocatorEvent = kIsOneOf<Concrete, Allocated, FreeRequested, FreeCompleted, WholeFree>;

// A bounded queue, first in, first out, that any thread may push to without a lock. Only one thread
// at a time may take from it.
class EventQueue {
 public:
  static constexpr std::uint64_t kCapacity = 256;

  // Both return false if the queue is full.
  bool try_push(const ClockRead& sender, const AllocatorEvent auto& event) {
    std::uint64_t position = 0;
    if (!try_reserve(position)) return false;
    Slot& slot = slots_[position % kCapacity];
    slot.thread = sender.thread;
    slot.event = event;
    slot.written.store(position + 1, std::memory_order_release);
    return true;
  }
  // Copies the accesses that the event borrows.
  bool try_push(const ClockRead& sender, const Event& event);

  // Gives `take(sender, event)` each entry whose push has begun by now.
  template <class Take>
  void drain(Take&& take) {
    std::uint64_t position = popped_.load(std::memory_order_relaxed);
    for (const std::uint64_t end = pushed(); position != end;) {
      const Slot& slot = slots_[position % kCapacity];
      for (Backoff backoff; slot.written.load(std::memory_order_acquire) != position + 1;)
        backoff.wait();
      std::visit(
          [&]<class Concrete>(const Concrete& event) {
            if constexpr (std::is_same_v<Concrete, WholeFree>) {
              take(ClockRead{slot.thread}, event.request);
              take(ClockRead{slot.thread}, event.completion);
            } else if constexpr (AllocatorEvent<Concrete>) {
              take(ClockRead{slot.thread}, event);
            } else {
              const LargeEntry& entry = large_entries_[position % kCapacity];
              take(entry.sender, entry.event);
            }
          },
          slot.event);
      popped_.store(++position, std::memory_order_release);
    }
  }

  // Counts since the start. A push counts from when it begins, and a pop from when it has ended.
  [[nodiscard]] std::uint64_t pushed() const { return pushed_.load(); }
  [[nodiscard]] std::uint64_t popped() const { return popped_.load(std::memory_order_acquire); }
  [[nodiscard]] bool empty() const { return pushed() == popped(); }

  // For a forked child, in which the other threads' pushes never end.
  void abandon_entries();

 private:
  static constexpr std::size_t kCacheLineBytes = 64;

  struct alignas(kCacheLineBytes) Slot {
    std::atomic<std::uint64_t> written{0};  // the position of its entry, plus one
    ThreadId thread{};
    // Any other event is in the large entry at the same place.
    std::variant<std::monostate, Allocated, FreeRequested, FreeCompleted, WholeFree> event;
  };
  static_assert(sizeof(Slot) == kCacheLineBytes);

  struct LargeEntry {
    ClockRead sender;
    Event event;
    std::vector<Access> accesses;
  };

  bool try_reserve(std::uint64_t& position) {
    position = pushed_.load(std::memory_order_relaxed);
    do {
      if (position >= popped() + kCapacity) return false;
    } while (!pushed_.compare_exchange_weak(position, position + 1));
    return true;
  }
  static void store(const Event& event, LargeEntry& entry);

  std::atomic<std::uint64_t> pushed_{0};
  std::atomic<std::uint64_t> popped_{0};
  std::array<Slot, kCapacity> slots_;
  std::array<LargeEntry, kCapacity> large_entries_;
};

}  // namespace streamsan
