#include "oracle.h"

#include <optional>
#include <random>

#include "oracle_threads.h"
#include "program.h"

namespace streamsan {
namespace {

using Pairs = std::set<std::pair<std::uint32_t, std::uint32_t>>;

Pairs races_in(const Program& program, bool only_certain) {
  Pairs pairs;
  const auto add = [&](const auto& race) {
    if (race.certain || !only_certain)
      pairs.emplace(race.parties[0].stack[0].line, race.parties[1].stack[0].line);
  };
  for (const Finding& finding : program.analysis.findings()) {
    if (finding.kind == Kind::race) add(finding);
    std::ranges::for_each(finding.related, add);
  }
  return pairs;
}

Pairs thread_hazards_in(const Program& program, bool only_certain) {
  Pairs pairs;
  for (const Finding& finding : program.analysis.findings()) {
    if (finding.cause == kOrderedByAnotherThread && (finding.certain || !only_certain))
      pairs.emplace(finding.parties[0].stack[0].line, finding.parties[1].stack[0].line);
  }
  return pairs;
}

struct Shape {
  int steps;
  bool reuses_memory;
  int sync_weight;
  Address arena_bytes;
  int steps_per_stream = 1;
  std::size_t threads = 0;  // that are followed
  // With one device and no blocking streams. The order that those add counts for every thread.
  bool is_plain = false;
};

// Runs one random program through the analysis and the oracle.
class Trial {
 public:
  Trial(unsigned seed, Shape shape) : random_(seed), shape_(shape) {
    for (const DeviceIndex device : {0, 1})
      shape.is_plain ? add_side_stream() : add_stream(StreamKind::legacy, device);
    for (std::size_t i = 0; i < std::max<std::size_t>(shape.threads, 2); ++i) {
      threads_.push_back({thread_ids_.next()});
      if (i >= shape.threads) continue;
      switch_to(i);
      program.analysis.handle(RoleTaken{ThreadRole::followed});
    }
    const double followed = shape.threads > 0 ? 1 : 0;
    for (int i = 0; i < 3; ++i) add_side_stream();
    for (int i = 0; i < 3; ++i) events_.push_back(program.event());
    const double reuse = shape.reuses_memory ? 1 : 0;
    std::discrete_distribution<int> choose{12,
                                           2,
                                           5,
                                           5,
                                           1.0 * shape.sync_weight,
                                           0.5,
                                           4 * reuse,
                                           0.3 * reuse,
                                           6 * followed,
                                           3 * followed,
                                           0.5 * followed};
    for (int i = 0; i < shape.steps; ++i) step(choose(random_));
  }

  // The conflicts that are in order only by a call that the later one's thread has not heard of.
  [[nodiscard]] Pairs thread_hazards() const {
    Pairs pairs = oracle.ordered_conflicts;
    std::erase_if(pairs,
                  [&](const auto& pair) { return thread_oracle_.orders(pair.first, pair.second); });
    return pairs;
  }

  Program program;
  Oracle oracle;
  std::map<std::uint32_t, StreamId> stream_of_line;

 private:
  static constexpr Address kArena = 0x1000;

  struct Thread {
    ThreadId id;
    std::optional<std::pair<Oracle::Nodes, ThreadOracle::Lines>> open_sync;
  };

  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }
  StreamId any_stream() {
    if (below(shape_.steps_per_stream) == 0) current_stream_ = below(streams_.size());
    return streams_[current_stream_];
  }
  EventId any_event() { return events_[below(events_.size())]; }
  Range any_range() {
    const Address begin = kArena + below(shape_.arena_bytes / 16) * 16;
    return {begin, begin + 16 * (1 + below(4))};
  }

  void add_stream(StreamKind kind, DeviceIndex device) {
    streams_.push_back(program.stream(kind, device));
    oracle.add_stream(streams_.back(), kind, device);
    streams_of_device_[device].push_back(streams_.back());
  }
  void add_side_stream() {
    constexpr std::array kKinds{StreamKind::non_blocking, StreamKind::non_blocking,
                                StreamKind::blocking, StreamKind::per_thread};
    if (shape_.is_plain) return add_stream(StreamKind::non_blocking, 0);
    const StreamKind kind = kKinds[below(kKinds.size())];
    add_stream(kind, below(2));
  }

