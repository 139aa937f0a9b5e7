// Errors at the call, programs, and the kernels that pass through.

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "run_opencl/scene.hpp"
#include "support/scratch.hpp"

namespace corun::test {
namespace {

TEST_F(Scene, AnErrorComesFromItsOwnCall) {
  const auto launch_as = [&](cl_kernel kernel, cl_uint rank, std::size_t local) {
    return clEnqueueNDRangeKernel(queue_, kernel, rank, nullptr, &words, &local, 0, nullptr,
                                  nullptr);
  };
  const auto among_launches = [&](const auto& call) {
    wave();
    return call();
  };
  cl_kernel unset = create(clCreateKernel, rig().program, "absorb");
  cl_mem target = buffers_[0];
  const cl_uint word = 0;
  Words host(words);
  check(among_launches([&] { return launch_as(unset, 1, group); }), CL_INVALID_KERNEL_ARGS);
  check(among_launches([&] { return launch_as(rig().absorb, 0, group); }),
        CL_INVALID_WORK_DIMENSION);
  check(among_launches([&] { return launch_as(rig().absorb, 1, 5); }), CL_INVALID_WORK_GROUP_SIZE);
  check(among_launches([&] {
          return clEnqueueCopyBuffer(queue_, target, target, 0, 4, 8, 0, nullptr, nullptr);
        }),
        CL_MEM_COPY_OVERLAP);
  check(among_launches([&] {
          return clEnqueueFillBuffer(queue_, target, &word, sizeof word, bytes, 4, 0, nullptr,
                                     nullptr);
        }),
        CL_INVALID_VALUE);
  check(among_launches([&] {
          return clEnqueueReadBuffer(queue_, target, CL_FALSE, 4, bytes, host.data(), 0, nullptr,
                                     nullptr);
        }),
        CL_INVALID_VALUE);
  check(among_launches([&] {
          return clEnqueueCopyBuffer(queue_, target, target, 0, 0, bytes, 0, nullptr, nullptr);
        }),
        rig().is_nvidia ? CL_SUCCESS : CL_MEM_COPY_OVERLAP);
  check(clReleaseKernel(unset));
  if (rig().is_oclgrind) return;  // It does not make the checks below.

  check(among_launches([&] {
          return clEnqueueFillBuffer(queue_, target, &word, sizeof word, 0, 4, 1, nullptr, nullptr);
        }),
        CL_INVALID_EVENT_WAIT_LIST);
  cl_event* const event = new_event();
  wave(queue_, event);
  // NVIDIA's driver lets a program set any event, against the specification.
  if (!rig().is_nvidia || is_under_corun()) {
    EXPECT_NE(clSetUserEventStatus(*event, CL_COMPLETE), CL_SUCCESS);
  }
  check(clWaitForEvents(1, event));
  cl_ulong time = 0;
  check(clGetEventProfilingInfo(*event, CL_PROFILING_COMMAND_END, sizeof time, &time, nullptr),
        CL_PROFILING_INFO_NOT_AVAILABLE);
}

// The library's own kernel objects must not keep a program from being built again.
TEST_F(Scene, AProgramIsBuiltAgainWithOtherOptions) {
  const char* source = "kernel void put(global uint* p) { p[get_global_id(0)] = VALUE; }";
  cl_program program = create(clCreateProgramWithSource, rig().context, 1, &source, nullptr);
  for (const cl_uint value : {1, 2}) {
    check(clBuildProgram(program, 0, nullptr, value == 1 ? "-DVALUE=1" : "-DVALUE=2", nullptr,
                         nullptr));
    cl_kernel kernel = create(clCreateKernel, program, "put");
    for (cl_mem buffer : buffers_) {
      set_arguments(kernel, buffer);
      launch(queue_, kernel);
    }
    EXPECT_EQ(read(buffers_[0]), Words(words, value));
    check(clReleaseKernel(kernel));
    // A driver lets go of a command's kernel a moment after the command has ended.
    static_cast<void>(read(buffers_[0]));
  }
  expected_.fill(Words(words, 2));
  check(clReleaseProgram(program));
}

TEST_F(Scene, AProgramIsBuiltAgainAfterARefusalOrThroughItsKernel) {
  if (rig().is_oclgrind) GTEST_SKIP() << "skipped: Oclgrind builds a program that has kernels";
  cl_program program =
      rig().build("kernel void put(global uint* p) { p[get_global_id(0)] = VALUE; }", "-DVALUE=1");
  for (const cl_uint value : {1, 2}) {
    cl_kernel kernel = create(clCreateKernel, program, "put");
    if (value == 1) {
      check(clBuildProgram(program, 0, nullptr, "-DVALUE=9", nullptr, nullptr),
            CL_INVALID_OPERATION);
    } else {
      check(clReleaseProgram(program));
      check(clRetainProgram(info<cl_program>(clGetKernelInfo, kernel, CL_KERNEL_PROGRAM)));
    }
    for (cl_mem buffer : buffers_) {
      set_arguments(kernel, buffer);
      launch(queue_, kernel);
    }
    EXPECT_EQ(read(buffers_[0]), Words(words, value));
    check(clReleaseKernel(kernel));
    // A driver lets go of a command's kernel a moment after the command has ended.
    EXPECT_TRUE(comes_true([&] {
      return clBuildProgram(program, 0, nullptr, "-DVALUE=2", nullptr, nullptr) == CL_SUCCESS;
    }));
  }
  expected_.fill(Words(words, 2));
  check(clReleaseProgram(program));
}

// An unset user event keeps `corun run` from holding, which gives the bits to compare with.
TEST_F(Scene, FloatsAndIndicesHaveTheSameBitsInABatch) {
  cl_program program = rig().build(R"(
    kernel void curve(global float* p, float a) {
      size_t i = (get_global_id(1) - get_global_offset(1)) * get_global_size(0) + get_global_id(0);
      p[i] = sin(a * i + 0.1f) * a + get_global_id(1) / 3.0f + get_work_dim();
    })");
  cl_kernel kernel = create(clCreateKernel, program, "curve");
  const auto launch_all = [&] {
    for (std::size_t i = 0; i < count; ++i) {
      const std::array<std::size_t, 2> offset{0, i + 1};
      const std::array<std::size_t, 2> global{group, words / group};
      set_arguments(kernel, buffers_[i], 0.7F + static_cast<float>(i));
      check(clEnqueueNDRangeKernel(queue_, kernel, 2, offset.data(), global.data(), nullptr, 0,
                                   nullptr, nullptr));
    }
  };
  cl_event gate = *new_event() = create(clCreateUserEvent, rig().context);
  const std::uint64_t batched = batched_launches();
  launch_all();
  for (std::size_t i = 0; i < count; ++i) {
    expected_[i] = read(buffers_[i]);
    check(clEnqueueCopyBuffer(queue_, zeros_, buffers_[i], 0, 0, bytes, 0, nullptr, nullptr));
  }
  EXPECT_EQ(batched_launches(), batched);
  check(clSetUserEventStatus(gate, CL_COMPLETE));
  launch_all();
  check(clReleaseKernel(kernel));
  check(clReleaseProgram(program));
}

TEST_F(Scene, EachLaunchKeepsItsOwnArgumentsOfEveryKind) {
  cl_program program = rig().build(R"(
    typedef struct { uchar small; ulong large; } Pair;
    kernel void gather(global uint* out, constant uint* table, global const uint* maybe, Pair pair,
                       uint3 three, char byte) {
      size_t i = get_global_id(0);
      out[i] = table[i] + (maybe ? 1000 : 0) + pair.small + (pair.large >> 32) + three.z + byte;
    })");
  struct Pair {
    cl_uchar small;
    cl_ulong large;
  };
  cl_kernel kernel = create(clCreateKernel, program, "gather");
  for (cl_uint i = 0; i < count; ++i) {
    set_arguments(kernel, buffers_[i], new_buffer(Words(words, 100 * i)),
                  i % 2 == 1 ? zeros_ : nullptr, Pair{static_cast<cl_uchar>(i), cl_ulong{i} << 33U},
                  cl_uint3{{0, 0, 4 * i}}, static_cast<cl_char>(8 * i));
    launch(queue_, kernel);
    expected_[i].assign(words, 115 * i + i % 2 * 1000);
  }
  check(clReleaseKernel(kernel));
  check(clReleaseProgram(program));
}

TEST_F(Scene, PrintedLinesKeepTheirOrder) {
  cl_program program = rig().build(R"(
    kernel void say(global uint* p) { if (get_global_id(0) == 0) printf("%u\n", p[0]); })");
  cl_kernel kernel = create(clCreateKernel, program, "say");
  std::string lines;
  ::testing::internal::CaptureStdout();
  wave();
  for (std::size_t i = 0; i < count; ++i) {
    set_arguments(kernel, buffers_[i]);
    launch(queue_, kernel);
    lines += std::to_string(expected_[i][0]) + '\n';
  }
  check(clFinish(queue_));
  EXPECT_EQ(::testing::internal::GetCapturedStdout(), lines);
  check(clReleaseKernel(kernel));
  check(clReleaseProgram(program));
}

// The launches form one chain for each buffer, so planning them would interleave their lines.
TEST_F(Scene, LinesThatAnUnreadHeaderPrintsKeepTheirOrder) {
  const Scratch scratch;
  const std::string header = scratch / "header.h";
  std::ofstream{header} << R"(#define SAY(number) printf("%u\n", number))" << '\n';
  const char* const source = R"(
    #ifdef HEADER
    #include HEADER
    #endif
    kernel void say(global uint* p, uint number) { if (get_global_id(0) == 0) SAY(number); })";
  cl_program program = rig().build(source, ("-DHEADER=<" + header + ">").c_str());
  cl_kernel kernel = create(clCreateKernel, program, "say");
  std::string lines;
  wave();
  check(clFinish(queue_));
  ::testing::internal::CaptureStdout();
  for (cl_uint number = 0; number < 3 * count; ++number) {
    set_arguments(kernel, buffers_[number / 3], number);
    launch(queue_, kernel);
    lines += std::to_string(number) + '\n';
  }
  check(clFinish(queue_));
  EXPECT_EQ(::testing::internal::GetCapturedStdout(), lines);
  check(clReleaseKernel(kernel));
  check(clReleaseProgram(program));
}

// corun cannot read a header that a macro names, but it can tell whether an #if leaves that out.
TEST_F(Scene, AHeaderThatAMacroNamesMayNoticeTheGroup) {
  const Scratch scratch;
  const std::string header = scratch / "header.h";
  std::ofstream{header} << "#define PLACE get_local_id(0)\n";
  const char* const source = R"(
    #ifdef HEADER
    #include HEADER
    #else
    #define PLACE (get_global_id(0) % 8)
    #endif
    kernel void put(global uint* p) { p[get_global_id(0)] = PLACE * 0.5f + 1.25f; })";
  for (const std::string& options : {"-DHEADER=<" + header + ">", std::string{}}) {
    cl_program program = rig().build(source, options.c_str());
    cl_kernel kernel = create(clCreateKernel, program, "put");
    const std::uint64_t before = batched_launches();
    for (std::size_t i = 0; i < count; ++i) {
      set_arguments(kernel, buffers_[i]);
      launch(queue_, kernel);
      for (cl_uint word = 0; word < words; ++word) expected_[i][word] = (2 * (word % 8) + 5) / 4;
    }
    EXPECT_EQ(read(buffers_[count - 1]), expected_[count - 1]);
    if (!options.empty()) {
      EXPECT_EQ(batched_launches(), before);
    }
    check(clReleaseKernel(kernel));
    check(clReleaseProgram(program));
  }
}

