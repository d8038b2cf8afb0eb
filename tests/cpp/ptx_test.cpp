#include "cuda/ptx.h"

#include <gtest/gtest.h>

#include <random>

#include "cuda/demangle.h"
#include "cuda/module_image.h"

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
