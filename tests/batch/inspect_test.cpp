#include "kernel/ptx/inspect.hpp"

#include <gmock/gmock.h>

#include "batch/toolkit.hpp"

namespace corun::ptx {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using testing::module_with;
using ::testing::UnorderedElementsAre;

Inspection inspect_body(std::string_view body, std::string_view declarations = "") {
  const Inspection result = inspect(Module(module_with(body, declarations)), "k");
  EXPECT_EQ(result.refusal, "") << body;
  return result;
}

TEST(Parameters, ArePackedAtTheirAlignment) {
  const Module module(R"(.version 8.4 .target sm_75 .address_size 64
    .entry k(.param .u8 a, .param .u64 .ptr .global .align 1 b, .param .u16 c,
             .param .align 4 .b8 d[6], .param .align 16 .b8 e[16]) { ret; })");
  EXPECT_THAT(inspect(module, "k").parameters,
              ElementsAre(Parameter{0, 1}, Parameter{8, 8}, Parameter{16, 2}, Parameter{20, 6},
                          Parameter{32, 16}));
}

TEST(Variables, AreReadOnlyWhenTheirAddressReachesOnlyLoads) {
  for (const char* body : {
           "ld.global.u32 %r1, [v+4]; st.global.u32 [%rd1], %r1;",
           "mov.u64 %rd1, v; add.s64 %rd2, %rd1, %rd3; cvta.global.u64 %rd4, %rd2; ld.u32 %r1, "
           "[%rd4];",
           "mov.u64 %rd1, v; setp.eq.u64 %p1, %rd1, %rd2; selp.b32 %r1, 1, 0, %p1; st.u32 [%rd2], "
           "%r1;",
           "cp.async.ca.shared.global [%r1], [v], 4;",
           "ld.global.u32 %r1, [v]; { .reg .b64 v; st.global.u32 [v], %r1; }",
       }) {
    EXPECT_THAT(inspect_body(body, ".global .b32 v[2], unused;").variables,
                ElementsAre(Variable{"v", false}))
        << body;
  }
}

TEST(Variables, AreWrittenUnlessProvenOtherwise) {
  constexpr auto declarations = R"(.global .b32 v[2];
    .func takes(.param .b64 a) { ret; }
    .func writes() { st.global.u32 [v], 1; }
    .func (.param .b64 r) gives() { .reg .b64 a; mov.u64 a, v; st.param.b64 [r], a; }
    .func (.reg .b64 r) gives_register() { mov.u64 r, v; })";
  for (const char* body : {
           "st.global.u32 [v+4], 1;",
           "atom.global.add.u32 %r1, [v], 1;",
           "mov.u64 %rd1, v; st.global.u64 [%rd2], %rd1;",
           "again: st.u32 [%rd2], 1; mov.u64 %rd2, %rd1; mov.u64 %rd1, v; bra again;",
           "mov.u64 %rd1, v; mov.b64 {%r1, %r2}, %rd1; mov.b64 %rd2, {%r1, %r2}; st.u32 [%rd2], 1;",
           ".local .b64 l; mov.u64 %rd1, v; st.local.u64 [l], %rd1; ld.local.u64 %rd2, [l];",
           "mov.u64 %rd1, v; { .param .b64 a; st.param.b64 [a], %rd1; call takes, (a); }",
           "cp.async.bulk.global.shared::cta.bulk_group [v], [%r1], 16;",
           "call writes;",
           "{ .param .b64 r; call (r), gives; }",
           "call (%rd1), gives_register;",
       }) {
    EXPECT_THAT(inspect_body(body, declarations).variables, ElementsAre(Variable{"v", true}))
        << body;
  }
}

TEST(Variables, OfAnotherFileAreBoundIfTheyAreUsedAsNumbers) {
  EXPECT_THAT(inspect_body("ld.const.f64 %fd1, [c+8]; ld.const.u32 %r1, [c]; red.add.u32 [g], 1;",
                           ".extern .const .align 8 .b8 c[]; .extern .global .b32 g;")
                  .variables,
              ElementsAre(Variable{"c", false}, Variable{"g", true}));
}

TEST(Variables, LeaveOutTheCompilersDataUnlessItsAddressEscapes) {
  constexpr auto literal = ".global .b8 $str[2] = {120};";
  EXPECT_THAT(inspect_body("ld.global.u8 %h1, [$str];", literal).variables, IsEmpty());
  EXPECT_THAT(inspect_body("mov.u64 %rd1, $str; st.u64 [%rd2], %rd1;", literal).variables,
              ElementsAre(Variable{"$str", true}));
}

TEST(Fusable, FollowsALooseProductIntoALooseSum) {
  for (const char* body : {
           "mul.f64 %fd1, %fd2, %fd3; sub.f64 %fd4, %fd2, %fd1;",
           "mul.ftz.f32 %f1, %f2, %f3; neg.f32 %f4, %f1; mov.b32 %f5, %f4; add.f32 %f6, %f5, %f2;",
           "{mul.f16 %h1,%h2,%h3;} {add.f16 %h4,%h1,%h2;}",
           "mul.bf16x2 %r1, %r2, %r3; abs.bf16x2 %r4, %r1; add.bf16x2 %r5, %r4, %r2;",
           "div.approx.f32 %f1, %f2, %f3; add.f32 %f4, %f1, %f2;",
           "mul.f32 %f1, %f2, %f3; { .param .f32 a; st.param.f32 [a], %f1; call sums, (a); }",
           "call both;",
           "mul.f16 %h1,%h2,%h3; cvt.f32.f16 %f1,%h1; cvt.rn.f16.f32 %h4,%f1; add.f16 %h5,%h4,%h2;",
           "mul.f32 %f1, %f2, %f3; mul.rn.f32 %f4, %f1, 0f3F000000;",
       }) {
    EXPECT_TRUE(inspect_body(body, R"(
      .func sums(.param .f32 a) { .reg .f32 f; ld.param.f32 f, [a]; add.f32 f, f, f; }
      .func both() { .reg .f32 f, g; mul.f32 g, f, f; add.f32 f, g, f; })")
                    .fusable)
        << body;
  }
}

