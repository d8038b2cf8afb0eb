// 50 million events through the capture, from 16 threads on 64 streams, with syncs sought and a
// race in every round. Prints the heap as it goes, and fails if that grows.

#include <malloc.h>

#include <barrier>
#include <chrono>
#include <cstdio>
#include <thread>

#include "capture/control.h"
#include "capture/inputs/driver_memory.h"
#include "capture/inputs/driver_order.h"
#include "capture/inputs/driver_work.h"
#include "capture/inputs/framework.h"
#include "capture/results.h"

namespace streamsan {
namespace {

constexpr std::uint64_t kThreads = 16;
constexpr std::uint64_t kStreams = 64;
constexpr std::uint64_t kStages = 10;
constexpr std::uint64_t kEventsPerRound = 11;  // at least
constexpr std::uint64_t kRoundsPerStage = 50'000'000 / kStages / kThreads / kEventsPerRound + 1;
constexpr Range kMemory{0x7000'0000, 0x8000'0000};

StreamHandle stream(std::uint64_t index) { return {0x1000 + 8 * (index % kStreams)}; }

void run_round(std::uint64_t thread, std::uint64_t round) {
  const StreamHandle producer = stream(thread * 4 + round);
  const StreamHandle consumer = stream(thread * 4 + round * 7 + 1);
  const Address begin = kMemory.begin + (thread << 20) + (round % 61 << 12);
  const Range block{begin, begin + 512 * (1 + round % 7)};
  const Handle event = 0x10'0000 + 8 * thread;
  framework::block_allocated(block, Pool::caching, producer);
  driver::filled(producer, Footprint(block));
  driver::event_created(event, false);
  driver::event_recorded(event, producer);
  driver::event_waited(event, consumer);
  driver::event_destroyed(event);
  driver::filled(consumer, Footprint(block));
  driver::filled(producer, Footprint(block));
  driver::filled(consumer, Footprint({kMemory.end - 64 * (thread + 1), kMemory.end - 64 * thread}));
  framework::free_requested(begin);
  framework::free_completed(begin);
  if (round % 50 != 0) return;
  driver::sync_began({SyncTarget::device});
  driver::sync_ended(true);
}

bool soak() {
  start_session({.print_findings = false, .report_syncs = true});
  driver::mapped({kMemory, MemoryKind::device});
  for (std::uint64_t i = 0; i < kStreams; ++i) driver::stream_created(stream(i), true);
  const auto start = std::chrono::steady_clock::now();
  std::vector<double> heaps;
  std::barrier stage_ends(kThreads, [&]() noexcept {
    heaps.push_back(static_cast<double>(mallinfo2().uordblks + mallinfo2().hblkhd) / 1e6);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::printf("%2zu million events  %5.1f s  heap %.1f MB\n", 5 * heaps.size(), elapsed.count(),
                heaps.back());
  });
  std::vector<std::jthread> threads;
  for (std::uint64_t thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      for (std::uint64_t round = 1; round <= kStages * kRoundsPerStage; ++round) {
        run_round(thread, round);
        if (round % kRoundsPerStage == 0) stage_ends.arrive_and_wait();
      }
    });
  }
  threads.clear();
  return current_report().coverage.dropped_events == 0 && heaps.back() < 1.25 * heaps[2] + 1;
}

}  // namespace
}  // namespace streamsan

int main() { return streamsan::soak() ? 0 : 1; }
