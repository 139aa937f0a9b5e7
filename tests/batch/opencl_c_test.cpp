#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "kernel/opencl_c/includes.hpp"
#include "kernel/opencl_c/read_only.hpp"
#include "kernel/opencl_c/rewrite.hpp"

namespace corun::opencl_c {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

Inspection inspect_k(const std::string& source, const std::string& options = "") {
  const std::vector<std::string> kernels{"k", "other"};
  return inspect(SourceIndex{source, options}, "k", kernels);
}

std::string rewrite_k(const std::string& source) {
  const std::vector<std::string> kernels{"k", "other"};
  return rewrite(SourceIndex{source, ""}, {"k", kernels, {}, 2});
}

TEST(OpenClC, EachRefusalHasItsReason) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"#define K(n) kernel void n() {}\nK(k)", "a macro writes"},
      {"global int count;\nkernel void k() {}", "variables"},
      {"kernel void k() { static global int count; }", "variables"},
      {"global int* constant p = (global int[]){0};\nkernel void k() {}", "variables"},
      {"constant P p = (global Array){0};\nkernel void k() {}", "variables"},
      {"global int (*constant p)[1] = (global int[][1]){{0}};\nkernel void k() {}", "variables"},
      {"constant P p = (constant char* global[]){0};\nkernel void k() {}", "variables"},
      {"constant S s = {1, &(global int){0}};\nkernel void k() {}", "variables"},
      {"#define get_group_id(d) 0\nkernel void k() {}", "defines get_group_id"},
      {"kernel void other() {}\nvoid f() { other(); }\nkernel void k() { f(); }",
       "calls the kernel other"},
      {"#define ID asm(\"\")\nkernel void k() { ID; }", "assembly"},
      {"global int count __attribute__((aligned(8)));\nkernel void k() {}", "variables"},
      {"#undef get_group_id\nkernel void k() {}", "undefines or tests for get_group_id"},
      {"#ifdef get_work_dim\n#endif\nkernel void k() {}", "undefines or tests"},
      {"void f() <% %>\nkernel void k() {}", "digraph"},
      {"// why?\?/\nkernel void k() {}", "trigraph"},
      {"kernel void k() { int \\u00e9; }", "not one of C's"},
      {"kernel void k() {\xC2\xA0}", "not one of C's"},
      {"#warning /*\n*/\nkernel void k() {}", "starts in a message"},
      {"_Pragma(\"once\")\nkernel void k() {}", "write #pragma once"},
      {"#define HAS defined(get_work_dim)\nkernel void k() {}", "tests for get_work_dim"},
      {"#define return\nkernel void k() {}", "macro of return"},
      {"#define TEXT(x) #x\nkernel void k() { TEXT(get_work_dim()); }", "make a string"},
      {"#define T(x) #x\n#define OPEN T(\nkernel void k() { OPEN get_work_dim()); }",
       "make a string"},
      {"kernel void k() { sizeof __PRETTY_FUNCTION__; }", "through __PRETTY_FUNCTION__"},
      {"constant int at = __COUNTER__;\nkernel void k() {}", "through __COUNTER__"},
      {"#if __has_include(<a>)\n#endif\nkernel void k() {}", "through __has_include"},
      {"#define CAT(a, b) a##b\nkernel void k() { CAT(__LI, NE__); }", "through __LINE__"},
      {"#define CAT(a, b) a##b\nkernel void k() { CAT(__, nvvm_read_id)(); }", "__nvvm_read"},
      {"int id() __asm__(\"other\");\nkernel void k() { id(); }", "assembly"},
      {"kernel void k(T v)\n#define T char\n{}", "between its name and its body"},
      {"kernel void k() { __builtin_types_compatible_p(int, int); }", "types_compatible"},
      {"%:undef X\nkernel void k() {}", "digraph"},
      {"kernel void k() { _Z12get_group_idj(0); }", "_Z12get"},
      {"kernel void k() { enqueue_kernel(); }", "launches kernels"},
      {"kernel void k() { int at = __LINE__; }", "where or when"},
      {"kernel void k() { __nvvm_read_ptx_sreg_ctaid_x(); }", "__nvvm_read"}};
  for (const auto& [source, reason] : cases)
    EXPECT_THAT(inspect_k(source).refusal, HasSubstr(reason)) << source;
}

