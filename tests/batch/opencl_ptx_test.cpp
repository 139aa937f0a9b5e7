#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "batch/toolkit.hpp"
#include "kernel/ptx/opencl.hpp"
#include "kernel/ptx/variables.hpp"
#include "support/text.hpp"

namespace corun::ptx {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

/// A kernel in the form that NVIDIA's OpenCL driver gives.
std::string opencl_module(std::string_view body, std::string_view functions = "") {
  return text(".version 8.0\n.target sm_75, texmode_independent\n.address_size 64\n",
              ".const .align 4 .b8 table[8] = {1, 2, 3};\n", functions, R"(
    .entry k(.param .u64 .ptr .global .align 4 out, .param .u8 small,
             .param .u64 .ptr .shared .align 4 room, .param .align 64 .b8 wide[64],
             .param .u64 .ptr .const .align 4 weights) {
      .reg .f32 %f<9>; .reg .b32 %r<9>; .reg .b64 %rd<9>;
      ld.param.u64 %rd1, [out];
      ld.param.u64 %rd2, [room];
      ld.param.u64 %rd3, [weights];
      ld.param.f32 %f1, [wide+60];
      ld.const.f32 %f2, [%rd3];
      ld.const.f32 %f3, [table+4];
      mov.b32 %r1, %envreg3;
      mov.u32 %r2, %tid.x;)",
              body, R"(
      st.shared.v2.u32 [%rd2], {%r1, %r2};
      st.global.v4.f32 [%rd1], {%f1, %f2, %f3, %f4};
      ret;
    }
    .metadata_section { .metadata 0 { "cl_kernel_attributes", "k" } })");
}

TEST(OpenClVariables, OnlyThoseOfTheSourceCount) {
  const auto counts = [](std::string_view name) {
    const Module module{opencl_module(text("mov.u64 %rd4, ", name, "; st.global.u64 [%rd1], %rd4;"),
                                      text(".global .align 4 .b8 ", name, "[8] = {10};"))};
    return may_have_changing_variable(module);
  };
  EXPECT_FALSE(counts("_$_str$1"));
  EXPECT_FALSE(counts("__cudart_sin_cos_coeffs"));
  EXPECT_TRUE(counts("turn"));
  EXPECT_TRUE(counts("$str"));
  EXPECT_TRUE(counts("k_$_str"));
  EXPECT_FALSE(may_have_changing_variable(
      Module{opencl_module("tex.2d.v4.f32.s32 {%f5, %f6, %f7, %f8}, [%rd1, nearest, {%r1, %r2}];",
                           ".global .samplerref nearest = {filter_mode = nearest};")}));
  EXPECT_TRUE(may_have_changing_variable(Module{"not PTX"}));
  EXPECT_TRUE(may_use_changing_variable(Module{"not PTX"}, "k"));
}

TEST(OpenClVariables, OneChangesIfAnyKernelMayWriteIt) {
  struct Case {
    const char* body;
    const char* others;
    bool has_one;
    bool uses_one;
  };
  const char* const read = "ld.global.u32 %r3, [turn];";
  const char* const writer = ".entry other() { st.global.u32 [turn], 1; ret; }";
  const char* const tables = ".const .u64 inner[1] = {turn}; .const .u64 outer[1] = {inner};";
  for (const Case& one : {
           Case{read, "", false, false},
           Case{"", writer, true, false},
           Case{"st.global.u32 [turn], %r2;", "", true, true},
           Case{read, writer, true, true},
           Case{read, tables, true, true},
           Case{"", tables, true, false},
           Case{"ld.const.u64 %rd4, [outer];", tables, true, true},
           Case{read, ".const .u64 unrelated[1] = {table};", false, false},
           Case{"{ .global .u32 own; atom.global.add.u32 %r3, [own], 1; }", "", true, true},
       }) {
    SCOPED_TRACE(text(one.body, one.others));
    const Module module{opencl_module(one.body, text(".global .align 4 .u32 turn;\n", one.others))};
    ASSERT_EQ(module.error(), "");
    EXPECT_EQ(may_have_changing_variable(module), one.has_one);
    EXPECT_EQ(may_use_changing_variable(module, "k"), one.uses_one);
  }
}

using OpenClPtx = testing::WithToolkit;

TEST_F(OpenClPtx, BatchedTakesTheTableTheLocalPointersAndTheSlots) {
  const Module module{opencl_module("")};
  for (const bool ignores_groups : {false, true}) {
    const Module batched{rewrite_opencl(module, "k", {5, ignores_groups})};
    ASSERT_EQ(batched.error(), "");
    const auto& parameters = batched.function("k")->parameters;
    ASSERT_EQ(parameters.size(), 3 + 1 + 5);
    EXPECT_THAT(parameters[3].type, HasSubstr(".shared"));
    EXPECT_THAT(batched.text(), Not(HasSubstr("%envreg")));
    // Seven sizes and five places, then a byte, and then the vector at the next multiple of 16.
    EXPECT_THAT(batched.text(), HasSubstr(text("arguments+", 112 + 60, ']')));
    EXPECT_FALSE(assemble(batched.text()).empty());
  }
}

TEST_F(OpenClPtx, ShiftedTakesAnOffsetForEachBuffer) {
  const Module shifted{shift_opencl(Module{opencl_module("")}, "k")};
  EXPECT_EQ(shifted.function("k")->parameters.size(), 5 + 2);
  EXPECT_THAT(shifted.text(), HasSubstr("[weights_offset];  add.u64 %rd3, %rd3, %offset;"));
  EXPECT_FALSE(assemble(shifted.text()).empty());
  EXPECT_THROW(shift_opencl(Module{opencl_module("mov.b64 %rd4, out;")}, "k"),
               std::invalid_argument);
}

TEST(OpenClPtxRefusal, CoversWhatOnlyALaunchOfItsOwnCouldAnswer) {
  const auto refusal = [](std::string_view body, std::string_view functions = "") -> std::string {
    try {
      return rewrite_opencl(Module{opencl_module(body, functions)}, "k", {5});
    } catch (const std::invalid_argument& error) {
      return error.what();
    }
  };
  EXPECT_THAT(refusal("mov.b32 %r1, %envreg12;"), HasSubstr("it uses %envreg12"));
  EXPECT_THAT(refusal("mov.b64 %rd4, out;"), HasSubstr("it uses out"));
  EXPECT_THAT(refusal("call f;", ".func f() { .reg .b32 r; mov.b32 r, %envreg1; }"),
              HasSubstr("not inlined"));
}

TEST(MayRound, IsFalseOnlyWithoutFloatingPointArithmetic) {
  EXPECT_FALSE(may_round(Module{opencl_module("mad.lo.s32 %r1, %r1, %r2, %r2;")}, "k"));
  EXPECT_TRUE(may_round(Module{opencl_module("fma.rn.f32 %f4, %f1, %f2, %f3;")}, "k"));
  EXPECT_TRUE(may_round(Module{"not PTX"}, "k"));
}

}  // namespace
}  // namespace corun::ptx
