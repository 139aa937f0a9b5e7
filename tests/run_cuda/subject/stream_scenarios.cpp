// Scenarios about the order that streams, events and graphs give to work.

#include <algorithm>
#include <mutex>
#include <utility>

#include "run_cuda/subject/scenario.hpp"

namespace corun::subject {
namespace {

void events_order_streams() {
  Workload work;
  CUevent event = new_event();
  for (unsigned pass = 0; pass < 4; ++pass) {
    work.launch();
    // One event is recorded again while earlier waits for it are pending.
    for (unsigned i = 1; i < Workload::stream_count; ++i) {
      cuEventRecord(event, work.streams[i - 1]);
      cuStreamWaitEvent(work.streams[i], event, 0);
      kernels().blend(work.streams[i], work.slice(i), work.slice(i), work.slice(i - 1));
      order(work.streams[i], work.streams[i - 1]);
    }
  }
  cuEventDestroy(event);
  work.finish();
}

void events_bracket_their_work() {
  Workload work;
  const Buffer seen{Workload::slice_words, Buffer::Kind::mapped};
  CUevent start = new_event(CU_EVENT_DEFAULT);
  CUevent end = new_event(CU_EVENT_DEFAULT);
  for (unsigned i = 0; i < Workload::stream_count; ++i) {
    cuEventRecord(start, work.streams[i]);
    work.launch();
    copy(work.streams[i], seen, work.slice(i));
    cuEventRecord(end, work.streams[i]);
    work.launch();
    cuEventSynchronize(end);
    seen.compare(seen.on_host());
    float milliseconds = 0;
    cuEventElapsedTime(&milliseconds, start, end);
    expect(milliseconds > 0, "time passes between the events");
  }
  cuEventDestroy(start);
  cuEventDestroy(end);
  work.finish();
  seen.free();
}

void events_time_their_work() {
  if (on_stand_in()) throw Skipped{"the stand-in measures no time"};
  const Buffer words{8};
  const std::vector events{new_event(CU_EVENT_DEFAULT), new_event(CU_EVENT_DEFAULT),
                           new_event(CU_EVENT_DEFAULT)};
  for (unsigned pass = 0; pass < 3; ++pass) {
    for (unsigned part = 0; part < 2; ++part) {
      cuEventRecord(events[part], nullptr);
      for (unsigned i = 0; i < 8; ++i) {
        kernels().advance_slowly(nullptr, words.part(i, 1), part == 0 ? 1 : 2'000'000);
      }
    }
    cuEventRecord(events[2], nullptr);
    words.check(nullptr);
  }
  float quick = 0;
  float slow = 0;
  cuEventElapsedTime(&quick, events[0], events[1]);
  cuEventElapsedTime(&slow, events[1], events[2]);
  expect(slow > 2 && slow > quick, "the slow kernels lie between their own events");
  for (CUevent event : events) cuEventDestroy(event);
  words.free();
}

void legacy_stream_orders_blocking_streams() {
  Workload work{Buffer::Kind::device, CU_STREAM_DEFAULT};
  const Buffer pointer{2};
  cuMemcpyHtoD(pointer.address, &work.buffer.address, sizeof(CUdeviceptr));
  for (unsigned pass = 0; pass < 3; ++pass) {
    work.launch();
    kernels().advance(nullptr, work.buffer, pass);
    work.launch();
    kernels().advance_indirectly(CU_STREAM_LEGACY, work.buffer, pointer.address);
    work.launch();
    cuMemsetD32(work.slice(pass).address, pass, 1);
    work.slice(pass).expected[0] = pass;
    work.launch();
    // Even a command that touches nothing of theirs orders the other streams.
    kernels().store(nullptr, Slice{pointer.address, pointer.expected}.part(0, 1),
                    static_cast<unsigned>(work.buffer.address));
    kernels().advance(work.streams[0], work.buffer, pass);
    work.buffer.check(nullptr);
  }
  work.finish();
  pointer.free();
}

void per_thread_default_streams() {
  constexpr auto flags = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
  const auto launch = look_up<decltype(::cuLaunchKernel)>("cuLaunchKernel", oldest_version, flags);
  const auto download = look_up<decltype(::cuMemcpyDtoH)>("cuMemcpyDtoH", oldest_version, flags);
  on_threads(2, [&](unsigned /*thread*/) {
    Workload work;
    Buffer words{8};
    for (unsigned i = 0; i < 8; ++i) {
      work.launch();
      kernels().advance(nullptr, words, i);
      unsigned count = words.count();
      void* arguments[] = {&words.address, &count, &i};
      launch(kernels().function("advance"), 1, 1, 1, 8, 1, 1, 0, nullptr, arguments, nullptr);
      expect_advance(words, i);
      kernels().advance(CU_STREAM_PER_THREAD, words, i);
      kernels().advance(nullptr, words, i);
    }
    std::vector<unsigned> result(words.count());
    download(result.data(), words.address, words.bytes());
    words.compare(result.data());
    work.finish();
    words.free();
  });
}

void priorities() {
  int least = 0;
  int greatest = 0;
  cuCtxGetStreamPriorityRange(&least, &greatest);
  Workload work;
  for (unsigned i = 0; i < Workload::stream_count; i += 3) {
    cuStreamDestroy(work.streams[i]);
    cuStreamCreateWithPriority(&work.streams[i], CU_STREAM_NON_BLOCKING, greatest);
  }
  work.launch();
  work.launch();
  for (unsigned i = 0; i < Workload::stream_count; ++i) {
    int priority = 1;
    cuStreamGetPriority(work.streams[i], &priority);
    expect(priority == (i % 3 == 0 ? greatest : 0), "a stream has the priority that was asked for");
  }
  work.finish();
}

void stream_for_each_item() {
  const Buffer words{256};
  for (unsigned i = 0; i < 64; ++i) {
    const unsigned wanted = i % 16 < 12 ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING;
    CUstream stream = new_stream(wanted);
    if (i % 16 == 0 || i % 16 == 12) {
      unsigned flags = 2;
      cuStreamGetFlags(stream, &flags);
      expect(flags == wanted, "a stream has the flags that were asked for");
    }
    kernels().advance(stream, words.part(4UL * i, 4), i);
    cuStreamDestroy(stream);
  }
  CUstream fresh = new_stream();
  expect(cuStreamQuery.unchecked(fresh) == CUDA_SUCCESS, "a new stream is idle");
  cuStreamDestroy(fresh);
  cuCtxSynchronize();
  words.check(nullptr);
  words.free();
}

void destroyed_stream_still_precedes_the_legacy_stream() {
  Workload work{Buffer::Kind::device, CU_STREAM_DEFAULT};
  for (unsigned pass = 0; pass < 3; ++pass) {
    work.launch();
    for (CUstream& stream : work.streams) {
      cuStreamDestroy(stream);
      stream = new_stream(CU_STREAM_DEFAULT);
    }
    kernels().advance(nullptr, work.buffer, pass);
  }
  work.finish();
}

void own_capture() {
  Workload work;
  Workload beside;
  CUstream origin = work.streams[0];
  work.launch();
  const std::vector<unsigned> before(work.buffer.expected.begin(), work.buffer.expected.end());
  const auto captured_work = [&] {
    for (unsigned i = 1; i < Workload::stream_count; ++i) order(origin, work.streams[i]);
    for (unsigned i = 0; i < 2 * Workload::stream_count; ++i) {
      kernels().advance(work.streams[i / 2], work.slice(i / 2), i);
    }
    for (unsigned i = 1; i < Workload::stream_count; ++i) order(work.streams[i], origin);
  };
  for (unsigned i = 1; i < Workload::stream_count; ++i) order(work.streams[i], origin);
  cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_GLOBAL);
  beside.launch();
  captured_work();
  beside.launch();
  CUgraph graph = nullptr;
  cuStreamEndCapture(origin, &graph);
  std::ranges::copy(before, work.buffer.expected.begin());
  work.check();

