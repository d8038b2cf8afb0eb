#include "session/event_channel.h"

#include "base/backoff.h"
#include "base/immortal.h"
#include "session/session.h"

namespace streamsan {

EventChannel::EventChannel() = default;
EventChannel::~EventChannel() = default;

void EventChannel::drain() {
  STREAMSAN_ASSERT(has_consumer_);
  queue_.drain([this](const ClockRead& sender, const auto& event) {
    if (session_) session_->handle(sender, event);
  });
}

// A sender pushes and then looks for a consumer. The consumer leaves and then looks for a push. All
// four steps are sequentially consistent, so one of the two sees the other.
void EventChannel::stop_consuming() {
  has_consumer_.store(false);
  while (!queue_.empty() && try_start_consuming()) {
    drain();
    has_consumer_.store(false);
  }
}

// One event takes about as long as handing it to another core would.
bool EventChannel::start_consuming_soon() {
  for (Backoff backoff; backoff.is_spinning(); backoff.wait()) {
    if (!has_consumer_.load(std::memory_order_relaxed) && try_start_consuming()) return true;
  }
  return false;
}

template <class Concrete>
void EventChannel::send_now(const ClockRead& sender, const std::optional<Allocated>& output,
                            const Concrete& event) {
  if (try_start_consuming() || start_consuming_soon()) [[likely]] {
    drain();
    if (session_ && output) session_->handle({sender.thread}, *output);
    if (session_) session_->handle(sender, event);
    return stop_consuming();
  }
  if (output) post(sender, *output);
  post<Event>(sender, event);
  flush();
}

void EventChannel::send(const ClockRead& sender, const Event& event) {
  send_now(sender, {}, event);
}

void EventChannel::send(const ClockRead& sender, const std::optional<Allocated>& output,
                        const Launched& event) {
  send_now(sender, output, event);
}

void EventChannel::offer(const ClockRead& sender, const Event& event) {
  if (try_start_consuming()) {
    drain();
    if (session_) session_->handle(sender, event);
    return stop_consuming();
  }
  post(sender, event);
  if (try_start_consuming()) stop_consuming();
}

void EventChannel::flush() {
  const std::uint64_t end = queue_.pushed();
  for (Backoff backoff; queue_.popped() < end;)
    try_start_consuming() ? stop_consuming() : backoff.wait();
}

void EventChannel::pause() {
  for (Backoff backoff; !try_start_consuming();) backoff.wait();
  drain();
}

void EventChannel::with_session(const Action& action) {
  pause();
  try {
    action(session_);
  } catch (...) {
    resume();
    throw;
  }
  resume();
}

const Session* EventChannel::resume_in_child() {
  queue_.abandon_entries();
  has_consumer_ = false;
  return session_.release();
}

EventChannel& live_channel() { return immortal<EventChannel>(); }

}  // namespace streamsan