// NVIDIA's driver takes such a variable with no option.
TEST_F(Scene, AVariableThatAMacroDeclaresKeepsItsValue) {
  cl_program program = rig().build(R"(
    #define COUNTER(name) global uint name
    COUNTER(turn);
    kernel void take(global uint* p) { if (get_global_id(0) == 0) p[0] = turn++; })",
                                   rig().is_nvidia ? "" : "-cl-std=CL2.0");
  cl_kernel kernel = create(clCreateKernel, program, "take");
  // A launch with a profiled event passes through, so it has the program's own variable.
  cl_event* const first = new_event();
  set_arguments(kernel, new_buffer());
  launch(new_queue(CL_QUEUE_PROFILING_ENABLE), kernel, first);
  check(clWaitForEvents(1, first));
  wave();
  for (cl_uint i = 0; i < count; ++i) {
    set_arguments(kernel, buffers_[i]);
    launch(queue_, kernel);
    expected_[i][0] = 1 + i;
  }
  check(clReleaseKernel(kernel));
  check(clReleaseProgram(program));
}

// PoCL has linked the kernel after its first launch, but it could not wait for another linker.
TEST_F(Scene, AProgramMayIgnoreChildProcessesOnceItsKernelHasRun) {
  cl_program program = rig().build("kernel void put(global uint* p) { p[get_global_id(0)] = 7; }");
  cl_kernel kernel = create(clCreateKernel, program, "put");
  wave();
  // A launch with a profiled event passes through, and corun does not prepare its kernel.
  cl_event* const first = new_event();
  set_arguments(kernel, new_buffer());
  launch(new_queue(CL_QUEUE_PROFILING_ENABLE), kernel, first);
  check(clWaitForEvents(1, first));
  check(clFinish(queue_));

  const std::uint64_t batched = batched_launches();
  const auto handler = std::signal(SIGCHLD, SIG_IGN);
  for (cl_mem buffer : buffers_) {
    set_arguments(kernel, buffer);
    launch(queue_, kernel);
  }
  check(clFinish(queue_));
  std::signal(SIGCHLD, handler);
  if (rig().is_pocl) {
    EXPECT_EQ(batched_launches(), batched);
  }
  expected_.fill(Words(words, 7));
  check(clReleaseKernel(kernel));
  check(clReleaseProgram(program));
}

