// The capture as a driver and a framework call it.

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <thread>

#include "capture/control.h"
#include "capture/host_guard/pages.h"
#include "capture/inputs/collectives.h"
#include "capture/inputs/driver_memory.h"
#include "capture/inputs/driver_order.h"
#include "capture/inputs/driver_work.h"
#include "capture/inputs/framework.h"
#include "capture/inputs/framework_facts.h"
#include "capture/results.h"
#include "capture/stacks/names.h"
#include "capture/thread/thread_state.h"
#include "streamsan/streamsan.h"

namespace streamsan {
namespace {

constexpr StreamHandle kDefault{0};
constexpr StreamHandle kSide{0x100};
constexpr StreamHandle kOther{0x200};
constexpr Range kDevice{0x7000'0000, 0x7000'1000};
constexpr Range kPinned{0x8000'0000, 0x8000'1000};
constexpr Range kPageable{0x9000'0000, 0x9000'1000};
constexpr Handle kEvent = 0x300;

using Categories = std::vector<Category>;

class Recorded : public testing::Test {
 protected:
  explicit Recorded(bool guard_host = false) {
    start_session({.print_findings = false, .guard_host = guard_host});
    driver::stream_created(kSide, true);
    driver::stream_created(kOther, true);
    driver::mapped({kDevice, MemoryKind::device});
    driver::mapped({kPinned, MemoryKind::pinned});
  }
  ~Recorded() override { end_session(); }

