#include "kernel/assembly/rounding.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "batch/toolkit.hpp"
#include "kernel/assembly/compiler.hpp"
#include "kernel/fatbin/arithmetic.hpp"
#include "kernel/fatbin/machine_code.hpp"
#include "kernel/ptx/rewrite.hpp"
#include "kernel/verdict.hpp"
#include "rounding/generator.hpp"
#include "support/text.hpp"

namespace corun::batch {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class Rounding : public testing::WithToolkit {
 protected:
  [[nodiscard]] static Assemblers toolkit() { return {{}, {ptxas_at(ptxas())}}; }

  /// A kernel that loads %f1 to %f4, has these statements, and stores %f8.
  [[nodiscard]] static std::string kernel_with(std::string_view statements) {
    return testing::module_with(
        text("ld.param.u64 %rd1, [p]; ld.global.v4.f32 {%f1, %f2, %f3, %f4}, [%rd1];", statements,
             "st.global.f32 [%rd1], %f8;"));
  }

  /// The kernel with its rounding written out, or else its refusal.
  [[nodiscard]] std::string explicit_form(std::string_view statements,
                                          std::string_view options = "-arch=sm_90") const {
    const ptx::Module module{kernel_with(statements)};
    const std::string cubin = assemble(module.text(), options);
    try {
      return ExactRounding{{module, "k", testing::bytes_of(cubin), "sm_90"}, toolkit()}
          .module()
          .text();
    } catch (const Refusal& refusal) {
      return refusal.what();
    }
  }
};

/// The multiplies, adds and fused multiply-adds of a kernel, in no order.
std::multiset<std::tuple<int, int, int>> operations_of(fatbin::Bytes cubin, std::string_view name) {
  std::multiset<std::tuple<int, int, int>> result;
  const auto operations = fatbin::arithmetic_of(cubin, name).value();
  for (const fatbin::FloatInstruction& one : operations) {
    result.emplace(static_cast<int>(one.kind), static_cast<int>(one.precision), one.scale);
  }
  return result;
}

TEST_F(Rounding, FusesTheTermThatTheMachineCodeFuses) {
  // A product that is stored as well stays a multiply, which leaves the other one to be fused.
  constexpr auto products = "mul.f32 %f5, %f1, %f2; mul.f32 %f6, %f3, %f4; sub.f32 %f8, %f5, %f6;";
  const std::string second = explicit_form(text(products, "st.global.f32 [%rd1+4], %f5;"));
  EXPECT_THAT(second, ContainsRegex("fma.rn.f32 %f8, %factornegated, %factor[0-9]+b, %f5;"));
  EXPECT_THAT(second, ContainsRegex("mov.f32 %factor[0-9]+b, %f4;"));
  const std::string first = explicit_form(text(products, "st.global.f32 [%rd1+4], %f6;"));
  EXPECT_THAT(first, HasSubstr("neg.f32 %factornegated, %f6;"));
  EXPECT_THAT(first, ContainsRegex("mov.f32 %factor[0-9]+b, %f2;"));
  const std::string neither =
      explicit_form(text(products, "st.global.v2.f32 [%rd1+8], {%f5, %f6};"));
  EXPECT_THAT(neither, HasSubstr("sub.rn.f32 %f8, %f5, %f6;"));
}

TEST_F(Rounding, KeepsTheFactorsAndTheSignOfAProduct) {
  for (const char* statements : {
           "mul.f32 %f5, %f1, %f2; add.rn.f32 %f1, %f3, %f4; add.f32 %f8, %f5, %f1;",
           "mul.f32 %f1, %f1, %f2; neg.f32 %f6, %f1; mov.b32 %f7, %f6; sub.f32 %f8, %f3, %f7;",
           "mul.f32 %f8, %f1, 0f40400000; sub.f32 %f8, %f8, 0f3E99999A;",
       }) {
    const std::string written = explicit_form(statements);
    EXPECT_THAT(written, HasSubstr("fma.rn.f32"));
    EXPECT_TRUE(fatbin::same_code(testing::bytes_of(assemble(written)),
                                  testing::bytes_of(assemble(kernel_with(statements))), "k"))
        << written;
  }
}

TEST_F(Rounding, DoesNotTakeAMultiplyByOneForTheFusedProduct) {
  const std::string written = explicit_form(
      "mov.f32 %f7, 0f3F800000; mul.f32 %f5, %f1, %f2; mul.f32 %f6, %f5, %f7;"
      "add.f32 %f8, %f6, %f3;");
  EXPECT_THAT(written, HasSubstr("does not round `add.f32 %f8, %f6, %f3;` in one way"));
}

TEST_F(Rounding, KeepsOrRefusesAFusionThroughAOneThatOnlyTheAssemblerKnows) {
  for (const char* one : {"setp.ne.s32 %p1, %r1, 1; @%p1 ret; cvt.rn.f32.s32 %f7, %r1;",
                          "add.s32 %r2, %r1, 0x3f800000; sub.s32 %r2, %r2, %r1; mov.b32 %f7, %r2;",
                          "and.b32 %r2, %r1, 0; add.s32 %r2, %r2, 0x3f800000; mov.b32 %f7, %r2;"}) {
    for (const char* multiply : {"mul.rn.f32", "mul.f32"}) {
      for (const char* other_use : {"", "st.global.f32 [%rd1+4], %f5;"}) {
        const std::string statements =
            text("ld.global.u32 %r1, [%rd1+16];", one, "mul.f32 %f5, %f1, %f2;", multiply,
                 " %f6, %f5, %f7; add.f32 %f8, %f6, %f3;", other_use);
        const std::string written = explicit_form(statements);
        if (written.find("in one way") != std::string::npos) continue;
        EXPECT_EQ(operations_of(testing::bytes_of(assemble(written)), "k"),
                  operations_of(testing::bytes_of(assemble(kernel_with(statements))), "k"))
            << statements;
      }
    }
  }
}

TEST_F(Rounding, RefusesASumThatIsFusedInOnlySomeTurnsOfALoop) {
  const std::string written = explicit_form(R"(
    ld.global.u32 %r1, [%rd1+16]; mov.f32 %f8, %f1; mov.f32 %f5, %f2;
    turn: sub.f32 %f8, %f8, %f5; ld.volatile.global.f32 %f6, [%rd1]; mul.f32 %f5, %f6, %f3;
    sub.s32 %r1, %r1, 1; setp.gt.s32 %p1, %r1, 0; @%p1 bra turn;)");
  EXPECT_THAT(written, HasSubstr("does not round `sub.f32 %f8, %f8, %f5;` in one way"));
}

TEST_F(Rounding, SeesAFusionThroughWhatTheAssemblerDrops) {
  for (const char* between :
       {"mul.rn.f32 %f6, %f5, 0f3F800000;", "mov.f32 %f7, 0f3F800000; mul.rn.f32 %f6, %f5, %f7;",
        "shfl.sync.idx.b32 %f6, %f5, 0, 31, -1;"}) {
    const ptx::Module module{
        kernel_with(text("mul.f32 %f5, %f1, %f2;", between, "add.f32 %f8, %f6, %f3;"))};
    EXPECT_TRUE(ptx::needs_line_table(ptx::Kernel{module, "k"})) << between;
  }
}

// ptxas finds that %r4 has the bits of 1.0, drops the multiply by it, and fuses the other one.
TEST_F(Rounding, SeesAFusionThroughAnIntegerSumThatTheAssemblerUndoes) {
  for (const char* integers : {
           "add.s32 %r3, %r1, %r2; sub.s32 %r4, %r3, %r1;",
           "sub.s32 %r3, %r2, %r1; mov.b32 %r5, %r3; add.s32 %r4, %r5, %r1;",
           "and.b32 %r5, %r1, 255; add.s32 %r3, %r5, %r2; and.b32 %r4, %r3, 0xFF800000;",
       }) {
    const ptx::Module module{
        kernel_with(text("ld.global.u32 %r1, [%rd1+16]; mov.b32 %r2, 0x3F800000;", integers,
                         "mov.b32 %f7, %r4; mul.f32 %f5, %f1, %f2; mul.rn.f32 %f6, %f5, %f7;",
                         "add.f32 %f8, %f6, %f3;"))};
    EXPECT_TRUE(ptx::needs_line_table(ptx::Kernel{module, "k"})) << integers;
  }
}

TEST_F(Rounding, LetsAKernelThatCallsHypotfBeCoarsened) {
  const std::string source = to_ptx(R"(
    extern "C" __global__ void k(float* x, const float* y) {
      const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
      x[i] = hypotf(x[i], y[i]);
    })");
  const fatbin::KernelCode code{.ptx = std::make_shared<ptx::Module>(source), .target = "sm_90"};
  EXPECT_EQ(BatchCompiler(code, "k", {ptxas_at(ptxas())}).why_not_coarsened(), "");
}

TEST_F(Rounding, RefusesASumThatIsFoldedInOnlySomeTurnsOfALoop) {
  const std::string written = explicit_form(R"(
    mov.u32 %r1, 0; mov.f32 %f8, %f1;
    turn: ld.volatile.global.f32 %f2, [%rd1]; setp.eq.s32 %p1, %r1, 0;
    selp.f32 %f3, 0f3F6E147B, %f2, %p1; mul.f32 %f5, %f3, %f3; sub.f32 %f6, 0f3F5EB852, %f5;
    fma.rn.f32 %f8, %f8, %f4, %f6; add.s32 %r1, %r1, 1; setp.lt.s32 %p2, %r1, 4; @%p2 bra turn;)");
  EXPECT_THAT(written, HasSubstr("does not round `sub.f32 %f6"));
}

TEST_F(Rounding, LeavesAMultiplyByOneForTheAssemblerToDrop) {
  EXPECT_THAT(explicit_form("mul.f32 %f5, %f1, %f2; mul.f32 %f8, %f5, 0f3F800000;"),
              HasSubstr("mul.f32 %f8, %f5, 0f3F800000;"));
}

TEST_F(Rounding, NeedsAnAssemblerThatGivesTheSameMachineCode) {
  constexpr auto fusable = "mul.f32 %f5, %f1, %f2; add.f32 %f8, %f5, %f3;";
  EXPECT_THAT(explicit_form(fusable, "-arch=sm_90 --fmad=false"), HasSubstr("set CUDA_HOME"));
  // With no sum to fuse into, the shipped code itself shows that each product is rounded.
  EXPECT_THAT(explicit_form("mul.f32 %f5, %f1, %f2; mul.f32 %f8, %f5, %f3;", "-arch=sm_90 -O1"),
              HasSubstr("mul.rn.f32 %f5"));
}

TEST_F(Rounding, ChecksInTheBatchWhatPtxCannotSay) {
  for (const auto& [statements, part, changed] : {
           std::tuple{"div.approx.f32 %f5, %f1, %f2; add.f32 %f8, %f5, %f3;", "add.f32 %f8",
                      "st.global.f32 [%rd1+4], %f5;\nadd.f32 %f8"},
           {"mul.f32 %f5, %f1, %f2; mul.f32 %f8, %f5, 0f3F000000;", "0f3F000000", "0f3E800000"},
           // The original works the sine out itself, and the changed batch leaves it to the GPU.
           {"mov.f32 %f5, 0f3EBD70A4; sin.approx.f32 %f8, %f5;", "0f3EBD70A4", "%f1"},
       }) {
    const ptx::Module module{kernel_with(statements)};
    const std::string cubin = assemble(module.text());
    const ExactRounding rounding{{module, "k", testing::bytes_of(cubin), "sm_90"}, toolkit()};
    ASSERT_FALSE(rounding.is_complete());
    std::string batched = ptx::rewrite(rounding.module(), "k", {});
    EXPECT_EQ(operations_of(rounding.assemble(batched, "batched_k"), "batched_k"),
              operations_of(testing::bytes_of(cubin), "k"));
    batched.replace(batched.find(part), std::string_view{part}.size(), changed);
    EXPECT_THROW(static_cast<void>(rounding.assemble(batched, "batched_k")), Refusal) << statements;
  }
}

TEST_F(Rounding, RestoresAFusionThatThePlainRewriteLoses) {
  if (toolkit_version() != 1300) GTEST_SKIP() << "depends on the choices of CUDA 13.0's ptxas";
  const fatbin::KernelCode code{.ptx = std::make_shared<ptx::Module>(to_ptx(R"(
    extern "C" __global__ void k(float* p, float a, float b, int n) {
      const float t = a * b;
      p[threadIdx.x] -= t;
      if (threadIdx.x < n) p[threadIdx.x + n] -= t;
    })")),
                                .target = "sm_90"};
  const auto original = operations_of(testing::bytes_of(assemble(code.ptx->text())), "k");
  const std::string plain = assemble(ptx::rewrite(*code.ptx, "k", {}));
  EXPECT_NE(operations_of(testing::bytes_of(plain), "batched_k"), original);
  const BatchCompiler compiler{code, "k", {ptxas_at(ptxas())}};
  EXPECT_EQ(operations_of(compiler.compile({}), "batched_k"), original);
  EXPECT_THROW(BatchCompiler(code, "k", toolkit()), Refusal) << "the driver's compiler is absent";
}

TEST_F(Rounding, AnOlderAssemblerGetsAVersionThatItKnows) {
  std::string source = kernel_with("mov.f32 %f8, %f1;");
  const Cubin cubin = ptxas_at(ptxas()).assemble(source, {"-arch=sm_90"});
  source.replace(source.find("8.4"), 3, "99.9");
  EXPECT_TRUE(fatbin::same_code(ptxas_at(ptxas()).assemble(source, {"-arch=sm_90"}), cubin, "k"));
  EXPECT_THROW(static_cast<void>(ptxas_at(ptxas()).assemble(source + "?", {})), AssemblyError);
  EXPECT_THROW(static_cast<void>(ptxas_at(path("absent")).assemble(source, {})), AssemblyError);
}

// NOLINTNEXTLINE(misc-multiple-inheritance): GoogleTest asks for it
class RandomKernels : public Rounding,
                      public ::testing::WithParamInterface<std::pair<int, const char*>> {};

// Without a GPU the evidence is the assembler's. Where the explicit form gives the shipped machine
// code again, it is proved to round alike, which a wrong term or a lost sign could not do.
TEST_P(RandomKernels, AreBatchedWithTheirRoundingWrittenOut) {
  constexpr int count = 40;
  const auto [architecture, options] = GetParam();
  if (std::ranges::count(architectures(), architecture) == 0) GTEST_SKIP() << "needs a later CUDA";
  std::string source{testing::preamble(testing::Language::cuda)};
  std::vector<std::string> names;
  for (int i = 0; i < count; ++i) {
    auto kernel = testing::random_kernel(architecture * 1000 + i, testing::Language::cuda);
    source += kernel.source;
    names.push_back(std::move(kernel.name));
  }
  write("random.cu", source);
  const std::string target = text("sm_", architecture);
  nvcc(text("-w -arch=", target, ' ', options, " -c random.cu"));
  auto file = fatbin::DeviceCode::from_file(path("random.o"));

  int fusable = 0;
  int refused = 0;
  int proved = 0;
  for (const std::string& name : names) {
    const fatbin::KernelCode code = file.find(name, architecture, architecture);
    ASSERT_EQ(judge(code, name).refusal, "") << name;
    if (code.cubin.empty()) continue;
    ++fusable;
    try {
      const ExactRounding rounding{{*code.ptx, name, code.cubin, target}, toolkit()};
      const std::string again = assemble(rounding.module().text(), "-arch=" + target);
      proved += fatbin::same_code(testing::bytes_of(again), code.cubin, name) ? 1 : 0;
      if (rounding.is_complete()) continue;
      static_cast<void>(
          rounding.assemble(ptx::rewrite(rounding.module(), name, {}), ptx::batched_name(name)));
    } catch (const Refusal& refusal) {
      EXPECT_THAT(refusal.what(), Not(HasSubstr("CUDA_HOME"))) << name;
      ++refused;
    }
  }
  EXPECT_GT(fusable, count * 3 / 4);
  EXPECT_LE(refused, 3);
  EXPECT_GT(proved, fusable / 2);
  RecordProperty("proved", proved);
}

INSTANTIATE_TEST_SUITE_P(Builds, RandomKernels,
                         ::testing::Values(std::pair{75, ""}, std::pair{86, "--use_fast_math"},
                                           std::pair{90, ""}, std::pair{120, "--use_fast_math"}));

}  // namespace
}  // namespace corun::batch
