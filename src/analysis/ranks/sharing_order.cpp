#include "analysis/ranks/sharing_order.h"

namespace streamsan {
namespace {

constexpr std::uint64_t kMeetingBit = std::uint64_t{1} << 63;

}  // namespace

SharingOrder::Node SharingOrder::node_of(const Process& process, TaskId task) {
  constexpr int kTaskBits = 44;
  return Node{(process.index << kTaskBits ^ number(task)) & ~kMeetingBit};
}

void SharingOrder::apply(const Process& process, const TaskQueued& step) {
  Entry& entry = nodes_[node_of(process, step.task)];
  for (const TaskId task : step.after) entry.after.push_back(node_of(process, task));
  entry.own_after = entry.after.size();
  entry.time = step.time;
  if (!is_set(step.stream)) return;
  const Slot next = static_cast<Slot>(slots_.size());
  entry.epoch = {number(step.task),
                 slots_.try_emplace({process.index, step.stream}, next).first->second};
}

// A collective ends on no rank before it has begun on all. That is more than NCCL promises for a
// broadcast's root, so it can hide a race, but invents none.
void SharingOrder::apply(const Process& process, const CollectiveCalled& step) {
  const auto task = nodes_.find(node_of(process, step.task));
  if (task == nodes_.end()) return;
  const bool is_send = step.spec.kind == CollectiveKind::send;
  std::uint64_t key = mix(number(step.communicator), step.sequence);
  if (step.spec.is_point_to_point()) {
    key = mix(mix(key, 1 + (is_send ? step.rank : step.spec.peer)),
              1 + (is_send ? step.spec.peer : step.rank));
  }
  Entry& entry = task->second;
  Entry& meeting = nodes_[Node{key | kMeetingBit}];
  std::copy_n(entry.after.begin(), entry.own_after, std::back_inserter(meeting.after));
  meeting.time = std::max(meeting.time, entry.time);
  if (!is_send) entry.after.push_back(Node{key | kMeetingBit});
}

void SharingOrder::apply(const Process& process, const SharedEventUsed& step) {
  const auto task = nodes_.find(node_of(process, step.task));
  if (task == nodes_.end()) return;
  if (step.is_record) {
    records_[step.event][task->second.time] = task->first;
  } else {
    task->second.awaited_event = step.event;
  }
}

void SharingOrder::begin_visit(Entry& entry) {
  entry.state = Entry::State::visiting;
  const auto records = records_.find(entry.awaited_event);
  if (records == records_.end()) return;
  const auto later = records->second.upper_bound(entry.time);
  if (later != records->second.begin()) entry.after.push_back(std::prev(later)->second);
}

const VectorClock& SharingOrder::clock_of(Node node) {
  static const VectorClock kNothing;
  const auto root = nodes_.find(node);
  if (root == nodes_.end()) return kNothing;
  // Chains are too long for recursion.
  std::vector<Entry*> path{&root->second};
  while (!path.empty()) {
    Entry& entry = *path.back();
    if (entry.state == Entry::State::unvisited) {
      begin_visit(entry);
      for (const Node earlier : entry.after) {
        const auto found = nodes_.find(earlier);
        if (found != nodes_.end() && found->second.state == Entry::State::unvisited)
          path.push_back(&found->second);
      }
      continue;
    }
    path.pop_back();
    if (std::exchange(entry.state, Entry::State::known) == Entry::State::known) continue;
    for (const Node earlier : entry.after) {
      if (const auto found = nodes_.find(earlier); found != nodes_.end())
        entry.clock.acquire(found->second.clock);
    }
    if (entry.epoch && !entry.clock.includes(*entry.epoch)) entry.clock.set(*entry.epoch);
  }
  return root->second.clock;
}

std::optional<Epoch> SharingOrder::epoch_of(Node node) const {
  const auto found = nodes_.find(node);
  return found != nodes_.end() ? found->second.epoch : std::nullopt;
}

void SharingOrder::forget(const VectorClock& finished, std::uint64_t time) {
  std::erase_if(nodes_, [&](const auto& node) {
    const Entry& entry = node.second;
    return entry.state == Entry::State::known && entry.time < time &&
           finished.includes(entry.clock);
  });
  for (auto event = records_.begin(); event != records_.end();) {
    auto& records = event->second;
    while (!records.empty() && !nodes_.contains(records.begin()->second))
      records.erase(records.begin());
    event = records.empty() ? records_.erase(event) : std::next(event);
  }
}

}  // namespace streamsan
