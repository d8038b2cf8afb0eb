#include "analysis/performance/sync_finder.h"

#include "analysis/findings/diagnosis.h"

namespace streamsan {
namespace {

constexpr std::size_t kThreadsPerGeneration = 4096;
// A race that many lines prevent is charged to the latest few, or each pair of them would be news.
constexpr std::size_t kLinesPerRace = 4;

}  // namespace

SyncFinder::Episode SyncFinder::file(const HostBlocked& event) {
  Finding finding = diagnose(event, symbols_);
  finding.count = 0;
  const auto [line, is_new_line] = lines_by_site_.try_emplace(site_key(finding.parties[0]));
  if (is_new_line)
    line->second = lines_.insert(lines_.end(), Line{symbols_.location(event.source.stack)});

  std::string key = fold_key(finding);
  const bool is_suppressed = seeks_syncs_ && suppressions_.matches(finding);
  if (is_suppressed) {
    suppressed_syncs_.insert(key);
    key += "\nsuppressed";  // a rule may match only some callers of the line
  }
  const auto [sync, is_new] = syncs_by_site_.try_emplace(key, syncs_.size());
  if (is_new) syncs_.push_back({std::move(finding), seeks_syncs_ && !is_suppressed});
  if (is_new && event.hidden) line->second->syncs.push_back(sync->second);
  return {sync->second, line->second};
}

const SyncFinder::Episode* SyncFinder::latest_of(ThreadId thread) const {
  const Episode* episode = lookup(latest_, thread);
  return episode != nullptr ? episode : lookup(aging_, thread);
}

void SyncFinder::set_latest(ThreadId thread, Episode episode) {
  if (latest_.size() == kThreadsPerGeneration) aging_ = std::exchange(latest_, {});
  latest_[thread] = episode;
}

void SyncFinder::handle(const HostBlocked& event) {
  if (!event.continues) {
    const Source& source = event.source;
    const SyncIdentity identity{event.blocker, event.hidden, source.op, source.stack,
                                source.origin_stack};
    auto known = episodes_.find(identity);
    if (known == episodes_.end()) known = episodes_.emplace(identity, file(event)).first;
    set_latest(event.thread, known->second);
  }
  const Episode* episode = latest_of(event.thread);
  if (episode == nullptr) return;
  Sync& sync = syncs_[episode->sync];
  sync.finding.blocked_nanoseconds += event.nanoseconds;
  if (!event.continues && ++sync.finding.count == 1 && sync.is_sought && listener_)
    listener_(sync.finding, true);
}

void SyncFinder::handle(const SyncEnded& event) {
  const Episode* episode = event.hidden ? latest_of(event.thread) : nullptr;
  SyncEnded rest = event;
  if (episode != nullptr && event.completed) {
    const VectorClock awaited = without_hidden_syncs_.awaited_by(event.thread);
    covered_.acquire(awaited);
    episode->line->covered.acquire(awaited);
    episode->line->last_sequence = without_hidden_syncs_.sequence();
    lines_.splice(lines_.begin(), lines_, episode->line);
    rest.completed = false;
  }
  without_hidden_syncs_.handle(rest);
}

// One more than kLinesPerRace at most, the latest first.
std::vector<const SyncFinder::Line*> SyncFinder::lines_ordering(const Actor& earlier) const {
  std::vector<const Line*> lines;
  if (!covered_.includes(earlier.epoch)) return lines;
  for (const Line& line : lines_) {
    if (line.last_sequence < earlier.sequence || lines.size() > kLinesPerRace) break;
    if (line.covered.includes(earlier.epoch)) lines.push_back(&line);
  }
  return lines;
}

std::vector<std::size_t> SyncFinder::file(const Race& race, const std::vector<const Line*>& lines) {
  const Finding opened = diagnose(race, {.wait = true}, symbols_, sources_);
  if (is_known_pytorch_race(opened) || suppressions_.accepts_package_of(opened)) return {};
  const std::string key = fold_key(opened.parties);
  std::vector<const Line*> charged = lines;
  charged.resize(std::min(lines.size(), kLinesPerRace));
  // The earlier access's own line always counts: a blocking copy is the reason for its own order.
  if (const auto own = lines_by_site_.find(site_key(opened.parties[0]));
      own != lines_by_site_.end() && own->second->covered.includes(race.earlier.actor.epoch) &&
      std::ranges::count(charged, &*own->second) == 0) {
    charged.back() = &*own->second;
  }
  PreventedRace prevented{opened.parties, opened.certain, opened.fix, {}, 0, opened.streams};
  for (const Line* line : charged) {
    for (const std::size_t sync : line->syncs) {
      if (!suppressions_.matches(syncs_[sync].finding, prevented)) continue;
      suppressed_races_.insert(key);
      return {};
    }
  }
  std::vector<std::size_t> indices;
  for (const Line* line : charged) {
    prevented.other_syncs.clear();
    for (const Line* other : charged) {
      if (other != line) prevented.other_syncs.push_back(other->location);
    }
    if (lines.size() > charged.size()) prevented.other_syncs.emplace_back("...");
    for (const std::size_t sync : line->syncs) {
      const auto [entry, is_new] =
          preventions_by_sites_.try_emplace({sync, key}, preventions_.size());
      if (is_new) preventions_.push_back({sync, prevented});
      fold(preventions_[entry->second].race, prevented);
      indices.push_back(entry->second);
    }
  }
  return indices;
}

void SyncFinder::found(const Race& race) {
  // No sync orders the work of a capture, whose clocks are not the process's either.
  if (race.ordering.serial() > last_serial_before_captures_) return;
  if (race.uses_freed_memory) return;  // whatever the order
  // The pinned allocator hands a block out again only when its work is done, with or without a
  // sync.
  if (race.earlier.by_former_owner && race.earlier.former_owner.pool == Pool::pinned) return;
  RaceIdentity identity{race.earlier.actor.source.stack, race.actor.source.stack, race.certain,
                        lines_ordering(race.earlier.actor)};
  const auto& lines = std::get<std::vector<const Line*>>(identity);
  if (lines.empty()) return;  // the race is there anyway
  auto known = preventions_by_identity_.find(identity);
  if (known == preventions_by_identity_.end())
    known = preventions_by_identity_.emplace(identity, file(race, lines)).first;

  for (const std::size_t index : known->second) {
    Prevention& prevention = preventions_[index];
    if (std::exchange(prevention.last_sequence, race.actor.sequence) == race.actor.sequence)
      continue;
    if (++prevention.race.count > 1 || !listener_) continue;
    Sync news = syncs_[prevention.sync];
    news.finding.count = news.finding.blocked_nanoseconds = 0;  // the sync is not what is new
    news.finding.prevented = {prevention.race};
    tidy(news.finding);
    listener_(std::move(news.finding), news.is_sought);
  }
}

void SyncFinder::take_news(Cursor& cursor, const Listener& take) const {
  std::map<std::size_t, std::vector<PreventedRace>> prevented;
  for (std::size_t i = 0; i < preventions_.size(); ++i) {
    const Prevention& prevention = preventions_[i];
    if (const std::uint64_t count = cursor.preventions.take(i, prevention.race.count))
      prevented[prevention.sync].emplace_back(prevention.race).count = count;
  }
  for (std::size_t i = 0; i < syncs_.size(); ++i) {
    const Sync& sync = syncs_[i];
    const std::uint64_t count = cursor.counts.take(i, sync.finding.count);
    const std::uint64_t time = cursor.times.take(i, sync.finding.blocked_nanoseconds);
    const bool is_sought = sync.is_sought && count > 0;
    if (!is_sought && !prevented.contains(i)) continue;
    Finding news = sync.finding;
    news.count = count;
    news.blocked_nanoseconds = time;
    news.prevented = std::move(prevented[i]);
    tidy(news);
    take(std::move(news), is_sought);
  }
}

}  // namespace streamsan
