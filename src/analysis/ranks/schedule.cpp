#include "analysis/ranks/schedule.h"

namespace streamsan {
namespace {

constexpr std::uint32_t kMostRanks = 1 << 20;

// A later place of a channel stands for the earlier ones.
void add_place(Schedule::Places& places, const Schedule::Place& place) {
  const auto known = std::ranges::find_if(places, [&](const Schedule::Place& other) {
    return other.channel == place.channel && other.is_send == place.is_send;
  });
  if (known == places.end()) return places.push_back(place);
  known->sequence = std::max(known->sequence, place.sequence);
}

void add_ends(Schedule::Places& places, const Schedule::Host& host,
              const std::vector<TaskId>& tasks) {
  for (const TaskId task : tasks) {
    const auto* ends = lookup(host.tasks, task);
    if (ends == nullptr) continue;
    for (const Schedule::Place& place : **ends) add_place(places, place);
  }
}

}  // namespace

const Schedule::Member* Schedule::Channel::member_of(std::uint32_t side) const {
  const auto member = communicator->members.find(rank_of(side));
  return member != communicator->members.end() ? &member->second : nullptr;
}

const Schedule::Call* Schedule::Channel::find(std::uint32_t side, std::uint64_t sequence) const {
  const auto calls = sides.find(side);
  return calls != sides.end() ? calls->second.find(sequence) : nullptr;
}

void Schedule::handle(const Process& process, const Step& step) {
  Host& host = hosts[process.index];
  host.process = &process;
  if (host.is_frozen && !std::holds_alternative<CommunicatorJoined>(step)) return;
  std::visit(
      [&]<class Concrete>(const Concrete& concrete) {
        if constexpr (kIsOneOf<Concrete, CommunicatorJoined, CommunicatorLeft, CollectiveCalled,
                               TaskQueued, WaitBegan, WaitEnded, ThreadEnded>)
          apply(host, concrete);
      },
      step);
}

void Schedule::apply(Host& host, const CommunicatorJoined& step) {
  if (std::exchange(host.is_frozen, false)) {  // it has recovered, and starts afresh
    host.waits.clear();
    for (auto& [id, communicator] : communicators) {
      for (const auto& [rank, member] : communicator.members)
        communicator.is_dropped |= member.process == host.process;
    }
  }
  Communicator& communicator = communicators[step.communicator];
  if (communicator.members.empty())
    communicator = {step.communicator, step.size, {}, host.process->job};
  if (is_set(step.group)) communicator.group = step.group;
  // Such as when one recording is given twice.
  communicator.is_dropped |= step.size != communicator.size || step.rank >= step.size ||
                             step.size > kMostRanks || communicator.members.contains(step.rank);
  communicator.members[step.rank] = {host.process};
}

void Schedule::apply(Host& host, const CommunicatorLeft& step) {
  const auto found = communicators.find(step.communicator);
  if (found == communicators.end() || !found->second.members.contains(step.rank)) return;
  Member& member = found->second.members[step.rank];
  if (!step.is_aborted) {
    if (!std::exchange(member.has_left, true)) member.left_at = step.site;
  } else if (!host.waits.empty()) {  // by a watchdog, which ends the wait as if all was well
    host.is_frozen = true;
  } else if (!member.has_left) {
    member.has_aborted = true;
  }
}

Schedule::Channel& Schedule::channel_of(Communicator& communicator, const CollectiveCalled& step) {
  std::pair ends(kMostRanks, kMostRanks);
  if (step.spec.kind == CollectiveKind::send) ends = {step.rank, step.spec.peer};
  if (step.spec.kind == CollectiveKind::receive) ends = {step.spec.peer, step.rank};
  Channel*& channel = communicator.channels[ends];
  if (channel == nullptr) {
    channel = &channels.emplace_back(Channel{
        &communicator, channels.size(), step.spec.is_point_to_point(), ends.first, ends.second});
  }
  return *channel;
}

void Schedule::apply(Host& host, const TaskQueued& step) {
  auto after = std::make_shared<Places>();
  add_ends(*after, host, step.after);
  if (!after->empty()) host.tasks[step.task] = std::move(after);
}

void Schedule::apply(Host& host, const CollectiveCalled& step) {
  const auto found = communicators.find(step.communicator);
  if (found == communicators.end() || found->second.is_dropped) return;
  Communicator& communicator = found->second;
  const bool is_message = step.spec.is_point_to_point();
  if (!communicator.members.contains(step.rank) ||
      (is_message && step.spec.peer >= communicator.size))
    return;
  communicator.members[step.rank].last_call = step.site;

  // A task without calls ends where it starts. With its first call, that changes.
  std::shared_ptr<Places>& ends = host.tasks[step.task];
  if (!host.starts.contains(step.task)) {
    if (!ends) ends = std::make_shared<Places>();
    host.starts[step.task] = std::exchange(ends, std::make_shared<Places>());
  }
  Channel& channel = channel_of(communicator, step);
  const bool is_send = step.spec.kind == CollectiveKind::send;
  Calls& side = channel.sides[!is_message ? step.rank : is_send ? 0 : 1];
  const Place place{&channel, side.first + side.calls.size(), is_send};
  Call& call = side.calls.emplace_back(Call{step.spec, step.site, host.starts[step.task]});
  call.is_barrier = step.spec.count == 1 && host.process->op_at(step.site) == "c10d::barrier";
  channel.called = std::max(channel.called, place.sequence + 1);
  // The collectives of one NCCL group start together, whatever their order in it.
  const bool is_first_of_task = ends->empty();
  add_place(*ends, place);
  if (is_message || step.spec.kind == CollectiveKind::init) return;
  const Place previous = std::exchange(host.last_collectives[step.thread], place);
  if (is_first_of_task && previous.channel != &channel) call.called_after = previous;
}

void Schedule::apply(Host& host, const WaitBegan& step) {
  const WaitBegan earlier = std::exchange(host.waits[step.thread], step);
  std::ranges::copy(earlier.tasks, std::back_inserter(host.waits[step.thread].tasks));
}

void Schedule::apply(Host& host, const WaitEnded& step) {
  if (step.succeeded) {
    host.waits.erase(step.thread);
  } else {
    host.is_frozen = true;
  }
}

void Schedule::apply(Host& host, const ThreadEnded& step) {
  host.last_collectives.erase(step.thread);
  for (auto& [thread, wait] : host.waits) std::erase(wait.other_callers, step.thread);
}

Schedule::Places Schedule::Host::awaited_by(const WaitBegan& wait) const {
  Places places;
  add_ends(places, *this, wait.tasks);
  return places;
}

}  // namespace streamsan
