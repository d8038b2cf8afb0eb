#include "core/finding_log.h"

#include "core/diagnosis.h"

namespace streamsan {

template <class Conflict>
void FindingLog::add(const Conflict& conflict, const Identity& identity, std::uint64_t sequence) {
  auto known = by_identity_.find(identity);
  bool is_news = false;
  if (known == by_identity_.end()) {
    std::size_t index = 0;
    std::tie(index, is_news) = file(diagnose(conflict, symbols_));
    known = by_identity_.emplace(identity, index).first;
  }
  const std::size_t index = known->second;
  if (index == kSuppressed) return;
  if (std::exchange(last_counted_[index], sequence) != sequence) {
    ++findings_[index].count;
    if constexpr (std::is_same_v<Conflict, Race>) {
      if (race_listener_)
        race_listener_(findings_[index], conflict.earlier.actor.sequence, sequence);
    }
  }
  if (is_news && listener_) listener_(findings_[index]);
}

std::pair<std::size_t, bool> FindingLog::file(Finding finding) {
  if (const bool known = is_known_pytorch_race(finding); known || suppressions_.matches(finding)) {
    (known ? known_pytorch_races_ : suppressed_).insert(fold_key(finding));
    return {kSuppressed, false};
  }
  finding.count = 0;
  const auto [entry, is_new] = by_sites_.try_emplace(fold_key(finding), findings_.size());
  if (!is_new) return {entry->second, fold(findings_[entry->second], finding)};
  findings_.push_back(std::move(finding));
  last_counted_.push_back(0);
  return {entry->second, true};
}

void FindingLog::found(const Race& race) {
  add(race, {Type::race, race.certain, place(race.earlier.actor.source), place(race.actor.source)},
      race.actor.sequence);
}

void FindingLog::found(const LuckyFree& hazard) {
  const Place free = place({.stack = hazard.owner.freed_at});
  add(hazard, {Type::lucky_free, true, place(hazard.use.actor.source), free},
      hazard.allocation.sequence);
}

void FindingLog::found(const EmptyWait& hazard) {
  add(hazard, {Type::empty_wait, true, place(hazard.actor.source), {}}, hazard.actor.sequence);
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
