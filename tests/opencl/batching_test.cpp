// OpenCL C, batched, against the same launches made one by one.

#include <array>
#include <bit>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>

#include "opencl/own_objects.hpp"
#include "support/expect_error.hpp"

namespace corun::testing {
namespace {

using ::testing::HasSubstr;
using Part = Slice<int>;
using Submit = std::function<void(Queue&, const Part&, int job)>;

class Batching : public OwnObjects {
 protected:
  static constexpr int jobs = 24;

  /// Each job gets its own part, at an offset that no sub-buffer could have.
  /// Returns the report of the batched run.
  std::string compare(int part_size, const Submit& submit, bool relaxed_math = false) {
    std::mt19937 random{9};
    std::uniform_real_distribution<float> number{-2, 2};
    std::vector<int> input(static_cast<std::size_t>(jobs) * (part_size + 1));
    for (int& word : input) word = std::bit_cast<int>(number(random));

    std::vector<std::vector<int>> results;
    std::string report;
    for (const Strategy strategy : {Strategy::serial, Strategy::batch}) {
      cl_mem memory = own_buffer(input);
      const Buffer<int> all = opencl::borrow<int>(device(), memory);
      Queue queue{device(), {.strategy = strategy, .batch_relaxed_math = relaxed_math}};
      const Plan plan = queue.record([&] {
        for (int job = 0; job < jobs; ++job)
          submit(queue, all.slice(job * (part_size + 1), part_size), job);
      });
      queue.run(plan);
      queue.finish();
      results.push_back(read(memory, input.size()));
      report = plan.report();
    }
    EXPECT_TRUE(results[0] != input);
    EXPECT_TRUE(results[0] == results[1]) << report;
    return report;
  }

  /// For a kernel `k` that takes one buffer of 64 words.
  std::string compare(const std::string& source, const char* options = "",
                      bool relaxed_math = false) {
    const Kernel kernel = opencl::borrow(device(), own_kernel(source.c_str(), "k", options));
    const Submit submit = [&](Queue& queue, const Part& part, int job) {
      queue.launch(kernel, items(16 * (1 + job % 4), 16), inout(part));
    };
    return compare(64, submit, relaxed_math);
  }

  /// Builds the source, and returns the kernel `k` of a program that is loaded from its binary.
  Kernel from_binary(const char* source, const char* options = "") {
    cl_program built = own_program(source, options);
    std::size_t size = 0;
    clGetProgramInfo(built, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr);
    std::vector<unsigned char> binary(size);
    const unsigned char* bytes = binary.data();
    clGetProgramInfo(built, CL_PROGRAM_BINARIES, sizeof bytes, static_cast<void*>(&bytes), nullptr);
    cl_device_id target = id();
    cl_program loaded =
        own(clCreateProgramWithBinary(context(), 1, &target, &size, &bytes, nullptr, nullptr),
            clReleaseProgram);
    EXPECT_EQ(clBuildProgram(loaded, 1, &target, "", nullptr, nullptr), CL_SUCCESS);
    return opencl::borrow(device(), own(clCreateKernel(loaded, "k", nullptr), clReleaseKernel));
  }
};

auto one_batch() { return HasSubstr("24 in 1 batch"); }

TEST_F(Batching, EveryWorkItemFunctionAnswersAsInTheJobsOwnLaunch) {
  const Kernel kernel = device().compile(R"(
    #define GROUP(d) get_group_id(d)
    size_t relative(uint d);
    static inline uint rank(void) { return get_work_dim(); }
    size_t relative(uint d) { return get_global_id(d) - get_global_offset(d); }
    uint about(uint d) {
      return get_global_id(d) + 31 * (GROUP(d) + 31 * (get_num_groups(d) + 31 * (get_global_size(d)
          + 31 * (get_local_id(d) + 31 * (get_local_size(d) + 31 * get_global_offset(d))))));
    }
    #define ABOUT_ALL about(0) * 7 + about(1) * 1009 + about(2) * 65537
    __kernel void other(__global int* x) { x[get_global_id(0)] = rank(); }
    __kernel void k(__global int* x) {
      x[(relative(2) * get_global_size(1) + relative(1)) * get_global_size(0) + relative(0)] =
          ABOUT_ALL + rank();
    })",
                                         "k");
  const Submit submit = [&](Queue& queue, const Part& part, int job) {
    const int x = 2 * (1 + job % 5);
    const std::array shapes{items(x, 2).offset(job),
                            items({x, 1 + job % 4}, {2, 1}).offset({1, job}),
                            items({x, 3, 1 + job % 7}, {2, 1, 1}).offset({5, 0, job})};
    queue.launch(kernel, shapes[job % 3], out(part));
  };
  EXPECT_THAT(compare(210, submit), one_batch());
}

TEST_F(Batching, CoversLocalMemoryBarriersAtomicsAndARequiredGroupSize) {
  const Kernel kernel = device().compile(R"(
    __kernel __attribute__((reqd_work_group_size(8, 1, 1)))
    void k(__global int* restrict x, __local int* room, const int size, volatile __global int* sum) {
      __local int own[8];
      const int i = get_local_id(0);
      own[i] = x[get_global_id(0)];
      for (int j = i; j < size; j += 8) room[j] = j;
      barrier(CLK_LOCAL_MEM_FENCE);
      x[get_global_id(0)] = own[7 - i] ^ room[size - 1 - i];
      atomic_add(sum, own[i] & 255);
    })",
                                         "k");
  const Submit submit = [&](Queue& queue, const Part& part, int job) {
    queue.launch(kernel, items(8 * (1 + job % 3)), inout(part.slice(0, 24)), local<int>(8 + job),
                 8 + job, accumulate(part.slice(24, 1)));
  };
  EXPECT_THAT(compare(25, submit), one_batch());
}

