#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "batch/opencl_c/includes.hpp"
#include "batch/opencl_c/rewrite.hpp"

namespace corun::opencl_c {
namespace {

using ::testing::HasSubstr;

Inspection inspect_k(const std::string& source, const std::string& options = "") {
  const std::vector<std::string> kernels{"k", "other"};
  return inspect(Outline{source, options}, "k", kernels);
}

std::string rewrite_k(const std::string& source) {
  const std::vector<std::string> kernels{"k", "other"};
  return rewrite(Outline{source, ""}, {"k", kernels, {}, 2});
}

TEST(OpenClC, EachRefusalHasItsReason) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"#define K(n) kernel void n() {}\nK(k)", "a macro writes"},
      {"global int count;\nkernel void k() {}", "variables"},
      {"kernel void k() { static global int count; }", "variables"},
      {"#define get_group_id(d) 0\nkernel void k() {}", "defines get_group_id"},
      {"kernel void other() {}\nvoid f() { other(); }\nkernel void k() { f(); }",
       "calls the kernel other"},
      {"#define ID asm(\"\")\nkernel void k() { ID; }", "assembly"},
      {"kernel void k() { enqueue_kernel(); }", "launches kernels"},
      {"kernel void k() { int at = __LINE__; }", "where or when"},
      {"kernel void k() { __nvvm_read_ptx_sreg_ctaid_x(); }", "__nvvm_read"}};
  for (const auto& [source, reason] : cases)
    EXPECT_THAT(inspect_k(source).refusal, HasSubstr(reason)) << source;
}

TEST(OpenClC, ConstantsTypesAndUnreachedCodeAreNoObstacle) {
  EXPECT_EQ(inspect_k(R"(
    #define TABLE __constant
    TABLE int table[] = {1, 2};
    const sampler_t sampler = A | B;
    struct Later;
    typedef struct { int a; } Pair;
    struct Point { int x, y; };
    enum { first, second };
    int prototype(int);
    void unused() { asm(""); }  // asm
    kernel void k() { char* s = "asm"; })")
                .refusal,
            "");
}

TEST(OpenClC, AKernelSeesItsGroupThroughHelpersMacrosAndOptions) {
  EXPECT_FALSE(
      inspect_k("void f() { barrier(0); }\nkernel void k() { get_global_id(0); }").sees_groups);
  EXPECT_TRUE(
      inspect_k("void f() { barrier(0); }\n#define F f()\nkernel void k() { F; }").sees_groups);
  EXPECT_TRUE(inspect_k("kernel void k() { ID; }", "-DN=1 -DID=get_local_id(0)").sees_groups);
  EXPECT_TRUE(
      inspect_k("#define GET(x) get_##x(0)\nkernel void k() { GET(local_id); }").sees_groups);
  EXPECT_TRUE(inspect_k("#include \"absent.h\"\nkernel void k() { hidden(); }").sees_groups);
}

TEST(OpenClC, OnlyHelpersThatAskForTheirPlaceAreGivenTheJob) {
  const std::string result = rewrite_k(
      "int id(void) { return get_global_id(0); }\nint twice(int x) { return 2 * x; }\n"
      "kernel void k() { twice(id()); }");
  EXPECT_THAT(result, HasSubstr("int id(const corun_Job* corun_job)"));
  EXPECT_THAT(result, HasSubstr("twice(id(corun_job));"));
}

TEST(OpenClC, BranchesMayEachOpenTheSameBrace) {
  const std::string result =
      rewrite_k("void f() {\n#if A\nif (a) {\n#else\nif (b) {\n#endif\n}\n}\nkernel void k() { }");
  EXPECT_THAT(result, HasSubstr("kernel void k(__global const uint* corun_table"));
}

TEST(OpenClC, DamagedSourceNeverCrashesIt) {
  const std::string whole =
      "#define A(x) x##y \\\n /* c */ 'q'\n#if A\n#include <none>\nstatic int f(void) { static int "
      "s; \"s\\\"\"; "
      "return get_global_id(0); }\n#else\n#endif // z\nkernel __attribute__((a(1))) void k(int a) "
      "{ f(); }";
  std::mt19937 random{1};
  for (int round = 0; round < 3000; ++round) {
    std::string source = whole;
    for (int cut = 0; cut < 3; ++cut) source.erase(random() % source.size(), random() % 12);
    EXPECT_EQ(inline_includes(source, "-I").size(), source.size());
    inspect_k(source, source);
    EXPECT_THAT(rewrite_k(source), HasSubstr("#line 1"));
  }
}

}  // namespace
}  // namespace corun::opencl_c