  static void fill(StreamHandle stream, Range range = kDevice) {
    driver::filled(stream, Footprint(range));
  }
  static void copy(StreamHandle stream, Range to, Range from,
                   driver::Form form = driver::Form::async) {
    driver::copied(stream, Footprint(to), Footprint(from), form);
  }
  static void launch(StreamHandle stream, driver::Pointer pointer) {
    driver::bare_kernel_launched(stream, {.arguments_known = true, .pointers = {&pointer, 1}});
  }
  static void sync(StreamHandle stream) {
    driver::sync_began({SyncTarget::stream, stream.handle});
    driver::sync_ended(true);
  }
  static Categories found() {
    Categories categories;
    for (const Finding& finding : current_report().findings)
      categories.push_back(category_of(finding));
    return categories;
  }
};

TEST_F(Recorded, AReusedStreamHandleIsANewStream) {
  fill(kSide);
  driver::stream_destroyed(kSide.handle);
  driver::stream_created(kSide, true);
  fill(kSide);
  EXPECT_EQ(found(), Categories{Category::race});
}

TEST_F(Recorded, AReusedEventHandleIsANewEvent) {
  driver::event_created(kEvent, false);
  driver::event_recorded(kEvent, kSide);
  driver::event_destroyed(kEvent);
  driver::event_created(kEvent, false);
  driver::event_waited(kEvent, kOther);
  EXPECT_EQ(found(), Categories{Category::hazard});
}

TEST_F(Recorded, ASharedEventMayBeRecordedElsewhere) {
  driver::event_created(kEvent, true);
  driver::event_waited(kEvent, kOther);
  EXPECT_EQ(found(), Categories{});
}

TEST_F(Recorded, EachThreadHasItsOwnPerThreadStream) {
  fill({kPerThreadStream});
  std::thread([] { fill({kPerThreadStream}); }).join();
  EXPECT_EQ(found(), Categories{Category::race});
}

TEST_F(Recorded, APlainDownloadOrdersTheHost) {
  fill(kDefault);
  copy(kDefault, kPageable, kDevice, driver::Form::plain);
  fill(kSide);
  EXPECT_EQ(found(), Categories{});
}

TEST_F(Recorded, APlainUploadOfPageableMemoryMayStillBePending) {
  copy(kDefault, kDevice, kPageable, driver::Form::plain);
  fill(kSide);
  EXPECT_EQ(found(), Categories{Category::race});
}

TEST_F(Recorded, AQueryOrdersUnlessAnAllocatorMadeIt) {
  const driver::Awaited side{SyncTarget::stream, kSide.handle};
  fill(kSide);
  driver::query_succeeded(side);
  fill(kOther);
  EXPECT_EQ(found(), Categories{});
  framework::pinned_allocation_began(0);
  driver::query_succeeded({SyncTarget::stream, kOther.handle});
  framework::pinned_allocation_ended({});
  fill(kSide);
  EXPECT_EQ(found(), Categories{Category::race});
}

TEST_F(Recorded, AMemoryWordOrdersStreams) {
  fill(kSide);
  driver::value_written(kPinned.begin, 1, kSide);
  driver::value_waited({kPinned.begin, 1}, kOther);
  fill(kOther);
  EXPECT_EQ(found(), Categories{});
}

TEST_F(Recorded, KernelsOfUnknownDirectionRaceOnlyPossibly) {
  launch(kSide, {kDevice.begin + 64});
  launch(kOther, {kDevice.begin});
  EXPECT_EQ(found(), Categories{Category::possible});
}

TEST_F(Recorded, AKernelRacesCertainlyWithAWriteOfAllItCanReach) {
  launch(kSide, {kDevice.begin + 64, Mode::read});
  fill(kOther);
  EXPECT_EQ(found(), Categories{Category::race});
}

TEST_F(Recorded, AWordInAStructMayBeNoPointer) {
  launch(kSide, {kDevice.begin, Mode::unknown, true});
  fill(kOther);
  EXPECT_EQ(found(), Categories{Category::possible});
}

TEST_F(Recorded, ADeclarationDescribesItsKernels) {
  for (const StreamHandle stream : {kSide, kOther}) {
    const Declaration touched("scale", {writes(reinterpret_cast<void*>(kDevice.begin), 16)});
    ASSERT_TRUE(driver::op_describes_launch());
    driver::op_kernel_launched(stream);
  }
  EXPECT_FALSE(driver::op_describes_launch());
  EXPECT_EQ(found(), Categories{Category::race});
  EXPECT_EQ(current_report().findings.at(0).parties[0].op, "scale");
}

// An all-reduce of kDevice, whose group ends with a kernel on kSide. Then `afterwards` runs.
void end_group(void (*afterwards)()) {
  auto* buffer = reinterpret_cast<void*>(kDevice.begin);
  collectives::group_began();
  EXPECT_TRUE(collectives::add(
      {1, kSide.handle, {.kind = CollectiveKind::all_reduce, .count = 64}, buffer, buffer},
      {.id = CommunicatorId{1}, .size = 2}));
  EXPECT_TRUE(collectives::group_ended());
  {
    const collectives::Launch launch;
    EXPECT_TRUE(collectives::take_kernel(kSide));
  }
  afterwards();
}

TEST_F(Recorded, CoalescedCollectivesTouchTheirTensorsWhenTheGroupEnds) {
  end_group([] { copy(kOther, kPinned, kDevice); });
  EXPECT_EQ(found(), Categories{Category::race});
  EXPECT_EQ(current_report().findings.at(0).parties[0].op, "NCCL all_reduce");
}

TEST_F(Recorded, ALaterNcclKernelIsNotTheGroups) {
  end_group([] { EXPECT_FALSE(collectives::take_kernel(kOther)); });
  EXPECT_EQ(found(), Categories{});
}

TEST_F(Recorded, StreamOrderedMemoryMustBeFreedAfterItsUses) {
  constexpr Range kPooled{0xa000'0000, 0xa000'0100};
  driver::allocated_on_stream(kPooled, kSide);
  sync(kSide);
  fill(kOther, kPooled);
  driver::freed_on_stream(kPooled.begin, kSide);
  EXPECT_EQ(found(), Categories{Category::race});
}

TEST_F(Recorded, StreamOrderedMemoryMustNotBeUsedAfterItsFree) {
  constexpr Range kPooled{0xa000'0000, 0xa000'0100};
  driver::allocated_on_stream(kPooled, kSide);
  driver::freed_on_stream(kPooled.begin, kSide);
  driver::allocated_on_stream(kPooled, kOther);
  launch(kOther, {kPooled.begin, Mode::write});
  driver::freed_on_stream(kPooled.begin, kOther);
  EXPECT_EQ(found(), Categories{});
  launch(kOther, {kPooled.begin, Mode::read});
  EXPECT_EQ(current_report().findings.at(0).cause, "use-after-free");
}

TEST_F(Recorded, APlainFreeOfStreamOrderedMemoryDoesNotWait) {
  constexpr Range kPooled{0xa000'0000, 0xa000'0100};
  driver::allocated_on_stream(kPooled, kSide);
  driver::freed(kPooled.begin);
  EXPECT_EQ(found(), Categories{Category::race});
}

TEST_F(Recorded, ASourceThatIsReadDuringTheCallIsFreeAfterIt) {
  driver::copied(kSide, Footprint(kDevice), Footprint(kPinned), driver::Form::async,
                 driver::SourceRead::during_call);
  fill(kOther, kPinned);
  EXPECT_EQ(found(), Categories{});
}

TEST_F(Recorded, ManyThreadsLoseNothingAndInventNothing) {
  constexpr std::uint64_t kThreads = 8;
  constexpr std::uint64_t kSteps = 2000;
  std::vector<std::jthread> threads;
  for (std::uint64_t i = 0; i < kThreads; ++i) {
    threads.emplace_back([i] {
      const StreamHandle stream{0x1000 + 8 * i};
      const Range own{kDevice.begin + 64 * i, kDevice.begin + 64 * (i + 1)};
      for (std::uint64_t step = 0; step < kSteps; ++step) {
        driver::stream_created(stream, true);
        framework::block_allocated(own, Pool::caching, stream);
        fill(stream, own);
        sync(stream);
        framework::free_requested(own.begin);
        framework::free_completed(own.begin);
        driver::stream_destroyed(stream.handle);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(found(), Categories{});
  EXPECT_EQ(current_report().coverage, (Coverage{.launches = kThreads * kSteps}));
}

class Guarded : public Recorded {
 protected:
  Guarded() : Recorded(true) { driver::mapped({page, MemoryKind::pinned}); }
  ~Guarded() override {
    driver::freed(page.begin);
    munmap(memory, page.size());
  }
  void SetUp() override {
#if defined(__SANITIZE_THREAD__)
    GTEST_SKIP() << "TSan forbids allocating in a signal handler, also for a synchronous signal";
#endif
  }

  void* memory =
      mmap(nullptr, page_bytes(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  volatile char* bytes = static_cast<char*>(memory);
  Range page{reinterpret_cast<Address>(memory), reinterpret_cast<Address>(memory) + page_bytes()};
};

TEST_F(Guarded, CatchesAReadDuringADownload) {
  copy(kSide, page, kDevice);
  EXPECT_EQ(bytes[5], 0);
  EXPECT_EQ(found(), Categories{Category::race});
}

TEST_F(Guarded, CatchesAWriteButNoReadDuringAnUpload) {
  copy(kSide, kDevice, page);
  EXPECT_EQ(bytes[5], 0);
  EXPECT_EQ(found(), Categories{});
  bytes[5] = 7;
  EXPECT_EQ(bytes[5], 7);
  EXPECT_EQ(found(), Categories{Category::race});
}

TEST_F(Guarded, SystemCallsWorkAgainAfterASync) {
  copy(kSide, page, kDevice);
  sync(kSide);
  EXPECT_EQ(getcwd(static_cast<char*>(memory), page.size()), memory);
  EXPECT_EQ(found(), Categories{});
}

}  // namespace
}  // namespace streamsan
