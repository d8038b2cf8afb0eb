// The capture and its channel under many threads. CI also runs these under ThreadSanitizer.

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <latch>
#include <thread>

#include "capture/control.h"
#include "capture/emit.h"
#include "capture/hand_offs/thread_roles.h"
#include "capture/host_guard/pages.h"
#include "capture/inputs/driver_memory.h"
#include "capture/inputs/driver_order.h"
#include "capture/inputs/driver_work.h"
#include "capture/inputs/framework.h"
#include "capture/inputs/hand_offs.h"
#include "capture/inputs/stream_names.h"
#include "capture/results.h"
#include "capture/stacks/names.h"
#include "capture/stacks/stacks.h"
#include "event_file/reader.h"

namespace streamsan {
namespace {

constexpr Range kShared{0x7000'0000, 0x7001'0000};
constexpr std::uint64_t kSenders = 6;

StreamHandle stream_of_sender(std::uint64_t sender) { return {0x1000 + 8 * sender}; }
Range block_of_sender(std::uint64_t sender) {
  return {kShared.begin + 64 * sender, kShared.begin + 64 * (sender + 1)};
}
void write_own_block(std::uint64_t sender) {
  driver::filled(stream_of_sender(sender), Footprint(block_of_sender(sender)));
}

// Each sender runs `work(stop, sender)` until the result is destroyed or cleared.
template <class Work>
std::vector<std::jthread> start_senders(Work work) {
  std::vector<std::jthread> senders;
  for (std::uint64_t i = 0; i < kSenders; ++i) senders.emplace_back(work, i);
  return senders;
}

class Concurrent : public testing::Test {
 protected:
  Concurrent() { start_session({.record = path, .print_findings = false}); }
  ~Concurrent() override {
    end_session();
    unlink(path.c_str());
  }

  std::string path = testing::TempDir() + "concurrent" + std::to_string(getpid());
};

TEST_F(Concurrent, OnlyAnEventThatCanRevealAFindingWaitsForABusySession) {
  write_own_block(0);
  std::latch have_recorded(kSenders);
  std::atomic<int> launched{0};
  std::vector<std::jthread> senders;
  with_session([&](Session&) {
    senders = start_senders([&](std::uint64_t sender) {
      for (int i = 0; i < 30; ++i) driver::event_recorded(0x300, stream_of_sender(sender));
      have_recorded.count_down();
      write_own_block(sender);
      ++launched;
    });
    have_recorded.wait();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));  // time to go on wrongly
    EXPECT_EQ(launched, 0);
  });
  senders.clear();
  EXPECT_EQ(current_report().coverage.launches, 1 + kSenders);
}

