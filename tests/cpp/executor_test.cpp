// What single instructions compute is compared with a GPU in tests/executor.

#include <gmock/gmock.h>

#include <random>

#include "device.h"
#include "fuzz_targets.h"

namespace streamsan {
namespace {

using executor::Failure;
using executor::Outcome;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

// The body has the thread's number in %t, its block's in %b, and the address of its own word in
// %own. Whatever it leaves in %r0 is stored there.
std::string kernel_with(std::string_view body, std::string_view before = "") {
  return std::string(".version 8.4\n.target sm_89\n.address_size 64\n.file 1 \"k.cu\"\n")
      .append(before)
      .append(R"(
.visible .entry k(.param .u64 memory) {
  .reg .pred %p<4>;
  .reg .b32 %r<8>, %t, %b;
  .reg .b64 %rd<4>, %all, %own;
  ld.param.u64 %all, [memory];
  mov.u32 %t, %tid.x;
  mov.u32 %b, %ctaid.x;
  mov.u32 %r0, %ntid.x;
  mad.lo.u32 %r0, %b, %r0, %t;
  mad.wide.u32 %own, %r0, 4, %all;
  mov.u32 %r0, 0;
)")
      .append(body)
      .append("\n  st.global.u32 [%own], %r0;\n}\n");
}

const std::string kDivergentLoop = kernel_with(R"(
  mov.u32 %r1, %t;
again:
  setp.eq.u32 %p0, %r1, 0;
  @%p0 bra done;
  add.u32 %r0, %r0, %r1;
  sub.u32 %r1, %r1, 1;
  bra again;
done:
  shfl.sync.bfly.b32 %r0, %r0, 1, 31, -1;
)");

const std::string kReversal = kernel_with(R"(
  .shared .align 4 .b8 tile[512];
  mov.u32 %r1, tile;
  mad.lo.u32 %r2, %t, 4, %r1;
  st.shared.u32 [%r2], %t;
  bar.sync 0;
  mad.lo.s32 %r2, %t, -4, %r1;
  ld.shared.u32 %r0, [%r2+508];
)");

const std::string kRecursion = kernel_with(R"(
  { .param .b32 a; .param .b32 b; st.param.b32 [a], %t; call (b), factorial, (a); ld.param.b32 %r0, [b]; }
)",
                                           R"(
.func (.param .b32 result) factorial(.param .b32 n) {
  .reg .pred %p;
  .reg .b32 %n, %v;
  ld.param.b32 %n, [n];
  mov.u32 %v, 1;
  setp.eq.u32 %p, %n, 0;
  @%p bra done;
  sub.u32 %v, %n, 1;
  { .param .b32 a; .param .b32 b; st.param.b32 [a], %v; call (b), factorial, (a); ld.param.b32 %v, [b]; }
  mul.lo.u32 %v, %v, %n;
done:
  st.param.b32 [result], %v;
  ret;
})");

// The lanes of a warp take a lock in turn, which they can only do if those that wait give way.
const std::string kLock = kernel_with(R"(
again:
  atom.global.acquire.gpu.cas.b32 %r1, [%all+8000], 0, 1;
  setp.ne.u32 %p0, %r1, 0;
  @%p0 bra again;
  ld.global.u32 %r1, [%all+8004];
  add.u32 %r1, %r1, 1;
  st.global.u32 [%all+8004], %r1;
  atom.global.release.gpu.exch.b32 %r1, [%all+8000], 0;
)");

const std::string kGridBarrier = kernel_with(R"(
  atom.global.add.u32 %r1, [%all+8000], 1;
again:
  ld.volatile.global.u32 %r0, [%all+8000];
  setp.lt.u32 %p0, %r0, 640;
  @%p0 bra again;
)");

class Executor : public testing::Test {
 protected:
  Outcome run(std::string ptx, std::uint32_t threads = 32, std::uint32_t blocks = 1) {
    return device.run(std::move(ptx), {{blocks}, {threads}}).value();
  }
  Failure failure_of(std::string_view body, std::uint32_t threads = 32) {
    return run(kernel_with(body), threads).failure.value();
  }
  [[nodiscard]] std::vector<std::uint32_t> first(std::ptrdiff_t count) const {
    return {device.words.begin(), device.words.begin() + count};
  }
  [[nodiscard]] Range bytes(Address begin, Address end) const {
    return {device.blocks[0].begin + begin, device.blocks[0].begin + end};
  }

