#include "ptx/ptx.h"

#include <gtest/gtest.h>

#include <random>

#include "base/demangle.h"
#include "ptx/module_image.h"

namespace streamsan::cuda {
namespace {

using Uses = std::vector<PointerUse>;
using enum PointerUse;

// `body` finds the parameters in %a, %b and %c.
std::string kernel(const std::string& body) {
  return R"(.version 8.7
    .visible .entry k(.param .u64 .ptr .global .align 1 k_0, .param .u64 k_1, .param .u64 k_2)
    .reqntid 128
    {
      .reg .b64 %rd<9>; /* a comment with st.global.b32 [%a], 0; */
      .loc 1 7 0
      ld.param.b64 %a, [k_0]; ld.param.b64 %b, [k_1]; ld.param::entry.u64 %c, [k_2+0];
    )" + body +
         "\n ret; }";
}

Uses uses_in(const std::string& body) { return read_ptx(kernel(body)).at("k").parameters; }

// As compilers do, by converting them.
Uses uses_of_pointers(const std::string& body) {
  return uses_in("cvta.to.global.u64 %b, %b; cvta.to.global.u64 %c, %c;" + body);
}

bool reaches_other_memory(const std::string& body) {
  return read_ptx(kernel(body)).at("k").reaches_other_memory;
}

TEST(Ptx, TellsLoadsFromStores) {
  EXPECT_EQ(uses_in(R"(mad.wide.s32 %rd1, %r1, 4, %a; cvta.to.global.u64 %rd2, %b;
                       @%p1 ld.global.L1::evict_last.v2.b32 { %r2, %r3 }, [ %rd1 + 0 ];
                       @!%p1 st.global.b32 [ %rd2 + 8 ], { %r2 };)"),
            (Uses{read, write, none}));
}

TEST(Ptx, ALoadedIndexDoesNotMakeItsTableWritten) {
  EXPECT_EQ(uses_in("ld.global.b64 %rd1, [%a]; add.s64 %rd2, %b, %rd1; atom.global.add.f32 %r1, "
                    "[%rd2], %r2;"),
            (Uses{read, write, none}));
}

TEST(Ptx, FollowsAPointerAroundALoop) {
  EXPECT_EQ(
      uses_in(R"($L1: st.global.b32 [%rd1], 0; add.s64 %rd1, %rd1, 4; setp.lt.u64 %p1, %rd1, %c;
                       @%p1 bra $L1; mov.b64 %rd1, %a; bra $L1;)"),
      (Uses{write, none, none}));
}

TEST(Ptx, KnowsAsynchronousCopies) {
  EXPECT_EQ(uses_in(R"(cp.async.cg.shared.global [%r1], [%a], 16, %r2;
                       cp.async.bulk.global.shared::cta.bulk_group [%b], [%r1], 64;
                       cp.async.bulk.tensor.2d.global.shared::cta [%c, {%r1, %r2}], [%r3];)"),
            (Uses{read, write, unknown}));
}

TEST(Ptx, APointerThatEscapesIsUnknown) {
  EXPECT_EQ(uses_in("st.shared.b64 [%r1], %a; call.uni f, (%b); mov.b64 %rd1, k_2;"),
            (Uses{unknown, unknown, unknown}));
}

TEST(Ptx, AStoreThroughOneOfTwoPointersIsUnknown) {
  EXPECT_EQ(uses_in("selp.b64 %rd1, %a, %b, %p1; st.global.b32 [%rd1], 0;"),
            (Uses{unknown, unknown, none}));
}

TEST(Ptx, InnerBlocksHaveTheirOwnRegisters) {
  EXPECT_EQ(uses_in(R"({ .reg .b64 t; mov.b64 t, %a; ld.global.b32 %r1, [t]; }
                       { .reg .b64 t; mov.b64 t, %b; st.global.b32 [t], %r1; })"),
            (Uses{read, write, none}));
}

TEST(Ptx, AnIndexMadeOfAPointerIsNoPointer) {
  for (const char* index : {
           "and.b64 %i, %a, 15;",
           "shr.u64 %i, %a, 2;",
           "div.s64 %i, %a, 4;",
           "rem.u64 %i, %a, %n;",
           "mul.lo.s64 %i, %a, 3;",
           "bfe.u64 %i, %a, 2, 2;",
           "neg.s64 %t, %a; and.b64 %i, %t, 0xF;",
           "cvt.u32.u64 %r1, %a; cvt.u64.u32 %i, %r1;",
           "mov.b64 {%r1, %r2}, %a; mul.wide.u32 %i, %r1, 4;",
           "and.b64 %t, %a, -16; sub.s64 %i, %a, %t;",
           "mul.hi.u64 %t, %a, 0x1555555555555556; mad.lo.s64 %i, %t, -12, %a;",
           "sub.s64 %t, %c, %a; shr.s64 %i, %t, 2;",
       }) {
    EXPECT_EQ(uses_of_pointers(std::string(index) + R"(ld.global.b8 %r3, [%a];
                               add.s64 %rd1, %b, %i; st.global.b8 [%rd1], %r3;)"),
              (Uses{read, write, none}))
        << index;
  }
}

TEST(Ptx, SomeOperationsPreserveAPointer) {
  for (const char* pointer : {
           "sub.s64 %p, %a, 8;",
           "or.b64 %p, %a, 4;",
           "xor.b64 %p, %a, 64;",
           "cvt.s64.u64 %p, %a;",
           "mad.lo.s64 %p, %b, %c, %a;",
           "add.s64 %t, %a, 15; and.b64 %p, %t, -16;",
           "and.b64 %p, %a, 0xFFFFFFFFFFFFFF80U;",
           "and.b64 %t, %a, 3; sub.s64 %p, %a, %t;",
           "selp.b64 %p, %a, 0, %p1;",
           "add.s64 %t, %a, 8; slct.b64.s32 %p, %a, %t, %r1;",
           R"(mov.b64 {%r1, %r2}, %a; shfl.sync.idx.b32 %r3|%p1, %r1, 0, 31, -1;
              shfl.sync.idx.b32 %r4|%p2, %r2, 0, 31, -1; mov.b64 %p, {%r3, %r4};)",
       }) {
    EXPECT_EQ(uses_in(std::string(pointer) + "st.global.b8 [%p], 0;"), (Uses{write, none, none}))
        << pointer;
  }
}

TEST(Ptx, APointerThatMayBeRestoredIsUnknown) {
  for (const char* pointer : {
           "shr.u64 %t, %a, 4; shl.b64 %p, %t, 4;",
           "and.b64 %p, %a, %mask;",
           "xor.b64 %t, %a, %key; xor.b64 %p, %t, %key;",
           "cvt.u32.u64 %r1, %a; shr.u64 %t, %a, 32; cvt.u32.u64 %r2, %t; mov.b64 %p, {%r1, %r2};",
           "mov.b64 {%r1, %r2}, %a; st.local.v2.b32 [%l], {%r1, %r1}; ld.local.b64 %p, [%l];",
       }) {
    EXPECT_EQ(uses_in(std::string(pointer) + "ld.global.b8 %r9, [%a]; st.global.b8 [%p], 0;"),
              (Uses{unknown, none, none}))
        << pointer;
  }
}

TEST(Ptx, ADifferenceCanLeadToAnotherPointer) {
  const std::string difference = "sub.s64 %d, %b, %a;";
  EXPECT_EQ(uses_of_pointers(difference + "add.s64 %p, %a, %d; st.global.b8 [%p], 0;"),
            (Uses{none, write, none}));
  EXPECT_EQ(uses_of_pointers(difference + R"(div.s64 %i, %d, 4; mad.lo.s64 %p, %i, 4, %a;
                                             st.global.b8 [%p], 0;)"),
            (Uses{unknown, unknown, none}));
  // Either a is the start of b's range, or of c's.
  EXPECT_EQ(uses_of_pointers(difference + "add.s64 %p, %c, %d; st.global.b8 [%p], 0;"),
            (Uses{unknown, unknown, unknown}));
}

TEST(Ptx, AScalarThatIsAddedToAPointerIsNotAccessed) {
  EXPECT_EQ(uses_in(R"(add.s64 %p, %a, %b; $L: st.global.b8 [%p], 0; add.s64 %p, %p, %c; bra $L;)"),
            (Uses{write, none, none}));
  EXPECT_EQ(uses_in("mov.u64 %v, variable; add.s64 %p, %v, %b; st.global.b8 [%p], 0;"),
            (Uses{none, none, none}));
}

TEST(Ptx, ARegisterCanBeUsedAgain) {
  EXPECT_EQ(uses_in("mov.b64 %p, %a; ld.global.b8 %r1, [%p]; mov.b64 %p, %b; st.b8 [%p], %r1;"),
            (Uses{read, write, none}));
  EXPECT_EQ(uses_in("mov.b64 %p, %a; @%p1 mov.b64 %p, %b; st.b8 [%p], 0;"),
            (Uses{unknown, unknown, none}));
}

TEST(Ptx, KnowsWhatEachInstructionDoesToGlobalMemory) {
  const std::pair<const char*, PointerUse> cases[] = {
      {"ld.u32 %r1, [%a];", read},
      {"ldu.global.v2.f32 {%f1, %f2}, [%a];", read},
      {"wmma.load.a.sync.aligned.row.m16n16k16.global.f16 {%r1, %r2}, [%a], 16;", read},
      {"multimem.ld_reduce.global.add.f32 %f1, [%a];", read},
      {"cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%r1], [%a], 64, [%r2];",
       read},
      {"red.global.add.f32 [%a], %f1;", write},
      {"atom.cas.b32 %r1, [%a], 0, 1;", write},
      {"wmma.store.d.sync.aligned.row.m16n16k16.f32 [%a], {%f1, %f2}, 16;", write},
      {"cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%a], [%r1], 64;", write},
      {"prefetch.global.L2 [%a];", none},
      {"cp.async.bulk.prefetch.L2.global [%a], 64;", none},
      {"and.b64 %i, %a, 15; st.shared.b8 [%i], 0;", none},
      {"and.b64 %i, %a, 15; cvta.local.u64 %l, depot; add.s64 %p, %l, %i; st.b8 [%p], 0;", none},
      {"tensormap.replace.tile.global_address.shared::cta.b1024.b64 [%r1], %a;", unknown},
      {"future.global.b32 [%a];", unknown},
  };
  for (const auto& [body, use] : cases) EXPECT_EQ(uses_in(body), (Uses{use, none, none})) << body;
}

TEST(Ptx, TheMembersOfAStructAreApart) {
  const PtxKernels kernels = read_ptx(R"(.entry k(.param .align 8 .b8 s[16], .param .u32 n) {
    ld.param.v2.u64 {%p, %i}, [s]; cvta.to.global.u64 %g, %p; add.s64 %q, %g, %i;
    ld.param.u32 %r1, [n]; mad.wide.u32 %q, %r1, 4, %q; ld.global.b32 %r2, [%q]; })");
  EXPECT_EQ(kernels.at("k").parameters, (Uses{read, none}));
}

