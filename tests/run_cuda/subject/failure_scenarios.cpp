// Scenarios about calls that fail and kernels that fault.

#include <atomic>

#include "run_cuda/subject/scenario.hpp"

namespace corun::subject {
namespace {

void invalid_calls() {
  allow_misuse("cuLaunchKernel,cuMemsetD32Async,cuMemcpyDtoDAsync");
  Workload work;
  CUstream stream = work.streams[0];
  Slice words = work.slice(0);
  unsigned count = words.count();
  void* arguments[] = {&words.address, &count, &count};
  const auto launch = [&](unsigned x, unsigned y, unsigned threads, unsigned shared_bytes) {
    return cuLaunchKernel.unchecked(kernels().function("advance"), x, y, 1, threads, 1, 1,
                                    shared_bytes, stream, arguments, nullptr);
  };
  const auto expect_invalid = [&](const char* what, const std::function<CUresult()>& call) {
    work.launch();
    expect(call() == CUDA_ERROR_INVALID_VALUE, std::string{what} + " is an invalid value");
  };
  expect_invalid("an empty grid", [&] { return launch(0, 1, 8, 0); });
  expect_invalid("a grid of 65536 rows", [&] { return launch(1, 65536, 8, 0); });
  expect_invalid("a grid of 2^31 columns", [&] { return launch(1U << 31, 1, 8, 0); });
  expect_invalid("a block of 2048 threads", [&] { return launch(1, 1, 2048, 0); });
  expect_invalid("64 KiB of shared memory", [&] { return launch(2, 1, 8, 64 << 10); });
  expect_invalid("a launch without arguments", [&] {
    return cuLaunchKernel.unchecked(kernels().function("advance"), 2, 1, 1, 8, 1, 1, 0, stream,
                                    nullptr, nullptr);
  });
  expect_invalid("a misaligned memset",
                 [&] { return cuMemsetD32Async.unchecked(words.address + 1, 0, 1, stream); });
  expect_invalid("a memset past the end",
                 [&] { return cuMemsetD32Async.unchecked(words.address, 0, 1 << 28, stream); });
  expect_invalid("a copy to address 0",
                 [&] { return cuMemcpyDtoDAsync.unchecked(0, words.address, 4, stream); });
  work.launch();
  work.finish();
}

void shared_memory_limit_changes() {
  allow_misuse("cuLaunchKernel");
  const Launcher own{Launcher::Form::module};
  Workload work{Buffer::Kind::device, CU_STREAM_NON_BLOCKING, own};
  const auto launch = [&](unsigned i) {
    Slice words = work.slice(i % Workload::stream_count);
    unsigned count = words.count();
    void* arguments[] = {&words.address, &count, &i};
    const CUresult status =
        cuLaunchKernel.unchecked(own.function("advance"), 2, 1, 1, 8, 1, 1, 64 << 10,
                                 work.streams[i % Workload::stream_count], arguments, nullptr);
    if (status == CUDA_SUCCESS) expect_advance(words, i);
    return status;
  };
  work.launch();
  for (const int limit : {64 << 10, 1 << 10, 64 << 10}) {
    cuFuncSetAttribute(own.function("advance"), CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                       limit);
    for (unsigned i = 0; i < 12; ++i) {
      expect((launch(i) == CUDA_SUCCESS) == (limit == 64 << 10), "a launch obeys the limit");
    }
  }
  work.finish();
  own.unload();
}

void fault() {
  Workload work;
  work.launch();
  work.check();
  work.launch();
  kernels().launch("advance", work.streams[2], {2, 8}, CUdeviceptr{0x100}, 13U, 0U);
  expect(cuStreamSynchronize.unchecked(work.streams[2]) == CUDA_ERROR_ILLEGAL_ADDRESS,
         "the wait for the stream reports the fault");
  for (unsigned i = 0; i < 12; ++i) {
    Slice words = work.slice(0);
    void* arguments[] = {&words.address, &i, &i};
    expect(
        cuLaunchKernel.unchecked(kernels().function("advance"), 2, 1, 1, 8, 1, 1, 0,
                                 work.streams[0], arguments, nullptr) == CUDA_ERROR_ILLEGAL_ADDRESS,
        "each later launch reports the fault");
  }
  expect(cuCtxSynchronize.unchecked() == CUDA_ERROR_ILLEGAL_ADDRESS, "the fault stays");
}

void fault_is_seen_by_a_query() {
  Workload work;
  work.launch();
  work.check();
  work.launch();
  kernels().launch("advance", work.streams[2], {2, 8}, CUdeviceptr{0x100}, 13U, 0U);
  CUresult status = CUDA_SUCCESS;
  poll("the stream's work ends", [&] {
    status = cuStreamQuery.unchecked(work.streams[2]);
    return status != CUDA_ERROR_NOT_READY;
  });
  expect(status == CUDA_ERROR_ILLEGAL_ADDRESS, "the query reports the fault");

  cuDevicePrimaryCtxReset(0);
  CUcontext context = nullptr;
  // NVIDIA's driver may keep a fault until the process ends, as its manual warns.
  status = cuDevicePrimaryCtxRetain.unchecked(&context, 0);
  if (status == CUDA_ERROR_ILLEGAL_ADDRESS) return;
  expect(status == CUDA_SUCCESS, "the device starts again after a reset");
  cuCtxSetCurrent(context);
  const Launcher module{Launcher::Form::module};
  Workload afterwards{Buffer::Kind::device, CU_STREAM_DEFAULT, module};
  afterwards.launch();
  afterwards.finish();
}

void stream_destroyed_after_an_error() {
  allow_misuse("cuMemsetD32Async");
  Workload work;
  const Buffer words{12};
  for (unsigned pass = 0; pass < 3; ++pass) {
    CUstream blocking = new_stream(CU_STREAM_DEFAULT);
    work.launch();
    cuCtxSynchronize();
    fill(blocking, words, pass);
    expect(cuMemsetD32Async.unchecked(1, 0, 1, blocking) != CUDA_SUCCESS, "a bad memset fails");
    cuStreamDestroy(blocking);
    kernels().advance(work.streams[0], work.slice(0), pass);
    for (unsigned i = 0; i < words.count(); ++i) kernels().advance(nullptr, words.part(i, 1), i);
    words.check(nullptr);
  }
  work.finish();
  words.free();
}

/// Assign the name of a driver function to the result, and that function lacks memory.
std::atomic<const char*>& function_without_memory() {
  static std::atomic<const char*> failing = "";
  watch_calls([](std::string_view function) {
    return function == failing.load() ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
  });
  return failing;
}

CUcontext new_context() {
  CUcontext context = nullptr;
  look_up<CUresult(CUcontext*, unsigned, CUdevice)>("cuCtxCreate", 3020)(&context, 0, 0);
  return context;
}

// The program has all that it needs before the driver runs out, so it must not notice.
void driver_runs_out_of_memory() {
  std::atomic<const char*>& failing = function_without_memory();
  for (const char* function : {"cuMemAlloc", "cuMemHostAlloc", "cuStreamCreate", "cuEventCreate",
                               "cuModuleLoadData", "cuGraphInstantiate", ""}) {
    for (const bool is_warm : {false, true}) {
      CUcontext context = new_context();
      const Launcher module{Launcher::Form::module};
      Workload work{Buffer::Kind::device, CU_STREAM_DEFAULT, module};
      if (is_warm) work.launch();
      work.check();
      failing = function;
      for (unsigned pass = 0; pass < 2; ++pass) {
        work.launch();
        for (unsigned i = 0; i < Workload::stream_count; ++i) {
          fill(work.streams[i], work.slice(i).part(pass, 2), i);
        }
        work.launch();
        work.check();
        for (unsigned i = 0; i < 12; ++i) module.advance(work.streams[0], work.slice(0), i);
        work.check();
      }
      failing = "";
      cuCtxDestroy(context);
    }
  }
}

// The first context ends after batches with memsets. The second begins with a memset.
void next_context_has_no_events() {
  std::atomic<const char*>& failing = function_without_memory();
  for (const char* function : {"", "cuEventCreate"}) {
    failing = function;
    CUcontext context = new_context();
    CUdeviceptr word = 0;
    cuMemAlloc(&word, sizeof(unsigned));
    cuMemsetD32Async(word, 0, 1, nullptr);
    cuMemFree(word);
    const Launcher module{Launcher::Form::module};
    Workload work{Buffer::Kind::device, CU_STREAM_DEFAULT, module};
    for (unsigned pass = 0; pass < 2; ++pass) {
      work.launch();
      fill(work.streams[0], work.slice(0), pass);
      work.check();
    }
    cuCtxDestroy(context);
  }
}

// The eighth large copy is the first that earns staging slots, each of which needs an event.
void upload_whose_slots_have_no_events() {
  std::atomic<const char*>& failing = function_without_memory();
  const Buffer large{std::size_t{4} << 18};
  CUstream stream = new_stream();
  kernels().advance(stream, large.part(0, 8), 0);
  for (unsigned pass = 0; pass < 6; ++pass) upload(stream, large, pass);
  // A stream whose work may have waited is asked whether it is idle before memory is pinned.
  CUevent event = new_event();
  cuStreamWaitEvent(stream, event, 0);
  cuStreamSynchronize(stream);
  failing = "cuEventCreate";
  upload(stream, large, 7);
  failing = "";
  for (unsigned i = 0; i < 12; ++i) kernels().advance(stream, large.part(8UL * i, 8), i);
  large.check(stream);
  cuEventDestroy(event);
  cuStreamDestroy(stream);
  large.free();
}

}  // namespace

std::vector<Scenario> failure_scenarios() {
  using enum Scenario::Shows;
  using enum Scenario::Process;
  return {{"invalid_calls", invalid_calls, batches},
          {"shared_memory_limit_changes", shared_memory_limit_changes, holding},
          {"stream_destroyed_after_an_error", stream_destroyed_after_an_error, batches},
          {"fault", fault, batches, alone},
          {"fault_is_seen_by_a_query", fault_is_seen_by_a_query, batches, alone},
          {"driver_runs_out_of_memory", driver_runs_out_of_memory, batches, alone},
          {"next_context_has_no_events", next_context_has_no_events, batches, alone},
          {"upload_whose_slots_have_no_events", upload_whose_slots_have_no_events, batches, alone}};
}

}  // namespace corun::subject
