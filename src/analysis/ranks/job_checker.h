#pragma once

#include "analysis/ranks/collective_checker.h"
#include "analysis/ranks/sharing_checker.h"

namespace streamsan {

// The steps of several processes in, what is wrong between them out. Any steps are safe to give it,
// and the processes may take turns in any order.
class JobChecker {
 public:
  // Returns the index that the process's steps go by.
  std::size_t add_process() { return processes_.add().index; }
  void handle(std::size_t index, const Step& step) {
    Process& process = processes_.at(index);
    processes_.handle(process, step);
    collectives.handle(process, step);
    sharing.handle(process, step);
  }

  CollectiveChecker collectives;
  SharingChecker sharing;

 private:
  Processes processes_;
};

}  // namespace streamsan