TEST_F(Batching, CoversVectorAndStructArgumentsAndBuildOptions) {
  struct Pair {
    char small;
    std::int64_t large;
  };
  const Kernel kernel = device().compile(R"(
    typedef struct { char small; long large; } Pair;
    __kernel void k(uchar c, int16 wide, __global WORD* x, short3 three, Pair pair
    #if EXTRA
        , ulong extra
    #endif
        ) {
      c += 1;
      x[ID] = c + wide.sf * wide.s1 + three.z + pair.small + (int)(pair.large >> 30) + (int)extra;
    })",
                                         "k", "-DWORD=int -D EXTRA=1 -DID=get_global_id(0)");
  const Submit submit = [&](Queue& queue, const Part& part, int job) {
    const cl_int16 wide{{0, job, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 3}};
    const cl_short3 three{{0, 0, static_cast<short>(job), 0}};
    queue.launch(kernel, items(4, 2), static_cast<std::uint8_t>(job), value(wide), out(part),
                 value(three), value(Pair{7, std::int64_t{job} << 33}), std::uint64_t{1000});
  };
  EXPECT_THAT(compare(4, submit), one_batch());
}

TEST_F(Batching, CoversConstantPointersOfEitherKind) {
  const char* source = R"(
    __constant int bias[2] = {100, 200};
    int second(__constant int* table) { return table[1]; }
    __kernel void direct(__global int* x, __constant int* t) { x[0] = t[1] + bias[t[0] & 1]; }
    __kernel void handed_on(__global int* x, __constant int* t) { x[0] = second(t) + second(bias); })";
  const std::array tables{opencl::borrow<int>(device(), own_buffer({1, 2, 3, 4})),
                          opencl::borrow<int>(device(), own_buffer({5, 6, 7, 8}))};
  for (const char* name : {"direct", "handed_on"}) {
    const Kernel kernel = device().compile(source, name);
    const Submit submit = [&](Queue& queue, const Part& part, int job) {
      queue.launch(kernel, items(1, 1), out(part), in(tables[job / 12].slice(job % 3, 2)));
    };
    EXPECT_THAT(compare(1, submit), one_batch());
  }
}

TEST_F(Batching, AConstantPointerKeepsItsOverload) {
  const Kernel kernel = device().compile(R"(
    int __attribute__((overloadable)) kind(__constant int* t) { return t[0]; }
    int __attribute__((overloadable)) kind(__global const int* t) { return -t[0]; }
    __kernel void k(__global int* x, __constant int* t) { x[0] = kind(t); })",
                                         "k");
  const auto table = opencl::borrow<int>(device(), own_buffer({5}));
  const Submit submit = [&](Queue& queue, const Part& part, int) {
    queue.launch(kernel, items(1, 1), out(part), in(table));
  };
  EXPECT_THAT(compare(1, submit), one_batch());
}