TEST(OpenClC, AWritableCompoundLiteralIsFoundHoweverItIsSpelled) {
  for (const std::string declaration :
       {"I* constant p = (I[])\n#ifdef X\n{2}\n#else\n{1}\n#endif\n;",
        "#define VALUES {1}\nI* constant p = (I[])VALUES;",
        "#define LITERAL (global int[]){1}\nconstant S s = {LITERAL};",
        "constant P p = &(struct { int a; } global){1};", "constant S s = {(B){{1}}.a};",
        "constant S s = {(global ARRAY(int, 1)){1}};",
        "constant S s = {(global A __attribute__((aligned(16)))){1}};",
        "constant P p = (global int[sizeof(constant int)]){1};"}) {
    EXPECT_THAT(inspect_k(declaration + "kernel void k() {}").refusal, HasSubstr("variables"))
        << declaration;
  }
}

TEST(OpenClC, ACompoundLiteralThatCannotChangeIsNoVariable) {
  for (const std::string declaration : {"constant float2 t[] = {(float2){1, 2}, (float2){3, 4}};",
                                        "constant int* constant p = (constant int[]){1, 2};"}) {
    EXPECT_EQ(inspect_k(declaration + "kernel void k() {}").refusal, "") << declaration;
  }
}

TEST(OpenClC, EachDeclaratorIsJudgedByItsOwnQualifiers) {
  const auto refusal = [](const std::string& declaration) {
    return inspect_k(declaration + "kernel void k() {}", "-cl-std=CL2.0").refusal;
  };
  for (const char* changing :
       {"constant int* cursor = table;", "const global int table[2] = {1, 2}, *cursor = table;",
        "const global int (*row)[1] = table;", "int f(int a, int b), count;",
        "struct { int a; } state;", "void f() { static const int t[] = {1, 2}, *cursor = t; }"}) {
    EXPECT_THAT(refusal(changing), HasSubstr("variables")) << changing;
  }
  for (const char* fixed :
       {"constant int* constant first = table, *const second = table;",
        "const global int a[N(1, 2)] = {1, 2}, b = MAX(*a, 4);",
        "const global int (*const row)[1] = table;",
        "global int* f(global int* a, int (*b)[2]), g(void);",
        "typedef struct __attribute__((packed)) { int a, b; } S, *P;",
        "struct __attribute__((packed)) S { int a; };", "SETUP(a) constant int b = 1, c = 2;",
        "void f() { static const int t[] = {1, 2 * 3}; }"}) {
    EXPECT_EQ(refusal(fixed), "") << fixed;
  }
}

TEST(OpenClC, OptionsThatCouldChangeWhatItReadsOrAddsAreRefused) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"-Dget_global_size(d)=7", "defines get_global_size"},
      {"-D get_work_dim", "defines get_work_dim"},
      {"-Uget_group_id", "undefines"},
      {"-Dget_local_size(d)=64", "macro of get_local_size"},
      {"-DVALUE=__LINE__", "through __LINE__"},
      {"-DVALUE=asm()", "assembly"},
      {"-DVALUE(a)=a%:%:b", "digraph"},
      {"-include a.h", "\"-include\""},
      {"-Wp,-DA", "\"-Wp,-DA\""},
      {"-cl-std=CLC++", "CLC++"},
      {"-DA=\"1 -DB=2\"", "cannot follow"},
      {"-DA=\"1", "cannot follow"}};
  for (const auto& [options, reason] : cases)
    EXPECT_THAT(inspect_k("kernel void k() { VALUE; }", options).refusal, HasSubstr(reason));
  EXPECT_EQ(inspect_k("kernel void k() { A; }",
                      "-w -Werror -g -O3 -cl-std=CL1.2 -cl-nv-verbose -I \"a b\" -D A=\"1 - 2\"\t"
                      "-DB=\\\"b\\\" -DC='c' -Dinline= -UD")
                .refusal,
            "");
}

TEST(OpenClC, AKernelSeesItsGroupHoweverItsLinesAreBroken) {
  for (const std::string body :
       {"// note\rbarrier(0);", "bar\\\nrier(0);", "bar\\ \t\r\nrier(0);", "bar\\\rrier(0);",
        "/* *\\\n/ barrier(0); /* */", "\n#define A\rbarrier(0);\n",
        "\n#if 0\nit's /*\n#endif\nbarrier(0); /* */"}) {
    const Inspection inspection = inspect_k("kernel void k() {" + body + "}");
    EXPECT_TRUE(inspection.sees_groups) << body;
    EXPECT_EQ(inspection.refusal, "") << body;
  }
  EXPECT_FALSE(inspect_k("kernel void k() { /\\\n/ \\ \nbarrier(0);\n}").sees_groups);
}

