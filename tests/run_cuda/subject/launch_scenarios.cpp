// Scenarios about launches: their arguments, their dependencies and their errors.

#include <array>
#include <atomic>
#include <cstring>
#include <tuple>

#include "run_cuda/subject/kernels.hpp"
#include "run_cuda/subject/scenario.hpp"

namespace corun::subject {
namespace {

void independent_streams() {
  Workload work;
  work.launch();
  work.launch();
  work.finish();
}

void slices_and_tiles_on_one_stream() {
  const Buffer image{256};
  for (std::size_t row = 0; row < 16; ++row)
    kernels().advance(nullptr, image.part(16 * row, 16), 1);
  for (std::size_t tile = 0; tile < 16; ++tile) {
    kernels().advance_tile(nullptr, image.part(tile / 4 * 64 + tile % 4 * 4, 3 * 16 + 4), 16, 4);
  }
  // Each of these shares one word with the next.
  for (unsigned i = 0; i < 12; ++i) kernels().advance(nullptr, image.part(16UL * i, 17), i);
  image.check(nullptr);
  image.free();
}

// The windows differ in one argument of one launch, which makes it overlap its neighbour.
void windows_that_nearly_recur() {
  const Buffer words{96};
  for (const unsigned longer : {11, 11, 11, 3, 11, 3, 7, 3}) {
    for (unsigned i = 0; i < 12; ++i) {
      kernels().advance(nullptr, words.part(7UL * i, i == longer ? 8 : 7), i);
    }
    words.check(nullptr);
  }
  words.free();
}

void chain_with_changing_arguments() {
  CUstream stream = new_stream();
  const Buffer words{32};
  for (unsigned pass = 0; pass < 4; ++pass) {
    for (unsigned step = 0; step < 40; ++step) {
      kernels().advance(stream, words.part(0, 5 + 8 * (pass % 3)), 100 * pass + step);
      kernels().blend(stream, words.part(0, 8), words.part(0, 8), words.part(8 + pass, 8));
    }
    if (pass % 2 == 1) words.check(stream);
  }
  cuStreamDestroy(stream);
  words.free();
}

void short_chain() {
  const Buffer words{8};
  for (unsigned step = 0; step < 32; ++step) kernels().advance(nullptr, words, step);
  words.check(nullptr);
  words.free();
}

void every_way_to_give_arguments() {
  Workload work;
  CUfunction advance = kernels().function("advance");
  for (unsigned i = 0; i < 8 * Workload::stream_count; ++i) {
    CUstream stream = work.streams[i % Workload::stream_count];
    const Slice words = work.slice(i % Workload::stream_count);
    struct {
      CUdeviceptr words;
      unsigned count;
      unsigned salt;
    } packed{words.address, words.count(), i};
    std::size_t size = sizeof packed;
    void* pointers[] = {&packed.words, &packed.count, &packed.salt};
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_BUFFER_POINTER, &packed,
                     CU_LAUNCH_PARAM_END};
    CUlaunchAttribute cooperative{.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE};
    cooperative.value.cooperative = 1;
    const CUlaunchConfig config{2, 1, 1, 8, 1, 1, 0, stream, &cooperative, i % 17 == 16 ? 1U : 0U};
    if (i % 19 == 18) {
      cuLaunchCooperativeKernel(advance, 2, 1, 1, 8, 1, 1, 0, stream, pointers);
    } else if (i % 4 < 2) {
      cuLaunchKernelEx(&config, advance, i % 2 == 0 ? pointers : nullptr,
                       i % 2 == 0 ? nullptr : extra);
    } else {
      cuLaunchKernel(advance, 2, 1, 1, 8, 1, 1, 0, stream, nullptr, extra);
    }
    std::memset(&packed, 0xEE, sizeof packed);
    expect_advance(words, i);
  }
  work.finish();
}

void dependencies_that_arguments_hide() {
  const Buffer words{64};
  const Buffer other{16};
  const Buffer pointer{2};
  cuMemcpyHtoD(pointer.address, &words.address, sizeof words.address);
  const auto advance_all = [&] {
    for (unsigned i = 0; i < 8; ++i) kernels().advance(nullptr, words.part(8UL * i, 8), i);
  };
  for (unsigned pass = 0; pass < 3; ++pass) {
    advance_all();
    kernels().advance_indirectly(nullptr, words, pointer.address);
    advance_all();
    kernels().advance_displaced(nullptr, words, other.address);
    advance_all();
    kernels().gather(nullptr, other, words);
    advance_all();
    kernels().add_up(nullptr, other.part(3, 1), words);
  }
  words.check(nullptr);
  other.check(nullptr);
  for (const Buffer* buffer : {&words, &other, &pointer}) buffer->free();
}

void device_variable() {
  const Buffer words{12};
  unsigned hash = 0;
  const Slice variable{kernels().variable("running_hash"), {&hash, 1}};
  for (unsigned pass = 0; pass < 3; ++pass) {
    fill(nullptr, variable, pass);
    for (unsigned i = 0; i < words.count(); ++i) {
      kernels().launch("advance_by_variable", nullptr, {}, words.part(i, 1).address);
      words.expected[i] = hash = mix(hash, words.expected[i]);
      if (i % 4 == 3) kernels().advance(nullptr, variable, i);
    }
  }
  words.check(nullptr);
  variable.check(nullptr);
  words.free();
}

void constant_changes_between_launches() {
  const Buffer words{48};
  const Buffer salts{8};
  unsigned salt = 0;
  const Slice constant{kernels().variable("constant_salt"), {&salt, 1}};
  for (unsigned pass = 0; pass < 9; ++pass) {
    if (pass % 3 == 0) upload(nullptr, constant, pass);
    if (pass % 3 == 1) copy(nullptr, constant, salts.part(pass, 1));
    if (pass % 3 == 2) fill(nullptr, constant, pass);
    for (std::size_t i = 0; i < 6; ++i) {
      const Slice part = words.part(8 * i, 8);
      kernels().launch("advance_by_constant", nullptr, shape_for(part), part.address, part.count());
      expect_advance(part, salt);
    }
  }
  words.check(nullptr);
  words.free();
  salts.free();
}

void kernels_print_in_order() {
  Workload work;
  for (unsigned i = 0; i < 12; ++i) {
    if (i % 4 == 0) work.launch();
    kernels().launch("print", work.streams[0], {}, i);
  }
  cuCtxSynchronize();
  work.finish();
}

void unloading_with_work_pending() {
  for (const auto form : {Launcher::Form::module, Launcher::Form::library}) {
    const Launcher own{form};
    Workload work{Buffer::Kind::device, CU_STREAM_NON_BLOCKING, own};
    work.launch();
    work.launch();
    own.unload();
    work.finish();
  }
}

// OpenCV, CUB and CUTLASS make calls like these before each launch. If one of them issued the held
// work, then nothing would be batched.
void kernels_are_set_up_before_each_launch() {
  const auto prefer = look_up<decltype(::cuFuncSetCacheConfig)>("cuFuncSetCacheConfig");
  const auto occupancy = look_up<decltype(::cuOccupancyMaxActiveBlocksPerMultiprocessor)>(
      "cuOccupancyMaxActiveBlocksPerMultiprocessor");
  const Launcher own{Launcher::Form::module};
  const Buffer words{128};
  for (unsigned i = 0; i < 16; ++i) {
    int blocks = 0;
    prefer(own.function("advance"), CU_FUNC_CACHE_PREFER_L1);
    occupancy(&blocks, own.function("advance"), 8, 0);
    cuFuncSetAttribute(own.function("blend"), CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 16);
    const Slice part = words.part(8UL * i, 8);
    own.launch("advance", nullptr, {1, 8, 1024}, part.address, part.count(), i);
    expect_advance(part, i);
  }
  words.check(nullptr);
  words.free();
  own.unload();
}

void the_stack_grows_between_chains() {
  const Buffer word{1};
  const auto chains = [&](unsigned depth) {
    for (unsigned pass = 0; pass < 3; ++pass) {
      for (unsigned i = 0; i < 20; ++i) {
        kernels().launch("advance_recursively", nullptr, {}, word.address, depth);
        word.expected[0] = mix_recursively(word.expected[0], depth);
      }
      word.check(nullptr);
    }
  };
  chains(3);
  cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 8192);
  chains(50);
  word.free();
}