TEST_F(Batching, AWrappedKernelKeepsItsLineNumbers) {
  const auto header = std::filesystem::path{::testing::TempDir()} /
                      ("corun" + std::to_string(std::random_device{}()) + ".h");
  std::ofstream{header} << "\n\n\n";
  const Kernel kernel =
      device().compile("#include \"" + header.string() +
                           "\"\n__kernel void k(__global int* x) { x[-1] = __LINE__; }",
                       "k");
  cl_mem memory = own_buffer({0, 0});
  Queue queue{device()};
  queue.launch(kernel, items(1, 1),
               out(opencl::borrow<int>(device(), memory).slice(1, 1), range(-1, 1)));
  queue.finish();
  EXPECT_EQ(read(memory, 2), (std::vector{2, 0}));
  std::filesystem::remove(header);
}

TEST_F(Batching, TheGroupSizeMayBeLeftOpen) {
  const char* source = R"(
    __kernel void blind(__global int* x) { x[get_global_id(1) * get_global_size(0) + get_global_id(0)] += 1; }
    __kernel void sighted(__global int* x) { x[get_global_id(0)] += get_local_size(0) > 0; })";
  for (const bool blind : {true, false}) {
    const Kernel kernel = device().compile(source, blind ? "blind" : "sighted");
    const Submit submit = [&](Queue& queue, const Part& part, int job) {
      queue.launch(kernel,
                   blind && job % 2 == 0 ? items({1 + job, 11}) : items(job % 3 == 0 ? 67 : 5),
                   inout(part));
    };
    EXPECT_THAT(compare(300, submit),
                HasSubstr(blind ? "12 in 1 batch" : "group size is left open"));
  }
}

TEST_F(Batching, FollowsIncludes) {
  const auto folder = std::filesystem::path{::testing::TempDir()} /
                      ("corun" + std::to_string(std::random_device{}()));
  std::filesystem::create_directory(folder);
  std::ofstream{folder / "inner.h"} << "#pragma once\nint id(void) { return get_global_id(0); }";
  std::ofstream{folder / "outer.h"} << "#include \"inner.h\"\n#include <inner.h> // twice\n";
  EXPECT_THAT(compare("#include \"outer.h\"\n__kernel void k(__global int* x) { x[id()] = id(); }",
                      ("-I " + folder.string()).c_str()),
              one_batch());
  std::filesystem::remove_all(folder);
}

TEST_F(Batching, WhatTheRewriterMissesIsRefusedAndStillRuns) {
  EXPECT_THAT(
      compare(R"(
    #define GETTER(name, d) int name(void) { return get_global_id(d); }
    GETTER(column, 0)
    __kernel void k(__global int* x) { x[column()] = column(); })"),
      ::testing::ContainsRegex("24 not batched: its batched form does not compile.*corun_job"));
}

TEST_F(Batching, AMissedCallOfAHelperDoesNotCrashTheCompiler) {
  EXPECT_THAT(compare(R"(
    int n2(void) { return get_global_id(0); }
    #define MAKE(name) int name(void) { return n2(); }
    MAKE(n3)
    __kernel void k(__global int* x) { x[get_global_id(0)] = n3(); })"),
              ::testing::ContainsRegex("24 not batched.*corun_job"));
}

TEST_F(Batching, RelaxedMathIsBatchedOnlyWhenAskedFor) {
  const char* source = "__kernel void k(__global float* x) { x[get_global_id(0)] *= 2; }";
  EXPECT_THAT(compare(source, "-cl-fast-relaxed-math"), HasSubstr("set batch_relaxed_math"));
  EXPECT_THAT(compare(source, "-cl-fast-relaxed-math", true), one_batch());
}

TEST_F(Batching, SumsOfProductsRoundAsInSeparateLaunches) {
  const std::array bodies{"x[i] = a * u + b * v;",
                          "x[i] = u * a + v * u;",
                          "x[i] = u * v + a * b;",
                          "float p = a * b, q = u * v; x[i] = p + q;",
                          "float p = u * a, q = b * v; x[i] = q + p;",
                          "float p = a * b; x[i] = u + p; if (i % 3) x[i] = v - p;",
                          "x[i] = (a + u) * (b + v) + (u + b) * a;"};
  for (const std::string body : bodies) {
    SCOPED_TRACE(body);
    const Kernel kernel = device().compile(
        "__kernel void k(__global float* x, float a, float b) {"
        "  int i = get_global_id(0); float u = x[i], v = x[i + 64];" +
            body + "}",
        "k");
    const Submit submit = [&](Queue& queue, const Part& part, int job) {
      queue.launch(kernel, items(64, 32), inout(part), 0.137F * static_cast<float>(job), 1.713F);
    };
    EXPECT_THAT(compare(128, submit), one_batch());
  }
}

