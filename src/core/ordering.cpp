#include "core/ordering.h"

namespace streamsan {

void Ordering::apply(const StreamCreated& event) {
  if (streams_.contains(event.stream)) return;
  Stream& stream = take_slot();
  Device& device = devices_[event.device];
  stream.id = event.stream;
  stream.device = event.device;
  stream.kind = event.kind;
  stream.used = false;
  stream.clock = device.floor;
  streams_[event.stream] = &stream;
  if (event.kind == StreamKind::legacy) {
    device.legacy = &stream;
  } else if (event.kind != StreamKind::non_blocking) {
    device.blocking.push_back(&stream);
    has_blocking_streams_ = true;
  }
}

// Destroying does not wait, so the stream keeps its slot until the host has caught up with it.
void Ordering::apply(const StreamDestroyed& event) {
  if (Stream** stream = lookup(streams_, event.stream)) {
    destroyed_.push_back(*stream);
    streams_.erase(event.stream);
  }
}

Ordering::Stream& Ordering::take_slot() {
  const auto idle = std::ranges::find_if(
      destroyed_, [&](const Stream* stream) { return host_.includes(stream->clock); });
  if (idle == destroyed_.end()) {
    slots_.push_back(std::make_unique<Stream>());
    slots_.back()->last_launch.slot = static_cast<Slot>(slots_.size() - 1);
    return *slots_.back();
  }
  Stream* stream = *idle;
  destroyed_.erase(idle);
  retired_.push_back(stream->id);
  Device& device = devices_[stream->device];
  std::erase(device.blocking, stream);
  if (device.legacy == stream) device.legacy = nullptr;
  return *stream;
}

Ordering::Stream& Ordering::find(StreamId id) {
  if (Stream** known = lookup(streams_, id)) return **known;
  apply(StreamCreated{.stream = id});
  return *streams_[id];
}

Ordering::Stream& Ordering::act_on(StreamId id) {
  Stream& stream = find(id);
  if (!has_blocking_streams_ || stream.kind == StreamKind::non_blocking) return stream;
  const Device& device = devices_[stream.device];
  if (stream.kind == StreamKind::legacy) {
    for (const Stream* blocking : device.blocking) stream.clock.acquire(blocking->clock);
  } else if (device.legacy != nullptr) {
    stream.clock.acquire(device.legacy->clock);
  }
  return stream;
}

Ordering::Stream& Ordering::advance(StreamId id) {
  Stream& stream = act_on(id);
  ++stream.last_launch.epoch;
  stream.clock.set(stream.last_launch);
  return stream;
}

bool Ordering::is_alone(const Stream& stream) const {
  return std::ranges::all_of(slots_, [&](const auto& other) {
    return other.get() == &stream || other->last_launch.epoch == 0 ||
           host_.includes(other->last_launch);
  });
}

bool Ordering::is_before_next_launch(Moment moment, StreamId id) {
  Stream** known = lookup(streams_, id);
  if (host_.includes(moment) || known == nullptr) return true;
  const Stream& stream = **known;
  if (stream.clock.includes(moment)) return true;
  if (stream.kind == StreamKind::non_blocking) return false;
  const Device& device = devices_[stream.device];
  const auto includes = [&](const Stream* other) {
    return other != nullptr && other->clock.includes(moment);
  };
  return stream.kind == StreamKind::legacy ? std::ranges::any_of(device.blocking, includes)
                                           : includes(device.legacy);
}

void Ordering::apply(const EventRecorded& event) {
  const VectorClock& clock = release(event.stream);
  Snapshot& snapshot = events_[event.event];
  snapshot.recorded = true;
  snapshot.stream = event.stream;
  snapshot.stack = event.stack;
  snapshot.clock = clock;
}

const Ordering::Snapshot* Ordering::apply(const EventWaited& event) {
  const Snapshot* snapshot = lookup(events_, event.event);
  if (snapshot != nullptr && snapshot->recorded) {
    act_on(event.stream).clock.acquire(snapshot->clock);
  }
  return snapshot;
}

void Ordering::acquire_device(VectorClock& clock, DeviceIndex device) const {
  for (const auto& stream : slots_) {
    if (stream->device == device) clock.acquire(stream->clock);
  }
}

void Ordering::apply(const DeviceEventRecorded& event) {
  Snapshot& snapshot = events_[event.event] = {.recorded = true};
  acquire_device(snapshot.clock, event.device);
}

void Ordering::apply(const DeviceEventWaited& event) {
  const Snapshot* snapshot = lookup(events_, event.event);
  if (snapshot == nullptr) return;
  devices_[event.device].floor.acquire(snapshot->clock);
  for (const auto& [id, stream] : streams_) {
    if (stream->device == event.device) stream->clock.acquire(snapshot->clock);
  }
}

Ordering::Snapshot Ordering::target_of(const SyncBegan& event) {
  Snapshot target;
  if (event.target == SyncTarget::device) {
    acquire_device(target.clock, static_cast<DeviceIndex>(event.id));
  } else if (event.target == SyncTarget::event) {
    if (const Snapshot* snapshot = lookup(events_, EventId{event.id})) target = *snapshot;
  } else {
    const Stream& stream = find(static_cast<StreamId>(event.id));
    target = {.stream = stream.id, .clock = stream.clock};
    if (stream.kind == StreamKind::legacy) {
      for (const Stream* blocking : devices_[stream.device].blocking) {
        target.clock.acquire(blocking->clock);
      }
    }
  }
  return target;
}

StreamId Ordering::apply(const SyncEnded& event) {
  const auto target = syncs_in_flight_.find(event.thread);
  if (target == syncs_in_flight_.end()) return {};
  const StreamId stream = event.completed ? target->second.stream : StreamId{};
  if (event.completed) host_.acquire(target->second.clock);
  syncs_in_flight_.erase(target);
  return stream;
}

}  // namespace streamsan