TEST_F(Concurrent, AFullQueueLosesNothingAndKeepsEachThreadsOrder) {
  constexpr std::uint64_t kWrites = 4 * EventQueue::kCapacity;
  note_cuda_use();
  std::vector<std::jthread> senders;
  with_session([&](Session&) {
    senders = start_senders([](std::uint64_t sender) {
      for (std::uint64_t i = 1; i <= kWrites; ++i)
        driver::value_written(block_of_sender(sender).begin, i, stream_of_sender(sender));
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(50));  // time to fill it
  });
  senders.clear();
  end_session();

  ThreadId thread{};
  std::map<ThreadId, std::uint64_t> writes;
  read_recording(path, [&](const Event& event) {
    if (const auto* switched = std::get_if<ThreadSwitched>(&event)) thread = switched->thread;
    if (const auto* write = std::get_if<ValueWritten>(&event)) {
      ASSERT_EQ(write->value, ++writes[thread]);
    }
  });
  ASSERT_EQ(writes.size(), kSenders);
  for (const auto& [id, count] : writes) EXPECT_EQ(count, kWrites);
}

// The threads take turns by an atomic. If an event overtook an earlier one, the wait would come
// before its record, and the writes would race.
TEST_F(Concurrent, EventsArriveInAnOrderThatAgreesWithTheProgramsOwn) {
  constexpr Handle kEvent = 0x300;
  std::atomic<std::uint64_t> turn{0};
  driver::event_recorded(kEvent, stream_of_sender(0));
  start_senders([&](std::uint64_t sender) {
    for (std::uint64_t own = sender; own < 600; own += kSenders) {
      for (; turn != own; std::this_thread::yield()) write_own_block(sender);
      driver::event_waited(kEvent, stream_of_sender(sender));
      driver::filled(stream_of_sender(sender), Footprint({kShared.end - 8, kShared.end}));
      driver::event_recorded(kEvent, stream_of_sender(sender));
      ++turn;
    }
  }).clear();
  EXPECT_EQ(std::ranges::count(current_report().findings, Kind::race, &Finding::kind), 0);
}

TEST_F(Concurrent, EveryIdIsDefinedBeforeItIsUsed) {
  struct Lines final : StackProvider {
    static std::uint32_t& line() {
      thread_local std::uint32_t line = 0;
      return line;
    }
    std::uint64_t fingerprint(bool /*inside_op*/) override { return line(); }
    void append_frames(bool /*inside_op*/, Stack& stack) override {
      stack.push_back({"a.py", "f", line()});
    }
  } lines;
  set_stack_provider(Language::python, &lines);
  start_senders([](std::uint64_t sender) {
    for (Lines::line() = 1; Lines::line() <= 100; ++Lines::line())
      driver::filled(stream_of_sender(Lines::line()), Footprint(block_of_sender(sender)));
  }).clear();
  set_stack_provider(Language::python, nullptr);
  end_session();

  std::uint64_t stacks = 0;
  std::set<StreamId> streams;
  read_recording(path, [&](const Event& event) {
    stacks += std::holds_alternative<StackDefined>(event) ? 1 : 0;
    if (const auto* created = std::get_if<StreamCreated>(&event)) streams.insert(created->stream);
    if (const auto* launch = std::get_if<Launched>(&event)) {
      ASSERT_LE(number(launch->source.stack), stacks);
      ASSERT_TRUE(streams.contains(launch->stream));
    }
  });
  EXPECT_EQ(streams.size(), 100U);
}

// A system call fails on a guarded page, and needs no signal handler for that.
TEST_F(Concurrent, AGuardIsUpAfterTheLaunchAndDownAfterTheSync) {
  end_session();
  start_session({.print_findings = false, .guard_host = true});
  driver::mapped({kShared, MemoryKind::device});
  start_senders([](std::uint64_t sender) {
    void* memory =
        mmap(nullptr, page_bytes(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const auto begin = reinterpret_cast<Address>(memory);
    const auto is_open = [&] { return syscall(SYS_getcwd, memory, page_bytes()) > 0; };
    driver::mapped({{begin, begin + page_bytes()}, MemoryKind::pinned});
    for (int round = 0; round < 100; ++round) {
      driver::copied(stream_of_sender(sender), Footprint({begin, begin + 64}),
                     Footprint(block_of_sender(sender)), driver::Form::async);
      ASSERT_FALSE(is_open());
      driver::sync_began({SyncTarget::stream, stream_of_sender(sender).handle});
      driver::sync_ended(true);
      ASSERT_TRUE(is_open());
    }
    driver::freed(begin);
    munmap(memory, page_bytes());
  }).clear();
}

void use_every_table(const std::stop_token& stop, std::uint64_t sender) {
  const StreamHandle stream = stream_of_sender(sender);
  const Range block = block_of_sender(sender);
  ThreadStart().begin();
  while (!stop.stop_requested()) {
    driver::mapped({block, MemoryKind::pinned});
    driver::stream_created(stream, true);
    name_stream(stream, "sender");
    framework::host_accessed(intern_name("read"), {});
    write_own_block(sender);
    driver::event_recorded(block.begin, stream);
    driver::sync_began({SyncTarget::event, block.begin});
    driver::sync_ended(true);
    hand_off_released(hand_off_at(&kShared));
    hand_off_acquired(hand_off_at(&kShared));
    driver::freed(block.begin);
    driver::stream_destroyed(stream.handle);
  }
}

TEST_F(Concurrent, SessionsStartAndEndWhileThreadsSend) {
  auto senders = start_senders(&use_every_table);
  for (int round = 0; round < 30; ++round) {
    end_session();
    ASSERT_TRUE(start_session({.print_findings = false}));
    while (current_report().coverage.launches == 0) std::this_thread::yield();
    ASSERT_EQ(current_report().coverage.dropped_events, 0U);
  }
}

TEST_F(Concurrent, AForkedChildInheritsNoHeldLock) {
  write_own_block(0);
  auto senders = start_senders(&use_every_table);
  for (int round = 0; round < 20; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(20);
      start_session({.print_findings = false});
      write_own_block(0);
      _exit(current_report().coverage.launches == 1 ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

}  // namespace
}  // namespace streamsan
