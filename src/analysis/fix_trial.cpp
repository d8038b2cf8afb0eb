#include "analysis/fix_trial.h"

#include <algorithm>

namespace streamsan {
namespace {

constexpr EventId kEventOfFix{~std::underlying_type_t<EventId>{0}};

}  // namespace

bool FixTrial::can_try(const Finding& finding, const Fix& fix) {
  return fix.anchor && fix.action != Fix::Action::copy && fix.action != Fix::Action::other &&
         finding.parties.size() == 2 && finding.parties[0].process.empty() &&
         !finding.parties[fix.is_for_reverse ? 1 : 0].stack.empty();
}

FixTrial::FixTrial(const Finding& finding, const Fix& fix, Sink sink)
    : finding_(finding),
      earlier_(finding.parties.at(fix.is_for_reverse ? 1 : 0)),
      later_(finding.parties.at(fix.is_for_reverse ? 0 : 1)),
      action_(fix.action),
      anchor_(fix.anchor.value_or(Fix::Anchor{})),
      sink_(std::move(sink)) {}

bool FixTrial::is_stream_of(const AccessSite& party, StreamId stream) const {
  if (!is_set(stream)) return false;
  const StreamOrigin origin = symbols_.origin(stream);
  const auto entry =
      std::ranges::find(finding_.streams, party.stream.letter, &LetteredStream::letter);
  if (entry == finding_.streams.end()) {
    return origin.is_default ? party.stream.phrase.starts_with("the default stream")
                             : symbols_.label(stream).name == party.stream.name;
  }
  if (!entry->is_made_there) return !origin.is_default && !is_set(origin.made_at);
  return !entry->stack.empty() &&
         std::ranges::count(symbols_.stack(origin.made_at), *site_of(entry->stack)) > 0;
}

bool FixTrial::has_line(StackId stack, const Frame* line) {
  const auto [entry, is_new] = has_line_.try_emplace({stack, line});
  if (is_new) entry->second = std::ranges::count(symbols_.stack(stack), *line) > 0;
  return entry->second;
}

// Only events show which line runs. A line that calls no function cannot change the stream, so
// each of its events may as well be a new run of it.
bool FixTrial::follow_line(StackId stack, bool is_inside) {
  if (!is_set(stack)) return false;
  if (!is_inside) {
    if (inside_line_.contains(thread_)) inside_line_.clear();  // with autograd's thread
    return false;
  }
  return inside_line_.insert(thread_).second || symbols_.stack(stack).front() == anchor_.frame;
}

void FixTrial::reach_fix() {
  if (!is_set(awaited_)) return;
  if (action_ == Fix::Action::sync) {
    sink_(SyncBegan{thread_, SyncTarget::stream, number(awaited_)});
    sink_(SyncEnded{thread_, true});
  } else if (action_ == Fix::Action::wait) {
    sink_(EventRecorded{kEventOfFix, awaited_});
    is_recorded_ = true;
    waiters_ = {awaited_};
  }
}

void FixTrial::work(const Event& event, const Source& source, StreamId stream) {
  const bool is_inside = has_line(source.stack, &anchor_.frame);
  if (follow_line(source.stack, is_inside) && !anchor_.is_after) reach_fix();
  // The waiting stream is known only once it has work.
  if (is_recorded_ && (is_inside || anchor_.is_after) && !waiters_.contains(stream) &&
      is_stream_of(later_, stream)) {
    waiters_.insert(stream);
    sink_(EventWaited{kEventOfFix, stream});
  }
  sink_(event);
  if (stream != awaited_ && has_line(source.stack, site_of(earlier_.stack)) &&
      is_stream_of(earlier_, stream)) {
    is_ambiguous_ = is_set(awaited_);
    awaited_ = stream;
  }
  if (is_inside && anchor_.is_after && stream == awaited_) reach_fix();
}

void FixTrial::guard_free(const FreeRequested& event) {
  if (!anchor_.is_after && has_line(event.stack, &anchor_.frame))
    guarded_blocks_.insert(event.block);
  if (!is_set(awaited_)) guarded_blocks_.erase(event.block);
  if (guarded_blocks_.contains(event.block)) sink_(FreeGuarded{event.block, awaited_});
}

void FixTrial::handle(const Event& event) {
  const bool guards = action_ == Fix::Action::record_stream;
  std::visit(
      [&]<class Concrete>(const Concrete& each) {
        if constexpr (kIsOneOf<Concrete, Launched, GraphLaunched>) {
          work(event, each.source, each.stream);
        } else if constexpr (std::is_same_v<Concrete, HostAccessed>) {
          work(event, each.source, {});
        } else if constexpr (std::is_same_v<Concrete, Allocated>) {
          if (guards && anchor_.is_after && has_line(each.stack, &anchor_.frame))
            guarded_blocks_.insert(each.range.begin);
          work(event, {.stack = each.stack}, each.stream);
        } else if constexpr (std::is_same_v<Concrete, FreeCompleted>) {
          sink_(FreeCompleted{each.block, guarded_blocks_.erase(each.block) > 0 || each.held_back});
        } else {
          if constexpr (requires { symbols_.add(each); }) symbols_.add(each);
          if constexpr (std::is_same_v<Concrete, ThreadSwitched>) thread_ = each.thread;
          if constexpr (kIsOneOf<Concrete, EventRecorded, EventWaited, SyncEnded>) {
            if (!has_line(each.stack, &anchor_.frame)) follow_line(each.stack, false);
          }
          sink_(event);
          if constexpr (std::is_same_v<Concrete, FreeRequested>) {
            if (guards) guard_free(each);
          }
        }
      },
      event);
}

}  // namespace streamsan