TEST_F(Batching, CoversAdamLayerNormAndRotaryEmbedding) {
  for (const std::string body : {
           "float g = x[i + 64], m = a * x[i] + (1 - a) * g, v = b * g * g;"
           "x[i] = 0.99f * x[i] - b * (m / (sqrt(v) + 1e-8f)); x[i + 64] -= a * m / sqrt(v);",
           "float sum = 0, squares = 0;"
           "for (int j = 64; j < 128; ++j) sum += x[j], squares += x[j] * x[j];"
           "float mean = sum / 63; x[i] = (x[i] - mean) * rsqrt(squares / 63 - mean * mean) * a + "
           "b;",
           "float angle = a * pow(1e4f, -i / 64.0f), u = x[i], v = x[i + 64];"
           "x[i] = u * cos(angle) - v * sin(angle); x[i + 64] = u * sin(angle) + v * cos(angle);",
       }) {
    const Kernel kernel = device().compile(
        "__kernel void k(__global float* x, float a, float b) { int i = get_global_id(0);" + body +
            "}",
        "k");
    const Submit submit = [&](Queue& queue, const Part& part, int job) {
      queue.launch(kernel, items(64, 32), inout(part), 0.037F * static_cast<float>(job), 1.713F);
    };
    EXPECT_THAT(compare(128, submit), one_batch()) << body;
  }
}

// Slices that overlap give an unbatched launch a wrapper, which must round as a batch does.
TEST_F(Batching, AWrappedKernelRoundsAsItsBatch) {
  const Kernel kernel = device().compile(R"(
    __kernel void k(__global float* x, __local float* room, __global const float* y, float a) {
      const int i = get_global_id(0);
      room[i] = a * y[i + 32];
      x[i] = x[i] * a - y[i + 32] * (room[i] / sqrt(fabs(x[i]))) - a / x[i];
    })",
                                         "k");
  const Submit submit = [&](Queue& queue, const Part& part, int job) {
    queue.launch(kernel, items(32, 32), inout(part.slice(0, 32)), local<float>(32),
                 in(part.slice(1, 64)), 0.3F + static_cast<float>(job));
  };
  EXPECT_THAT(compare(65, submit), one_batch());
}

TEST_F(Batching, AWrapperIsRefusedIfItWouldCopyAVariableThatAMacroHides) {
  if (!device().info().name.starts_with("NVIDIA")) GTEST_SKIP() << "skipped: it needs PTX";
  const char* const source = R"(
    #define COUNTER(name) __global int name
    COUNTER(turn);
    __kernel void take(__global int* x, __global const int* y) { *x = *y + turn++; }
    __kernel void copy(__global int* x, __global const int* y) { *x = *y; })";
  cl_mem memory = own_buffer({1, 2, 3});
  const Buffer<int> all = opencl::borrow<int>(device(), memory);
  Queue queue{device()};
  const auto launch = [&](const char* name) {
    queue.launch(device().compile(source, name), items(1), inout(all), in(all.slice(1, 2)));
    queue.finish();
  };
  expect_invalid({"variables of its own"}, [&] { launch("take"); });
  launch("copy");
  EXPECT_THAT(read(memory, 3), ::testing::ElementsAre(2, 2, 3));
}

// On NVIDIA's driver, the PTX is searched for variables, and it has some that the compiler made.
TEST_F(Batching, TablesAndStringsAreNotVariables) {
  for (const std::string body : {
           "x[i] = sin(x[i] * 1e9f) + cos(x[i]) + tan(x[i]) + erf(x[i]);",
           "x[i] += table[i % 5];",
           "const float own[] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5}; x[i] += own[i % 11];",
           "float own[] = {3, 1, 4, 1, 5, 9, 2, 6, 5}; own[i % 7] = x[i]; x[i] += own[i % 9];",
           "x[i] += \"letters\"[i % 7];",
           R"(if (i > 999) printf("%s %d", "at", i); x[i] += 1;)",
           "local float l[16]; l[i % 16] = x[i]; barrier(CLK_LOCAL_MEM_FENCE); x[i] = l[3];",
       }) {
    EXPECT_THAT(compare("__constant float table[] = {2, 7, 1, 8, 2};"
                        "__constant sampler_t nearest = CLK_FILTER_NEAREST;"
                        "__kernel void k(__global float* x) { int i = get_global_id(0);" +
                        body + "}"),
                one_batch())
        << body;
  }
}

