// Scenarios in which the host or a kernel waits for something without a blocking call.

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <random>

#include "run_cuda/subject/scenario.hpp"

namespace corun::subject {
namespace {

unsigned load(const Slice& word) { return std::atomic_ref{*word.on_host()}.load(); }

/// It must come before the process's first command.
void let_kernels_overlap() {
  setenv(cuda_stand_in::concurrent_variable, "1", 1);
  // The stand-in does not know that a flag orders two kernels.
  allow_misuse(cuda_stand_in::race_name);
}

/// Writes the data slowly, and then sets the flag, on one stream.
void write_then_flag(CUstream stream, const Slice& data, const Slice& flag, unsigned value) {
  for (unsigned i = 0; i < data.count(); ++i)
    kernels().advance_slowly(stream, data.part(i, 1), 2000);
  kernels().store(stream, flag, value);
}

void host_polls(Buffer::Kind kind) {
  Workload work;
  const Buffer data{6, kind};
  const Buffer flag{1, kind};
  for (unsigned pass = 1; pass <= 2; ++pass) {
    work.launch();
    write_then_flag(work.streams[0], data, flag, pass);
    poll("the flag is set", [&] { return load(flag) == pass; });
    data.compare(data.on_host());
  }
  work.finish();
  data.free();
  flag.free();
}

void host_polls_mapped_memory() { host_polls(Buffer::Kind::mapped); }
void host_polls_managed_memory() { host_polls(Buffer::Kind::managed); }

// The data is in device memory, and the host fetches it on another stream once it sees the flag.
void host_polls_a_flag_for_device_data() {
  allow_misuse(cuda_stand_in::race_name);
  Workload work;
  const Buffer data{6};
  const Buffer flag{1, Buffer::Kind::mapped};
  CUstream reader = new_stream();
  for (unsigned pass = 1; pass <= 2; ++pass) {
    work.launch();
    write_then_flag(work.streams[0], data, flag, pass);
    poll("the flag is set", [&] { return load(flag) == pass; });
    data.check(reader);
  }
  cuStreamDestroy(reader);
  work.finish();
  data.free();
  flag.free();
}

void query_loops() {
  Workload work;
  const Buffer seen{Workload::slice_words, Buffer::Kind::mapped};
  CUevent event = new_event();
  for (unsigned i = 0; i < Workload::stream_count; ++i) {
    work.launch();
    copy(work.streams[i], seen, work.slice(i));
    if (i % 2 == 1) cuEventRecord(event, work.streams[i]);
    poll("the work ends", [&] {
      const CUresult status =
          i % 2 == 1 ? cuEventQuery.unchecked(event) : cuStreamQuery.unchecked(work.streams[i]);
      expect(status == CUDA_SUCCESS || status == CUDA_ERROR_NOT_READY, "a query gives no error");
      return status == CUDA_SUCCESS;
    });
    seen.compare(seen.on_host());
  }
  cuEventDestroy(event);
  work.finish();
  seen.free();
}

// Each loop leaves its stream prepared for launches that take no lock. The last launch of a pass
// still has to follow the burst, which may have run elsewhere.
void waits_after_every_launch() {
  Workload work;
  CUstream idle = new_stream();
  for (unsigned pass = 0; pass < 8; ++pass) {
    CUstream stream = work.streams[pass % 2];
    const Slice word = work.slice(pass % 2).part(0, 1);
    for (unsigned turn = 0; turn < 100; ++turn) {
      kernels().advance_slowly(stream, word, turn);
      cuStreamSynchronize(stream);
    }
    for (unsigned i = 0; i < 4; ++i) work.launch();
    cuStreamSynchronize(idle);
    kernels().advance_slowly(stream, word, 3);
    work.check();
  }
  cuStreamDestroy(idle);
  work.finish();
}

void waits_after_every_launch_and_then_after_pairs() {
  Workload work;
  CUstream stream = work.streams[0];
  for (unsigned turn = 0; turn < 40; ++turn) {
    kernels().store(stream, work.slice(0).part(0, 1), turn);
    cuStreamSynchronize(stream);
  }
  for (unsigned turn = 0; turn < 200; ++turn) {
    for (unsigned i = 0; i < 2; ++i) kernels().advance(stream, work.slice(0).part(i, 1), turn);
    cuStreamSynchronize(stream);
  }
  work.launch();
  work.finish();
}

void host_functions() {
  Workload work;
  Buffer mailbox{Workload::slice_words, Buffer::Kind::mapped};
  for (unsigned pass = 0; pass < 4; ++pass) {
    work.launch();
    copy(work.streams[0], mailbox, work.slice(0));
    const CUhostFn advance_on_host = [](void* words) {
      expect_advance({0, {static_cast<unsigned*>(words), Workload::slice_words}}, 7);
    };
    cuLaunchHostFunc(work.streams[0], advance_on_host, mailbox.on_host());
    expect_advance(mailbox, 7);
    kernels().blend(work.streams[0], work.slice(0), work.slice(0), mailbox);
  }
  work.finish();
  mailbox.free();
}

/// The first stream is blocked until `release`, which comes only after the others have finished.
void others_pass(Workload& work, const std::function<void()>& block,
                 const std::function<void()>& release) {
  work.launch();
  work.check();
  block();
  work.launch();
  try {
    for (unsigned i = 1; i < Workload::stream_count; ++i) {
      poll("a stream finishes beside a blocked one",
           [&] { return cuStreamQuery.unchecked(work.streams[i]) == CUDA_SUCCESS; });
    }
  } catch (...) {
    release();
    throw;
  }
  release();
}

void streams_pass_a_blocked_host_function() {
  Workload work;
  std::atomic<bool> released = false;
  const CUhostFn wait = [](void* flag) { static_cast<std::atomic<bool>*>(flag)->wait(false); };
  others_pass(
      work, [&] { cuLaunchHostFunc(work.streams[0], wait, &released); },
      [&] {
        released = true;
        released.notify_all();
        cuCtxSynchronize();
      });
  work.launch();
  work.finish();
}

// A collective of NCCL waits like this, for a peer that may first need this process's other work.
void streams_pass_a_waiting_kernel() {
  let_kernels_overlap();
  Workload work;
  const Buffer flag{1, Buffer::Kind::mapped};
  for (unsigned pass = 1; pass <= 3; ++pass) {
    CUstream waiter = work.streams[0];
    others_pass(
        work, [&] { kernels().launch("await", waiter, {}, flag.address, pass); },
        [&] { std::atomic_ref{*flag.on_host()} = pass; });
  }
  for (unsigned pass = 4; pass <= 5; ++pass) {
    // Here the stream is blocked through an event.
    CUstream waiter = new_stream();
    others_pass(
        work,
        [&] {
          kernels().launch("await", waiter, {}, flag.address, pass);
          order(waiter, work.streams[0]);
          cuStreamDestroy(waiter);
        },
        [&] { std::atomic_ref{*flag.on_host()} = pass; });
  }
  work.finish();
  flag.free();
}

// None of these calls waits for running kernels.
void calls_beside_a_waiting_kernel() {
  let_kernels_overlap();
  Workload work;
  const Buffer flag{1, Buffer::Kind::mapped};
  // By the end of these, nothing but its table of kernels keeps the first batched form loaded.
  for (unsigned i = 0; i < 8; ++i) kernels().store(work.streams[0], work.slice(0).part(i, 1), i);
  for (unsigned pass = 0; pass < 4; ++pass) {
    work.check();
    work.launch();
  }
  work.check();
  CUstream waiter = new_stream();
  kernels().launch("await", waiter, {}, flag.address, 0U);
  std::atomic<bool> is_in_time = true;
  std::jthread watchdog{[&](const std::stop_token& done) {
    try {
      poll("the calls return", [&] { return done.stop_requested(); });
    } catch (const std::runtime_error&) {
      is_in_time = false;
    }
    std::atomic_ref{*flag.on_host()} = 0;
  }};
  work.launch();
  CUcontext context = nullptr;
  cuDevicePrimaryCtxRetain(&context, 0);
  cuDevicePrimaryCtxRelease(0);
  work.launch();
  cuStreamDestroy(new_stream());
  work.launch();
  // This makes corun forget its kernels and its graphs, even if the driver refuses it.
  allow_misuse("cuFuncSetAttribute");
  cuFuncSetAttribute.unchecked(kernels().function("advance"),
                               CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, 0);
  work.launch();
  work.check();
  watchdog.request_stop();
  watchdog.join();
  expect(is_in_time, "no call waits for the kernel");
  cuStreamSynchronize(waiter);
}

// NVIDIA's driver waits for running work in one of every few dozen builds of a graph. The stand-in
// never does, so there any build counts as a wait.
void chains_behind_waiting_work() {
  static std::atomic<bool> is_blocked = false;
  static std::atomic<bool> has_waited = false;
  let_kernels_overlap();
  if (on_stand_in()) {
    watch_calls([](std::string_view function) {
      if (is_blocked && function == "cuGraphInstantiate") has_waited = true;
      return CUDA_SUCCESS;
    });
  }
  const Buffer word{1};
  const Buffer flag{1, Buffer::Kind::mapped};
  CUstream stream = new_stream();
  CUevent end = new_event();
  const auto chain = [&](unsigned seed, unsigned length) {
    std::mt19937 random{seed};
    for (unsigned i = 0; i < length; ++i) {
      random() % 2 == 0 ? kernels().advance(stream, word, i)
                        : kernels().blend(stream, word, word, word);
    }
    cuEventRecord(end, stream);
  };
  const auto release = [&] {
    is_blocked = false;
    std::atomic_ref{*flag.on_host()} = 1;
  };
  release();
  kernels().launch("await", stream, {}, flag.address, 1U);
  chain(0, 8);
  word.check(stream);

  // Each chain comes three times. The second has no kernel to wait for, so its graphs are built
  // then.
  for (unsigned pass = 0; pass < (on_stand_in() ? 3U : 30U) && !has_waited; ++pass) {
    const std::jthread watchdog{[&](const std::stop_token& done) {
      try {
        poll("the calls return", [&] { return done.stop_requested(); });
      } catch (const std::runtime_error&) {
        has_waited = true;
      }
      release();
    }};
    if (pass % 3 != 1) {
      std::atomic_ref{*flag.on_host()} = 0;
      kernels().launch("await", stream, {}, flag.address, 1U);
      cuEventRecord(end, stream);
      is_blocked = true;
    }
    chain(pass / 3, 250);
    release();
    word.check(stream);
  }
  expect(!has_waited, "no call waits for the kernel");
  cuEventDestroy(end);
  cuStreamDestroy(stream);
  word.free();
  flag.free();
}

void kernels_wait_for_each_other() {
  let_kernels_overlap();
  Workload work;
  const Buffer arrivals{1};
  fill(nullptr, arrivals, 0);
  // A kernel's first launch may load its code, which waits for running kernels.
  kernels().launch("meet", nullptr, {}, arrivals.address, 1U);
  cuCtxSynchronize();
  for (unsigned pass = 1; pass <= 3; ++pass) {
    work.launch();
    for (unsigned i = 0; i < 2; ++i) {
      kernels().launch("meet", work.streams[i], {}, arrivals.address, 2 * pass + 1);
      for (unsigned step = 0; step < 8; ++step)
        kernels().advance(work.streams[i], work.slice(i), pass);
    }
    work.launch();
    cuCtxSynchronize();
  }
  arrivals.expected[0] = 7;
  arrivals.check(nullptr);
  work.finish();
  arrivals.free();
}

void kernel_watches_another_stream() {
  let_kernels_overlap();
  Workload work;
  const Buffer data{6};
  const Buffer flag{1};
  const Buffer seen{6};
  CUstream watcher = new_stream();
  work.launch();
  for (unsigned pass = 1; pass <= 5; ++pass) {
    // The first pass loads the kernels' code. In later ones the watcher may come first.
    const auto watch = [&] {
      kernels().launch("await_and_copy", watcher, {}, flag.address, pass, seen.address,
                       data.address, data.count());
    };
    if (pass % 2 == 0) watch();
    write_then_flag(work.streams[0], data, flag, pass);
    if (pass % 2 == 1) watch();
    cuCtxSynchronize();
    std::ranges::copy(data.expected, seen.expected.begin());
    seen.check(watcher);
  }
  cuStreamDestroy(watcher);
  work.finish();
  for (const Buffer* buffer : {&data, &flag, &seen}) buffer->free();
}

}  // namespace

std::vector<Scenario> waiting_scenarios() {
  using enum Scenario::Shows;
  using enum Scenario::Process;
  return {{"host_polls_mapped_memory", host_polls_mapped_memory, holding},
          {"host_polls_managed_memory", host_polls_managed_memory, holding},
          {"host_polls_a_flag_for_device_data", host_polls_a_flag_for_device_data, holding},
          {"query_loops", query_loops, holding},
          {"waits_after_every_launch", waits_after_every_launch, holding},
          {"waits_after_pairs", waits_after_every_launch_and_then_after_pairs, holding},
          {"host_functions", host_functions, holding},
          {"streams_pass_a_blocked_host_function", streams_pass_a_blocked_host_function, holding},
          {"streams_pass_a_waiting_kernel", streams_pass_a_waiting_kernel, holding, alone},
          {"calls_beside_a_waiting_kernel", calls_beside_a_waiting_kernel, holding, alone},
          {"chains_behind_waiting_work", chains_behind_waiting_work, graphs, alone},
          {"kernels_wait_for_each_other", kernels_wait_for_each_other, holding, alone},
          {"kernel_watches_another_stream", kernel_watches_another_stream, holding, alone}};
}

}  // namespace corun::subject