// PoCL aborts if a kernel gets a wider grid while it runs, as a batch does when it has more jobs.
TEST_F(Scene, ContextsBatchOneSourceAtOnce) {
  if (rig().is_oclgrind) GTEST_SKIP() << "skipped: Oclgrind runs one kernel at a time";
  struct Side {
    Rig own;
    cl_program program = own.build(R"(
      kernel void spin(global uint* p, uint steps) {
        uint value = 2;
        for (uint i = 0; i < steps && get_global_id(0) == 0; ++i) value = value * value + 1;
        p[get_global_id(0)] += 1 + (value == 3);
      })");
    cl_kernel kernel = create(clCreateKernel, program, "spin");
    cl_command_queue queue = create(clCreateCommandQueue, own.context, own.device, 0);
    std::vector<cl_mem> buffers;
  };
  std::array<Side, 4> sides;
  Words found(words);
  const auto give = [&](Side& side, std::size_t jobs, cl_uint steps) {
    while (side.buffers.size() < jobs) {
      side.buffers.push_back(
          create(clCreateBuffer, side.own.context, CL_MEM_COPY_HOST_PTR, bytes, found.data()));
    }
    for (std::size_t i = 0; i < jobs; ++i) {
      set_arguments(side.kernel, side.buffers[i], i == 0 ? steps : 1);
      launch(side.queue, side.kernel);
    }
    cl_event end = nullptr;
    check(clEnqueueMarkerWithWaitList(side.queue, 0, nullptr, &end));
    static_cast<void>(status_of(end));  // This has the launches issued.
    check(clFlush(side.queue));
    check(clReleaseEvent(end));
  };
  constexpr cl_uint turns = 10;
  for (cl_uint turn = 0; turn < turns; ++turn) {
    for (std::size_t i = 1; i < sides.size(); ++i) give(sides[i], 8, 10'000'000);
    give(sides[0], 8 + 4 * turn, 1);
    for (const Side& side : sides) check(clFinish(side.queue));
  }
  for (const Side& side : sides) {
    check(clEnqueueReadBuffer(side.queue, side.buffers[0], CL_TRUE, 0, bytes, found.data(), 0,
                              nullptr, nullptr));
    EXPECT_EQ(found, Words(words, turns));
    for (cl_mem buffer : side.buffers) check(clReleaseMemObject(buffer));
    check(clReleaseCommandQueue(side.queue));
    check(clReleaseKernel(side.kernel));
    check(clReleaseProgram(side.program));
  }
}