TEST(Ptx, FollowsPointersIntoDeviceFunctions) {
  const auto calling = [](const std::string& callee) {
    const std::string call = R"({ .param .b64 x; .param .b64 y; st.param.b64 [x], %a;
                                  st.param.b64 [y], %b; call.uni )" +
                             callee + ", (x, y); }";
    return read_ptx(kernel(call) + R"(
      .func copy(.param .b64 from, .param .b64 to) { ld.param.b64 %f, [from];
        ld.param.b64 %t, [to]; ld.b32 %r1, [%f]; st.b32 [%t], %r1; }
      .func clear_first(.param .b64 table, .param .b64 unused) { ld.param.b64 %t, [table];
        ld.b64 %p, [%t]; st.b32 [%p], 0; })")
        .at("k");
  };
  EXPECT_EQ(calling("copy").parameters, (Uses{read, write, none}));
  EXPECT_FALSE(calling("copy").reaches_other_memory);
  EXPECT_TRUE(calling("clear_first").reaches_other_memory);
  EXPECT_EQ(calling("elsewhere").parameters, (Uses{unknown, unknown, none}));
  EXPECT_TRUE(calling("elsewhere").reaches_other_memory);
  EXPECT_FALSE(calling("__assertfail").reaches_other_memory);
}

TEST(Ptx, PointerTablesAndTensorMapsReachOtherMemory) {
  for (const char* body : {
           "ld.global.b64 %p, [%a]; st.global.b32 [%p + 4], 0;",
           "ld.global.v2.b64 {%p, %q}, [%a]; add.s64 %t, %q, %b; ld.global.b32 %r1, [%t];",
           "ld.global.v2.b32 {%r1, %r2}, [%a]; mov.b64 %p, {%r1, %r2}; st.b32 [%p], 0;",
           "ld.const.b64 %p, [table]; st.b32 [%p], 0;",
           "ld.global.b64 %p, [%a]; sub.s64 %d, %p, %a; add.s64 %q, %a, %d; st.b32 [%q], 0;",
           "cp.async.bulk.tensor.1d.shared::cluster.global [%r1], [%a, {%r2}], [%r3];",
           "tex.1d.v4.f32.s32 {%f1, %f2, %f3, %f4}, [%b, {%r1}];",
       }) {
    EXPECT_TRUE(reaches_other_memory(body)) << body;
  }
}

