// What can go wrong on CUDA alone: real faults, and the program's own kernels coming and going.

#include "faults/cuda_cases.hpp"

#include <cuda.h>

#include <chrono>
#include <future>
#include <stdexcept>
#include <thread>

#include "faults/stage.hpp"
#include "support/shared_library.hpp"

namespace {

CUfunction only_function = nullptr;
unsigned resolved = 0;

}  // namespace

/// Lets any address stand for one and the same kernel.
template <>
struct corun::detail::Native<void()> {
  static NativeKernel of(void (*kernel)()) {
    const auto resolve = [](const void* /*kernel*/, void** function) {
      ++resolved;
      *function = only_function;
      return 0;
    };
    return {reinterpret_cast<const void*>(kernel), resolve, 0};
  }
};

namespace corun::faults {

// One queue's host function is under way when another queue's kernel faults.
void lose_the_device(const std::string& device) {
  const Device gpu = Device::open(device);
  const Kernel trap = gpu.compile("__global__ void trap() { __trap(); }", "trap");
  const auto x = gpu.alloc<std::uint32_t>(64);
  Words host(64);
  std::promise<void> began;
  std::atomic<bool> ended = false;
  Queue bystander{gpu};
  Queue culprit{gpu};
  bystander.call([&] {
    began.set_value();
    std::this_thread::sleep_for(std::chrono::milliseconds{500});
    ended = true;
  });
  bystander.copy(host, x);
  bystander.flush();
  began.get_future().wait();

  culprit.launch(trap, blocks(1, 1));
  for (Queue* queue : {&culprit, &bystander}) {
    std::string told;
    try {
      queue->finish();
    } catch (const Error& error) {
      if (error.code() == Error::Code::device_lost) told = error.what();
    }
    require(told.find("Kernels in flight: trap") != std::string::npos, "the kernel is not named");
  }
  require(ended, "a host function went on after `finish`");
}

void launch_many_kernels(const std::string& device) {
  const Device gpu = Device::open(device);
  const SharedLibrary library{"CUDA", {"libcuda.so.1"}, Error::Code::no_device};
  CORUN_IMPORT(cuDevicePrimaryCtxRetain);
  CORUN_IMPORT(cuCtxSetCurrent);
  CORUN_IMPORT(cuModuleLoadData);
  CORUN_IMPORT(cuModuleGetFunction);
  constexpr const char* ptx = ".version 7.0 .target sm_52 .address_size 64 .entry idle() { ret; }";
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  cuModuleLoadData(&module, ptx);
  require(cuModuleGetFunction(&only_function, module, "idle") == CUDA_SUCCESS, "it did not load");

  static std::array<char, 4098> addresses{};
  Queue queue{gpu};
  const auto is_known = [&](std::size_t index) {
    const unsigned before = resolved;
    queue.launch(reinterpret_cast<void (*)()>(&addresses[index]), blocks(1, 1));
    return resolved == before;
  };
  for (std::size_t i = 0; i < addresses.size(); ++i) require(!is_known(i), "two were mistaken");
  require(is_known(addresses.size() - 2000), "a recent kernel was forgotten");
  require(!is_known(0), "the queue or the device keeps every kernel");
  queue.finish();
  require(queue.stats().launches == addresses.size() + 2, "a launch was lost");
}

void close_a_library(const std::string& device, const std::string& path) {
  const auto is_loaded = [&] {
    void* const handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    return handle != nullptr && dlclose(handle) == 0;
  };
  for (int turn = 0; turn < 2; ++turn) {
    std::optional gpu{Device::open(device)};
    const auto x = gpu->alloc<float>(1);
    void* const library = dlopen(path.c_str(), RTLD_NOW);
    if (library == nullptr) throw std::runtime_error{path + " did not load"};
    // `library_launches` of tests/cuda/library.cu, which adds 4.
    auto* const launch = reinterpret_cast<void (*)(Queue&, float*, int)>(
        dlsym(library, "_Z16library_launchesRN5corun5QueueEPfi"));
    std::vector<float> result(1);
    std::optional<Queue> queue{*gpu};
    queue->fill(x, 1);
    launch(*queue, x.address(), 1);
    dlclose(library);
    require(is_loaded(), "a library was unloaded under its kernel");
    queue->copy(result, x);
    queue->finish();
    require(result[0] == 5, "the library's kernel did not run");
    queue.reset();
    gpu.reset();
    require(!is_loaded(), "the library outlived the device");
  }
}

}  // namespace corun::faults
