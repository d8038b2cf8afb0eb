#include "analysis/order/thread_order.h"

#include "events/hand_off_id.h"

namespace streamsan {

void ThreadOrder::apply(const ThreadSwitched& event) {
  thread_ = event.thread;
  select_thread();
}

void ThreadOrder::select_thread() {
  const Thread* thread = lookup(threads_, thread_);
  known_ = thread == nullptr ? nullptr : (thread->pool ? thread->pool : thread->own).get();
  learner_ = known_ != nullptr ? known_ : &common_;
  if (known_ == nullptr && thread != nullptr && thread->served) learner_ = thread->served.get();
  is_work_noted_ = thread == nullptr || thread->works;
}

const Knowledge* ThreadOrder::known_to(ThreadId id) const {
  const Thread* thread = lookup(threads_, id);
  return thread == nullptr ? nullptr : (thread->pool ? thread->pool : thread->own).get();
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
  if (kind_of(event.object) == HandOffKind::object) {
    Knowledge& target = *object(event.object);
    known_ != nullptr ? target.acquire(*known_) : target.acquire(everything_());
  } else if (kind_of(event.object) == HandOffKind::thread_start && starts_.size() < kThreadsKept) {
    is_active_ = true;
    starts_[event.object] = known_ != nullptr ? *known_ : everything_();
    update_finished_for_all(reader_count() == 1);
  }
}

bool ThreadOrder::acquire_object(HandOffId id) {
  if (known_ == nullptr) return true;
  if (const Object* object = lookup(objects_, id)) known_->acquire(*object->knowledge);
  const bool is_exact = known_->includes(evicted_);
  if (!is_exact) known_->acquire(evicted_);
  update_finished_for_all(false);
  return is_exact;
}

bool ThreadOrder::apply(const HandOffAcquired& event) {
  if (kind_of(event.object) == HandOffKind::object) return acquire_object(event.object);
  if (threads_.size() >= kThreadsKept && !threads_.contains(thread_)) {
    apply(HandOffDestroyed{event.object});
    return false;
  }
  is_active_ = true;
  change_role(threads_[thread_], event.object);
  select_thread();
  update_finished_for_all(reader_count() == 1);
  return true;
}

void ThreadOrder::change_role(Thread& thread, HandOffId id) {
  switch (kind_of(id)) {
    case HandOffKind::thread_start:
    case HandOffKind::attach: {
      const Knowledge* inherited = lookup(starts_, id);
      follow(thread, inherited != nullptr ? *inherited : everything_());
      starts_.erase(id);
      break;
    }
    case HandOffKind::enter_pool:
      thread.pool = object(object_of(id));
      if (thread.own) thread.pool->acquire(*thread.own);
      break;
    case HandOffKind::leave_pool:
      if (thread.own && thread.pool) thread.own->acquire(*thread.pool);
      thread.pool = nullptr;
      break;
    case HandOffKind::serve:
      thread.served = object(object_of(id));
      is_divided_ = true;
      break;
    case HandOffKind::detach:
      if (thread.own) --followed_;
      thread = {};
      break;
    default:
      break;
  }
}

void ThreadOrder::follow(Thread& thread, Knowledge knowledge) {
  if (thread.own) return thread.own->acquire(knowledge);
  thread.own = std::make_shared<Knowledge>(std::move(knowledge));
  ++followed_;
}

void ThreadOrder::apply(const HandOffDestroyed& event) {
  objects_.erase(event.object);
  if (starts_.erase(event.object) > 0) update_finished_for_all(false);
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