TEST(Ptx, AGatherStaysWithinItsParameters) {
  for (const char* body : {
           "ld.global.b64 %i, [%b]; add.s64 %p, %a, %i; ld.global.b8 %r1, [%p];",
           R"(ld.global.b64 %i, [%a]; mad.lo.s64 %p, %i, 4, %b; ld.global.b32 %r1, [%p];
              st.global.b32 [%c], %r1;)",
           "ld.global.b32 %r1, [%a]; atom.shared.add.u32 %r2, [%r1], 1;",
       }) {
    EXPECT_FALSE(reaches_other_memory(body)) << body;
  }
}

TEST(Ptx, APointerThatIsParkedInSharedMemoryIsTheKernelsOwn) {
  const std::string load_index = "ld.global.b64 %i, [%a]; shl.b64 %o, %i, 1;";
  const std::string reload = "ld.shared.b64 %q, [%r2]; ld.global.b16 %r3, [%q];";
  const std::string park = "add.s64 %p, %a, %o; st.shared.b64 [%r1], %p;";
  EXPECT_FALSE(reaches_other_memory(load_index + park + reload));
  EXPECT_TRUE(reaches_other_memory(load_index + "st.shared.b64 [%r1], %i;" + reload));
  EXPECT_TRUE(reaches_other_memory(load_index + park + "st.global.b32 [%i], 0;"));
}