TEST(OpenClC, TheCompilerConfirmsThatAKernelIsBlindToItsGroup) {
  const std::string helper = "int f() { return get_local_id(0); }\n";
  EXPECT_THAT(rewrite_k(helper + "kernel void k() {}"),
              ::testing::ContainsRegex("#define get_local_id corun_forbidden.*corun_unused_f"));
  EXPECT_THAT(rewrite_k(helper + "kernel void k() { f(); }"), Not(HasSubstr("corun_forbidden")));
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
    int __attribute__((overloadable)) prototype(int);
    struct __attribute__((packed)) Packed { char c; } __attribute__((aligned(2)));
    kernel void other() {}
    void unused() { asm(""); }  // asm
    #define ASSERT(c) report(#c, __LINE__)
    #define TEXT(x) #x
    #define PRAGMA(text) _Pragma(#text)
    kernel void k() { char* other = "asm"; PRAGMA(unroll) for (;;) TEXT(get)[get_work_dim()] + __func__; })")
                .refusal,
            "");
}

TEST(OpenClC, AKernelSeesItsGroupThroughHelpersMacrosAndOptions) {
  EXPECT_FALSE(
      inspect_k("void f() { barrier(0); }\nkernel void k() { get_global_id(0); }").sees_groups);
  EXPECT_TRUE(
      inspect_k("void f() { barrier(0); }\n#define F f()\nkernel void k() { F; }").sees_groups);
  EXPECT_TRUE(inspect_k("kernel void k() { ID; }", "-DN=1 -DID=get_local_id(0)").sees_groups);
  EXPECT_TRUE(inspect_k("kernel void k() { ID(0); }", "-DID(d)=get_local_id(d)").sees_groups);
  EXPECT_TRUE(inspect_k("kernel void k() { ID; }", "-D ID=\"1 + barrier(0)\"").sees_groups);
  EXPECT_TRUE(
      inspect_k("#define GET(x) get_##x(0)\nkernel void k() { GET(local_id); }").sees_groups);
}

TEST(OpenClC, AKernelSeesItsGroupThroughCodeThatMacrosName) {
  for (const std::string helper :
       {"#define MAKE(n) int n() { return get_local_size(0); }\nMAKE(f)",
        "#define MAKE(n, e) int n() { return e; }\nMAKE(f, get_local_size(0))",
        "#define HEAD(n) int n()\nHEAD(f) { return get_local_size(0); }",
        "#define HEAD int f()\nHEAD { return get_local_size(0); }",
        "#define B {\n#define E }\nvoid g() { E int f() B return get_local_size(0); }",
        "#if A\nint f()\n#else\nint g()\n#endif\n{ return get_local_size(0); }",
        "int f() __attribute((const)) { return get_local_size(0); }",
        "#define g f\nint g() { return get_local_size(0); }",
        "#define IF if (1) {\nint f() { IF } return get_local_size(0); }",
        "#if A\nint f() {\n#else\nint g() {\n#endif\nreturn get_local_size(0); }"}) {
    EXPECT_TRUE(inspect_k(helper + "\nkernel void k() { f(); }").sees_groups) << helper;
  }
}

TEST(OpenClC, WhatAnIfMayLeaveOutBecomesACompileError) {
  const std::string source =
      "#if HOST\n#include <math.h>\n#endif\nkernel void k() {\n#if PTX\nasm(\"\");\n#endif\n}";
  EXPECT_EQ(inspect_k(source).refusal, "");
  const std::string result = rewrite_k(source);
  EXPECT_THAT(result, HasSubstr("#error corun could not read <math.h>"));
  EXPECT_THAT(result, HasSubstr("corun_cannot_batch_assembly(\"\")"));
}

TEST(OpenClC, TheCompilerMustSeeTheDefinitionThatWasRewritten) {
  EXPECT_THAT(rewrite_k("#if A\nkernel void k() {}\n#else\nMAKE(k)\n#endif"),
              ::testing::ContainsRegex(
                  "#if A.*#define CORUN_REWRITTEN\n#line 2\n.*#else.*#ifndef CORUN_REWRITTEN"));
}