  std::pair<Footprint, Bytes> any_footprint() {
    const Address begin = kArena + below(shape_.arena_bytes);
    if (below(4) == 0) {
      std::vector<Range> ranges(2 + below(3));
      Bytes bytes;
      for (Range& range : ranges) {
        range.begin = begin + below(40);
        range.end = range.begin + 1 + below(4);
        bytes.merge(bytes_of(range.begin, range.size(), {}));
      }
      return {Footprint::of_ranges(ranges), bytes};
    }
    const std::uint64_t run = 1 + below(below(4) == 0 ? 40 : 4);
    std::vector<Footprint::Dimension> dimensions(below(3));
    for (auto& dimension : dimensions) dimension = {1 + below(3), below(20)};
    Bytes bytes = bytes_of(begin, run, dimensions);
    return {Footprint::strided(begin, run, dimensions).value(), bytes};
  }

  void touch(StreamId stream) {
    constexpr std::array kModes{Mode::read, Mode::read, Mode::read, Mode::write, Mode::atomic};
    std::vector<Access> accesses;
    std::vector<Oracle::Touch> touches;
    for (std::uint64_t left = 1 + below(2); left > 0; --left) {
      const auto [footprint, bytes] = any_footprint();
      const Mode mode = kModes[below(kModes.size())];
      touches.push_back({program.line + 1, stream, mode, bytes});
      accesses.push_back({mode, Extent::exact, footprint});
    }
    is_set(stream) ? program.launch(stream, accesses) : program.touch_on_host(accesses);
    stream_of_line[program.line] = stream;
    oracle.touch(stream, touches);
    if (shape_.threads > 0) thread_oracle_.touch(stream, program.line);
  }

  void switch_to(std::size_t index) {
    current_thread_ = index;
    program.analysis.handle(ThreadSwitched{threads_[index].id});
    thread_oracle_.switch_to(threads_[index].id);
  }
  void release(HandOffId object) {
    program.analysis.handle(HandOffReleased{object});
    thread_oracle_.release(object);
  }
  void acquire(HandOffId object) {
    program.analysis.handle(HandOffAcquired{object});
    thread_oracle_.acquire(object);
  }
  void hand_off() {
    const HandOffId object{1 + below(2)};
    if (below(20) > 0) return below(2) == 0 ? release(object) : acquire(object);
    program.analysis.handle(HandOffDestroyed{object});
    thread_oracle_.destroy(object);
  }

  // The current thread starts a new one, and another ends.
  void replace_thread() {
    const ThreadId child = thread_ids_.next();
    const ThreadStartId start{number(child)};
    program.analysis.handle(ThreadRequested{start});
    thread_oracle_.start(child);
    const std::size_t index = below(shape_.threads);
    program.analysis.handle(ThreadEnded{threads_[index].id});
    threads_[index] = {child};
    switch_to(index);
    program.analysis.handle(RoleTaken{ThreadRole::followed, start});
  }

  // A sync stays open while other threads go on.
  void advance_sync() {
    auto& [thread, open_sync] = threads_[shape_.threads > 0 ? current_thread_ : below(2)];
    if (const auto work = std::exchange(open_sync, std::nullopt)) {
      const bool completed = below(5) != 0;
      program.analysis.handle(SyncEnded{thread, completed});
      if (completed) oracle.host_waits_for(work->first);
      if (completed) thread_oracle_.sync(work->second);
      return;
    }
    const auto target = static_cast<SyncTarget>(below(3));
    const std::uint64_t id = target == SyncTarget::stream  ? number(any_stream())
                             : target == SyncTarget::event ? number(any_event())
                                                           : below(2);
    program.analysis.handle(SyncBegan{thread, target, id});
    open_sync.emplace(oracle.work_of(target, id),
                      thread_oracle_.work_of(target, id, streams_of_device_[id % 2]));
  }

