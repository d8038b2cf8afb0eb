#include "session/event_channel.h"

#include "base/backoff.h"
#include "base/immortal.h"
#include "session/session.h"

namespace streamsan {

EventChannel::EventChannel() = default;
EventChannel::~EventChannel() = default;

void EventChannel::handle(const ClockRead& sender, const Event& event) noexcept {
  STREAMSAN_ASSERT(has_consumer_);
  if (session_) session_->handle(sender, event);
}

// A sender writes its entry and then looks for a consumer. The consumer leaves and then looks for
// an entry. All four steps are sequentially consistent, so one of the two sees the other.
void EventChannel::stop_consuming() {
  do {
    for (; const EventQueue::Entry* entry = queue_.front(); queue_.pop())
      handle(entry->sender, entry->event);
    has_consumer_.store(false);
  } while (queue_.front() != nullptr && try_start_consuming());
}

void EventChannel::send(const ClockRead& sender, const Event& event) {
  if (queue_.pushed() == queue_.popped() && try_start_consuming()) {
    handle(sender, event);
    return stop_consuming();
  }
  post(sender, event);
  if (try_start_consuming()) stop_consuming();
  if (senders_wait_.load(std::memory_order_relaxed)) flush();
}

// Waiting for the whole queue, not for one slot, lets the consumer get back to its own work.
void EventChannel::post(const ClockRead& sender, const Event& event) {
  while (!queue_.try_push(sender, event)) flush();
}

void EventChannel::flush() {
  const std::uint64_t end = queue_.pushed();
  for (Backoff backoff; queue_.popped() < end; backoff.wait()) {
    if (try_start_consuming()) stop_consuming();
  }
}

void EventChannel::pause() {
  flush();
  for (Backoff backoff; !try_start_consuming();) backoff.wait();
}

void EventChannel::with_session(const Action& action) {
  struct Consumer {
    EventChannel& channel;
    ~Consumer() { channel.resume(); }
  };
  pause();
  const Consumer consumer{*this};
  action(session_);
  senders_wait_ = session_ && session_->options().halt_on_error;
}

const Session* EventChannel::resume_in_child() {
  queue_.abandon_entries();
  has_consumer_ = false;
  return session_.release();
}

EventChannel& live_channel() { return immortal<EventChannel>(); }

}  // namespace streamsan