TEST_F(Batching, NvidiasDriverBatchesAndWrapsUnderItsOtherOptions) {
  if (!device().info().name.starts_with("NVIDIA")) GTEST_SKIP() << "skipped: it needs PTX";
  for (const char* options : {"", "-cl-std=CL2.0", "-cl-opt-disable"}) {
    SCOPED_TRACE(options);
    const Kernel kernel = opencl::borrow(device(), own_kernel(R"(
      __kernel void k(__global int* x, __global const int* y) { x[get_global_id(0)] ^= y[32]; })",
                                                              "k", options));
    const Submit submit = [&](Queue& queue, const Part& part, int) {
      queue.launch(kernel, items(32, 32), inout(part.slice(0, 32)), in(part.slice(1, 33)));
    };
    EXPECT_THAT(compare(34, submit), one_batch());
  }
  for (const std::string type : {"int", "float"}) {
    EXPECT_THAT(compare("typedef " + type + R"( T;
      const T table[] = {2, 7, 1, 8, 2};
      __kernel void k(__global T* x) { x[get_global_id(0)] += table[get_global_id(0) % 5]; })"),
                one_batch())
        << type;
  }
}

// On NVIDIA's driver, floating-point arithmetic has a kernel batched from its PTX.
TEST_F(Batching, AKernelWithArithmeticSeesItsOwnRangeInAnOpenGroup) {
  const Kernel kernel = device().compile(R"(
    #define ABOUT(d) (get_global_id(d) + 31 * (get_global_size(d) + 31 * get_global_offset(d)))
    #define AT(d) (get_global_id(d) - get_global_offset(d))
    __kernel void k(__global float* x, float a) {
      x += (AT(2) * get_global_size(1) + AT(1)) * get_global_size(0) + AT(0);
      *x = *x * a - (ABOUT(0) * 7 + ABOUT(1) * 11 + ABOUT(2) * 13 + get_work_dim()) / a;
    })",
                                         "k");
  for (const int rank : {1, 3}) {
    const Submit submit = [&](Queue& queue, const Part& part, int job) {
      const Shape shape = rank == 1
                              ? items(1 + 9 * job).offset(job)
                              : items({1 + job, 2 + job % 9, 1 + job % 2}).offset({3, job, 1});
      queue.launch(kernel, shape, inout(part), 1.1F);
    };
    EXPECT_THAT(compare(480, submit), one_batch());
  }
}

TEST_F(Batching, AKernelWithArithmeticTakesEveryKindOfArgument) {
  struct Mixed {
    char small;
    std::int64_t large;
    std::array<float, 3> values;
  };
  const Kernel kernel = device().compile(R"(
    typedef struct { char small; long large; float values[3]; } Mixed;
    __constant float table[4] = {1.1f, 2.2f, 3.3f, 4.4f};
    __kernel void k(char c, __global float* x, float16 wide, __local float* room, Mixed mixed,
                    __constant float* weights, __global const float* absent, long n, float3 three) {
      const int i = get_local_id(0);
      const size_t at = get_global_id(0) - get_global_offset(0);
      room[i] = x[at] * weights[i] - table[i % 4] * mixed.values[i % 3];
      barrier(CLK_LOCAL_MEM_FENCE);
      x[at] = room[7 - i] * wide.sf - c * three.z + (absent ? *absent : mixed.large) + n
          + get_group_id(0) * 0.3f + get_num_groups(0) * get_global_id(0);
    })",
                                         "k");
  const Submit submit = [&](Queue& queue, const Part& part, int job) {
    const auto number = static_cast<float>(job);
    cl_float16 wide{};
    wide.s[15] = number;
    queue.launch(kernel, items(8 * (1 + job % 3), 8).offset(job), static_cast<std::int8_t>(-job),
                 inout(part.slice(0, 24)), value(wide), local<float>(8),
                 value(Mixed{7, job, {0.5F, number, 3}}), in(part.slice(24, 8)), nullptr,
                 std::int64_t{job}, value(cl_float3{{0, 0, 1.7F, 0}}));
  };
  EXPECT_THAT(compare(32, submit), one_batch());
}

TEST_F(Batching, ABinaryOnlyKernelRunsUnbatchedOnAnySlice) {
  const Kernel kernel =
      from_binary("__kernel void k(__global int* x) { x[get_global_id(0)] += 1; }");
  const Submit submit = [&](Queue& queue, const Part& part, int) {
    queue.launch(kernel, items(4, 4), inout(part));
  };
  EXPECT_THAT(compare(4, submit), HasSubstr("loaded as a binary"));
}

