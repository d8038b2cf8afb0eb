#include "analysis/ranks/processes.h"

#include <fmt/format.h>

namespace streamsan {

AccessSite Process::party_at(SiteId site, std::string action) const {
  AccessSite party{.action = std::move(action)};
  if (is_set(site) && number(site) <= sites.size()) {
    const SiteDefined& defined = sites[number(site) - 1];
    party.op = defined.op;
    party.stream = {defined.stream_name, defined.stream_phrase};
    party.stack = defined.stack;
    party.origin_stack = defined.origin_stack;
  }
  if (rank) party.ranks = {*rank};
  party.process = rank ? describe(party.ranks) : fmt::format("process {}", described.process);
  return party;
}

// Jobs that follow each other can have the same id, so a rank that comes again is a new job's.
void Processes::join(Process& process, const JobJoined& event) {
  std::deque<Job>& jobs = jobs_[{event.job, event.size}];
  const auto open =
      std::ranges::find_if(jobs, [&](const Job& job) { return !job.ranks.contains(event.rank); });
  Job& job = open != jobs.end() ? *open : jobs.emplace_back(Job{event.size});
  job.ranks[event.rank] = &process;
  process.job = is_set(event.job) ? &job : nullptr;
  process.rank = event.rank;
}

void Processes::handle(Process& process, const Step& step) {
  if (const auto* described = std::get_if<ProcessDescribed>(&step)) {
    process.described = *described;
    if (described->world_size > 1) process.rank = described->rank;
  } else if (const auto* site = std::get_if<SiteDefined>(&step)) {
    process.sites.push_back(*site);
  } else if (const auto* joined = std::get_if<JobJoined>(&step)) {
    join(process, *joined);
  } else if (const auto* ended = std::get_if<ProcessEnded>(&step)) {
    process.has_ended = true;
    process.has_failed |= ended->has_failed;
  }
}

}  // namespace streamsan
