#include "analysis/order/thread_order.h"

namespace streamsan {

void ThreadOrder::apply(const ThreadSwitched& event) {
  thread_ = event.thread;
  select_thread();
}

void ThreadOrder::select_thread() {
  const Thread* thread = lookup(threads_, thread_);
  known_ = thread == nullptr ? nullptr : thread->known();
  learner_ = known_ != nullptr ? known_ : &common_;
  if (known_ == nullptr && thread != nullptr && thread->served) learner_ = thread->served.get();
  is_work_noted_ = thread == nullptr || thread->works;
}

const Knowledge* ThreadOrder::known_to(ThreadId id) const {
  const Thread* thread = lookup(threads_, id);
  return thread == nullptr ? nullptr : thread->known();
}

void ThreadOrder::apply(const ThreadEnded& event) {
  const Thread* thread = lookup(threads_, event.thread);
  if (thread == nullptr) return;
  if (thread->own) --followed_;
  threads_.erase(event.thread);
  select_thread();
  update_finished_for_all(false);
}

void ThreadOrder::note_work() {
  if (!std::exchange(is_work_noted_, true)) threads_[thread_].works = true;
}

const ThreadOrder::Shared& ThreadOrder::object(HandOffId id) {
  if (objects_.size() >= kObjectsKept) evict_older_objects();
  Object& object = objects_[id];
  if (!object.knowledge) object.knowledge = std::make_shared<Knowledge>();
  object.last_use = ++uses_;
  return object.knowledge;
}

void ThreadOrder::evict_older_objects() {
  for (auto entry = objects_.begin(); entry != objects_.end();) {
    const Object& object = entry->second;
    if (object.last_use + kObjectsKept / 2 > uses_ || object.knowledge.use_count() > 1) {
      ++entry;
      continue;
    }
    evicted_.acquire(*object.knowledge);
    entry = objects_.erase(entry);
  }
}

void ThreadOrder::apply(const HandOffReleased& event) {
  Knowledge& target = *object(event.object);
  known_ != nullptr ? target.acquire(*known_) : target.acquire(everything_());
}

bool ThreadOrder::apply(const HandOffAcquired& event) {
  if (known_ == nullptr) return true;
  if (const Object* object = lookup(objects_, event.object)) known_->acquire(*object->knowledge);
  const bool is_exact = known_->includes(evicted_);
  if (!is_exact) known_->acquire(evicted_);
  update_finished_for_all(false);
  return is_exact;
}

void ThreadOrder::apply(const ThreadRequested& event) {
  if (!is_set(event.start) || starts_.size() >= kThreadsKept) return;
  is_active_ = true;
  starts_[event.start] = known_ != nullptr ? *known_ : everything_();
  update_finished_for_all(reader_count() == 1);
}

void ThreadOrder::apply(const ThreadRequestCancelled& event) {
  if (starts_.erase(event.start) > 0) update_finished_for_all(false);
}

template <class Change>
bool ThreadOrder::change_thread(Change&& change) {
  if (threads_.size() >= kThreadsKept && !threads_.contains(thread_)) return false;
  is_active_ = true;
  change(threads_[thread_]);
  select_thread();
  update_finished_for_all(reader_count() == 1);
  return true;
}

bool ThreadOrder::apply(const RoleTaken& event) {
  const bool has_room = change_thread([&](Thread& thread) {
    if (event.role == ThreadRole::followed) {
      const Knowledge* inherited = lookup(starts_, event.start);
      follow(thread, inherited != nullptr ? *inherited : everything_());
      starts_.erase(event.start);
    } else if (event.role == ThreadRole::server) {
      thread.served = object(event.results);
      is_divided_ = true;
    } else {
      if (thread.own) --followed_;
      thread = {};
    }
  });
  if (!has_room) apply(ThreadRequestCancelled{event.start});
  return has_room;
}

bool ThreadOrder::apply(const PoolChanged& event) {
  return change_thread([&](Thread& thread) {
    if (thread.own && thread.pool) thread.own->acquire(*thread.pool);
    thread.pool = is_set(event.pool) ? object(event.pool) : nullptr;
    if (thread.own && thread.pool) thread.pool->acquire(*thread.own);
  });
}

void ThreadOrder::follow(Thread& thread, Knowledge knowledge) {
  if (thread.own) return thread.own->acquire(knowledge);
  thread.own = std::make_shared<Knowledge>(std::move(knowledge));
  ++followed_;
}

void ThreadOrder::apply(const StreamDestroyed& event) {
  if (!is_active_) return;
  for (const auto& [id, thread] : threads_) {
    if (thread.own) thread.own->forget(event.stream);
  }
  for (const auto& [id, object] : objects_) object.knowledge->forget(event.stream);
  common_.forget(event.stream);
  evicted_.forget(event.stream);
}

void ThreadOrder::collect(StreamId stream, VectorClock& clock) const {
  known_->collect(stream, clock);
  common_.collect(stream, clock);
}

void ThreadOrder::add_sync(const VectorClock& work) {
  if (!is_active_) return;
  learner_->add_sync(work);
  update_finished_for_all(false);
}

// A pool does not count, since a thread that enters it brings its own knowledge. An old value is
// only lower, so with many threads it is updated less often, which keeps the cost per event flat.
void ThreadOrder::update_finished_for_all(bool at_once) {
  constexpr std::size_t kThreadsPerChange = 16;
  is_divided_ |= reader_count() > 1;
  if (++changes_ * kThreadsPerChange < threads_.size() + starts_.size() && !at_once) return;
  changes_ = 0;
  bool is_first = true;
  const auto add = [&](const Knowledge& knowledge) {
    if (std::exchange(is_first, false)) finished_for_all_ = knowledge.finished();
    finished_for_all_.intersect(knowledge.finished());
  };
  for (const auto& [id, thread] : threads_) {
    if (thread.own) add(*thread.own);
  }
  for (const auto& [id, knowledge] : starts_) add(knowledge);
  finished_for_all_.acquire(common_.finished());
}

bool ThreadOrder::is_finished_for_workers(Epoch epoch) const {
  return std::ranges::all_of(threads_, [&](const auto& entry) {
    const Thread& thread = entry.second;
    return !thread.own || !thread.works || orders(*thread.own, epoch, {});
  });
}

}  // namespace streamsan