TEST(Fusable, IgnoresArithmeticWhoseRoundingIsFixed) {
  for (const char* body : {
           "mul.rn.f32 %f1, %f2, %f3; add.f32 %f4, %f1, %f2;",
           "mul.f32 %f1, %f2, %f3; add.rn.f32 %f4, %f1, %f2;",
           "mul.f32 %f1, %f2, %f3; fma.rn.f32 %f4, %f2, %f3, %f1;",
           "add.f32 %f1, %f2, %f3; mul.f32 %f4, %f1, %f2; st.global.f32 [%rd1], %f4;",
           "mul.lo.s32 %r1, %r2, %r3; add.s32 %r4, %r1, %r2;",
       }) {
    EXPECT_FALSE(inspect_body(body).fusable) << body;
  }
}

TEST(Interchangeable, SeesThroughNumberingOnly) {
  const auto same = [](const std::string& a, const std::string& b) {
    return interchangeable(Module(a), Module(b), "k");
  };
  EXPECT_TRUE(
      same(module_with("bra $L__BB0_1; $L__BB0_1:"), module_with("bra $L__BB7_1; $L__BB7_1:")));
  EXPECT_FALSE(same(module_with("mov.u32 %r1, 1;"), module_with("mov.u32 %r1, 2;")));
  constexpr auto reads = "ld.global.u8 %h1, [$str];";
  EXPECT_FALSE(same(module_with(reads, ".global .b8 $str[2] = {1};"),
                    module_with(reads, ".global .b8 $str[2] = {2};")));
  const std::string with_variable = module_with("ld.global.u32 %r1, [v];", ".global .b32 v;");
  EXPECT_FALSE(same(with_variable, with_variable));
}

using InspectionOfRealCode = testing::WithToolkit;

TEST_F(InspectionOfRealCode, FindsVariablesRunsAndFusion) {
  const Module module(to_ptx(fixture("accepted.cu")));
  EXPECT_THAT(inspect(module, "variables").variables,
              UnorderedElementsAre(Variable{"filter", false}, Variable{"table", false},
                                   Variable{"managed", false}, Variable{"counter", true},
                                   Variable{"file_static", true},
                                   Variable{"_ZZ9variablesE15function_static", true}));
  for (const char* kernel :
       {"blur", "prints", "math_tables", "assembly", "histogram", "recursive"}) {
    EXPECT_THAT(inspect(module, kernel).variables, IsEmpty()) << kernel;
    EXPECT_EQ(inspect(module, kernel).why_not_coarsened, "") << kernel;
  }
  for (const char* kernel : {"shared_memory", "last_block", "shuffle", "async_copy", "matrix"}) {
    EXPECT_NE(inspect(module, kernel).why_not_coarsened, "") << kernel;
  }
  EXPECT_TRUE(inspect(module, "two_uses").fusable);
  EXPECT_TRUE(inspect(module, "halves").fusable);
}

TEST(Inspect, SeesWhatLeavesTheDepthOfTheStackOpen) {
  constexpr auto functions = R"(.func leaf() { ret; } .func twice() { call leaf; call leaf; }
    .func ping() { call leaf; call pong; } .func pong() { call ping; })";
  EXPECT_FALSE(inspect_body("call twice; call leaf;", functions).dynamic_stack);
  EXPECT_TRUE(inspect_body("call twice; call pong;", functions).dynamic_stack);
  EXPECT_TRUE(inspect_body("alloca.u64 %rd1, %rd2;").dynamic_stack);
}

TEST(Inspect, SeesWhatMakesBlocksWaitForOneAnother) {
  const auto of = [](const char* body) { return inspect(Module{testing::module_with(body)}, "k"); };
  EXPECT_TRUE(of("mov.u32 %r1, %envreg2; ld.acquire.gpu.u32 %r1, [%rd1];").grid_sync);
  EXPECT_FALSE(inspect_body("mov.u32 %r1, %envreg2;").grid_sync);
  EXPECT_TRUE(of("ld.volatile.global.u32 %r1, [%rd1];").may_wait);
  EXPECT_TRUE(of("again: membar.gl; ld.global.u32 %r1, [%rd1]; @%p1 bra again;").may_wait);
  EXPECT_FALSE(of("atom.shared.add.u32 %r1, [%r2], 1; membar.cta; st.u32 [%rd1], %r1;").may_wait);
  const Inspection plain = of("atom.global.add.u32 %r1, [%rd1], 1;");
  EXPECT_FALSE(plain.grid_sync || plain.may_wait);
}

TEST(Inspect, AKernelIsShortWithoutLoopsSleepsOrManyInstructions) {
  const auto is_short = [](const std::string& body) {
    return inspect(Module{testing::module_with(body)}, "k").is_short;
  };
  EXPECT_TRUE(is_short("@%p1 bra done; st.global.u32 [%rd1], %r1; done:"));
  EXPECT_FALSE(is_short("again: st.global.u32 [%rd1], %r1; @%p1 bra again;"));
  EXPECT_FALSE(is_short("nanosleep.u32 1000;"));
  std::string many;
  for (int i = 0; i < 200; ++i) many += "add.u32 %r1, %r1, 1;";
  EXPECT_FALSE(is_short(many));
}

}  // namespace
}  // namespace corun::ptx
