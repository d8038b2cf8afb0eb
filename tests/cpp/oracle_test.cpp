#include "oracle.h"

#include <optional>
#include <random>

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

struct Shape {
  int steps;
  bool reuses_memory;
  int sync_weight;
  Address arena_bytes;
  int steps_per_stream = 1;
};

// Runs one random program through the analysis and the oracle.
class Trial {
 public:
  Trial(unsigned seed, Shape shape) : random_(seed), shape_(shape) {
    for (const DeviceIndex device : {0, 1}) add_stream(StreamKind::legacy, device);
    for (int i = 0; i < 3; ++i) add_side_stream();
    for (int i = 0; i < 3; ++i) events_.push_back(program.event());
    const double reuse = shape.reuses_memory ? 1 : 0;
    std::discrete_distribution<int> choose{12,  2,         5,          5, 1.0 * shape.sync_weight,
                                           0.5, 4 * reuse, 0.3 * reuse};
    for (int i = 0; i < shape.steps; ++i) step(choose(random_));
  }

  Program program;
  Oracle oracle;
  std::map<std::uint32_t, StreamId> stream_of_line;

 private:
  static constexpr Address kArena = 0x1000;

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
  }
  void add_side_stream() {
    constexpr std::array kKinds{StreamKind::non_blocking, StreamKind::non_blocking,
                                StreamKind::blocking, StreamKind::per_thread};
    const StreamKind kind = kKinds[below(kKinds.size())];
    add_stream(kind, below(2));
  }

  void touch(StreamId stream) {
    std::vector<Access> accesses;
    std::vector<Oracle::Touch> touches;
    for (std::uint64_t left = 1 + below(2); left > 0; --left) {
      const Address begin = kArena + below(shape_.arena_bytes);
      const std::uint64_t run = 1 + below(below(4) == 0 ? 40 : 4);
      std::vector<Footprint::Dimension> dimensions(below(3));
      for (auto& dimension : dimensions) dimension = {1 + below(3), below(20)};
      const bool writes = below(3) == 0;
      touches.push_back({program.line + 1, stream, writes, bytes_of(begin, run, dimensions)});
      accesses.push_back({writes ? Mode::write : Mode::read, Extent::exact,
                          Footprint::strided(begin, run, dimensions).value()});
    }
    is_set(stream) ? program.launch(stream, accesses) : program.touch_on_host(accesses);
    stream_of_line[program.line] = stream;
    oracle.touch(stream, touches);
  }

  // A sync stays open while other threads go on.
  void advance_sync() {
    const std::size_t index = below(open_syncs_.size());
    const ThreadId thread{static_cast<std::uint32_t>(index + 1)};
    if (const auto work = std::exchange(open_syncs_[index], std::nullopt)) {
      const bool completed = below(5) != 0;
      program.analysis.handle(SyncEnded{thread, completed});
      if (completed) oracle.host_waits_for(*work);
      return;
    }
    const auto target = static_cast<SyncTarget>(below(3));
    const std::uint64_t id = target == SyncTarget::stream  ? number(any_stream())
                             : target == SyncTarget::event ? number(any_event())
                                                           : below(2);
    program.analysis.handle(SyncBegan{thread, target, id});
    open_syncs_[index] = oracle.work_of(target, id);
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
        return oracle.record(event, stream);
      case 3:
        program.wait(stream, event);
        return oracle.wait(stream, event);
      case 4:
        return advance_sync();
      case 5:
        return replace_stream();
      case 6:
        return below(2) == 0 ? program.allocate(range, stream) : program.free(range);
      default:
        program.analysis.handle(Released{range});
        return oracle.release(range);
    }
  }

  std::mt19937_64 random_;
  Shape shape_;
  std::vector<StreamId> streams_;
  std::size_t current_stream_ = 0;
  std::vector<EventId> events_;
  std::array<std::optional<Oracle::Nodes>, 2> open_syncs_;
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

void expect_agreement(Shape shape, unsigned seeds) {
  std::size_t races = 0;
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
  }
  EXPECT_GT(races, seeds);
}

TEST(Oracle, AgreesOnOrdering) { expect_agreement({100, false, 4, 96}, 250); }
TEST(Oracle, AgreesWithoutHostSyncs) { expect_agreement({100, false, 0, 96}, 100); }
TEST(Oracle, AgreesWhenMemoryIsReused) { expect_agreement({120, true, 3, 160}, 250); }

TEST(Oracle, AgreesWhenAStreamIsOftenAlone) { expect_agreement({200, true, 8, 96, 12}, 250); }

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