  Device device;
};

TEST_F(Executor, JoinsLanesThatLoopApart) {
  run(kDivergentLoop);
  EXPECT_THAT(first(6), ElementsAre(1, 0, 6, 3, 15, 10));
}

TEST_F(Executor, HoldsWarpsAtABarrier) {
  run(kReversal, 128);
  EXPECT_THAT(first(3), ElementsAre(127, 126, 125));
}

TEST_F(Executor, RunsRecursion) {
  run(kRecursion, 6);
  EXPECT_THAT(first(7), ElementsAre(1, 1, 2, 6, 24, 120, 0));
}

TEST_F(Executor, LetsThreadsTakeALock) {
  device.environment.threads = 2;
  EXPECT_FALSE(run(kLock, 64, 4).failure);
  EXPECT_EQ(device.words[2001], 256);
}

TEST_F(Executor, LetsBlocksWaitForLaterOnes) {
  EXPECT_FALSE(run(kGridBarrier, 64, 10).failure);
  EXPECT_THAT(first(640), Each(640));
}

TEST_F(Executor, GivesTheBytesThatWereTouched) {
  const Outcome outcome = run(kernel_with(R"(
    setp.lt.u32 %p0, %t, 2;
    mad.wide.u32 %rd0, %t, 100, %all;
    @%p0 ld.global.u8 %r1, [%rd0+1000];
    @%p0 red.global.add.u32 [%all+2000], 1;)"));
  ASSERT_EQ(outcome.accesses.size(), 3);
  const auto touches = [&](Mode mode, Address begin, Address end) {
    const Access& access = *std::ranges::find(outcome.accesses, mode, &Access::mode);
    return overlap(access.footprint, Footprint(bytes(begin, end))) != Overlap::no;
  };
  EXPECT_TRUE(touches(Mode::read, 1000, 1001) && touches(Mode::read, 1100, 1101));
  EXPECT_FALSE(touches(Mode::read, 1001, 1100) || touches(Mode::read, 1101, 9000));
  EXPECT_TRUE(touches(Mode::write, 127, 128) && !touches(Mode::write, 128, 9000));
  EXPECT_TRUE(touches(Mode::atomic, 2003, 2004) && !touches(Mode::atomic, 0, 2000));
}

TEST_F(Executor, NamesTheLineOfABadAccess) {
  const Outcome outcome = run(kernel_with(".loc 1 42 0\nst.global.u32 [%own+16380], 1;"));
  ASSERT_EQ(outcome.bad_accesses.size(), 1);
  const executor::BadAccess& bad = outcome.bad_accesses[0];
  EXPECT_EQ(std::tie(bad.line.file, bad.line.line, bad.mode), std::tuple("k.cu", 42, Mode::write));
  EXPECT_EQ(bad.bytes, bytes(16384, 16388));
  EXPECT_EQ(outcome.failure.value().kind, Failure::Kind::illegal_address);
}

TEST_F(Executor, ChecksSharedMemoryAndAlignment) {
  EXPECT_EQ(run(kernel_with("st.shared.u32 [%t], 1;"), 1).bad_accesses.at(0).fault,
            AddressFault::outside_shared_memory);
  EXPECT_EQ(failure_of("ld.global.u32 %r0, [%own+2];").kind, Failure::Kind::misaligned_address);
}

TEST_F(Executor, RefusesAnUnknownInstructionOnlyOnceItIsReached) {
  const std::string guarded = "setp.eq.u32 %p0, %t, 40; @%p0 wgmma.fence.sync.aligned;";
  EXPECT_FALSE(run(kernel_with(guarded)).failure);
  EXPECT_THAT(failure_of(guarded, 64).message, HasSubstr("wgmma.fence.sync.aligned"));
  EXPECT_THAT(failure_of("add.odd.u32 %r0, %t, 1;").message, HasSubstr("add.odd.u32"));
}

TEST_F(Executor, StopsWhatCanNeverFinish) {
  EXPECT_THAT(failure_of("again: bra again;").message, HasSubstr("changes nothing"));
  EXPECT_THAT(run(kGridBarrier).failure.value().message, HasSubstr("a value that nothing writes"));
  EXPECT_THAT(failure_of("shr.u32 %r1, %t, 5; bar.sync %r1, 64;", 64).message,
              HasSubstr("barrier that others never reach"));
  device.environment.time_limit = std::chrono::milliseconds(20);
  EXPECT_THAT(failure_of("again: add.u64 %rd0, %rd0, 1; bra again;").message,
              HasSubstr("--kernel-timeout"));
}

TEST_F(Executor, SurvivesMutatedKernels) {
  std::mt19937 random(1);
  const std::array kernels{kDivergentLoop, kReversal, kRecursion, kLock, kGridBarrier};
  int ran = 0;
  for (int round = 0; round < 500; ++round) {
    std::string ptx = kernels[random() % kernels.size()];
    const std::string& other = kernels[random() % kernels.size()];
    ptx.replace(random() % ptx.size(), random() % 4, other, random() % other.size(), random() % 4);
    ran += check_kernel(ptx) ? 1 : 0;
  }
  EXPECT_GT(ran, 50);
}

}  // namespace
}  // namespace streamsan
