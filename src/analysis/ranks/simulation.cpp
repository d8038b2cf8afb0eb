#include "analysis/ranks/simulation.h"

namespace streamsan {
namespace {

bool is_member(const Schedule::Communicator& communicator, const Process* process) {
  return std::ranges::any_of(communicator.members,
                             [&](const auto& member) { return member.second.process == process; });
}

bool has_vacancy(const Schedule::Communicator& communicator) {
  return communicator.members.size() < communicator.size;
}

}  // namespace

Simulation::Cursor& Simulation::cursor_of(const Schedule::Channel& channel) {
  cursors_.resize(schedule_->channels.size());
  return cursors_[channel.index];
}

void Simulation::force(const Schedule::Channel& channel) {
  Cursor& cursor = cursor_of(channel);
  cursor.sent = std::max(cursor.sent, ++cursor.ended);
}

bool Simulation::has_ended(const Schedule::Place& place) const {
  if (place.channel == nullptr || place.channel->communicator->is_dropped) return true;
  if (place.channel->index >= cursors_.size()) return false;
  const Cursor& cursor = cursors_[place.channel->index];
  return place.sequence < (place.is_send ? cursor.sent : cursor.ended);
}

const Schedule::Place* Simulation::first_pending(const Schedule::Places& places) const {
  const auto pending = std::ranges::find_if_not(places, [&](auto& p) { return has_ended(p); });
  return pending != places.end() ? &*pending : nullptr;
}

bool Simulation::send_early(const Schedule::Channel& channel) {
  if (!channel.is_messages || rules_ == Rules::promised || !is_pending(channel)) return false;
  Cursor& cursor = cursor_of(channel);
  const Schedule::Call* send = channel.find(0, cursor.sent);
  if (send == nullptr || cursor.ended == 0 || !is_buffered(send->spec, cursor.sent, cursor.ended) ||
      first_pending(*send->after) != nullptr)
    return false;
  ++cursor.sent;
  return true;
}

const Schedule::Host* Simulation::host_of(const Schedule::Channel& channel,
                                          std::uint32_t side) const {
  const Schedule::Communicator& communicator = *channel.communicator;
  if (const Schedule::Member* member = channel.member_of(side))
    return &schedule_->hosts.at(member->process->index);
  const Job* job = communicator.job;
  if (job == nullptr || job->size != communicator.size) return nullptr;
  const bool keeps_order = std::ranges::all_of(communicator.members, [](const auto& member) {
    return member.second.process->rank == member.first;
  });
  const auto rank = job->ranks.find(channel.rank_of(side));
  return keeps_order && rank != job->ranks.end() ? &schedule_->hosts.at(rank->second->index)
                                                 : nullptr;
}

template <class Predicate>
bool Simulation::may_any_go_on(const Job* job, Predicate&& is_excluded, Visited& visited) const {
  if (job == nullptr || job->ranks.size() < job->size) return true;
  return std::ranges::any_of(job->ranks, [&](const auto& rank) {
    return !is_excluded(rank.second) && may_go_on(schedule_->hosts.at(rank.second->index), visited);
  });
}

bool Simulation::may_end(const Schedule::Host& host, const WaitBegan& wait,
                         Visited& visited) const {
  if (!is_set(wait.group)) return first_pending(host.awaited_by(wait)) == nullptr;
  const bool is_invited = std::ranges::any_of(schedule_->communicators, [&](const auto& entry) {
    return entry.second.group == wait.group && has_vacancy(entry.second) &&
           !is_member(entry.second, host.process);
  });
  return is_invited || may_any_go_on(host.process->job, [](auto) { return false; }, visited);
}

// A process that has crashed is not to blame for the calls that it has not made.
bool Simulation::may_go_on(const Schedule::Host& host, Visited& visited) const {
  if (std::ranges::count(visited, &host) > 0) return false;
  visited.push_back(&host);
  if (!host.is_frozen && host.process->has_ended) return host.process->has_failed;
  return host.waits.empty() || std::ranges::any_of(host.waits, [&](const auto& entry) {
           const auto is_free = [&](ThreadId thread) { return !host.waits.contains(thread); };
           return std::ranges::any_of(entry.second.other_callers, is_free) ||
                  may_end(host, entry.second, visited);
         });
}

bool Simulation::may_call(const Schedule::Channel& channel, std::uint32_t side) const {
  const Schedule::Communicator& communicator = *channel.communicator;
  const Schedule::Member* member = channel.member_of(side);
  if (member == nullptr && communicator.is_partial) return true;
  if (rules_ != Rules::hopeful) return false;
  const bool is_given_up = std::ranges::any_of(
      communicator.members, [](const auto& each) { return each.second.has_aborted; });
  if (is_given_up) return true;
  if (member != nullptr && member->has_left) return member->process->has_failed;
  Visited visited;
  if (const Schedule::Host* host = host_of(channel, side)) return may_go_on(*host, visited);
  // A communicator that is larger than what its job has left is another job's too.
  const auto is_inside = [&](const Process* process) { return is_member(communicator, process); };
  const Job* job = communicator.job;
  if (job != nullptr && communicator.size > job->size) return true;
  return may_any_go_on(job, is_inside, visited);
}

std::optional<Simulation::Obstacle> Simulation::obstacle_of(const Schedule::Channel& channel,
                                                            std::uint32_t side) const {
  const auto waiting_for = [&](const Schedule::Place& place, bool is_missing) {
    return Obstacle{side, is_missing, place.channel};
  };
  if (const Schedule::Call* call = channel.find(side, ended(channel))) {
    if (const Schedule::Place* place = first_pending(*call->after))
      return waiting_for(*place, false);
    if (rules_ == Rules::promised && !has_ended(call->called_after))
      return waiting_for(call->called_after, false);
    return std::nullopt;
  }
  const auto calls = channel.sides.find(side);
  if (calls != channel.sides.end() && calls->second.first > ended(channel)) return std::nullopt;
  if (may_call(channel, side)) return std::nullopt;
  const Schedule::Host* host = host_of(channel, side);
  const Schedule::Member* member = channel.member_of(side);
  if (rules_ == Rules::hopeful && host != nullptr && (member == nullptr || !member->has_left)) {
    for (const auto& [thread, wait] : host->waits) {
      const Schedule::Places places = host->awaited_by(wait);
      if (const Schedule::Place* place = first_pending(places)) return waiting_for(*place, true);
    }
  }
  return Obstacle{side, true};
}

std::optional<Simulation::Obstacle> Simulation::obstacle_of(
    const Schedule::Channel& channel) const {
  const Schedule::Communicator& communicator = *channel.communicator;
  if (communicator.is_partial && !channel.is_messages) {
    for (const auto& [rank, member] : communicator.members) {
      if (const auto obstacle = obstacle_of(channel, rank)) return obstacle;
    }
    return std::nullopt;
  }
  for (std::uint32_t side = 0; side < channel.side_count(); ++side) {
    if (const auto obstacle = obstacle_of(channel, side)) return obstacle;
  }
  return std::nullopt;
}

}  // namespace streamsan