TEST_F(Scene, TwoContextsTakeTurnsAndRejectEachOthersObjects) {
  if (rig().is_oclgrind) GTEST_SKIP() << "skipped: Oclgrind does not check contexts";
  const Rig other;
  cl_command_queue queue = create(clCreateCommandQueue, other.context, other.device, 0);
  Words found(words);
  cl_mem buffer = create(clCreateBuffer, other.context, CL_MEM_COPY_HOST_PTR, bytes, found.data());
  cl_event* const event = new_event();
  set_arguments(other.scribble, buffer, 1U);
  wave();
  launch(queue, other.scribble, event);
  wave();
  launch(queue, other.scribble);
  check(clEnqueueNDRangeKernel(queue_, other.scribble, 1, nullptr, &words, &group, 0, nullptr,
                               nullptr),
        rig().is_nvidia ? CL_INVALID_KERNEL_ARGS : CL_INVALID_CONTEXT);
  check(clWaitForEvents(1, event));
  check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, found.data(), 0, nullptr, nullptr));
  EXPECT_EQ(found, Words(words, 34));
  for (cl_kernel kernel : {other.absorb, other.scribble, other.reverse})
    check(clReleaseKernel(kernel));
  check(clReleaseProgram(other.program));
  check(clReleaseMemObject(buffer));
  check(clReleaseCommandQueue(queue));
  check(clReleaseContext(other.context));
}

