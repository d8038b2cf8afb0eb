#pragma once

#include "analysis/ranks/mismatches.h"

namespace streamsan {

struct Mismatch {
  enum class Basis : std::uint8_t {
    calls,  // that were made, so nothing later can change it
    waits,  // that ranks are in, or their having ended
    // The same, but another thread might still make a missing call, or a missing rank might change
    // who the odd one is.
    waits_so_far,
  };

  Finding finding;
  Basis basis = Basis::calls;
  std::set<CommunicatorId> communicators;
  std::set<std::uint32_t>
      waiting_starters;              // processes that wait for a group's first rank for ever
  std::set<std::uint32_t> threaded;  // processes whose other threads might make a missing call
};

// Finds the mismatches among the ranks' calls. No finding depends on which rank was faster.
class CollectiveChecker {
 public:
  CollectiveChecker() = default;
  CollectiveChecker(const CollectiveChecker&) = delete;
  CollectiveChecker& operator=(const CollectiveChecker&) = delete;
  ~CollectiveChecker() = default;

  void handle(const Process& process, const Step& step) { schedule_.handle(process, step); }

  // What the calls so far prove, whatever comes later. Forgets the calls that are done with.
  std::vector<Mismatch> take_mismatches();
  // Call after take_mismatches().
  [[nodiscard]] std::vector<Mismatch> deadlocks() const;

  // For the end of a run: the ranks that were not seen are elsewhere.
  void give_up_on_unseen_ranks();
  [[nodiscard]] std::vector<std::string> notes() const;
  // So that they are not told of again, if more processes follow.
  void drop_unfinished();

 private:
  void run_actual(std::vector<Mismatch>& found);
  void run_promised(std::vector<Mismatch>& found);
  void forget_ended_calls();

  Schedule schedule_;
  Simulation actual_{schedule_, Simulation::Rules::actual};
  Simulation promised_{schedule_, Simulation::Rules::promised};  // never ahead of the other
  std::set<std::string> known_;
};

}  // namespace streamsan
