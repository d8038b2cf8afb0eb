#include "analysis/ranks/sharing_checker.h"

#include <fmt/format.h>

#include "analysis/findings/diagnosis.h"
#include "analysis/races/certainty.h"

namespace streamsan {
namespace {

Unchecked gap_at(const Process& process, SiteId site) {
  const AccessSite party = process.party_at(site, "");
  return {.cause = std::string(name_of(Gap::ipc_memory)),
          .subject = party.op,
          .what = std::string(description_of(Gap::ipc_memory)),
          .stack = party.stack};
}

}  // namespace

void SharingChecker::handle(const Process& process, const Step& step) {
  if (const auto* queued = std::get_if<TaskQueued>(&step)) {
    if (queued->time == 0) return;
    order_.apply(process, *queued);
    states_[&process].latest_task =
        &moments_.emplace(queued->time, Moment{&process, queued->task})->second;
  } else if (const auto* ended = std::get_if<WaitEnded>(&step)) {
    if (ended->time == 0 || ended->finished.empty()) return;
    moments_.emplace(ended->time, Moment{&process, {}, ended->finished});
  } else if (const auto* accessed = std::get_if<SharedMemoryAccessed>(&step)) {
    Moment* moment = states_[&process].latest_task;
    if (moment != nullptr && moment->task == accessed->task) moment->accesses.push_back(*accessed);
  } else if (const auto* called = std::get_if<CollectiveCalled>(&step)) {
    order_.apply(process, *called);
    has_collectives_ = true;
  } else if (const auto* used = std::get_if<SharedEventUsed>(&step)) {
    order_.apply(process, *used);
  } else if (const auto* opened = std::get_if<MemoryOpened>(&step)) {
    memories_[opened->memory].users.emplace(&process, opened->site);
  } else if (std::holds_alternative<SignalsUsed>(step)) {
    states_[&process].uses_signals = true;
  }
}

void SharingChecker::report(const PendingUse& earlier, const PendingUse& later) {
  const Access& first = earlier.step.access;
  const Access& second = later.step.access;
  const Overlap shared = overlap(first.footprint, second.footprint);
  if (shared == Overlap::no) return;
  const bool may_signal =
      states_[earlier.process].uses_signals || states_[later.process].uses_signals;
  const bool certain = is_certain(first, second, shared) && !may_signal;
  const auto [entry, is_new] = findings_.try_emplace(
      {earlier.process, earlier.step.site, later.process, later.step.site, certain});
  Finding& finding = entry->second;
  const std::pair<const Finding*, SharingOrder::Node> counted(
      &finding, SharingOrder::node_of(*later.process, later.step.task));
  const bool is_same_launch = std::exchange(last_counted_, counted) == counted;
  if (!is_new) {
    finding.count += is_same_launch ? 0 : 1;
    return;
  }
  finding = {.certain = certain, .cause = "missing-wait-between-processes"};
  for (const PendingUse* use : {&earlier, &later}) {
    AccessSite& party = finding.parties.emplace_back(
        use->process->party_at(use->step.site, verb_of(use->step.access.mode)));
    party.tensor = use->step.tensor;
    add_ranks(finding.ranks, party.ranks);
  }
  // A rank's own children have its rank too.
  if (finding.parties[0].process == finding.parties[1].process) {
    finding.parties[0].process += fmt::format(" (process {})", earlier.process->described.process);
    finding.parties[1].process += fmt::format(" (process {})", later.process->described.process);
  }
  const std::string& tensor = earlier.step.tensor;
  finding.memory = {.description = (tensor.empty() ? "memory" : tensor) + ", shared by CUDA IPC"};
  finding.message = fmt::format("a process {}s memory that another process has yet to {}",
                                verb_of(second.mode), verb_of(first.mode));
  finding.note = may_signal ? "their kernels may signal each other through shared memory, which "
                              "is not followed"
                            : "a shared tensor waits only for the work before it was first sent";
  const FixWriter writer({.stack = finding.parties[0].stack}, {.stack = finding.parties[1].stack},
                         sources_);
  finding.fixes = {
      writer.sync_after_earlier("finish the work before telling the other process"),
      {.text = fmt::format("record an interprocess event there, and wait for it before {}",
                           short_location(finding.parties[1].stack))}};
  finding.fix = format_fixes(finding.fixes);
}

void SharingChecker::check(const PendingUse& use) {
  constexpr std::size_t kMostPending = 1 << 12;
  SharedMemory& memory = memories_[use.step.memory];
  const Access& access = use.step.access;
  const bool is_read = access.mode == Mode::read;
  for (std::deque<PendingUse>* uses : {&memory.writes, &memory.reads}) {
    if (is_read && uses == &memory.reads) break;
    for (const PendingUse& other : *uses) {
      if (other.process != use.process && !finished_.includes(other.epoch) &&
          !use.clock.includes(other.epoch) && !other.clock.includes(use.epoch) &&
          can_conflict(other.step.access.mode, access.mode))
        report(other, use);
    }
  }
  std::deque<PendingUse>& own = is_read ? memory.reads : memory.writes;
  std::erase_if(own, [&](const PendingUse& other) {
    return finished_.includes(other.epoch) ||
           (other.epoch.slot == use.epoch.slot && other.step.site == use.step.site &&
            other.step.access.footprint == access.footprint);
  });
  if (own.size() == kMostPending) {
    own.pop_front();
    memory.has_lost_history = true;
  }
  own.push_back(use);
}

void SharingChecker::judge(const Moment& moment) {
  for (const TaskId task : moment.finished)
    finished_.acquire(order_.clock_of(SharingOrder::node_of(*moment.process, task)));
  if (!is_set(moment.task)) return;
  const SharingOrder::Node node = SharingOrder::node_of(*moment.process, moment.task);
  const VectorClock& clock = order_.clock_of(node);
  const std::optional<Epoch> epoch = order_.epoch_of(node);
  if (!epoch) return;
  for (const SharedMemoryAccessed& access : moment.accesses)
    check({{moment.process, access}, *epoch, clock});
}

std::vector<Finding> SharingChecker::take_findings(std::uint64_t time) {
  // A task may follow a collective that other ranks have yet to call. Once this many later ones
  // have come, they have.
  constexpr std::size_t kMomentsHeldBack = 1 << 17;
  const std::size_t kept = time == UINT64_MAX || !has_collectives_ ? 0 : kMomentsHeldBack;
  while (moments_.size() > kept && moments_.begin()->first <= time) {
    const auto moment = moments_.extract(moments_.begin());
    Moment*& latest = states_[moment.mapped().process].latest_task;
    if (latest == &moment.mapped()) latest = nullptr;
    judge(moment.mapped());
    if (order_.size() < forget_at_) continue;
    order_.forget(finished_, moment.key());
    forget_at_ = 2 * order_.size() + 1024;
  }
  std::vector<Finding> findings;
  for (auto& [sites, finding] : std::exchange(findings_, {}))
    findings.push_back(std::move(finding));
  last_counted_ = {};
  return findings;
}

std::vector<Unchecked> SharingChecker::take_unchecked() {
  std::vector<Unchecked> entries;
  for (auto& [id, memory] : memories_) {
    const bool has_gap =
        memory.users.size() == 1 || (memory.has_lost_history && !memory.users.empty());
    if (has_gap && !std::exchange(memory.is_told_of, true))
      entries.push_back(gap_at(*memory.users.begin()->first, memory.users.begin()->second));
  }
  return entries;
}

}  // namespace streamsan