TEST_F(Scene, AKernelFromABinaryPassesThrough) {
  expect_no_batch();
  const auto size = info<std::size_t>(clGetProgramInfo, rig().program, CL_PROGRAM_BINARY_SIZES);
  std::vector<unsigned char> binary(size);
  const unsigned char* start = binary.data();
  check(clGetProgramInfo(rig().program, CL_PROGRAM_BINARIES, sizeof start,
                         static_cast<void*>(&start), nullptr));
  cl_program program =
      create(clCreateProgramWithBinary, rig().context, 1, &rig().device, &size, &start, nullptr);
  check(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr));
  cl_kernel kernel = create(clCreateKernel, program, "absorb");
  for (std::size_t i = 0; i < count; ++i) {
    set_arguments(kernel, buffers_[i], zeros_, 1U);
    launch(queue_, kernel);
    for (cl_uint& expected : expected_[i]) expected = expected * 31 + 1;
  }
  check(clFinish(queue_));
  check(clReleaseKernel(kernel));
  check(clReleaseProgram(program));
}

TEST_F(Scene, SharedVirtualMemoryKeepsItsPlace) {
  if (rig().is_oclgrind) GTEST_SKIP() << "skipped: Oclgrind has no shared virtual memory";
  if (rig().is_nvidia && !is_under_corun()) {
    GTEST_SKIP() << "skipped: NVIDIA's driver refuses a kernel whose argument changes its kind";
  }
  void* const memory = clSVMAlloc(rig().context, CL_MEM_READ_WRITE, bytes, 0);
  if (memory == nullptr) GTEST_SKIP() << "skipped: the device has no shared virtual memory";
  Words found(words);
  check(clEnqueueSVMMemcpy(queue_, CL_TRUE, memory, found.data(), bytes, 0, nullptr, nullptr));
  wave();
  set_arguments(rig().absorb, zeros_, buffers_[0], 0U);
  check(clSetKernelArgSVMPointer(rig().absorb, 0, memory));
  launch(queue_, rig().absorb);
  const Words after_one_wave = expected_[0];
  wave();
  check(clEnqueueSVMMemcpy(queue_, CL_TRUE, found.data(), memory, bytes, 0, nullptr, nullptr));
  EXPECT_EQ(found, after_one_wave);
  clSVMFree(rig().context, memory);
}

