// Events per second and heap size of the analysis on one core, at two lengths of run.

#include <benchmark/benchmark.h>
#include <malloc.h>

#include <array>

#include "analysis/race_detector.h"

namespace streamsan {
namespace {

constexpr std::uint32_t kStreams = 8;
constexpr std::uint64_t kBlocksPerStream = 512;
constexpr std::uint64_t kBlockBytes = 1 << 16;
constexpr Range kWeights{Address{1} << 40, (Address{1} << 40) + (1 << 26)};

struct Pattern {
  bool host_syncs = true;
  bool reads_weights = false;  // which nothing ever writes, by ever different rows
  bool idle_stream = false;    // which launches once and is never waited for
};

// A ring of streams. Each allocates, computes, frees and now and then waits for its neighbour.
class Workload {
 public:
  explicit Workload(Pattern pattern) : pattern_(pattern) {
    for (std::uint32_t i = 1; i <= kStreams + 1; ++i) emit(StreamCreated{StreamId{i}});
    emit(Allocated{kWeights});
    if (pattern.idle_stream) {
      const std::array accesses{Access{.footprint = Footprint(kWeights)}};
      emit(Launched{.stream = StreamId{kStreams + 1}, .accesses = accesses});
    }
  }

  void step(std::uint64_t index) {
    const StreamId stream{static_cast<std::uint32_t>(index % kStreams + 1)};
    const std::uint64_t round = index / kStreams;
    const Range input = block(stream, round);
    const Range output = block(stream, round + 1);
    const Address row = kWeights.begin + mix(0, index) % (kWeights.size() / 1024) * 1024;
    const std::array accesses{
        Access{.footprint = Footprint(input)},
        Access{.mode = Mode::write, .footprint = Footprint(output)},
        Access{.footprint = Footprint(round % 64 == 0 ? Range{row, row + 1024} : kWeights)}};
    emit(Allocated{output, Pool::caching, stream});
    emit(Launched{.stream = stream,
                  .accesses = std::span(accesses).first(pattern_.reads_weights ? 3 : 2)});
    emit(FreeRequested{input.begin});
    emit(FreeCompleted{input.begin});
    if (round % 4 == 0) {
      const EventId event{index + 1};
      emit(EventCreated{event});
      emit(EventRecorded{event, stream});
      emit(EventWaited{event, StreamId{static_cast<std::uint32_t>((index + 1) % kStreams + 1)}});
      emit(EventDestroyed{event});
    }
    if (pattern_.host_syncs && index % 1001 == 0) {
      emit(SyncBegan{ThreadId{1}, SyncTarget::stream, number(stream)});
      emit(SyncEnded{ThreadId{1}, true});
    }
  }

  RaceDetector analysis;
  std::int64_t events = 0;

 private:
  static Range block(StreamId stream, std::uint64_t round) {
    const Address begin =
        (number(stream) * kBlocksPerStream + round % kBlocksPerStream) * kBlockBytes;
    return {begin, begin + kBlockBytes};
  }

  template <class Concrete>
  void emit(const Concrete& event) {
    analysis.handle(event);
    ++events;
  }

  Pattern pattern_;
};

void analyse(benchmark::State& state, Pattern pattern) {
  for ([[maybe_unused]] auto iteration : state) {
    Workload workload(pattern);
    for (std::uint64_t i = 0; workload.events < state.range(0); ++i) workload.step(i);
    if (!workload.analysis.findings().empty()) state.SkipWithError("the workload has no race");
    const auto heap = mallinfo2();
    state.counters["heap_MB"] = static_cast<double>(heap.uordblks + heap.hblkhd) / 1e6;
    state.SetItemsProcessed(workload.events);
  }
}

void two_lengths(benchmark::internal::Benchmark* run) {
  run->Arg(5'000'000)->Arg(50'000'000)->Iterations(1)->Unit(benchmark::kMillisecond);
}

BENCHMARK_CAPTURE(analyse, plain, Pattern{})->Apply(two_lengths);
BENCHMARK_CAPTURE(analyse, never_written, Pattern{.reads_weights = true})->Apply(two_lengths);
BENCHMARK_CAPTURE(analyse, idle_stream, Pattern{true, true, true})->Apply(two_lengths);
BENCHMARK_CAPTURE(analyse, no_host_sync, Pattern{false, true, true})->Apply(two_lengths);

}  // namespace
}  // namespace streamsan
