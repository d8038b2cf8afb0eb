// The hooks on a native program's threads. They stay for good, so each test forks.

#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>

#include "capture/control.h"
#include "capture/hand_offs/pthread_hooks.h"
#include "capture/inputs/driver_memory.h"
#include "capture/inputs/driver_order.h"
#include "capture/inputs/driver_work.h"
#include "capture/results.h"

namespace streamsan {
namespace {

constexpr StreamHandle kFirst{0x100};
constexpr StreamHandle kSecond{0x200};
constexpr Range kMemory{0x7000'0000, 0x7000'1000};

void produce() {
  driver::filled(kFirst, Footprint(kMemory));
  driver::sync_began({SyncTarget::stream, kFirst.handle});
  driver::sync_ended(true);
}
void consume() { driver::filled(kSecond, Footprint(kMemory)); }

// Exits with the number of hazards, or with 9 for any other finding.
void check(void (*program)()) {
  start_session({.print_findings = false});
  follow_native_threads();
  driver::stream_created(kFirst, true);
  driver::stream_created(kSecond, true);
  driver::mapped({kMemory, MemoryKind::device});
  program();
  int hazards = 0;
  for (const Finding& finding : current_report().findings)
    hazards += finding.cause == kOrderedByAnotherThread ? 1 : 9;
  _exit(hazards);
}

void expect_hazards(int count, void (*program)()) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(check(program), testing::ExitedWithCode(count), "");
}

TEST(NativeThreads, AFlagHandsNothingOff) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer's allocator may be part of the executable";
#endif
  expect_hazards(1, [] {
    std::atomic<bool> is_done{false};
    const std::jthread producer([&] {
      produce();
      is_done = true;
    });
    while (!is_done) std::this_thread::yield();
    consume();
  });
}

TEST(NativeThreads, StartAndJoinHandOff) {
  expect_hazards(0, [] {
    produce();
    std::thread([] {
      consume();
      driver::sync_began({SyncTarget::stream, kSecond.handle});
      driver::sync_ended(true);
    }).join();
    pthread_t thread{};
    pthread_create(
        &thread, nullptr,
        [](void*) -> void* {
          produce();
          pthread_exit(nullptr);
        },
        nullptr);
    pthread_join(thread, nullptr);
    consume();
  });
}

TEST(NativeThreads, AConditionHandsOff) {
  expect_hazards(0, [] {
    std::mutex mutex;
    std::condition_variable changed;
    bool is_done = false;
    std::unique_lock lock(mutex);
    const std::jthread producer([&] {
      produce();
      const std::lock_guard guard(mutex);
      is_done = true;
      changed.notify_one();
    });
    changed.wait(lock, [&] { return is_done; });
    consume();
  });
}

TEST(NativeThreads, AFutureInventsNoHazard) {
  expect_hazards(0, [] {
    std::promise<void> done;
    std::future<void> result = done.get_future();
    const std::jthread producer([&] {
      produce();
      done.set_value();
    });
    result.get();
    consume();
  });
}

}  // namespace
}  // namespace streamsan
