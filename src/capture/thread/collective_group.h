#pragma once

#include <vector>

#include "capture/handles.h"

namespace streamsan {

// A thread's NCCL group. A call outside any is a group by itself.
struct CollectiveGroup {
  struct Call {
    CollectiveLaunched event;
    bool is_compared = false;  // with other ranks' calls
    std::vector<Access> accesses;
    CallId op_call{};
    bool has_kernel = false;
  };

  int depth = 0;
  std::vector<Call> calls;
  bool is_inside_nccl = false;  // in the call that launches them
  bool awaits_ranks = false;    // so RankCallEnded is due
  bool awaits_first_rank = false;
  ProcessGroupId first_use_of{};  // the process group whose first collective is running
};

}  // namespace streamsan