  void replace_stream() {
    const auto victim =
        streams_.begin() + 2 + static_cast<std::ptrdiff_t>(below(streams_.size() - 2));
    program.analysis.handle(StreamDestroyed{*victim});
    streams_.erase(victim);
    add_side_stream();
  }

  void step(int choice) {
    const StreamId stream = any_stream();
    const EventId event = any_event();
    const Range range = any_range();
    switch (choice) {
      case 0:
        return touch(stream);
      case 1:
        return touch({});
      case 2:
        program.record(event, stream);
        thread_oracle_.record(event, stream);
        return oracle.record(event, stream);
      case 3:
        program.wait(stream, event);
        thread_oracle_.wait(stream, event);
        return oracle.wait(stream, event);
      case 4:
        return advance_sync();
      case 5:
        return replace_stream();
      case 6:
        return below(2) == 0 ? program.allocate(range, stream) : program.free(range);
      case 7:
        program.analysis.handle(Released{range});
        return oracle.release(range);
      case 8:
        return switch_to(below(shape_.threads));
      case 9:
        return hand_off();
      default:
        return replace_thread();
    }
  }

  std::mt19937_64 random_;
  Shape shape_;
  std::vector<StreamId> streams_;
  std::size_t current_stream_ = 0;
  std::vector<EventId> events_;
  std::array<std::vector<StreamId>, 2> streams_of_device_;
  IdSource<ThreadId> thread_ids_;
  std::vector<Thread> threads_;
  std::size_t current_thread_ = 0;
  ThreadOracle thread_oracle_;
};

// Pruning keeps only the latest of equivalent earlier accesses, so pairs are compared by their
// later line and, where memory keeps its owner, by the stream of their earlier one.
std::set<std::pair<StreamId, std::uint32_t>> victims(const Trial& trial, const Pairs& pairs,
                                                     bool by_stream) {
  std::set<std::pair<StreamId, std::uint32_t>> result;
  for (const auto& [earlier, later] : pairs) {
    result.emplace(by_stream ? trial.stream_of_line.at(earlier) : StreamId{}, later);
  }
  return result;
}

// Returns the number of hazards.
std::size_t expect_thread_hazards(const Trial& trial, Shape shape) {
  const Pairs hazards = thread_hazards_in(trial.program, shape.reuses_memory);
  const Pairs expected = shape.threads > 1 ? trial.thread_hazards() : Pairs{};
  EXPECT_TRUE(std::ranges::includes(expected, hazards));
  if (shape.is_plain && !shape.reuses_memory) {
    // A later access to the same bytes may have taken the earlier one's place, and race outright.
    Pairs found = races_in(trial.program, false);
    found.insert(hazards.begin(), hazards.end());
    EXPECT_TRUE(std::ranges::includes(victims(trial, found, true), victims(trial, expected, true)));
  }
  return hazards.size();
}

void expect_agreement(Shape shape, unsigned seeds) {
  std::size_t races = 0;
  std::size_t hazards = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    const Trial trial(seed, shape);
    const Pairs certain = races_in(trial.program, true);
    const Pairs all = races_in(trial.program, false);
    // Only a strided access of which a part went back to the driver is in any doubt.
    ASSERT_TRUE(shape.reuses_memory || certain == all) << "seed " << seed;
    ASSERT_TRUE(std::ranges::includes(trial.oracle.races, certain)) << "seed " << seed;
    ASSERT_TRUE(std::ranges::includes(victims(trial, all, !shape.reuses_memory),
                                      victims(trial, trial.oracle.races, !shape.reuses_memory)))
        << "seed " << seed;
    races += certain.size();
    hazards += expect_thread_hazards(trial, shape);
    ASSERT_FALSE(testing::Test::HasFailure()) << "seed " << seed;
  }
  EXPECT_EQ(hazards > seeds, shape.threads > 1);
  EXPECT_GT(races, seeds);
}