TEST_F(Scene, AnImageKeepsItsPlace) {
  if (info<cl_bool>(clGetDeviceInfo, rig().device, CL_DEVICE_IMAGE_SUPPORT) == CL_FALSE) {
    GTEST_SKIP() << "skipped: the device has no images";
  }
  cl_program program = rig().build(R"(
    kernel void fetch(global uint4* out, read_only image2d_t image) {
      if (get_global_id(0) < 8) out[get_global_id(0)] = read_imageui(image, (int2)(get_global_id(0), 0));
    })");
  cl_kernel kernel = create(clCreateKernel, program, "fetch");
  const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT32};
  cl_mem image = create(clCreateImage2D, rig().context, 0, &format, words / 4, 1, 0, nullptr);
  const std::array<std::size_t, 3> origin{};
  const std::array<std::size_t, 3> region{words / 4, 1, 1};
  wave();
  check(clEnqueueCopyBufferToImage(queue_, buffers_[0], image, 0, origin.data(), region.data(), 0,
                                   nullptr, nullptr));
  const Words copied = expected_[0];
  wave();
  set_arguments(kernel, buffers_[1], image);
  launch(queue_, kernel);
  expected_[1] = copied;
  wave();
  check(clFinish(queue_));
  check(clReleaseMemObject(image));
  check(clReleaseKernel(kernel));
  check(clReleaseProgram(program));
}

TEST_F(Scene, AForkedChildLeavesHeldWorkToItsParent) {
  wave();
  const pid_t child = fork();
  if (child == 0) _exit(clRetainKernel(rig().absorb));
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

// Nothing is forced here, so `corun run` has to find by itself that this loop is worth batching.
using UnforcedScene = Scene;

TEST_F(UnforcedScene, AChainPassesThroughWithItsErrors) {
  expect_no_batch();
  for (cl_uint step = 0; step < 50; ++step) {
    set_arguments(rig().absorb, buffers_[step % 2], zeros_, step);
    launch(queue_, rig().absorb);
    for (cl_uint& word : expected_[step % 2]) word = word * 31 + step;
    check(clEnqueueNDRangeKernel(queue_, rig().absorb, 0, nullptr, &words, &group, 0, nullptr,
                                 nullptr),
          CL_INVALID_WORK_DIMENSION);
  }
}

TEST_F(UnforcedScene, ALongLoopComesToBeBatched) {
  constexpr int waves_in_a_step = 32;
  EXPECT_TRUE(comes_true([&] {
    for (int i = 0; i < waves_in_a_step; ++i) wave();
    check(clFinish(queue_));
    return batched_launches() > 0 || !is_under_corun();
  }));
}

using OneThreadScene = Scene;

// The driver's only thread runs the callbacks, and also the markers that time the library's trials.
TEST_F(OneThreadScene, ADestructorCallbackMayCallOpenCl) {
  constexpr int launches_in_a_step = 64;
  const auto call_opencl = [](cl_mem /*buffer*/, void* /*data*/) {
    check(clRetainContext(rig().context));
    check(clReleaseContext(rig().context));
  };
  cl_command_queue other = new_queue();
  int rounds_left = 16;  // These come after the first batch.
  EXPECT_TRUE(comes_true([&] {
    constexpr int steps_between_waits = 16;
    for (int i = 0; i < steps_between_waits * launches_in_a_step; ++i) {
      Words values(words);
      cl_mem buffer =
          create(clCreateBuffer, rig().context, CL_MEM_COPY_HOST_PTR, bytes, values.data());
      check(clSetMemObjectDestructorCallback(buffer, call_opencl, nullptr));
      set_arguments(rig().absorb, buffer, zeros_, 1U);
      launch(queue_, rig().absorb);
      check(clReleaseMemObject(buffer));
      if (i % (3 * launches_in_a_step) == launches_in_a_step - 1) {
        check(clEnqueueReadBuffer(other, zeros_, CL_TRUE, 0, bytes, values.data(), 0, nullptr,
                                  nullptr));
      }
    }
    check(clFinish(queue_));
    return !is_under_corun() || (batched_launches() > 0 && --rounds_left == 0);
  }));
}

}  // namespace
}  // namespace corun::test
