#include "analysis/ranks/collective_checker.h"

#include <fmt/format.h>

namespace streamsan {
namespace {

using Basis = Mismatch::Basis;

Basis basis_of(bool may_change) { return may_change ? Basis::waits_so_far : Basis::waits; }

bool calls_agree(const Schedule::Channel& channel, std::uint64_t sequence) {
  const Schedule::Call* first = nullptr;
  return std::ranges::all_of(channel.sides, [&](const auto& side) {
    const Schedule::Call* call = side.second.find(sequence);
    if (first == nullptr) first = call;
    return call == nullptr || call->matches(*first);
  });
}

bool have_all_called(const Schedule::Channel& channel, std::uint64_t sequence) {
  const auto callers = std::ranges::count_if(
      channel.sides, [&](const auto& side) { return side.second.find(sequence) != nullptr; });
  return callers == channel.side_count();
}

// Follows what the channel waits for, to a cycle or to an operation that waits for no other.
struct Chain {
  Chain(const Schedule::Channel& start, const Simulation& simulation) {
    for (const Schedule::Channel* channel = &start; channel != nullptr;) {
      const auto seen = std::ranges::find(links, channel, &Link::channel);
      if (seen != links.end()) {
        links.erase(links.begin(), seen);
        is_cycle = true;
        return;
      }
      const auto obstacle =
          simulation.is_pending(*channel) ? simulation.obstacle_of(*channel) : std::nullopt;
      if (!obstacle) {
        links.clear();
        return;
      }
      links.push_back({channel, simulation.ended(*channel), *obstacle});
      channel = obstacle->next;
    }
  }

  [[nodiscard]] std::set<CommunicatorId> communicators() const {
    std::set<CommunicatorId> ids;
    for (const Link& link : links) ids.insert(link.channel->communicator->id);
    return ids;
  }