TEST(Oracle, AgreesOnOrdering) { expect_agreement({100, false, 4, 96}, 250); }
TEST(Oracle, AgreesWithoutHostSyncs) { expect_agreement({100, false, 0, 96}, 100); }
TEST(Oracle, AgreesWhenMemoryIsReused) { expect_agreement({120, true, 3, 160}, 250); }

TEST(Oracle, AgreesWhenAStreamIsOftenAlone) { expect_agreement({200, true, 8, 96, 12}, 250); }

TEST(Oracle, AgreesOnWhatOnlyAnotherThreadOrders) {
  expect_agreement({150, false, 6, 96, 1, 3, true}, 150);
}
TEST(Oracle, AgreesOnThreadsWhenAStreamIsOftenAlone) {
  expect_agreement({200, false, 10, 96, 20, 3, true}, 150);
}
TEST(Oracle, InventsNoHazardWithBlockingStreamsAndReuse) {
  expect_agreement({200, true, 8, 96, 3, 3}, 100);
}
TEST(Oracle, FindsNoHazardWhileThreadsTakeTurnsByStartingEachOther) {
  expect_agreement({150, true, 6, 96, 3, 1}, 50);
}

// Enough separate regions to set off the sweep of old ones.
TEST(Oracle, AgreesWhileRegionsArePruned) { expect_agreement({3000, true, 1, 1 << 17}, 1); }

TEST(Oracle, AMergedHistoryMissesNothingAndClaimsNothingFalse) {
  Program program;
  const StreamId writer = program.stream();
  const StreamId reader = program.stream();
  constexpr Address kRows = 3 * History::kCapacity;
  program.allocate({0, 2 * kRows}, writer);
  for (Address row = 0; row < kRows; ++row) program.launch(writer, {write({2 * row, 2 * row + 1})});
  const auto is_this_read = [&](const auto& pair) { return pair.second == program.line; };
  for (Address byte = 0; byte < 2 * kRows; ++byte) {
    program.touch_on_host({read({byte, byte + 1})});
    const bool is_written = byte % 2 == 0;
    const Pairs races = races_in(program, /*only_certain=*/!is_written);
    EXPECT_EQ(std::ranges::any_of(races, is_this_read), is_written) << byte;
  }
  EXPECT_GT(program.analysis.coverage().merged_accesses, 0U);
  program.launch(reader, {read({0, 1})});
  EXPECT_TRUE(std::ranges::any_of(races_in(program, /*only_certain=*/false), is_this_read));
  EXPECT_FALSE(std::ranges::any_of(races_in(program, /*only_certain=*/true), is_this_read));
}

TEST(Oracle, AgreesOnTheOverlapOfFootprints) {
  std::mt19937_64 random(1);
  const auto make = [&] {
    const Address begin = random() % 60;
    if (random() % 3 == 0) {
      const std::vector<Range> ranges{{begin, begin + 2}, {begin + 9, begin + 10 + random() % 20}};
      Bytes bytes = bytes_of(begin, 2, {});
      bytes.merge(bytes_of(ranges[1].begin, ranges[1].size(), {}));
      return std::pair(Footprint::of_ranges(ranges), bytes);
    }
    const std::uint64_t run = 1 + random() % 3;
    std::vector<Footprint::Dimension> dimensions(random() % 4);
    for (auto& dimension : dimensions) dimension = {1 + random() % 4, random() % 30};
    Bytes bytes = bytes_of(begin, run, dimensions);
    return std::pair(Footprint::strided(begin, run, dimensions).value(), bytes);
  };
  for (int i = 0; i < 20000; ++i) {
    const auto [a, a_bytes] = make();
    const auto [b, b_bytes] = make();
    ASSERT_EQ(overlap(a, b), share_a_byte(a_bytes, b_bytes) ? Overlap::yes : Overlap::no) << i;
    ASSERT_TRUE(!a.covers(b) || std::ranges::includes(a_bytes, b_bytes)) << i;
  }
}

}  // namespace
}  // namespace streamsan
