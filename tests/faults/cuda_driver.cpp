// Stands between corun and the CUDA driver, and NVRTC.

#include <cuda.h>
#include <nvrtc.h>

#include "faults/interpose.hpp"
#include "imports.hpp"

namespace corun::faults {
namespace {

// For what is counted and has no handle of its own.
constexpr Word primary_context = 1;
constexpr Word pushed_context = 2;

bool releases(const Call& call) {
  return call.is_any({"Destroy", "Free", "Unload", "Unregister", "Release", "Pop"});
}

/// The object that a call has just made, or is about to release; 0 for any other call.
Word object_of(const Call& call) {
  if (call.is_any({"PrimaryCtx"})) return primary_context;
  if (call.is_any({"CtxPush", "CtxPop"})) return pushed_context;
  if (call.is_any({"cuLinkCreate"})) return *call.pointer<Word>(3);
  if (call.is_any({"Create", "Alloc", "Instantiate", "ModuleLoad", "nvrtcDestroy"})) {
    return *call.pointer<Word>(0);
  }
  return releases(call) || call.is_any({"HostRegister"}) ? call.arguments[0] : 0;
}

void wear_cuda_disguise(const Call& call) {
  if (call.name != "cuDeviceGetAttribute") return;
  int& value = *call.pointer<int>(0);
  if (call.arguments[1] == CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) value = 0;
  if (call.arguments[1] == CU_DEVICE_ATTRIBUTE_INTEGRATED) value = disguise().shares_host_memory;
}

struct Cuda {
  static const SharedLibrary& library(std::string_view function) {
    constexpr auto own = SharedLibrary::Symbols::own;
    if (function.starts_with("nvrtc")) {
      static const SharedLibrary nvrtc{
          "NVRTC", {text("libnvrtc.so.", CUDA_VERSION / 1000)}, Error::Code::compile, own};
      return nvrtc;
    }
    static const SharedLibrary driver{"CUDA", {"libcuda.so.1"}, Error::Code::no_device, own};
    return driver;
  }

  static bool before(Call& call) {
    if (call.is_any({"GetError"})) return true;
    Role role = Role::ordinary;
    if (call.is_any({"Synchronize"})) role = Role::wait;
    if (call.is_any({"CtxGetCurrent", "CtxPush"})) role = Role::vital;
    if (releases(call)) {
      role = Role::release;
      count_object(object_of(call), call.name, -1);
    }
    call.verdict = consult(call.name, role);
    return call.verdict.reaches_driver;
  }

  static void after(Call& call) {
    if (call.verdict.reaches_driver && call.result == 0 && !releases(call)) {
      wear_cuda_disguise(call);
      if (const Word made = object_of(call)) count_object(made, call.name, 1);
    }
    const auto answer = [&](const char* name, Word of_driver, Word of_nvrtc) {
      name_error(name);
      call.result = call.name.starts_with("nvrtc") ? of_nvrtc : of_driver;
    };
    switch (call.verdict.error) {
      case Verdict::Error::none:
        return;
      case Verdict::Error::injected:
        return answer(call.name.starts_with("nvrtc") ? "INTERNAL_ERROR" : "NOT_PERMITTED",
                      CUDA_ERROR_NOT_PERMITTED, NVRTC_ERROR_INTERNAL_ERROR);
      case Verdict::Error::no_memory:
        return answer("OUT_OF_MEMORY", CUDA_ERROR_OUT_OF_MEMORY, NVRTC_ERROR_OUT_OF_MEMORY);
      case Verdict::Error::later:
        return answer("", CUDA_ERROR_LAUNCH_FAILED, NVRTC_ERROR_INVALID_PROGRAM);
    }
  }
};

}  // namespace
}  // namespace corun::faults

CORUN_CUDA_IMPORTS(corun::faults::Cuda)
