#pragma once

#include <map>
#include <vector>

#include "events/events.h"

namespace streamsan {

// What a recording needs of the time before the process first uses CUDA, when the file is opened.
// Most processes never do, so this must not grow with their ops or hand-offs.
class EarlyEvents {
 public:
  void add(ThreadId sender, const Event& event);
  // Leaves it empty. The events that follow count as `sender`'s.
  std::vector<Event> take(ThreadId sender);

 private:
  struct Thread {
    RoleTaken role;
    PoolChanged pool;
  };

  std::vector<Event> events_;
  std::map<ThreadId, Thread> threads_;  // the living ones
};

}  // namespace streamsan
