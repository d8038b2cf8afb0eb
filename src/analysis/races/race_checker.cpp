#include "analysis/races/race_checker.h"

#include "analysis/races/certainty.h"

namespace streamsan {
namespace {

Overlap overlap_in(const Region& region, const Access& a, const Access& b) {
  const Range shared = a.footprint.range().intersection(b.footprint.range());
  return shared.intersects(region.range) ? overlap(a.footprint, b.footprint) : Overlap::no;
}

}  // namespace

void RaceChecker::access(const Access& access, const Actor& actor, const VectorClock& clock,
                         const Knowledge* known) {
  const HostClocks host = ordering_.host_clocks();
  shadow_.cover(access.footprint.range(), [&](Region& region) {
    merged_accesses_ += region.history.add(access, actor, region.range, !region.live, clock, host,
                                           [&](const PastAccess& past, bool is_ordered) {
                                             if (!is_ordered)
                                               return compare(past, access, actor, region, clock);
                                             if (known != nullptr)
                                               compare_ordered(past, access, actor, region, *known);
                                           });
  });
  shadow_.prune(host.every_thread);
}

void RaceChecker::launch(std::span<const Access> accesses, std::size_t first_pointer,
                         const Actor& actor, const VectorClock& clock, const Knowledge* known) {
  for (const Access& each : accesses.first(first_pointer)) access(each, actor, clock, known);
  for (const Access& pointer : accesses.subspan(first_pointer)) {
    if (const std::optional<Access> reach = shadow_.to_end_of_block(pointer))
      access(*reach, actor, clock, known);
  }
}

// A host function runs late, so work that follows it may have been launched already.
bool RaceChecker::is_ordered_with(const Ordering::Snapshot& function, const Actor& other) const {
  const VectorClock* stream = ordering_.known_clock(other.stream);
  return function.clock.includes(other.epoch) || other.stream == function.stream ||
         (stream != nullptr && stream->includes(function.last_launch));
}

// Not stored: whatever is launched later runs after the host's access.
void RaceChecker::apply(const HostAccessed& event, std::uint64_t sequence) {
  const Actor actor{
      .source = event.source, .sequence = sequence, .thread = ordering_.threads().thread()};
  const Knowledge* known = is_set(event.function) ? nullptr : ordering_.threads().known();
  const Ordering::Snapshot* function = ordering_.snapshot_of(event.function);
  for (const Access& access : event.accesses) {
    shadow_.for_each(access.footprint.range(), [&](Region& region) {
      region.history.drop_included_in(forgotten());
      for (const PastAccess& past : region.history.entries()) {
        if (!can_conflict(access.mode, past.access.mode)) continue;
        if (ordering_.host().includes(past.actor.epoch)) {
          if (known != nullptr) compare_ordered(past, access, actor, region, *known);
        } else if (function == nullptr || !is_ordered_with(*function, past.actor)) {
          compare(past, access, actor, region, {});
        }
      }
    });
  }
}

void RaceChecker::apply(const HostFunctionQueued& event) {
  ordering_.advance(event.stream);
  ordering_.apply(EventRecorded{event.function, event.stream});
}

void RaceChecker::apply(const HostFunctionBegan& event) {
  if (const auto* function = ordering_.snapshot_of(event.function)) note_signalled(function->clock);
}

// One launch can race with the same line on thousands of streams, which tells nothing new.
bool RaceChecker::is_repeat(const PastAccess& past, const Actor& actor, bool certain) {
  constexpr std::size_t kRepeatsReported = 32;
  const std::tuple race{actor.sequence, past.actor.source.op, past.actor.source.stack, certain};
  repeats_ = std::exchange(last_race_, race) == race ? repeats_ + 1 : 0;
  return repeats_ > kRepeatsReported && !is_set(actor.source.origin_stack);
}

void RaceChecker::compare(const PastAccess& past, const Access& access, const Actor& actor,
                          const Region& region, const VectorClock& clock) {
  const bool is_one_call = is_set(actor.call) && actor.call == past.actor.call;
  if (is_one_call && !(actor.is_told_apart && past.actor.is_told_apart)) return;
  const Overlap result = overlap_in(region, past.access, access);
  if (result == Overlap::no) return;
  if (signalled_.includes(past.actor.epoch))
    return sink_.unchecked({Gap::host_function_signal, actor.source});
  const bool may_be_ordered = is_set(actor.stream) && signals_.may_order(past.actor.epoch, clock);
  const bool certain = is_certain(past.access, access, result) && !may_be_ordered && !is_one_call;
  if (is_repeat(past, actor, certain)) return;
  sink_.found(Race{.earlier = past,
                   .actor = actor,
                   .access = access,
                   .owner = region.owner,
                   .waits = waits_,
                   .ordering = ordering_,
                   .certain = certain,
                   .is_between_nodes = world_ == World::nodes,
                   .is_captured = world_ == World::capture});
}

void RaceChecker::compare_ordered(const PastAccess& past, const Access& access, const Actor& actor,
                                  const Region& region, const Knowledge& known) {
  if (past.is_handed_off || ordering_.threads().orders(known, past.actor.epoch, actor.stream))
    return;
  // The other allocators reuse a block only once they have seen its work end, whoever waited.
  const Pool pool = past.former_owner.pool;
  if (past.by_former_owner && pool != Pool::caching && pool != Pool::graph) return;
  if (signalled_.includes(past.actor.epoch)) return;
  const Overlap result = overlap_in(region, past.access, access);
  if (result == Overlap::no) return;
  if (past.is_merged) return sink_.unchecked({Gap::thread_order, actor.source});
  sink_.found(LuckyOrder{{.earlier = past,
                          .actor = actor,
                          .access = access,
                          .owner = region.owner,
                          .waits = waits_,
                          .ordering = ordering_,
                          .certain = is_certain(past.access, access, result)}});
}

// The block's next owner may rely on what its users knew at the free. All of them count, since the
// reference counts by which they hand off to the freeing thread are unseen.
void RaceChecker::hand_off_with_block(Region& region, ThreadId freeing_thread) {
  const ThreadOrder& threads = ordering_.threads();
  const auto hand_off = [&](ThreadId thread) {
    const Knowledge* known = threads.known_to(thread);
    region.history.mark_handed_off_if([&](const PastAccess& past) {
      if (past.by_former_owner) return false;
      return known == nullptr ||
             threads.orders(
                 *known, past.actor.epoch,
                 past.actor.stream == region.owner.stream ? StreamId{} : region.owner.stream);
    });
  };
  hand_off(freeing_thread);
  ThreadId previous = freeing_thread;
  for (const PastAccess& past : region.history.entries()) {
    if (past.by_former_owner || past.actor.thread == freeing_thread) continue;
    if (std::exchange(previous, past.actor.thread) != past.actor.thread) hand_off(previous);
  }
}

void RaceChecker::report_use_after_free(const PastAccess& free, const Access& access,
                                        const Actor& actor) {
  sink_.found(Race{.earlier = free,
                   .actor = actor,
                   .access = access,
                   .owner = {.pool = Pool::stream_ordered, .freed_at = free.actor.source.stack},
                   .waits = waits_,
                   .ordering = ordering_,
                   .certain = access.mode != Mode::unknown,
                   .uses_freed_memory = true});
}

void RaceChecker::apply(const EventWaited& event, std::uint64_t sequence) {
  const Ordering::Snapshot* snapshot = ordering_.apply(event);
  if (snapshot == nullptr) return;
  if (!snapshot->recorded) {
    sink_.found(EmptyWait{
        {.stream = event.stream, .source = {.stack = event.stack}, .sequence = sequence}});
  } else if (!is_set(snapshot->stream)) {
    return;
  }
  waits_.add(event.stream, {snapshot->stream, event.stack, snapshot->stack, sequence});
}

void RaceChecker::apply(const SyncEnded& event, std::uint64_t sequence) {
  const StreamId stream = ordering_.apply(event);
  waits_.end(event, sequence);
  if (is_set(stream)) waits_.add({}, {stream, event.stack, {}, sequence});
}

void RaceChecker::apply(const Allocated& event, std::uint64_t sequence) {
  if (event.range.empty()) return;
  if (!unordered_frees_.empty()) settle_unordered_frees(event, sequence);
  const Owner owner{.serial = sequence,
                    .bytes = event.range.size(),
                    .pool = event.pool,
                    .stream = event.stream,
                    .allocated_at = event.stack};
  const Region* before =
      event.pool == Pool::pinned ? shadow_.starting_at(event.range.begin) : nullptr;
  const bool free_was_seen = before != nullptr && before->owner.serial != 0 && !before->live;
  Region& region = shadow_.allocate(event.range, owner, forgotten());
  if (event.pool == Pool::pinned && !free_was_seen) {
    // What the pinned allocator waited for is unknown, but ops usually tell it of their copies.
    region.history.drop_if([](const PastAccess& past) { return is_set(past.actor.call); });
  }
  shadow_.prune(forgotten());
}

void RaceChecker::settle_unordered_frees(const Allocated& event, std::uint64_t sequence) {
  const auto* frees = lookup(unordered_frees_, event.stream);
  if (frees == nullptr) return;
  const Actor allocation{
      .stream = event.stream, .source = {.stack = event.stack}, .sequence = sequence};
  for (const UnorderedFree& free : *frees) {
    // If the block was picked, its history decides whether there is a race.
    if (free.range.intersects(event.range)) continue;
    if (!ordering_.is_before_next_launch(free.use.actor.epoch, event.stream)) {
      sink_.found(LuckyFree{free.use, free.owner, allocation});
    }
  }
  unordered_frees_.erase(event.stream);
}

void RaceChecker::apply(const RecordStreamCalled& event) {
  if (Region* region = shadow_.containing(event.block)) {
    region->owner.recorded_stream = event.stream;
    region->owner.recorded_at = event.stack;
  }
}

// The pinned allocator does not say when a free completes, so its request and guards act at once.
void RaceChecker::apply(const FreeRequested& event, ThreadId thread) {
  Region* region = shadow_.starting_at(event.block);
  if (region == nullptr) return;
  region->owner.freed_at = event.stack;
  if (ordering_.threads().is_divided()) hand_off_with_block(*region, thread);
  if (region->owner.pool == Pool::pinned) region->live = false;
}

void RaceChecker::apply(const FreeGuarded& event) {
  const VectorClock& awaited = ordering_.release(event.stream);
  Region* region = shadow_.starting_at(event.block);
  if (region != nullptr && region->owner.pool == Pool::pinned) {
    region->history.drop_included_in(awaited);
  } else {
    free_guards_[event.block].acquire(awaited);
  }
}

void RaceChecker::apply(const CollectiveRetired& event) {
  const Ordering::Snapshot* end = ordering_.snapshot_of(event.event);
  if (end == nullptr || !is_set(end->stream) || retired_collectives_.includes(end->last_launch))
    return;
  retired_collectives_.set(end->last_launch);
}

void RaceChecker::apply(const FreeCompleted& event) {
  Region* region = shadow_.starting_at(event.block);
  if (event.held_back) {
    const VectorClock* guard = lookup(free_guards_, event.block);
    if (region != nullptr) {
      // A guard that went unseen may have covered anything.
      region->history.drop_if([&](const PastAccess& past) {
        return guard == nullptr || guard->includes(past.actor.epoch);
      });
    }
    free_guards_.erase(event.block);
  }
  if (region == nullptr || !region->live) return;
  region->live = false;
  region->history.drop_included_in(retired_collectives_);
  // Which streams such an allocator waits for before it reuses a block is its own affair.
  if (region->owner.pool == Pool::other) return;

  const StreamId home = region->owner.stream;
  const PastAccess* latest = nullptr;
  for (const PastAccess& past : region->history.entries()) {
    if (past.by_former_owner || past.actor.stream == home) continue;
    if (latest != nullptr && latest->actor.sequence > past.actor.sequence) continue;
    if (!ordering_.is_before_next_launch(past.actor.epoch, home)) latest = &past;
  }
  if (latest != nullptr) unordered_frees_[home].push_back({region->range, region->owner, *latest});
}

void RaceChecker::apply(const Released& event) {
  if (event.range.empty()) return;
  shadow_.release(event.range, forgotten());
  signals_.apply(event);
  for (auto it = unordered_frees_.begin(); it != unordered_frees_.end(); ++it) {
    std::erase_if(it.value(),
                  [&](const UnorderedFree& free) { return free.range.intersects(event.range); });
  }
}

}  // namespace streamsan
