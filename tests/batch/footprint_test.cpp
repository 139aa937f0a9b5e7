// Footprints of kernels whose answers were worked out by hand. The interpreter runs each launch
// too, and its accesses must lie in the footprint.

#include "kernel/footprint/footprint.hpp"

#include <gmock/gmock.h>

#include <map>

#include "batch/toolkit.hpp"
#include "ptx_interpreter/interpreter.hpp"
#include "support/text.hpp"

namespace corun::footprint {
namespace {

using ::testing::HasSubstr;
using testing::module_with;

class Footprints : public testing::WithToolkit {};

constexpr std::uint64_t address_a = std::uint64_t{1} << 40;
constexpr std::uint64_t address_b = std::uint64_t{2} << 40;
constexpr std::uint64_t variable_address = std::uint64_t{3} << 40;

struct TestArguments {
  std::uint64_t a = address_a;
  std::uint64_t b = address_b;
  std::int32_t n = 0;
  std::int32_t m = 0;
  std::uint64_t more = 0;
};

struct TestLaunch {
  const char* kernel;
  TestArguments arguments;
  std::string expected;
  std::array<std::uint32_t, 3> grid{4, 1, 1};
  std::array<std::uint32_t, 3> block{8, 1, 1};
};

TestArguments numbers(std::int32_t n, std::int32_t m = 0) { return {.n = n, .m = m}; }

/// Writes a region as "W a+8 40x3/400": a write of 3 rows of 40 bytes, 400 apart, from byte 8 of a.
std::string describe(const Region& region) {
  const std::uint64_t nearest = (region.address + address_a / 2) / address_a;
  std::string result = text(region.written ? "W " : "R ", "0abv"[nearest % 4]);
  const auto offset = static_cast<std::int64_t>(region.address - nearest * address_a);
  if (offset != 0) result += text(offset > 0 ? "+" : "", offset);
  if (region.whole_allocation) return result + " all";
  result += text(' ', region.width);
  return region.height == 1 ? result : text(result, 'x', region.height, '/', region.pitch);
}

/// Joins the ranges that touch, because how they are cut depends on how the compiler unrolls.
std::string describe(std::vector<Region> regions) {
  std::ranges::sort(regions, {}, [](const Region& r) { return std::pair{r.written, r.address}; });
  std::string all;
  for (auto first = regions.begin(); first != regions.end();) {
    Region joined = *first;
    for (++first;
         first != regions.end() && first->written == joined.written &&
         first->height * joined.height == 1 && first->address <= joined.address + joined.width;
         ++first) {
      joined.width = std::max(joined.width, first->address + first->width - joined.address);
      joined.whole_allocation |= first->whole_allocation;
    }
    all += (all.empty() ? "" : ", ") + describe(joined);
  }
  return all;
}

bool covers(const Region& region, const ptx_interpreter::Access& access) {
  if (!region.written && access.kind != ptx_interpreter::Access::Kind::read) return false;
  if (region.whole_allocation) return region.address / address_a == access.address / address_a;
  const std::uint64_t offset = access.address - region.address;
  const std::uint64_t row = region.height == 1 ? 0 : offset / region.pitch;
  const std::uint64_t column = offset - row * region.pitch;
  return row < region.height && column < region.width && column + access.size <= region.width;
}

/// Evaluates a launch and describes its footprint. With an interpreter, it also checks for escapes.
std::string footprint_of(const ptx::Module& module, const TestLaunch& test,
                         const ptx_interpreter::Module* interpreter = nullptr) {
  const Program program = analyze(module, test.kernel);
  const std::vector<std::uint64_t> variables(program.variables.size(), variable_address);
  const auto arguments = std::as_bytes(std::span{&test.arguments, 1});
  std::vector<Region> storage(program.uses.size());
  const Footprint result = program.evaluate({test.grid, test.block, arguments, variables}, storage);
  if (result.grade == Grade::unknown) return text("unknown: ", result.reason);

  if (interpreter != nullptr) {
    alignas(16) std::array<std::byte, 32> memory{};
    int escapes = 0;
    const auto observe = [&](const ptx_interpreter::Access& access) {
      const auto is_cover = [&](const Region& region) { return covers(region, access); };
      escapes += std::ranges::any_of(result.regions, is_cover) ? 0 : 1;
      memory = {};
      return &memory[access.address % 16];
    };
    const ptx_interpreter::Kernel& kernel = *interpreter->find_kernel(test.kernel);
    interpreter->run(kernel,
                     {test.grid, test.block, 0, arguments.first(kernel.parameter_bytes), observe});
    EXPECT_EQ(escapes, 0) << test.kernel;
  }
  return describe(std::vector(result.regions.begin(), result.regions.end()));
}

TEST_F(Footprints, CoverWhatKernelsTouchAndNoMore) {
  const std::string ptx = to_ptx(fixture("footprints.cu"));
  const ptx::Module module{ptx};
  const ptx_interpreter::Module interpreter{ptx};
  constexpr std::array<std::uint32_t, 3> plane{4, 2, 1};
  constexpr std::array<std::uint32_t, 3> square{8, 2, 1};
  const std::string overflow =
      "unknown: an index could overflow or be undefined with these arguments";
  for (const TestLaunch& test : std::vector<TestLaunch>{
           {"unguarded", {}, "W a 128"},
           {"unguarded", {}, overflow, {1U << 22, 1, 1}, {1024, 1, 1}},
           {"guarded", numbers(10, -3), "R b-12 40, W a 40"},
           {"guarded", numbers(1000), "R b 128, W a 128"},
           {"guarded", numbers(-5), ""},
           {"guarded", numbers(10, INT32_MAX - 8), overflow},
           {"interior", numbers(10), "R b 40, W a+4 32"},
           {"unsigned_guard", numbers(10, 5), "W a 40"},
           {"optional_output", numbers(10, 0), ""},
           {"optional_output", numbers(10, 1), "W a 40"},
           {"clamped", numbers(10), "R b 40, W a 40"},
           {"tile", numbers(10, 100), "W a 40x3/400", plane, square},
           {"tile", numbers(10, -100), "W a-800 40x3/400", plane, square},
           {"tile", numbers(10, 10), "W a 120", plane, square},
           {"tile", numbers(10, 1 << 30), overflow, plane, square},
           {"flat_tile", numbers(10, 100), "W a 40x3/400"},
           {"volume", numbers(10, 100), "W a 40x6/400", {4, 2, 3}, square},
           {"grid_stride", numbers(1001), "R a 4004, R b 4004, W a 4004"},
           {"grid_stride", numbers(INT32_MAX), overflow},
           {"block_stride", numbers(10), "R b 40, W a 4"},
           {"block_stride", numbers(41), "R b 164, W a 4"},
           {"block_stride", numbers(1001), "R b 4004, W a 4"},
           {"periodic_rows", numbers(32), "R b 512, R b+124 4x4/128, W a 4", plane, square},
           {"periodic_chessboard", numbers(16, 0), "R b 1024, W a 4", {2, 2, 1}},
           {"periodic_chessboard", numbers(16, 1), "R b 1024, W a 4", {2, 2, 1}},
           {"periodic_planes", numbers(8), "R b 2048, W a 16", {1, 2, 4}, {8, 2, 2}},
           {"counted", numbers(11, 1), "R a 44, R b 44, W a 44"},
           {"counted", numbers(3, 1), "R a 12, R b 12, W a 12"},
           {"downward", numbers(21, 2), "R a+8 76, W a+8 76"},
           {"triangle", numbers(11), "R a 44, R b 44, W a 44"},
           {"halving", numbers(16), "R a 64, W a 32"},
           {"vectors", numbers(23), "R b 92, W a 92"},
           {"shifted", numbers(3, 2), "R b 32, W a 4x8/32"},
           {"atomics", numbers(5, 2), "R b 20, W a+8 4"},
           {"async_copy", numbers(3), "R b 48, W a 4"},
           {"either_pointer", numbers(5, 9), "W a 20, W b 20"},
           {"swapping", numbers(5, 9), "R a 20, R b 20, W a 20, W b 20"},
           {"calls", numbers(5, 9), "R b 36, W a 20"},
           {"in_struct", {address_a, 0, 0, 512, 5}, "R a 4, W b 20"},
           {"as_integer",
            {address_a, address_b - address_a, 5},
            text("W a 20x2/", address_a),
            plane},
           {"far_gather", {address_a, (address_b - address_a) / 4}, "R a 4, W a all, W b all"},
           {"gather", numbers(5), "R a 20, R b all, W a 20"},
           {"checked_gather", numbers(5), "R a 4, W b 20"},
           {"retry", {}, "R a 4, W a 4"},
           {"loaded_count", {}, "R b 4, W a all"},
       }) {
    EXPECT_EQ(footprint_of(module, test, &interpreter), test.expected) << test.kernel;
  }
  // The interpreter has no matrix instructions, and gives variables addresses of its own.
  EXPECT_EQ(footprint_of(module, {"matrix", numbers(16, 32)}), "R b 1024, W a 64x16/128");
  EXPECT_EQ(footprint_of(module, {"variable"}), "W v 16");
  EXPECT_EQ(footprint_of(module, {"sine"}), "R b 4, W a 4");

  EXPECT_THAT(analyze(module, "variable").variables, ::testing::ElementsAre("counts"));
  const Program gather = analyze(module, "gather");
  EXPECT_EQ(gather.grade, Grade::allocations);
  EXPECT_EQ(gather.reason, "an index into parameter 1 depends on values in memory");
  EXPECT_THAT(gather.uses, ::testing::Contains(Use{{false, 1}, false, Use::Shape::allocation}));

  for (const auto& [kernel, reason] : std::map<std::string, std::string>{
           {"loaded_pointer", "loads a pointer"},
           {"loaded_pointer_plus_size", "loads a pointer"},
           {"float_index", "no bound was found for an index into parameter 0"},
           {"volatile_wait", "may wait"},
           {"lock", "may wait"},
           {"wait_with_limit", "may wait"},
           {"clocked", "may wait"},
           {"prints", "calls printf"},
           {"recursive", "is recursive"},
           {"textured", "texture"},
           {"absent", "no kernel of that name"}}) {
    const Program program = analyze(module, kernel);
    EXPECT_EQ(program.grade, Grade::unknown) << kernel;
    EXPECT_THAT(program.reason, HasSubstr(reason)) << kernel;
  }
}

/// The footprint of a kernel whose body finds its one parameter in %rd0.
std::string footprint_of_body(const std::string& body) {
  const ptx::Module module{module_with("ld.param.u64 %rd0, [p];" + body)};
  return footprint_of(module, {"k"});
}

TEST(FootprintOfPtx, WhatIsNotUnderstoodIsUnknown) {
  EXPECT_EQ(footprint_of_body("st.global.u32 [%rd0+4], 1;"), "W a+4 4");
  for (const char* body :
       {"discard.global.L2 [%rd0], 128;", "st.async.global.u32 [%rd0], 1;",
        "st.global.b256 [%rd0], 1;", "ld.global.u32 %r0, [%rd0+2*4];", "mov.u32 %r0, %pm0;",
        "cp.async.bulk.global.shared::cta.bulk_group [%rd0], [%r0], 64;", "st.param.u64 [p], 0;",
        "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%rd0, {%r0}], [%r1];",
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%rd0], [%r0], 64;",
        "multimem.st.global.u32 [%rd0], 1;", "st.mmio.relaxed.sys.u32 [%rd0], 1;",
        "tensormap.replace.tile.rank.global.b1024.b32 [%rd0], 1;",
        "xor.b64 %rd1, %rd0, 64; st.global.u32 [%rd1], 1;"}) {
    EXPECT_THAT(footprint_of_body(body), HasSubstr("not understood")) << body;
  }
  EXPECT_THAT(footprint_of_body("@%p0 bra B; A: add.s32 %r0, %r0, 1; B: @%p1 bra A;"),
              HasSubstr("jumps into a loop"));
  EXPECT_THAT(
      footprint_of_body("A: ld.global.u32 %r0, [%rd0]; setp.eq.u32 %p0, %r0, 0; @%p0 bra A;"),
      HasSubstr("may wait"));
}

TEST(FootprintOfPtx, ALoopThatStepsOverItsEndHasNoBound) {
  const auto loop = [](int end) {
    return footprint_of_body(
        text("mov.u32 %r0, 0; A: st.global.u8 [%rd0], 1; add.s64 %rd0, %rd0, 1;"
             "add.s32 %r0, %r0, 2; setp.ne.s32 %p0, %r0, ",
             end, "; @%p0 bra A;"));
  };
  EXPECT_EQ(loop(10), "W a 5");
  EXPECT_THAT(loop(11), HasSubstr("no bound"));
}

TEST(FootprintOfPtx, ASwapThatKeepsItsExpectedValueMayWait) {
  const auto loop = [](const char* update) {
    return footprint_of_body(
        text("mov.u32 %r0, 0; A: atom.global.cas.b32 %r1, [%rd0], %r0, 1;"
             "setp.ne.s32 %p0, %r1, %r0;",
             update, "@%p0 bra A;"));
  };
  EXPECT_EQ(loop("mov.u32 %r0, %r1;"), "W a 4");
  EXPECT_THAT(loop(""), HasSubstr("may wait"));
  EXPECT_THAT(loop("add.s32 %r0, %r1, 1;"), HasSubstr("may wait"));
  EXPECT_THAT(loop("mov.u32 %r0, %r1; setp.ne.s32 %p0, %r1, 7;"), HasSubstr("may wait"));
}

TEST(FootprintOfPtx, AnOffsetToAnotherAllocationIsNotTakenForAnIndex) {
  // The code puts in %rd2 the number of elements from a to b, which it finds in %rd1, or 0.
  const auto offset_by = [](const char* code) {
    const std::string body = text(
        "ld.param.u64 %rd0, [p]; shr.s64 %rd1, %rd0, 2; ld.shared.u32 %r0, [%r1];"
        "setp.eq.u32 %p0, %r0, 0;",
        code,
        "mad.lo.s64 %rd3, %rd2, 4, %rd0;"
        "mad.wide.s32 %rd3, %r0, 4, %rd3; st.global.u32 [%rd3], 1;");
    const Program program = analyze(ptx::Module{module_with(body)}, "k");
    const std::array<std::uint64_t, 1> arguments{address_a};
    std::vector<Region> storage(program.uses.size());
    return program.evaluate({.arguments = std::as_bytes(std::span{arguments})}, storage).grade ==
                   Grade::unknown
               ? "unknown"
           : std::ranges::any_of(
                 storage,
                 [](const Region& region) { return address_b - region.address < region.width; })
               ? "covered"
               : "left out";
  };
  EXPECT_STREQ(offset_by("mov.b64 %rd2, 0;"), "left out");
  EXPECT_STREQ(offset_by("selp.b64 %rd2, %rd1, 0, %p0;"), "covered");
  EXPECT_STREQ(offset_by("cvt.s64.s32 %rd2, %r0; max.s64 %rd2, %rd2, %rd1;"), "covered");
  EXPECT_STREQ(offset_by("@%p0 bra A; mov.b64 %rd2, %rd1; A:"), "unknown");
  EXPECT_STREQ(offset_by("ld.param.u32 %r2, [p+4]; shr.u32 %r2, %r2, 2; mov.b64 %rd2, {0, %r2};"),
               "unknown");
  EXPECT_STREQ(
      offset_by("mov.b64 {_, %r2}, %rd1; selp.b32 %r2, %r2, 0, %p0; mov.b64 %rd2, {0, %r2};"),
      "unknown");
}

TEST(FootprintOfPtx, TheCompilersTablesAreLeftOutUnlessAnOffsetCouldLeaveThem) {
  const auto offset_by = [](const char* code) {
    const ptx::Module module{module_with(text(code,
                                              "mov.u64 %rd1, __cudart_table; mad.lo.s64 %rd1, "
                                              "%rd0, 4, %rd1; ld.global.u32 %r1, [%rd1];"),
                                         ".global .u32 __cudart_table[6];")};
    return footprint_of(module, {"k", {.a = 100}});
  };
  EXPECT_EQ(offset_by("mov.u32 %r0, %tid.x; mov.b64 %rd0, {%r0, 0};"), "");
  EXPECT_EQ(offset_by("ld.param.u64 %rd0, [p];"), "R v+400 4");
}

TEST(FootprintOfPtx, APointerThatIsCountedDownFromMayBeAnEnd) {
  const auto indexed_by = [](const char* opcode) {
    return footprint_of_body(text("ld.shared.u32 %r0, [%r1]; mul.wide.u32 %rd1, %r0, 4;", opcode,
                                  ".s64 %rd1, %rd0, %rd1; st.global.u32 [%rd1], 1;"));
  };
  EXPECT_EQ(indexed_by("add"), "W a all");
  EXPECT_EQ(indexed_by("sub"), "W a-1 all");
}

TEST(FootprintOfPtx, DirectivesThatCanChangeTheLaunchAreChecked) {
  const auto with = [](const char* directives) {
    std::string ptx = module_with("ld.param.u64 %rd0, [p]; st.global.u32 [%rd0], 1;");
    return footprint_of(ptx::Module{ptx.insert(ptx.find('{'), directives)}, {"k"});
  };
  EXPECT_EQ(with(".reqntid 8 "), "W a 4");
  EXPECT_EQ(with(".maxntid 64, 1, 1 .minnctapersm 2 "), "W a 4");
  EXPECT_THAT(with(".reqntid 8, 2 "), HasSubstr("not the one that the kernel requires"));
  EXPECT_THAT(with(".reqntid 8 .reqnctapercluster 2 .blocksareclusters "),
              HasSubstr("not understood, .blocksareclusters"));
}

TEST(FootprintOfPtx, WorkIsBounded) {
  // Each function calls the one before twice, so inlining would make 2^30 copies.
  std::string functions = ".func f0() { ret; }";
  for (int i = 1; i <= 30; ++i) {
    functions += text(".func f", i, "() { call f", i - 1, "; call f", i - 1, "; ret; }");
  }
  const ptx::Module module{module_with("call f30;", functions)};
  EXPECT_EQ(analyze(module, "k").reason, "it is too large to analyse");
}

TEST(FootprintOfPtx, ALaunchThatFallsShortIsUnknown) {
  const ptx::Module module{module_with(
      "ld.param.u64 %rd0, [p]; st.global.u32 [%rd0], 1; st.global.u32 [v], 1;", ".global .u32 v;")};
  const Program program = analyze(module, "k");
  const std::array<std::uint64_t, 1> address{address_a};
  const auto bytes = std::as_bytes(std::span{address});
  std::array<Region, 2> storage;
  const auto reason = [&](const Launch& launch, std::size_t room = 2) {
    return std::string{program.evaluate(launch, std::span{storage}.first(room)).reason};
  };
  EXPECT_EQ(reason({.arguments = bytes, .variables = address}), "");
  EXPECT_THAT(reason({.arguments = bytes.first(7), .variables = address}),
              HasSubstr("fewer bytes"));
  EXPECT_THAT(reason({.arguments = bytes}), HasSubstr("variables"));
  EXPECT_THAT(reason({.arguments = bytes, .variables = address}, 1), HasSubstr("room"));
  EXPECT_THAT(reason({{1, 65536, 1}, {1, 1, 1}, bytes, address}), HasSubstr("limits"));
}

}  // namespace
}  // namespace corun::footprint
