#include "analysis/performance/timeline_builder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/findings/sync_causes.h"
#include "base/text.h"

namespace streamsan {
namespace {

using Slice = Timeline::Slice;

constexpr std::int64_t kHostStep = 1000;
constexpr std::int64_t kWorkStep = 4000;
constexpr std::int64_t kUntimed = -1;
constexpr std::uint64_t kMarksPerRace = 100;
constexpr std::size_t kProducersNamed = 16;

// A damaged time must not overflow a sum.
std::int64_t as_time(std::uint64_t time) { return static_cast<std::int64_t>(time % (1ULL << 62)); }

}  // namespace

TimelineBuilder::TimelineBuilder(Timeline& timeline, Suppressions suppressions)
    : timeline_(timeline),
      process_(timeline.processes.size()),
      first_slice_(timeline.slices.size()),
      analysis_(std::move(suppressions)) {
  timeline.processes.push_back({fmt::format("process {}", process_ + 1)});
  analysis_.log().on_each_race(std::bind_front(&TimelineBuilder::mark_race, this));
}

void TimelineBuilder::handle(const Event& event) {
  analysis_.handle(event);
  const bool adds_slices = !std::holds_alternative<WorkTimed>(event) &&
                           !std::holds_alternative<OpEnded>(event) &&
                           !std::holds_alternative<ClockRead>(event);
  if (adds_slices && timeline_.slices.size() >= Timeline::kMaxSlices) return;
  std::visit([this](const auto& concrete) { apply(concrete); }, event);
}

Timeline::Index TimelineBuilder::text(const std::string& text) {
  const auto [entry, is_new] = texts_.try_emplace(text, timeline_.texts.size());
  if (is_new) timeline_.texts.push_back(text);
  return entry->second;
}

Timeline::Index TimelineBuilder::site(const Source& source) {
  const StackId id = is_set(source.origin_stack) ? source.origin_stack : source.stack;
  if (const Index* known = lookup(sites_, id)) return *known;
  const Stack stack = analysis_.symbols().stack(id);
  if (stack.empty()) return 0;
  const Frame& frame = *site_of(stack);
  return sites_[id] = text(std::string(trim(short_location(frame) + "  " + frame.source)));
}

Timeline::Index TimelineBuilder::add_track(bool is_stream, std::string name) {
  timeline_.tracks.push_back({process_, is_stream, std::move(name)});
  return timeline_.tracks.size() - 1;
}

TimelineBuilder::Thread& TimelineBuilder::thread() {
  Thread& thread = threads_[clock_.thread];
  if (thread.track == Timeline::kNone) {
    thread.track = add_track(
        false, is_set(clock_.thread) ? fmt::format("thread {}", number(clock_.thread)) : "host");
  }
  return thread;
}

Timeline::Index TimelineBuilder::add_host_slice(Role role, Index name, const Source& source) {
  const std::int64_t begin = now_;
  if (!has_real_times()) now_ += kHostStep;
  timeline_.slices.push_back({.begin = begin,
                              .end = now_,
                              .track = thread().track,
                              .name = name,
                              .site = site(source),
                              .role = role});
  return timeline_.slices.size() - 1;
}

void TimelineBuilder::apply(const TimingBegan& event) {
  timeline_.processes[process_] = {fmt::format("process {}", event.process), event.has_real_times};
}

void TimelineBuilder::apply(const ClockRead& event) {
  clock_ = event;
  if (has_real_times()) now_ = as_time(event.time);
}

void TimelineBuilder::apply(const OpBegan& event) {
  const Symbols& symbols = analysis_.symbols();
  std::vector<std::string> inputs;
  for (const Producer& input : event.inputs) {
    if (inputs.size() == kProducersNamed) {
      inputs.emplace_back("...");
      break;
    }
    const NameId* name = lookup(op_names_, input.op);
    inputs.push_back(name == nullptr ? "unknown"
                                     : fmt::format("{} #{} output {}", symbols.name(*name).name,
                                                   input.op, input.output));
  }
  const Index op =
      add_host_slice(Role::op, text(symbols.name(event.name).name), {.stack = event.stack});
  timeline_.slices[op].op = event.op;
  timeline_.slices[op].detail = text(fmt::format("{}", fmt::join(inputs, ", ")));
  op_names_[event.op] = event.name;
  thread().open_ops.push_back(op);
}

// A user's range can end before those that began inside it. Slices must nest, so those end too.
void TimelineBuilder::apply(const OpEnded& event) {
  std::vector<Index>& open = thread().open_ops;
  const auto op =
      std::ranges::find(open, event.op, [&](Index each) { return timeline_.slices[each].op; });
  for (auto each = op; each != open.end(); ++each)
    timeline_.slices[*each].end = std::max(now_, timeline_.slices[*each].begin);
  open.erase(op, open.end());
}

void TimelineBuilder::add_work(StreamId id, Index name, const Source& source) {
  if (!analysis_.last_launch(id)) return;  // only captured
  // Without ops around it, the launch itself has to say what it is.
  const Index launch =
      add_host_slice(Role::launch, thread().open_ops.empty() ? name : text("launch"), source);
  if (has_real_times()) start_earlier(launch, clock_.since_call);
  Stream& stream = streams_[id];
  if (stream.track == Timeline::kNone)
    stream.track = add_track(true, analysis_.symbols().label(id).name);
  const auto work = static_cast<Index>(timeline_.slices.size());
  const std::int64_t begin = std::max(now_, stream.latest.time);
  stream.latest = {has_real_times() ? 0 : begin + kWorkStep, work};
  timeline_.slices.push_back({.begin = begin,
                              .end = has_real_times() ? kUntimed : stream.latest.time,
                              .track = stream.track,
                              .name = name,
                              .site = site(source),
                              .role = Role::work});
  timeline_.arrows.push_back({launch, work, Timeline::Link::launch});
  for (const Index awaited : std::exchange(stream.awaited, {})) {
    timeline_.arrows.push_back({awaited, work, Timeline::Link::wait});
  }
  if (has_real_times()) work_by_correlation_[clock_.correlation] = work;
  accesses_.emplace_back(analysis_.sequence(), work);
}

void TimelineBuilder::apply(const Launched& event) {
  chains_.handle(event);
  add_work(event.stream, text(analysis_.symbols().name(event.source.op).name), event.source);
}

void TimelineBuilder::apply(const GraphLaunched& event) {
  add_work(event.stream, text("graph replay"), event.source);
}

// A graph's kernels are one slice together, since its branches overlap.
void TimelineBuilder::apply(const WorkTimed& event) {
  const Index* work = lookup(work_by_correlation_, event.correlation);
  if (work == nullptr) return;
  Slice& slice = timeline_.slices[*work];
  const bool is_first = slice.end == kUntimed;
  slice.begin = is_first ? as_time(event.begin) : std::min(slice.begin, as_time(event.begin));
  slice.end = std::max({slice.begin, slice.end, as_time(event.end)});
  slice.detail = text(is_first ? analysis_.symbols().name(event.kernel).name : "several kernels");
}

void TimelineBuilder::apply(const HostAccessed& event) {
  accesses_.emplace_back(
      analysis_.sequence(),
      add_host_slice(Role::host_access, text("access to pinned memory"), event.source));
}

void TimelineBuilder::apply(const HostBlocked& event) {
  const std::string& op = analysis_.symbols().name(event.source.op).name;
  clock_.thread = event.thread;
  const Index sync =
      add_host_slice(event.hidden ? Role::hidden_sync : Role::explicit_sync,
                     text(fmt::format("{} sync: {}", event.hidden ? "hidden" : "explicit",
                                      op.empty() ? name_of(event.blocker) : op)),
                     event.source);
  Slice& slice = timeline_.slices[sync];
  slice.detail = text(std::string(cause_of_sync(event.blocker, event.hidden, op).remedy));
  thread().sync = sync;
  if (has_real_times()) start_earlier(sync, event.nanoseconds);
}

void TimelineBuilder::start_earlier(Index slice, std::uint64_t nanoseconds) {
  const std::vector<Index>& open = thread().open_ops;
  const std::int64_t earliest = open.empty() ? 0 : timeline_.slices[open.back()].begin;
  timeline_.slices[slice].begin = std::min(now_, std::max(earliest, now_ - as_time(nanoseconds)));
}

void TimelineBuilder::apply(const EventRecorded& event) {
  events_[event.event] = streams_[event.stream].latest;
}

void TimelineBuilder::apply(const EventWaited& event) {
  const Mark* mark = lookup(events_, event.event);
  Stream& stream = streams_[event.stream];
  if (mark == nullptr || !analysis_.last_launch(event.stream)) return;
  stream.latest.time = std::max(stream.latest.time, mark->time);
  const bool is_news = mark->work != Timeline::kNone &&
                       timeline_.slices[mark->work].track != stream.track &&
                       std::ranges::count(stream.awaited, mark->work) == 0;
  if (is_news && stream.awaited.size() < kProducersNamed) stream.awaited.push_back(mark->work);
}

void TimelineBuilder::apply(const SyncBegan& event) {
  std::int64_t until = 0;
  if (event.target == SyncTarget::event) {
    if (const Mark* mark = lookup(events_, EventId{event.id})) until = mark->time;
  } else {
    for (const auto& [id, stream] : streams_) {
      if (event.target == SyncTarget::device || number(id) == event.id)
        until = std::max(until, stream.latest.time);
    }
  }
  threads_[event.thread].awaited_until = until;
}

void TimelineBuilder::apply(const SyncEnded& event) {
  Thread& waiter = threads_[event.thread];
  const Index sync = std::exchange(waiter.sync, Timeline::kNone);
  if (has_real_times() || !event.completed) return;
  const bool is_latest = sync != Timeline::kNone && timeline_.slices[sync].end == now_;
  now_ = std::max(now_, waiter.awaited_until);
  if (is_latest) timeline_.slices[sync].end = now_;
}

void TimelineBuilder::mark_race(const Finding& race, std::uint64_t earlier, std::uint64_t later) {
  if (race.count > kMarksPerRace) return;
  races_.emplace_back(
      earlier, later,
      text(fmt::format("{}race: {}", race.certain ? "" : "possible ", race.message)));
}

// The device's clock is a little off the host's, and a kernel may start under its predecessor's
// tail.
void TimelineBuilder::settle_work() {
  std::uint64_t untimed = 0;
  std::map<Index, std::int64_t> track_ends;
  for (std::size_t i = first_slice_; i < timeline_.slices.size(); ++i) {
    Slice& work = timeline_.slices[i];
    if (work.role != Role::work) continue;
    if (work.end == kUntimed) {
      ++untimed;
      work.detail = text("no time from the device: drawn at its launch");
    }
    const std::int64_t early =
        std::max<std::int64_t>(0, timeline_.slices[i - 1].begin - work.begin);
    const std::int64_t end = std::max(work.begin, work.end) + early;
    work.begin = std::max(work.begin + early, track_ends[work.track]);
    track_ends[work.track] = work.end = std::max(work.begin, end);
  }
  if (untimed > 0) {
    timeline_.notes.push_back(counted(untimed, "launch has", "launches have") +
                              " no time from the device");
  }
}

void TimelineBuilder::finish() {
  for (const auto& [id, thread] : threads_) {
    for (const Index op : thread.open_ops)
      timeline_.slices[op].end = std::max(now_, timeline_.slices[op].begin);
  }
  // A stream may have been named after its first launch.
  for (const auto& [id, stream] : streams_) {
    const std::string name = analysis_.symbols().label(id).name;
    const bool is_forgotten = name == fmt::format("stream {}", number(id));
    if (stream.track != Timeline::kNone && !is_forgotten)
      timeline_.tracks[stream.track].name = name;
  }
  const auto slice_of = [&](std::uint64_t sequence) {
    const auto found = std::ranges::lower_bound(accesses_, std::pair(sequence, Index{0}));
    return found != accesses_.end() && found->first == sequence ? found->second : Timeline::kNone;
  };
  for (const auto& [earlier, later, message] : races_) {
    const Timeline::Arrow arrow{slice_of(earlier), slice_of(later), Timeline::Link::race, message};
    if (std::max(arrow.from, arrow.to) != Timeline::kNone) timeline_.arrows.push_back(arrow);
  }
  if (has_real_times()) settle_work();
  for (FusionChain& chain : chains_.take_chains()) timeline_.chains.push_back(std::move(chain));
}

void align_processes(Timeline& timeline) {
  const auto is_real = [&](const Slice& slice) {
    return timeline.processes[timeline.tracks[slice.track].process].has_real_times;
  };
  std::int64_t start = INT64_MAX;
  for (const Slice& slice : timeline.slices) {
    if (is_real(slice)) start = std::min(start, slice.begin);
  }
  for (Slice& slice : timeline.slices) {
    if (!is_real(slice)) continue;
    slice.begin -= start;
    slice.end -= start;
  }
  for (Timeline::Process& process : timeline.processes) {
    if (!process.has_real_times) process.name += " (logical time)";
  }
  std::ranges::stable_sort(timeline.chains, std::greater{}, &FusionChain::bytes_saved);
  if (timeline.slices.size() >= Timeline::kMaxSlices) {
    timeline.notes.push_back(
        fmt::format("the timeline ends after its first {} slices", Timeline::kMaxSlices));
  }
}

}  // namespace streamsan
