#pragma once

#include <atomic>
#include <cstdint>

#include "base/direct_mapped_cache.h"
#include "base/hash_map.h"
#include "events/events.h"

namespace streamsan {

// How a thread's hand-offs are seen, and which of them would tell the analysis nothing new.
class HandOffTracker {
 public:
  // What the thread last did with one object.
  struct Use {
    std::uint64_t generation = 0;  // of the object's address
    std::uint64_t releases = 0;    // by all threads, as far as this one has acquired them
    std::uint64_t news = 0;        // this thread's, as far as the object has them
  };

  HandOffTracker() = default;
  HandOffTracker(const HandOffTracker&) = delete;
  HandOffTracker& operator=(const HandOffTracker&) = delete;
  ~HandOffTracker();

  // Roles hold for one period. Each session begins a new one.
  static void begin_period();
  [[nodiscard]] static int followed_threads();
  // For a thread that is about to start, so that it counts at once. Returns the period.
  static std::uint64_t reserve_thread();
  static void cancel_reservation(std::uint64_t period);

  [[nodiscard]] bool has_role() const {
    return period_ == current_period.load(std::memory_order_relaxed);
  }
  [[nodiscard]] ThreadRole role() const { return role_; }
  void take_role(ThreadRole role);

  [[nodiscard]] bool is_in_pool() const { return is_in_pool_; }
  void set_in_pool(bool is_in_pool) {
    is_in_pool_ = is_in_pool;
    add_news();
  }

  // Grows with each sync, wait or acquire.
  [[nodiscard]] std::uint64_t news() const { return news_; }
  void add_news() { ++news_; }

  [[nodiscard]] Use use_of(HandOffId object) const { return uses_.find(WordHash{}(object)); }
  void set_use(HandOffId object, Use use) { uses_.put(WordHash{}(object), use); }

 private:
  static std::atomic<std::uint64_t> current_period;

  DirectMappedCache<Use, 64> uses_;
  std::uint64_t period_ = 0;
  std::uint64_t news_ = 1;
  ThreadRole role_ = ThreadRole::unfollowed;
  bool is_in_pool_ = false;
};

}  // namespace streamsan
