#include "analysis/order/ordering.h"

#include "base/assert.h"

namespace streamsan {

namespace {

bool waits_for_legacy(StreamKind kind) {
  return kind == StreamKind::blocking || kind == StreamKind::per_thread;
}

}  // namespace

void Ordering::apply(const StreamCreated& event) {
  if (streams_.contains(event.stream)) return;
  Stream& stream = take_slot();
  StreamGroup& context = group_of(event.device, event.context.id);
  if (event.context.is_green && is_set(event.context.id))
    context.primary = &group_of(event.device, {});
  stream.id = event.stream;
  stream.context = &context;
  stream.kind = event.kind;
  stream.used = false;
  stream.clock.clear();
  acquire_for_all(stream, context.floor);
  if (context.primary != nullptr) acquire_for_all(stream, context.primary->floor);
  streams_[event.stream] = &stream;
  if (event.kind == StreamKind::legacy) context.legacy = &stream;
  has_blocking_streams_ |= waits_for_legacy(event.kind);
}

template <class Visit>
void Ordering::for_each_clock(Stream& stream, Visit&& visit) {
  StreamGroup& context = *stream.context;
  visit(stream.clock);
  visit(context.all);
  if (context.primary != nullptr) visit(context.primary->all);
  if (waits_for_legacy(stream.kind)) visit(context.blocking);
}

void Ordering::acquire(Stream& stream, const VectorClock& clock) {
  for_each_clock(stream, [&](VectorClock& each) { each.acquire(clock); });
}

void Ordering::acquire_for_all(Stream& stream, const VectorClock& clock) {
  acquire(stream, clock);
  threads_.add_common_wait(stream.id, clock);
}

Knowledge Ordering::everything() const {
  Knowledge knowledge;
  knowledge.add_sync(host_);
  for (const auto& [id, stream] : streams_) knowledge.add_wait(id, stream->clock);
  return knowledge;
}

// Destroying does not wait, so the stream keeps its slot until the host has caught up with it.
void Ordering::apply(const StreamDestroyed& event) {
  if (Stream** stream = lookup(streams_, event.stream)) {
    destroyed_.push_back(*stream);
    streams_.erase(event.stream);
    threads_.apply(event);
  }
}

// A thread that learns of the new stream's work takes the old one's for finished too. So a slot
// waits until all threads know that, unless an idle thread would make the clocks grow for ever.
std::vector<Ordering::Stream*>::iterator Ordering::find_idle_slot() {
  constexpr std::size_t kSlotsHeldBack = 64;
  const auto first_finished = [&](const VectorClock& finished) {
    return std::ranges::find_if(destroyed_, [&](const Stream* stream) {
      return stream->last_launch.time == 0 || finished.includes(stream->last_launch);
    });
  };
  auto idle = first_finished(host_clocks().every_thread);
  if (idle != destroyed_.end() || destroyed_.size() < kSlotsHeldBack) return idle;
  idle = first_finished(host_);
  if (idle != destroyed_.end())
    has_early_reuse_ |= !threads_.is_finished_for_workers((*idle)->last_launch);
  return idle;
}

Ordering::Stream& Ordering::take_slot() {
  const auto idle = find_idle_slot();
  if (idle == destroyed_.end()) {
    slots_.push_back(std::make_unique<Stream>());
    slots_.back()->last_launch.slot = static_cast<Slot>(slots_.size() - 1);
    return *slots_.back();
  }
  Stream* stream = *idle;
  destroyed_.erase(idle);
  if (!is_set(stream->id)) return *stream;
  retired_.push_back(std::exchange(stream->id, {}));
  if (stream->context->legacy == stream) stream->context->legacy = nullptr;
  return *stream;
}

Slot Ordering::take_branch_slot() { return take_slot().last_launch.slot; }

Epoch Ordering::advance(Slot branch) {
  Epoch& last_launch = slots_[number(branch)]->last_launch;
  ++last_launch.time;
  return last_launch;
}

Ordering::Stream& Ordering::find(StreamId id) {
  if (Stream** known = lookup(streams_, id)) return **known;
  apply(StreamCreated{.stream = id});
  return *streams_[id];
}

Ordering::Stream& Ordering::act_on(Stream& stream) {
  if (!has_blocking_streams_ || stream.kind == StreamKind::non_blocking) return stream;
  const StreamGroup& context = *stream.context;
  if (stream.kind == StreamKind::legacy) {
    stream.clock.acquire(context.blocking);
    threads_.add_common_wait(stream.id, context.blocking);
  } else if (context.legacy != nullptr) {
    acquire_for_all(stream, context.legacy->clock);
  }
  return stream;
}

Ordering::Stream& Ordering::advance(Stream& stream) {
  STREAMSAN_ASSERT(slots_[number(stream.last_launch.slot)].get() == &stream);
  act_on(stream);
  ++stream.last_launch.time;
  for_each_clock(stream, [&](VectorClock& each) { each.set(stream.last_launch); });
  return stream;
}

template <class Predicate>
bool Ordering::holds_for_other_streams(const Stream& stream, Predicate&& predicate) const {
  return std::ranges::all_of(slots_, [&](const auto& other) {
    return other.get() == &stream || other->last_launch.time == 0 || predicate(other->last_launch);
  });
}

bool Ordering::is_alone(const Stream& stream) const {
  return holds_for_other_streams(stream, [&](Epoch last) { return host_.includes(last); });
}

bool Ordering::is_known_to_be_alone(const Stream& stream) const {
  const Knowledge* known = threads_.known();
  return known == nullptr || holds_for_other_streams(stream, [&](Epoch last) {
           return threads_.orders(*known, last, stream.id);
         });
}

bool Ordering::is_before_next_launch(Epoch epoch, StreamId id) {
  Stream** known = lookup(streams_, id);
  if (host_.includes(epoch) || known == nullptr) return true;
  const Stream& stream = **known;
  if (stream.clock.includes(epoch)) return true;
  if (stream.kind == StreamKind::non_blocking) return false;
  const StreamGroup& context = *stream.context;
  if (stream.kind == StreamKind::legacy) return context.blocking.includes(epoch);
  return context.legacy != nullptr && context.legacy->clock.includes(epoch);
}

void Ordering::take_snapshot(const Stream& stream, Snapshot& snapshot) const {
  snapshot.recorded = true;
  snapshot.stream = stream.id;
  snapshot.clock = stream.clock;
  snapshot.last_launch = stream.last_launch;
  snapshot.known.clear();
  // A thread that is alone knows all.
  if (threads_.known() == nullptr || !threads_.is_divided()) return;
  snapshot.known.set(stream.last_launch);
  threads_.collect(stream.id, snapshot.known);
}

void Ordering::apply(const EventRecorded& event) {
  const Stream& stream = act_on(event.stream);
  Snapshot& snapshot = events_[event.event];
  take_snapshot(stream, snapshot);
  snapshot.stack = event.stack;
}

void Ordering::note_wait(StreamId id, const Snapshot& snapshot, StackId stack) {
  threads_.add_wait(id, known_part(snapshot));
  if (threads_.is_divided()) sync_log_.add({threads_.thread(), id, stack}, snapshot.clock);
}

void Ordering::wait(StreamId id, const Snapshot& snapshot, StackId stack) {
  join(id, snapshot.clock);
  note_wait(id, snapshot, stack);
}

const Ordering::Snapshot* Ordering::apply(const EventWaited& event) {
  const Snapshot* snapshot = snapshot_of(event.event);
  if (snapshot != nullptr && snapshot->recorded) wait(event.stream, *snapshot, event.stack);
  return snapshot;
}

void Ordering::apply(const DeviceEventRecorded& event) {
  events_[event.event] = {.recorded = true, .clock = group_of(event.device, event.context).all};
}

void Ordering::apply(const DeviceEventWaited& event) {
  const Snapshot* snapshot = snapshot_of(event.event);
  if (snapshot == nullptr) return;
  StreamGroup& context = group_of(event.device, event.context);
  context.floor.acquire(snapshot->clock);
  for (const auto& [id, stream] : streams_) {
    if (stream->context == &context || stream->context->primary == &context)
      acquire_for_all(*stream, snapshot->clock);
  }
}

Ordering::Snapshot Ordering::target_of(const SyncBegan& event) {
  Snapshot target;
  if (event.target == SyncTarget::device) {
    target.clock = group_of(static_cast<DeviceIndex>(event.id), event.context).all;
  } else if (event.target == SyncTarget::event) {
    if (const Snapshot* snapshot = lookup(events_, EventId{event.id})) target = *snapshot;
  } else {
    const Stream& stream = find(static_cast<StreamId>(event.id));
    take_snapshot(stream, target);
    if (stream.kind == StreamKind::legacy) {
      target.clock.acquire(stream.context->blocking);
      if (!target.known.empty()) target.known.acquire(stream.context->blocking);
    }
  }
  return target;
}

StreamId Ordering::apply(const SyncEnded& event) {
  const auto target = syncs_in_flight_.find(event.thread);
  if (target == syncs_in_flight_.end()) return {};
  const StreamId stream = event.completed ? target->second.stream : StreamId{};
  if (event.completed) {
    host_.acquire(target->second.clock);
    threads_.add_sync(known_part(target->second));
    if (threads_.is_divided())
      sync_log_.add({threads_.thread(), {}, event.stack}, target->second.clock);
  }
  syncs_in_flight_.erase(target);
  return stream;
}

}  // namespace streamsan
