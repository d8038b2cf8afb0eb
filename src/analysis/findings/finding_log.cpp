#include "analysis/findings/finding_log.h"

#include "analysis/findings/diagnosis.h"

namespace streamsan {

bool FindingLog::is_left_out(const Finding& finding) {
  const bool known = is_known_pytorch_race(finding);
  if (!known && !suppressions_.matches(finding)) return false;
  (known ? known_pytorch_races_ : suppressed_).insert(fold_key(finding));
  return true;
}

bool FindingLog::file(Finding finding, Entry& entry) {
  entry.finding = kSuppressed;
  if (is_left_out(finding)) return false;
  finding.count = 0;
  // Of its two fixes, take the wait if another race needs that anyway.
  if (needed_waits_.contains(finding.wait_group)) finding.group = finding.wait_group;
  if (finding.certain && !finding.group.empty() && finding.group == finding.wait_group)
    needed_waits_.insert(finding.group);
  // A group is folded only in a report, so that one of part of a run holds nothing from before.
  const auto [known, is_new] = by_sites_.try_emplace(sites_key(finding), findings_.size());
  entry.finding = known->second;
  if (!is_new) return fold(findings_[known->second], std::move(finding));
  findings_.push_back(std::move(finding));
  last_counted_.push_back(0);
  return true;
}

bool FindingLog::count(std::size_t finding, std::uint64_t sequence) {
  if (std::exchange(last_counted_[finding], sequence) == sequence) return false;
  ++findings_[finding].count;
  return true;
}

void FindingLog::count(std::size_t finding, const Race& race) {
  if (count(finding, race.actor.sequence) && race_listener_) {
    race_listener_(findings_[finding], race.earlier.actor.sequence, race.actor.sequence);
  }
}

template <class Conflict>
void FindingLog::add(const Conflict& conflict, const Identity& identity, std::uint64_t sequence) {
  Entry& entry = by_identity_[identity];
  const auto describe = [&] {
    if constexpr (kIsOneOf<Conflict, EmptyWait, BadAccess>) {
      return diagnose(conflict, symbols_);
    } else {
      return diagnose(conflict, symbols_, sources_);
    }
  };
  const bool is_news = !entry.finding && file(describe(), entry);
  if (entry.finding == kSuppressed) return;
  count(*entry.finding, sequence);
  if (is_news && listener_) listener_(findings_[*entry.finding]);
}

bool FindingLog::add_as_related(const Race& race, Entry& entry) {
  const std::optional<Remedies::Cure> cure = remedies_.cure_of(race);
  if (!cure) return false;
  if (!entry.related_to.contains(cure->finding)) {
    const Finding finding = diagnose(race, remedies_.prove(race), symbols_, sources_);
    if (by_sites_.contains(sites_key(finding)) || is_left_out(finding)) return false;
    if (related_.emplace(cure->finding, fold_key(finding.parties)).second)
      findings_[cure->finding].related.push_back({finding.parties, finding.certain, cure->action});
    if (finding.group == findings_[cure->finding].group)
      add_fixes_for_tensors(findings_[cure->finding], finding);
    entry.related_to.insert(cure->finding);
  }
  count(cure->finding, race);
  return true;
}

void FindingLog::found(const Race& race) {
  Entry& entry = by_identity_[{Type::race, race.certain, place(race.earlier.actor.source),
                               place(race.actor.source), race.earlier.former_owner.allocated_at}];
  bool is_news = false;
  if (!entry.finding) {
    if (add_as_related(race, entry)) return;
    entry.proof = remedies_.prove(race);
    is_news = file(diagnose(race, entry.proof, symbols_, sources_), entry);
  }
  if (entry.finding == kSuppressed) return;
  const Fix* wait = placed_wait_in(findings_[*entry.finding].fixes);
  const bool is_after = wait != nullptr && wait->anchor && wait->anchor->is_after;
  remedies_.apply(*entry.finding, race, entry.proof, is_after ? &wait->anchor->frame : nullptr);
  count(*entry.finding, race);
  if (is_news && listener_) listener_(findings_[*entry.finding]);
}

void FindingLog::found(const LuckyFree& hazard) {
  const Place free = place({.stack = hazard.owner.freed_at});
  add(hazard,
      {Type::lucky_free, true, place(hazard.use.actor.source), free, hazard.owner.allocated_at},
      hazard.allocation.sequence);
}

void FindingLog::found(const LuckyOrder& hazard) {
  const Race& race = hazard.race;
  add(hazard,
      {Type::lucky_order, race.certain, place(race.earlier.actor.source), place(race.actor.source)},
      race.actor.sequence);
}

void FindingLog::found(const EmptyWait& hazard) {
  add(hazard, {Type::empty_wait, true, place(hazard.actor.source), {}}, hazard.actor.sequence);
}

void FindingLog::found(const BadAccess& access) {
  const Place fault{static_cast<NameId>(access.event.fault), {}, {}};
  add(access, {Type::bad_access, true, place(access.event.source), fault}, access.sequence);
}

void FindingLog::found(const StaleReplay& replay) {
  const bool reused = replay.new_owner != nullptr;
  const StackId other = reused ? replay.new_owner->allocated_at : replay.captured_owner.freed_at;
  add(replay,
      {reused ? Type::reused_replay : Type::stale_replay, is_certain(replay),
       place(replay.actor.source), place({.stack = other})},
      replay.actor.sequence);
}

}  // namespace streamsan
