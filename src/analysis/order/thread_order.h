#pragma once

#include <functional>
#include <memory>

#include "analysis/order/knowledge.h"
#include "base/hash_map.h"
#include "events/events.h"

namespace streamsan {

// One host clock per thread. A thread is *followed* if its hand-offs are seen, and then it relies
// only on its own Knowledge. Any other thread is taken to know all, and to tell all threads at
// once.
class ThreadOrder {
 public:
  static constexpr std::size_t kThreadsKept = 4096;
  static constexpr std::size_t kObjectsKept = 1 << 14;

  // `everything` returns the order that all threads have made together.
  explicit ThreadOrder(std::function<Knowledge()> everything)
      : everything_(std::move(everything)) {}
  ThreadOrder(const ThreadOrder&) = delete;
  ThreadOrder& operator=(const ThreadOrder&) = delete;
  ~ThreadOrder() = default;

  void apply(const ThreadSwitched& event);
  void apply(const ThreadEnded& event);
  void apply(const HandOffReleased& event);
  void apply(const HandOffDestroyed& event) { objects_.erase(event.object); }
  void apply(const ThreadRequested& event);
  void apply(const ThreadRequestCancelled& event);
  void apply(const StreamDestroyed& event);
  // These return false if a cap has made the thread's knowledge inexact.
  bool apply(const HandOffAcquired& event);
  bool apply(const RoleTaken& event);
  bool apply(const PoolChanged& event);

  // Whether one thread's syncs and waits may ever have been unknown to another.
  [[nodiscard]] bool is_divided() const { return is_divided_; }
  [[nodiscard]] ThreadId thread() const { return thread_; }
  // The current thread's. Null if that is not followed.
  [[nodiscard]] const Knowledge* known() const { return known_; }
  [[nodiscard]] const Knowledge* known_to(ThreadId thread) const;

  [[nodiscard]] bool orders(const Knowledge& known, Epoch epoch, StreamId stream) const {
    return known.orders(epoch, stream) || common_.orders(epoch, stream);
  }
  // Adds what the current thread, which is followed, knows to be before the stream's next launch.
  void collect(StreamId stream, VectorClock& clock) const;

  // By the current thread.
  void add_sync(const VectorClock& work);
  void add_wait(StreamId stream, const VectorClock& work) {
    if (is_active_) learner_->add_wait(stream, work);
  }
  // An order that holds whichever thread asked for it.
  void add_common_wait(StreamId stream, const VectorClock& work) {
    if (is_active_) common_.add_wait(stream, work);
  }

  // The work that each followed thread knows to be finished, or null if none is followed.
  [[nodiscard]] const VectorClock* finished_for_all() const {
    return reader_count() > 0 ? &finished_for_all_ : nullptr;
  }
  // The same for one epoch, and without the threads that have never touched the GPU's memory.
  [[nodiscard]] bool is_finished_for_workers(Epoch epoch) const;
  void note_work();

  [[nodiscard]] std::size_t size() const {
    return threads_.size() + starts_.size() + objects_.size();
  }

 private:
  using Shared = std::shared_ptr<Knowledge>;
  struct Thread {
    [[nodiscard]] Knowledge* known() const { return (pool ? pool : own).get(); }

    Shared own;
    Shared pool;    // takes the place of its own for now
    Shared served;  // gets its syncs and waits
    bool works = false;
  };
  struct Object {
    Shared knowledge;
    std::uint64_t last_use = 0;
  };

  [[nodiscard]] std::size_t reader_count() const { return followed_ + starts_.size(); }
  const Shared& object(HandOffId id);
  void evict_older_objects();
  // Calls `change(thread)` on the current one. Returns false if there is no room for it.
  template <class Change>
  bool change_thread(Change&& change);
  void follow(Thread& thread, Knowledge knowledge);
  void select_thread();
  void update_finished_for_all(bool at_once);

  std::function<Knowledge()> everything_;
  HashMap<ThreadId, Thread> threads_;
  HashMap<ThreadStartId, Knowledge> starts_;  // for the threads that are about to begin
  HashMap<HandOffId, Object> objects_;
  Knowledge common_;
  Knowledge evicted_;  // of the objects past the cap, so any acquire takes it
  VectorClock finished_for_all_;
  ThreadId thread_{};
  Knowledge* known_ = nullptr;
  Knowledge* learner_ = &common_;  // gets the current thread's syncs and waits
  std::size_t followed_ = 0;
  std::size_t changes_ = 0;  // since finished_for_all_ was updated
  std::uint64_t uses_ = 0;
  bool is_active_ = false;
  bool is_divided_ = false;
  bool is_work_noted_ = true;
};

}  // namespace streamsan