  std::vector<Link> links;  // of a cycle, only its own
  bool is_cycle = false;
};

bool has_other_threads(const Schedule::Host* host) {
  return host != nullptr && std::ranges::any_of(host->waits, [](const auto& entry) {
           return entry.second.has_other_threads;
         });
}

}  // namespace

void CollectiveChecker::run_actual(std::vector<Mismatch>& found) {
  for (std::size_t known = SIZE_MAX; std::exchange(known, found.size()) != found.size();) {
    actual_.run(&calls_agree);
    for (const Schedule::Channel& channel : schedule_.channels) {
      if (!actual_.is_pending(channel)) continue;
      const std::uint64_t next = actual_.ended(channel);
      if (!calls_agree(channel, next) &&
          (channel.communicator->is_partial || have_all_called(channel, next))) {
        found.push_back(
            {diagnose_disagreement(channel, next), Basis::calls, {channel.communicator->id}});
        channel.communicator->is_dropped = true;  // its later calls are paired wrongly
      }
    }
    if (found.size() != known) continue;
    for (const Schedule::Channel& channel : schedule_.channels) {
      const Chain chain(channel, actual_);
      if (!chain.is_cycle || !std::ranges::all_of(chain.links, [](const Link& link) {
            return calls_agree(*link.channel, link.sequence);
          }))
        continue;
      found.push_back(
          {diagnose_cycle(chain.links, actual_, true), Basis::calls, chain.communicators()});
      for (const Link& link : chain.links) link.channel->communicator->is_dropped = true;
    }
  }
}

void CollectiveChecker::run_promised(std::vector<Mismatch>& found) {
  const auto has_ended = [&](const Schedule::Channel& channel, std::uint64_t sequence) {
    return sequence < actual_.ended(channel);
  };
  for (bool is_forced = true; std::exchange(is_forced, false);) {
    promised_.run(has_ended);
    for (const Schedule::Channel& channel : schedule_.channels) {
      const Chain chain(channel, promised_);
      if (!chain.is_cycle || !std::ranges::all_of(chain.links, [&](const Link& link) {
            return has_ended(*link.channel, link.sequence);
          }))
        continue;
      Finding finding = diagnose_cycle(chain.links, promised_, false);
      if (known_.insert(fold_key(finding)).second) found.push_back({std::move(finding)});
      promised_.force(*chain.links[0].channel);
      is_forced = true;
    }
  }
}

void CollectiveChecker::forget_ended_calls() {
  for (Schedule::Channel& channel : schedule_.channels) {
    const bool is_dropped = channel.communicator->is_dropped;
    for (auto& [side, calls] : channel.sides) {
      while (!calls.calls.empty() && (is_dropped || calls.first < promised_.ended(channel))) {
        calls.calls.pop_front();
        ++calls.first;
      }
    }
  }
  const auto has_ended = [&](const Schedule::Place& place) { return promised_.has_ended(place); };
  for (auto& [index, host] : schedule_.hosts) {
    for (auto task = host.tasks.begin(); task != host.tasks.end();) {
      const bool is_done = std::ranges::all_of(*task->second, has_ended);
      if (is_done) host.starts.erase(task->first);
      task = is_done ? host.tasks.erase(task) : std::next(task);
    }
  }
}

std::vector<Mismatch> CollectiveChecker::take_mismatches() {
  // A rank that is this far behind has never joined here.
  constexpr std::uint64_t kLongestLead = 1 << 14;
  for (const Schedule::Channel& channel : schedule_.channels) {
    Schedule::Communicator& communicator = *channel.communicator;
    communicator.is_partial |= communicator.members.size() < communicator.size &&
                               channel.called > actual_.ended(channel) + kLongestLead;
  }
  std::vector<Mismatch> found;
  run_actual(found);
  run_promised(found);
  forget_ended_calls();
  return found;
}

std::vector<Mismatch> CollectiveChecker::deadlocks() const {
  std::vector<Mismatch> found;
  Simulation hopeful(actual_, Simulation::Rules::hopeful);
  hopeful.run(&calls_agree);
  std::set<const Schedule::Channel*> explained;
  for (const Schedule::Channel& channel : schedule_.channels) {
    if (!hopeful.is_pending(channel) || calls_agree(channel, hopeful.ended(channel))) continue;
    found.push_back({diagnose_disagreement(channel, hopeful.ended(channel)),
                     Basis::waits_so_far,
                     {channel.communicator->id}});
    explained.insert(&channel);
  }
  for (const Schedule::Channel& channel : schedule_.channels) {
    const Chain chain(channel, hopeful);
    if (chain.links.empty()) continue;
    const std::span<const Link> culprits =
        chain.is_cycle ? chain.links : std::span(chain.links).last(1);
    bool is_new = true;
    std::set<std::uint32_t> threaded;
    for (const Link& link : culprits) {
      is_new &= explained.insert(link.channel).second;
      const Schedule::Host* host = hopeful.host_of(*link.channel, link.obstacle.side);
      if (link.obstacle.is_missing && has_other_threads(host))
        threaded.insert(host->process->described.process);
    }
    if (!is_new) continue;
    found.push_back({chain.is_cycle ? diagnose_cycle(culprits, hopeful, true)
                                    : diagnose_skip(*culprits[0].channel, hopeful),
                     basis_of(!threaded.empty()),
                     chain.communicators(),
                     {},
                     threaded});
  }
  for (const auto& [index, host] : schedule_.hosts) {
    if (host.waits.empty() || !is_set(host.waits.begin()->second.group) || hopeful.may_go_on(host))
      continue;
    if (found.empty())
      found.push_back({diagnose_lone_start(host, host.waits.begin()->second),
                       basis_of(has_other_threads(&host))});
    found.back().waiting_starters.insert(host.process->described.process);
  }
  return found;
}

void CollectiveChecker::give_up_on_unseen_ranks() {
  for (auto& [id, communicator] : schedule_.communicators) {
    const Job* job = communicator.job;
    communicator.is_partial |= communicator.members.size() < communicator.size &&
                               (job == nullptr || job->ranks.size() < job->size);
  }
}

void CollectiveChecker::drop_unfinished() {
  for (const Schedule::Channel& channel : schedule_.channels)
    channel.communicator->is_dropped |= actual_.is_pending(channel);
  for (auto& [index, host] : schedule_.hosts) host.waits.clear();
  known_.clear();
}

std::vector<std::string> CollectiveChecker::notes() const {
  std::vector<std::string> notes;
  const Schedule::Communicator* largest = nullptr;
  for (const auto& [id, communicator] : schedule_.communicators) {
    if (communicator.is_partial && communicator.members.size() < communicator.size &&
        (largest == nullptr || communicator.size > largest->size))
      largest = &communicator;
  }
  if (largest != nullptr) {
    notes.push_back(fmt::format(
        "collectives were compared among only {} of {} ranks: for all, give every machine's "
        "recordings to streamsan check",
        largest->members.size(), largest->size));
  }
  for (const Schedule::Channel& channel : schedule_.channels) {
    if (!actual_.is_pending(channel)) continue;
    std::string note = describe_unfinished(channel, actual_.ended(channel));
    if (note.empty()) continue;
    notes.push_back(std::move(note));
    break;
  }
  return notes;
}

}  // namespace streamsan
