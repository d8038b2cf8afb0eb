#include "session/early_events.h"

#include <utility>

namespace streamsan {

void EarlyEvents::add(ThreadId sender, const Event& event) {
  std::visit(
      [&]<class Concrete>(const Concrete& concrete) {
        if constexpr (std::is_same_v<Concrete, RoleTaken>) {
          threads_[sender].role = concrete;
          if (concrete.role == ThreadRole::unfollowed) threads_.erase(sender);
        } else if constexpr (std::is_same_v<Concrete, PoolChanged>) {
          threads_[sender].pool = concrete;
        } else if constexpr (std::is_same_v<Concrete, ThreadEnded>) {
          threads_.erase(concrete.thread);
        } else if constexpr (!kIsHandOff<Concrete> &&
                             !kIsOneOf<Concrete, HostAccessed, ClockRead, OpBegan, OpEnded>) {
          events_.push_back(event);
        }
      },
      event);
}

std::vector<Event> EarlyEvents::take(ThreadId sender) {
  std::vector<Event> events = std::exchange(events_, {});
  for (const auto& [id, thread] : std::exchange(threads_, {}))
    events.insert(events.end(), {ThreadSwitched{id}, thread.role, thread.pool});
  events.emplace_back(ThreadSwitched{sender});
  return events;
}

}  // namespace streamsan
