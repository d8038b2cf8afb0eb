#include "core/sync_finder.h"

#include "core/diagnosis.h"

namespace streamsan {

SyncFinder::Episode SyncFinder::file(const HostBlocked& event) {
  Finding finding = diagnose(event, symbols_);
  Line& line = lines_[site_key(finding.parties[0])];
  line.location = symbols_.location(event.source.stack);
  if (suppressions_.matches(finding)) {
    suppressed_.insert(fold_key(finding));
    return {kSuppressed, &line};
  }
  const auto [entry, is_new] = by_site_.try_emplace(fold_key(finding), findings_.size());
  if (event.hidden) line.findings.insert(entry->second);
  finding.count = 0;
  if (is_new) findings_.push_back(std::move(finding));
  return {entry->second, &line};
}

void SyncFinder::handle(const HostBlocked& event) {
  Episode& episode = latest_[event.thread];
  if (!event.continues) {
    const Source& source = event.source;
    const auto [entry, is_new] = by_identity_.try_emplace(
        {event.blocker, event.hidden, source.op, source.stack, source.origin_stack});
    if (is_new) entry->second = file(event);
    episode = entry->second;
  }
  if (episode.finding == kSuppressed) return;
  Finding& finding = findings_[episode.finding];
  finding.blocked_nanoseconds += event.nanoseconds;
  if (!event.continues && ++finding.count == 1 && listener_) listener_(finding);
}

void SyncFinder::handle(const SyncEnded& event) {
  const Episode* episode = lookup(latest_, event.thread);
  const bool is_left_out = event.hidden && episode != nullptr && episode->line != nullptr;
  if (is_left_out && event.completed) {
    episode->line->covered.acquire(without_hidden_syncs_.awaited_by(event.thread));
  }
  without_hidden_syncs_.handle(
      SyncEnded{event.thread, event.completed && !is_left_out, event.stack});
}

void SyncFinder::found(const Race& race) {
  std::vector<const Line*> ordering;
  for (const auto& [site, line] : lines_) {
    if (line.covered.includes(race.earlier.actor.moment)) ordering.push_back(&line);
  }
  // With no line, the race is there anyway.
  if (ordering.empty() ||
      !races_seen_
           .emplace(race.earlier.actor.source.stack, race.actor.source.stack, ordering.size())
           .second) {
    return;
  }
  const Finding opened = diagnose(race, {.wait = true}, symbols_);
  if (is_known_pytorch_race(opened)) return;
  for (const Line* line : ordering) {
    PreventedRace prevented{opened.parties, opened.certain, opened.fix};
    for (const Line* other : ordering) {
      if (other != line) prevented.other_syncs.push_back(other->location);
    }
    for (const std::size_t index : line->findings) add_prevented_race(findings_[index], prevented);
  }
}

}  // namespace streamsan
