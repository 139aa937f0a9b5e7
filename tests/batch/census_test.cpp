#include "batch/fatbin/census.hpp"

#include <gtest/gtest.h>

#include "batch/fatbin/frames.hpp"
#include "batch/fatbin/grid_sync.hpp"
#include "batch/ptx/rewrite.hpp"
#include "batch/toolkit.hpp"
#include "support/text.hpp"

namespace corun::fatbin {
namespace {

using Census = testing::WithToolkit;
using Counts = ArithmeticCensus::Counts;

std::optional<ArithmeticCensus> census_of(const std::string& cubin, std::string_view kernel) {
  return census(std::as_bytes(std::span(cubin)), kernel);
}

/// One fused multiply-add, two multiplies, three adds, and one pair that ptxas may fuse.
std::string arithmetic(std::string_view type, std::string_view bits) {
  std::string result = text("{ .reg ", bits, " v<4>;");
  for (const char* name : {"v0", "v1", "v2"}) {
    result += text("ld.volatile.global", bits, ' ', name, ", [%rd1];");
  }
  for (const auto& [opcode, operands] : {std::pair{"fma.rn", "v0, v0, v1, v2"},
                                         {"mul.rn", "v0, v0, v1"},
                                         {"mul.rn", "v0, v0, v2"},
                                         {"add.rn", "v0, v0, v1"},
                                         {"sub.rn", "v0, v0, v2"},
                                         {"add.rn", "v0, v0, v1"},
                                         {"mul", "v3, v0, v1"},
                                         {"add", "v0, v3, v2"}}) {
    result += text(opcode, type, ' ', operands, ';');
  }
  return result + text("st.volatile.global", bits, " [%rd1], v0; }\n");
}

std::string all_types() {
  return testing::module_with(text("ld.param.u64 %rd1, [p];", arithmetic(".f16x2", ".b32"),
                                   arithmetic(".f32", ".b32"), arithmetic(".f64", ".b64")));
}

std::vector<int> known_architectures(int toolkit_version) {
  std::vector<int> result{75, 80, 86, 87, 89, 90};
  if (toolkit_version >= 1300) result.insert(result.end(), {88, 100, 103, 110, 120, 121});
  return result;
}

TEST_F(Census, TellsFusedFromUnfusedOnEveryArchitecture) {
  constexpr Counts fused{.fused = 2, .multiplies = 2, .adds = 3};
  constexpr Counts apart{.fused = 1, .multiplies = 3, .adds = 4};
  for (const int architecture : known_architectures(toolkit_version())) {
    const std::string option = text("-arch=sm_", architecture);
    EXPECT_EQ(census_of(assemble(all_types(), option), "k"),
              (ArithmeticCensus{fused, fused, fused}))
        << option;
    EXPECT_EQ(census_of(assemble(all_types(), option + " --fmad=false"), "k"),
              (ArithmeticCensus{apart, apart, apart}))
        << option;
  }
}

TEST_F(Census, IsUnchangedByTheRewrite) {
  const ptx::Module module(to_ptx(fixture("accepted.cu")));
  const std::string original = assemble(module.text());
  for (const char* kernel : {"two_uses", "halves"}) {
    const auto before = census_of(original, kernel);
    ASSERT_TRUE(before.has_value());
    EXPECT_NE(before, ArithmeticCensus{});
    EXPECT_EQ(before, census_of(assemble(rewrite(module, kernel, {})), ptx::batched_name(kernel)));
  }
}

TEST_F(Census, ShowsAFusionThatTheRewriteLoses) {
  if (toolkit_version() != 1300) GTEST_SKIP() << "depends on the choices of CUDA 13.0's ptxas";
  const ptx::Module module(to_ptx(R"(
    extern "C" __global__ void k(float* p, float a, float b, int n) {
      const float t = a * b;
      p[threadIdx.x] -= t;
      if (threadIdx.x < n) p[threadIdx.x + n] -= t;
    })"));
  EXPECT_EQ(census_of(assemble(module.text()), "k").value().f32.fused, 2);
  EXPECT_EQ(census_of(assemble(rewrite(module, "k", {})), "batched_k").value().f32.fused, 0);
}

TEST_F(Census, CountsCalleesWhereverTheyAreKept) {
  const std::string divides = testing::module_with(
      "ld.param.u64 %rd1, [p]; ld.v2.f32 {%f1, %f2}, [%rd1]; div.rn.f32 %f3, %f1, %f2;"
      "st.f32 [%rd1], %f3;");
  for (const char* option : {"-arch=sm_75", "-arch=sm_90"}) {
    const auto whole = census_of(assemble(divides, option), "k");
    ASSERT_TRUE(whole.has_value());
    EXPECT_EQ(whole, census_of(assemble(divides, text(option, " --compile-only")), "k")) << option;
  }
}

TEST_F(Census, KnowsWhatItDoesNotKnow) {
  std::string cubin = assemble(all_types());
  EXPECT_FALSE(census_of(cubin, "other"));
  EXPECT_FALSE(census_of(cubin.substr(0, cubin.size() / 2), "k"));
  EXPECT_FALSE(census_of("", "k"));
  cubin[48] = cubin[49] = 60;  // The architecture, in either version of the header.
  EXPECT_FALSE(census_of(cubin, "k"));
}

using StackFrames = testing::WithToolkit;

TEST_F(StackFrames, AreThoseThatPtxasReportsOnEveryArchitecture) {
  const std::string source = testing::module_with(
      ".local .b32 l[10]; ld.param.u64 %rd1, [p]; cvta.local.u64 %rd2, l; call f, (%rd1, %rd2);",
      R"(.func f(.reg .b64 a, .reg .b64 b) { .local .b32 l[50]; .reg .b64 c; .reg .pred p;
        ld.u64 a, [a]; cvta.local.u64 c, l; setp.ne.u64 p, a, 0; @p call f, (a, c); st.u64 [b], a; }
      .visible .entry other() { .local .b32 l[99]; .reg .b64 c; cvta.local.u64 c, l; st.u64 [c], c; })");
  for (const int architecture : known_architectures(toolkit_version())) {
    for (const char* mode : {"", " --compile-only"}) {
      const std::string options = text("-v -arch=sm_", architecture, mode);
      const std::string cubin = assemble(source, options);
      const auto reported = [log = read("log")](std::string_view name) {
        const std::string heading = text("properties for ", name, '\n');
        return std::stoul(log.substr(log.find(heading) + heading.size()));
      };
      EXPECT_GE(reported("f"), 200);
      EXPECT_EQ(stack_frames(std::as_bytes(std::span(cubin)), "k"),
                (Frames{{"", reported("k")}, {"f", reported("f")}}))
          << options;
    }
  }
}

using GridSync = testing::WithToolkit;

TEST_F(GridSync, ShowsInTheMachineCodeOfEveryArchitecture) {
  const std::string source =
      testing::module_with("ld.param.u64 %rd1, [p]; call f, (%rd1); membar.gl;", R"(
    .func f(.reg .b64 a) {
      .reg .b32 h, l; mov.u32 h, %envreg1; mov.u32 l, %envreg2; st.v2.u32 [a], {l, h}; }
    .visible .entry holds(.param .u64 p) { .reg .b64 a; ld.param.u64 a, [p]; call f, (a); }
    .visible .entry fences() { membar.gl; })");
  for (const int architecture : known_architectures(toolkit_version())) {
    const std::string cubin = assemble(source, text("-arch=sm_", architecture));
    for (const std::string_view kernel : {"k", "holds", "fences", "absent"}) {
      EXPECT_EQ(synchronizes_grid(std::as_bytes(std::span(cubin)), kernel), kernel == "k")
          << kernel << " on sm_" << architecture;
    }
  }
}

TEST(Stack, MayGrowInNoFunction) {
  const Frames original{{"", 8}, {"f", 24}};
  EXPECT_TRUE(takes_no_more_stack({{"", 0}, {"f", 24}, {"leaf", 0}}, original));
  EXPECT_FALSE(takes_no_more_stack({{"", 0}, {"f", 32}}, original));
  EXPECT_FALSE(takes_no_more_stack({{"", 0}, {"f", 16}, {"leaf", 8}}, original));
  EXPECT_FALSE(takes_no_more_stack(stack_frames({}, "k"), original));
}

}  // namespace
}  // namespace corun::fatbin
