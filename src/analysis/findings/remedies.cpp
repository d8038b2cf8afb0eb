#include "analysis/findings/remedies.h"

#include "analysis/findings/sites.h"
#include "analysis/order/ordering.h"

namespace streamsan {
namespace {

constexpr std::size_t kWaitsKept = 8;
constexpr std::size_t kFindingsKept = 256;

bool record_stream_ends(const Race& race) {
  const PastAccess& use = race.earlier;
  const Pool pool = use.former_owner.pool;
  // The allocator waits for what is queued at the free, and only for other streams than its own.
  return use.by_former_owner && !use.after_free && (pool == Pool::caching || pool == Pool::graph) &&
         use.actor.stream != use.former_owner.stream;
}

}  // namespace

// A wait before a line cannot cover the work that the same run of that line queues.
bool Remedies::line_began_after_earlier(const Race& race) const {
  const Source& first = race.earlier.actor.source;
  const Source& second = race.actor.source;
  const Stack stack =
      SiteChooser(race.earlier.actor, race.actor, symbols_).marked(second.stack, race.actor.stream);
  const Frame* line = site_of(stack);
  if (line == nullptr) return false;
  const Stack other = symbols_.stack(first.stack);
  const auto runs_in_other = std::ranges::count(other, *line);
  if (runs_in_other == 0) return true;
  // Another caller means another run of the line.
  const Frame* end = stack.data() + stack.size();
  const auto [own, others] = std::mismatch(line, end, std::ranges::find(other, *line), other.end());
  if (own != end && others != other.end() && runs_in_other == 1 &&
      race.earlier.actor.thread == race.actor.thread)
    return true;
  // The line makes the call itself, so it ran again to use another stream.
  if (first.stack == second.stack && first.op == second.op && line == stack.data() &&
      !is_set(second.origin_stack))
    return true;
  return std::ranges::any_of(recent_, [&](const auto& turn) {
    return turn.second > race.earlier.actor.sequence && is_set(turn.first) &&
           std::ranges::count(symbols_.stack(turn.first), *line) == 0;
  });
}

Proof Remedies::prove(const Race& race) const {
  return {line_began_after_earlier(race), record_stream_ends(race)};
}

Remedies::Guard Remedies::guard_for(const Race& race) {
  const Owner& owner = race.earlier.former_owner;
  return {owner.allocated_at, owner.freed_at, race.earlier.actor.stream};
}

void Remedies::apply(std::size_t finding, const Race& race, Proof proof, const Frame* wait_after) {
  if (applied_.size() >= kFindingsKept && !applied_.contains(finding))
    applied_.erase(applied_.begin());
  Applied& applied = applied_[finding];
  applied.certain |= race.certain;
  if (proof.record_stream && record_stream_ends(race)) applied.guard = guard_for(race);
  if (!proof.wait) return;
  if (wait_after != nullptr && !applied.wait_after) applied.wait_after = *wait_after;
  if (applied.waits.size() == kWaitsKept) {
    // A launch can race with every stream, and each wait copies a clock.
    const Wait& oldest = applied.waits.front();
    if (oldest.ordering == race.ordering.serial() && oldest.before &&
        oldest.before->slot == race.actor.epoch.slot &&
        oldest.before->time == race.actor.epoch.time)
      return;
    applied.waits.pop_front();
  }
  Wait& wait = applied.waits.emplace_back(Wait{race.ordering.serial()});
  wait.earlier_access = race.earlier.actor.sequence;
  if (is_set(race.actor.stream)) wait.before = race.actor.epoch;
  if (const VectorClock* awaited = race.ordering.known_clock(race.earlier.actor.stream))
    wait.covers = *awaited;
}

std::optional<Remedies::Cure> Remedies::cure_of(const Race& race) const {
  const VectorClock* clock = race.ordering.known_clock(race.actor.stream);
  const auto ends_race = [&](const Wait& wait) {
    if (wait.ordering != race.ordering.serial() || !wait.covers.includes(race.earlier.actor.epoch))
      return false;
    return !wait.before || race.ordering.host().includes(*wait.before) ||
           (clock != nullptr && clock->includes(*wait.before));
  };
  // A wait after a line does not cover what the stream is given later.
  const auto is_queued_before = [&](const Wait& wait, const std::optional<Frame>& line) {
    const Actor& earlier = race.earlier.actor;
    return !line || earlier.sequence <= wait.earlier_access ||
           std::ranges::count(symbols_.stack(earlier.source.stack), *line) > 0;
  };
  for (const auto& [finding, applied] : applied_) {
    if (race.certain && !applied.certain) continue;  // it must not hide behind a possible one
    for (const Wait& wait : applied.waits) {
      if (ends_race(wait) && is_queued_before(wait, applied.wait_after))
        return Cure{finding, Remedy::Action::wait};
    }
    if (record_stream_ends(race) && applied.guard == guard_for(race))
      return Cure{finding, Remedy::Action::record_stream};
  }
  return std::nullopt;
}

}  // namespace streamsan
