#pragma once

#include <deque>
#include <map>

#include "analysis/findings/finding.h"
#include "events/steps.h"

namespace streamsan {

struct Process;

// The processes of one init_process_group.
struct Job {
  std::uint32_t size = 0;
  std::map<std::uint32_t, const Process*> ranks;  // those that were seen
};

struct Process {
  // The side of a finding that is at the site.
  [[nodiscard]] AccessSite party_at(SiteId site, std::string action) const;
  [[nodiscard]] std::string_view op_at(SiteId site) const {
    return number(site) - 1 < sites.size() ? std::string_view(sites[number(site) - 1].op) : "";
  }

  std::size_t index = 0;
  ProcessDescribed described;
  const Job* job = nullptr;  // the latest
  std::optional<std::uint32_t> rank;
  std::deque<SiteDefined> sites;
  bool has_ended = false;
  bool has_failed = false;
};

// Who the processes of a run are. Their addresses never change.
class Processes {
 public:
  Process& add() { return processes_.emplace_back(Process{processes_.size()}); }
  Process& at(std::size_t index) { return processes_.at(index); }
  void handle(Process& process, const Step& step);

 private:
  void join(Process& process, const JobJoined& event);

  std::deque<Process> processes_;
  std::map<std::pair<JobId, std::uint32_t>, std::deque<Job>> jobs_;  // by id and size, in turn
};

}  // namespace streamsan