// A lazy load waits for running kernels, which may be waiting for earlier launches.
void launches_precede_a_lazy_load() {
  static std::atomic<unsigned> launches = 0;
  watch_calls([](std::string_view function) {
    if (function.starts_with("cuLaunchKernel") || function == "cuGraphLaunch") ++launches;
    return CUDA_SUCCESS;
  });
  const auto get_function = look_up<decltype(::cuKernelGetFunction)>("cuKernelGetFunction");
  const Launcher library{Launcher::Form::library};
  Workload work;
  const auto expect_launches_before = [&](const std::function<void()>& load) {
    work.launch();
    load();
    const unsigned before = launches;
    cuCtxSynchronize();
    expect(launches == before, "the driver has all launches when it loads code");
  };
  expect_launches_before([&] { std::ignore = library.variable("running_hash"); });
  for (const char* name : {"advance", "blend"}) {
    expect_launches_before([&] {
      CUfunction function = nullptr;
      get_function(&function, reinterpret_cast<CUkernel>(library.function(name)));
    });
  }
  watch_calls(nullptr);
  work.finish();
  library.unload();
}

// The stand-in fails the program if a function is ever given to it as a CUkernel.
void a_query_of_a_function_fails() {
  watch_calls([](std::string_view function) {
    return function == "cuFuncGetModule" || function == "cuFuncGetName" ? CUDA_ERROR_OUT_OF_MEMORY
                                                                        : CUDA_SUCCESS;
  });
  const Launcher own{Launcher::Form::module};
  Workload work{Buffer::Kind::device, CU_STREAM_NON_BLOCKING, own};
  cuFuncSetAttribute(own.function("advance"), CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 16);
  work.launch();
  watch_calls(nullptr);
  work.launch();
  work.finish();
  own.unload();
}

}  // namespace

std::vector<Scenario> launch_scenarios() {
  using enum Scenario::Shows;
  return {{"independent_streams", independent_streams, batches},
          {"slices_and_tiles_on_one_stream", slices_and_tiles_on_one_stream, batches},
          {"the_stack_grows_between_chains", the_stack_grows_between_chains, graphs,
           Scenario::Process::alone},
          {"windows_that_nearly_recur", windows_that_nearly_recur, batches},
          {"chain_with_changing_arguments", chain_with_changing_arguments, graphs},
          {"short_chain", short_chain, graphs, Scenario::Process::alone},
          {"every_way_to_give_arguments", every_way_to_give_arguments, batches},
          {"dependencies_that_arguments_hide", dependencies_that_arguments_hide, holding},
          {"device_variable", device_variable, holding},
          {"constant_changes_between_launches", constant_changes_between_launches, holding},
          {"kernels_print_in_order", kernels_print_in_order, holding},
          {"kernels_are_set_up_before_each_launch", kernels_are_set_up_before_each_launch, batches},
          {"launches_precede_a_lazy_load", launches_precede_a_lazy_load, holding},
          {"a_query_of_a_function_fails", a_query_of_a_function_fails, batches},
          {"unloading_with_work_pending", unloading_with_work_pending, batches}};
}

}  // namespace corun::subject