TEST(Ptx, TakesLongChainsAndManyParameters) {
  std::string chain;
  for (int i = 20000; i > 0; --i) {
    chain += "add.s64 %x" + std::to_string(i) + ", %x" + std::to_string(i - 1) + ", 4;";
  }
  EXPECT_EQ(uses_in("st.b8 [%x20000], 0;" + chain + "mov.b64 %x0, %a;"), (Uses{write, none, none}));

  std::string loads;
  for (int i = 0; i < 2000; ++i) loads += "ld.param.b64 %p, [s + " + std::to_string(8 * i) + "];";
  EXPECT_EQ(read_ptx(".entry k(.param .b8 s[16000]) {" + loads + "}").at("k").parameters,
            Uses{unknown});
}

TEST(Ptx, AKernelThatIsCutShortIsLeftOut) {
  const std::string text = kernel("ld.global.b32 %r1, [%a];");
  for (std::size_t cut = 0; cut < text.size(); ++cut)
    EXPECT_TRUE(read_ptx(text.substr(0, cut)).empty());
}

TEST(Ptx, TakesAnyText) {
  const std::string intact =
      kernel("{ selp.b64 %rd1, %a, %b, %p1; } $L: @%p st.global.v2.b32 [%rd1], {%r1, %r2};");
  const std::string marks("{}[](),;:@!.\"/*%\n\0\xff", 19);
  std::mt19937 random(1);
  std::size_t understood = 0;
  for (int i = 0; i < 10000; ++i) {
    std::string text = intact;
    for (int left = 3; left > 0; --left)
      text[random() % text.size()] = marks[random() % marks.size()];
    understood += read_ptx(ptx_of(text)).size() + read_ptx(text).size();
    EXPECT_EQ(ptx_of("\177ELF" + text), "");
  }
  EXPECT_GT(understood, 1000U);
  EXPECT_TRUE(read_ptx(".entry k()" + std::string(100000, '{')).empty());
}

TEST(Demangle, KeepsOnlyTheQualifiedName) {
  EXPECT_EQ(function_name("triton_poi_0"), "triton_poi_0");
  EXPECT_EQ(function_name("_Z4fillIfEvPT_i"), "fill");
  EXPECT_EQ(function_name("_ZN2at4cuda12_GLOBAL__N_111spin_kernelEl"), "at::cuda::spin_kernel");
  EXPECT_EQ(function_name("_ZNK1A3runEv"), "A::run");
}

}  // namespace
}  // namespace streamsan::cuda