  CUgraphExec instance = nullptr;
  cuGraphInstantiate(&instance, graph, 0);
  for (unsigned pass = 0; pass < 2; ++pass) {
    work.launch();
    for (unsigned i = 1; i < Workload::stream_count; ++i) order(work.streams[i], origin);
    cuGraphLaunch(instance, origin);
    for (unsigned i = 0; i < 2 * Workload::stream_count; ++i) expect_advance(work.slice(i / 2), i);
    for (unsigned i = 1; i < Workload::stream_count; ++i) order(origin, work.streams[i]);
  }
  work.finish();
  beside.finish();
  cuGraphExecDestroy(instance);
  cuGraphDestroy(graph);
}

// NVIDIA's driver refuses queries during a capture, which is not a failure of any work.
void a_query_during_a_capture() {
  Workload work;
  CUstream capturing = new_stream();
  for (unsigned pass = 0; pass < 3; ++pass) {
    work.launch();
    cuCtxSynchronize();
  }
  cuStreamBeginCapture(capturing, CU_STREAM_CAPTURE_MODE_GLOBAL);
  if (on_stand_in()) {
    watch_calls([](std::string_view function) {
      return function.ends_with("Query") ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS;
    });
  }
  expect(cuStreamQuery.unchecked(work.streams[0]) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
         "the query is refused");
  if (on_stand_in()) watch_calls(nullptr);
  CUgraph graph = nullptr;
  if (cuStreamEndCapture.unchecked(capturing, &graph) == CUDA_SUCCESS) cuGraphDestroy(graph);
  cuCtxSynchronize();
  cuStreamDestroy(capturing);
  work.finish();
}

void threads_share_a_stream() {
  CUstream stream = new_stream();
  const Buffer shared{8};
  const Buffer own{24};
  std::mutex mutex;
  on_threads(3, [&](unsigned thread) {
    for (unsigned i = 0; i < 40; ++i) {
      kernels().advance(stream, own.part(8UL * thread, 8), i);
      if (i % 16 == 15) own.part(8UL * thread, 8).check(stream);
      const std::scoped_lock lock{mutex};
      kernels().advance(stream, shared, thread);
    }
  });
  shared.check(stream);
  own.check(stream);
  cuStreamDestroy(stream);
  shared.free();
  own.free();
}

// One thread's memset is still on its way into the driver while another thread uses the stream.
// They may come in either order, but not at once.
void threads_race_for_a_stream() {
  static std::function<void()> meanwhile;
  watch_calls([](std::string_view function) {
    if (function == "cuMemsetD32Async" && meanwhile) std::exchange(meanwhile, nullptr)();
    return CUDA_SUCCESS;
  });
  CUstream stream = new_stream();
  CUevent event = new_event();
  CUstream other = new_stream();
  const Buffer words{12};
  const auto advance_each = [&] {
    for (unsigned i = 0; i < words.count(); ++i) kernels().advance(stream, words.part(i, 1), i);
  };
  for (unsigned pass = 0; pass < 3; ++pass) {
    advance_each();
    words.check(stream);
    meanwhile = [&] {
      on_threads(1, [&](unsigned /*thread*/) {
        advance_each();
        cuEventRecord(event, other);
      });
    };
    fill(stream, words.part(0, 6), pass);
    expect(!meanwhile, "the other thread has run");
    words.check(stream);
  }
}

void idle_stream_stays_idle() {
  Workload work;
  CUstream idle = new_stream();
  const Buffer word{1};
  for (unsigned pass = 0; pass < 3; ++pass) {
    kernels().advance(idle, word, pass);
    cuStreamSynchronize(idle);
    work.launch();
    expect(cuStreamQuery.unchecked(idle) == CUDA_SUCCESS, "a stream without new work is idle");
  }
  cuStreamDestroy(idle);
  work.finish();
  word.free();
}

void another_thread_waits() {
  Workload work;
  const Buffer seen{Workload::slice_words, Buffer::Kind::mapped};
  for (unsigned i = 0; i < 3; ++i) {
    on_threads(1, [&](unsigned /*thread*/) {
      work.launch();
      copy(work.streams[i], seen, work.slice(i));
    });
    // A wait for a stream needs no current context.
    on_threads(1, [&](unsigned /*thread*/) {
      cuCtxSetCurrent(nullptr);
      cuStreamSynchronize(work.streams[i]);
      CUcontext current = nullptr;
      cuCtxGetCurrent(&current);
      expect(current == nullptr, "the thread still has no context");
    });
    seen.compare(seen.on_host());
  }
  work.finish();
  seen.free();
}

}  // namespace

std::vector<Scenario> stream_scenarios() {
  using enum Scenario::Shows;
  return {
      {"events_order_streams", events_order_streams, batches},
      {"events_bracket_their_work", events_bracket_their_work, batches},
      {"events_time_their_work", events_time_their_work, holding},
      {"legacy_stream_orders_blocking_streams", legacy_stream_orders_blocking_streams, holding},
      {"per_thread_default_streams", per_thread_default_streams, holding},
      {"priorities", priorities, holding},
      {"stream_for_each_item", stream_for_each_item, pooling},
      {"destroyed_stream_still_precedes_the_legacy_stream",
       destroyed_stream_still_precedes_the_legacy_stream, holding},
      {"own_capture", own_capture, batches},
      {"a_query_during_a_capture", a_query_during_a_capture, batches},
      {"threads_share_a_stream", threads_share_a_stream, holding},
      {"threads_race_for_a_stream", threads_race_for_a_stream, batches, Scenario::Process::alone},
      {"idle_stream_stays_idle", idle_stream_stays_idle, batches},
      {"another_thread_waits", another_thread_waits, batches}};
}

}  // namespace corun::subject
