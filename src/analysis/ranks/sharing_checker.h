#pragma once

#include <set>

#include "analysis/findings/python_source.h"
#include "analysis/ranks/sharing_order.h"

namespace streamsan {

// Finds races between processes on the memory that they share. Their pipes and queues are not seen,
// so any process's sync counts for all from the moment that it returns.
class SharingChecker {
 public:
  void handle(const Process& process, const Step& step);

  // Every process has told all its steps up to `time`. The largest time ends the run.
  std::vector<Finding> take_findings(std::uint64_t time);
  // For the end of a run.
  std::vector<Unchecked> take_unchecked();

 private:
  struct Use {
    const Process* process = nullptr;
    SharedMemoryAccessed step;
  };
  // A task that was queued, or tasks that a sync saw finished.
  struct Moment {
    const Process* process = nullptr;
    TaskId task{};
    std::vector<TaskId> finished;
    std::vector<SharedMemoryAccessed> accesses;
  };
  struct PendingUse : Use {
    Epoch epoch;
    VectorClock clock;
  };
  struct SharedMemory {
    std::map<const Process*, SiteId> users;
    std::deque<PendingUse> reads;
    std::deque<PendingUse> writes;
    bool has_lost_history = false;
    bool is_told_of = false;
  };
  struct State {
    Moment* latest_task = nullptr;
    bool uses_signals = false;
  };

  void judge(const Moment& moment);
  void check(const PendingUse& use);
  void report(const PendingUse& earlier, const PendingUse& later);

  SharingOrder order_;
  PythonSources sources_;
  std::multimap<std::uint64_t, Moment> moments_;  // by time
  VectorClock finished_;
  std::map<SharedId, SharedMemory> memories_;
  std::map<const Process*, State> states_;
  std::map<std::tuple<const Process*, SiteId, const Process*, SiteId, bool>, Finding> findings_;
  std::pair<const Finding*, SharingOrder::Node> last_counted_;
  std::size_t forget_at_ = 0;
  bool has_collectives_ = false;
};

}  // namespace streamsan
