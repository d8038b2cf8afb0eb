#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "session/event_queue.h"

namespace streamsan {

class Session;

// Takes the events of all threads to the session, in one order that agrees with the program's own
// synchronization.
//
// It works by combining. A sender that finds the session idle becomes the consumer: it handles what
// is queued, its own event, and all that others queue meanwhile. Any other sender queues its event.
// So no event waits for a background thread, where a kill would lose it.
class EventChannel {
 public:
  using Action = std::function<void(std::unique_ptr<Session>&)>;

  EventChannel();
  ~EventChannel();

  // Returns once the event is handled. `sender` has a time only for the timeline.
  void send(const ClockRead& sender, const Event& event);
  // The same, and `output` goes first if there is one.
  void send(const ClockRead& sender, const std::optional<Allocated>& output, const Launched& event);
  // Leaves the event to the consumer if there is one, and waits only for a full queue.
  void offer(const ClockRead& sender, const Event& event);
  // For a caller that holds a lock: leaves the event to the next consumer.
  template <class Concrete>
  void post(const ClockRead& sender, const Concrete& event) {
    // Waiting for the whole queue, not for one slot, lets the consumer get back to its own work.
    while (!queue_.try_push(sender, event)) flush();
  }

  // Runs the action as the consumer, after all earlier events. The session is null if there is
  // none.
  void with_session(const Action& action);

  // For fork(). No thread is the consumer in between.
  void pause();
  void resume() { stop_consuming(); }
  // Returns the parent's session, which is not the child's to end.
  const Session* resume_in_child();

 private:
  template <class Concrete>
  void send_now(const ClockRead& sender, const std::optional<Allocated>& output,
                const Concrete& event);
  bool try_start_consuming() { return !has_consumer_.exchange(true); }
  bool start_consuming_soon();
  void drain();
  // Returns once all that is queued by now is handled.
  void flush();
  void stop_consuming();

  std::atomic<bool> has_consumer_{false};
  std::unique_ptr<Session> session_;  // the consumer's
  EventQueue queue_;
};

// The one of the running program.
EventChannel& live_channel();

}  // namespace streamsan