TEST_F(Batching, ABinaryOnlyKernelWithAVariableKeepsItsOrder) {
  if (device().info().name.starts_with("Oclgrind")) GTEST_SKIP() << "skipped: it has one queue";
  const Kernel kernel = from_binary(R"(
    __global uint turn;
    __kernel void k(__global uint* x, int steps) {
      uint value = 2;
      for (int i = 0; i < steps; ++i) value = value * value + 1;
      *x = (value == 3) + turn++;
    })",
                                    "-cl-std=CL2.0");
  Queue queue{device(), {.strategy = Strategy::streams}};
  std::vector<cl_mem> buffers;
  for (int job = 0; job < jobs; ++job) {
    buffers.push_back(own_buffer({-1}));
    queue.launch(kernel, items(1, 1), inout(opencl::borrow<int>(device(), buffers.back())),
                 job % 4 == 0 ? 2'000'000 : 1);
  }
  queue.finish();
  for (int job = 0; job < jobs; ++job) EXPECT_EQ(read(buffers[job], 1)[0], job);
}

TEST_F(Batching, SeparateBuffersShareLaunchesWithinTheParameterLimit) {
  const Kernel kernel = opencl::borrow(
      device(),
      own_kernel("__kernel void k(__global const int* a, __global int* b) { *b += *a; }", "k"));
  device().prepare(kernel);
  const auto common = opencl::borrow<int>(device(), own_buffer({1000}));
  std::vector<cl_mem> buffers;
  Queue queue{device()};
  for (int i = 0; i < 600; ++i) {
    buffers.push_back(own_buffer({i}));
    queue.launch(kernel, items(1), in(common),
                 inout(opencl::borrow<int>(device(), buffers.back())));
  }
  const Ticket ticket = queue.flush();
  cl_event done = opencl::event(ticket);
  clEnqueueBarrierWithWaitList(own_queue(), 1, &done, nullptr);
  for (int i = 0; i < 600; ++i) ASSERT_EQ(read(buffers[i], 1), std::vector{1000 + i});
  EXPECT_LE(queue.stats().device_launches, 6);
}

TEST_F(Batching, TwoKernelsOfOneNameStayTwoKernels) {
  const std::array kernels{device().compile("__kernel void k(__global int* x) { *x = 1; }", "k"),
                           device().compile("__kernel void k(__global int* x) { *x = 2; }", "k")};
  const Submit submit = [&](Queue& queue, const Part& part, int job) {
    queue.launch(kernels[job % 2], items(1), out(part));
  };
  EXPECT_THAT(compare(1, submit), HasSubstr("run as 2 steps"));
}

TEST_F(Batching, ABuildFailureHasTheUsersOwnLineNumbers) {
  expect_error(Error::Code::compile, {":3:", "missing"}, [&] {
    static_cast<void>(
        device().compile("__kernel void k(__global int* x) {\n  *x = 1;\n  *x = missing;\n}", "k"));
  });
}

// With enough threads, PoCL 3.1 aborts if such launches overlap; see LaunchHistory.
TEST(Pocl, SurvivesLaunchesOfEverWiderGrids) {
  const Device device = Device::open("opencl");
  if (!device.info().driver.starts_with("Portable")) GTEST_SKIP() << "skipped: it needs PoCL";
  const Kernel count = device.compile(R"(
    __kernel void count(__global uint* x, int steps) {
      if (get_global_id(0) != 0) return;
      uint value = 1;
      for (int i = 0; i < steps; ++i) value = value * value + 1;
      *x += 1 + (value == 3);
    })",
                                      "count");
  std::vector<Buffer<unsigned>> counts;
  Queue queue{device, Strategy::streams};
  while (counts.size() < 4) queue.fill(counts.emplace_back(device.alloc<unsigned>(1)), 0U);
  for (unsigned launch = 0; launch < 200; ++launch) {
    // Three long launches would end after a short and wider one.
    queue.launch(count, items(16 * (launch + 1), 16), inout(counts[launch % 4]),
                 launch % 4 < 3 ? 300000 : 1);
    if (launch % 4 == 3) queue.finish();
  }
  std::vector<unsigned> found(counts.size());
  for (std::size_t i = 0; i < counts.size(); ++i) queue.copy(&found[i], counts[i], 1);
  queue.finish();
  EXPECT_THAT(found, ::testing::Each(50));
}

}  // namespace
}  // namespace corun::testing