TEST(OpenClC, AFileThatIncludesItselfIsSkippedOnlyIfItHasAGuard) {
  const std::string name = "corun" + std::to_string(std::random_device{}()) + ".h";
  const auto file = std::filesystem::path{::testing::TempDir()} / name;
  const std::string include = "#include \"" + file.string() + "\"\n";
  std::ofstream{file} << "#ifndef A\n#define A\n" << include << "#endif\n";
  EXPECT_THAT(inline_includes(include, ""), Not(HasSubstr("#include")));
  std::ofstream{file} << "#ifndef A\n#define A\n" << include << "#else\nsecond\n#endif\n";
  EXPECT_THAT(inline_includes(include, ""), ::testing::ContainsRegex("#include.*second.*second"));
  std::filesystem::remove(file);
}

TEST(OpenClC, AFileThatIsALinkIncludesWhatIsBesideTheLink) {
  const auto folder = std::filesystem::path{::testing::TempDir()} /
                      ("corun" + std::to_string(std::random_device{}()));
  std::filesystem::create_directories(folder / "real");
  std::ofstream{folder / "real" / "outer.h"} << "#include \"inner.h\"\n";
  std::ofstream{folder / "real" / "inner.h"} << "wrong";
  std::ofstream{folder / "inner.h"} << "right";
  std::filesystem::create_symlink(folder / "real" / "outer.h", folder / "link.h");
  EXPECT_THAT(inline_includes("#include <link.h>", "-I" + folder.string()), HasSubstr("right"));
  std::filesystem::remove_all(folder);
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
  EXPECT_THAT(result, HasSubstr("kernel void k(__global const uint* restrict corun_table"));
}

TEST(OpenClC, AnEmptiedKernelLosesItsLoopHintsAndKeepsItsMacros) {
  const std::string result = rewrite_k(
      "kernel void other() {\n#define N 4\n#pragma unroll N\nfor (;;) {}\n}\nkernel void k() {}");
  EXPECT_THAT(result, HasSubstr("#define N 4"));
  EXPECT_THAT(result, Not(HasSubstr("unroll")));
}

TEST(OpenClC, AParameterMayPointToAnArray) {
  const std::vector<std::string> kernels{"k"};
  const std::vector<Parameter> parameters{{Parameter::Space::global, "uchar[6][2]*", "rows", true}};
  EXPECT_THAT(rewrite(SourceIndex{"kernel void k() {}", ""}, {"k", kernels, parameters, 1}),
              HasSubstr("const uchar (*rows)[6][2] = (__global const uchar (*)[6][2])("));
}

bool only_reads_p(const std::string& body, const std::string& before = "",
                  const std::string& options = "", const std::string& type = "int*") {
  const SourceIndex source{
      before + "\nkernel void k(global const " + type + " p, global int* out) {\n" + body + "\n}",
      options};
  return is_only_read(source, "k", {Parameter::Space::global, type, "p", true});
}

TEST(OpenClC, APointerToConstThatIsOnlyIndexedIsOnlyRead) {
  for (const char* body :
       {"out[0] = p[p[1] & 7];", "out[0] = out[1] && p[0];",
        "vstore4(vload4(min(0, 1), p), 0, out);", "atomic_add(&out[0], p[0]);"}) {
    EXPECT_TRUE(only_reads_p(body, "#define LOW(x) ((x) & 1)")) << body;
  }
}

TEST(OpenClC, APointerToConstThatMayEscapeIsNotOnlyRead) {
  for (const char* body :
       {"((global int*)p)[0] = 1;", "f(p);", "f(p + 1);", "f(&p[0]);", "f(&((p[0])));", "f(&0[p]);",
        "f(__builtin_addressof(p[0]));", "f(&_Generic(0, int: p[0]));", "f(SAME(&) p[0]);",
        "f(&SAME(p[0]));", "f(JOIN(&, p[0]));"}) {
    EXPECT_FALSE(only_reads_p(body, "#define SAME(x) x\n#define JOIN(a, b) a b")) << body;
  }
  for (const char* before : {"#define AT(x) &x", "#define Q p", "#define const", "#include <none>",
                             "#define PASTE(a, b) a##b"}) {
    EXPECT_FALSE(only_reads_p("out[0] = p[0];", before)) << before;
  }
  EXPECT_FALSE(only_reads_p("out[0] = p[0];", "", "-DQ=p"));
  EXPECT_FALSE(only_reads_p("f(p[0].array);", "", "", "Box*"));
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
    EXPECT_EQ(inline_includes(source, "-I"), join_lines(source));
    inspect_k(source, source);
    EXPECT_THAT(rewrite_k(source), HasSubstr("#line 1"));
  }
}

}  // namespace
}  // namespace corun::opencl_c
