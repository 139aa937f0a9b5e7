// The driver's functions as the subject calls them. They have the driver's names, and throw on an
// error.
#pragma once

#include <cuda.h>

#include <stdexcept>
#include <string>

// clang-format off
#define CORUN_DRIVER_FUNCTIONS(X) \
  X(cuInit) X(cuDriverGetVersion) X(cuDeviceGetCount) X(cuDeviceGetName) \
  X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease) X(cuDevicePrimaryCtxReset) \
  X(cuCtxDestroy) X(cuCtxGetCurrent) X(cuCtxSetCurrent) X(cuCtxPushCurrent) X(cuCtxPopCurrent) \
  X(cuCtxSynchronize) X(cuCtxGetStreamPriorityRange) X(cuCtxSetLimit) \
  X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuModuleGetGlobal) \
  X(cuLibraryLoadData) X(cuLibraryUnload) X(cuLibraryGetKernel) X(cuLibraryGetGlobal) \
  X(cuFuncSetAttribute) X(cuMemAlloc) X(cuMemAllocManaged) X(cuMemHostAlloc) X(cuMemAllocAsync) \
  X(cuMemFree) X(cuMemFreeHost) X(cuMemFreeAsync) X(cuMemHostRegister) X(cuMemHostUnregister) \
  X(cuMemcpy) X(cuMemcpyAsync) X(cuMemcpyHtoD) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoH) \
  X(cuMemcpyDtoHAsync) X(cuMemcpyDtoD) X(cuMemcpyDtoDAsync) \
  X(cuMemsetD8Async) X(cuMemsetD32) X(cuMemsetD32Async) \
  X(cuStreamCreate) X(cuStreamCreateWithPriority) X(cuStreamDestroy) X(cuStreamGetFlags) \
  X(cuStreamGetPriority) X(cuStreamQuery) X(cuStreamSynchronize) X(cuStreamWaitEvent) \
  X(cuStreamBeginCapture) X(cuStreamEndCapture) \
  X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventQuery) X(cuEventSynchronize) \
  X(cuEventElapsedTime) X(cuLaunchKernel) X(cuLaunchKernelEx) X(cuLaunchCooperativeKernel) \
  X(cuLaunchHostFunc) X(cuGraphInstantiate) X(cuGraphLaunch) X(cuGraphDestroy) \
  X(cuGraphExecDestroy) X(cuGetProcAddress)
// clang-format on

namespace corun::subject {

/// With this version cuGetProcAddress gives functions of the types that every cuda.h declares.
inline constexpr int oldest_version = 12040;

template <class Function>
struct Entry;

/// One function of the driver.
template <class... Parameters>
struct Entry<CUresult(Parameters...)> {
  const char* name;
  CUresult (*unchecked)(Parameters...) = nullptr;

  void operator()(Parameters... arguments) const {
    const CUresult status = unchecked(arguments...);
    if (status == CUDA_SUCCESS) return;
    throw std::runtime_error{std::string{name} + " gave error " + std::to_string(status)};
  }
};

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a name
#define CORUN_DECLARE(function) inline Entry<decltype(::function)> function{#function};
CORUN_DRIVER_FUNCTIONS(CORUN_DECLARE)
#undef CORUN_DECLARE

/// Fills in the functions above, and returns false if there is no driver. One build of the subject
/// links the driver, and the other opens it as NVIDIA's runtime does.
bool find_driver();

/// Whether this is the build that links the driver.
extern const bool links_driver;

/// Returns a function that is not among those above, or another version of one.
template <class Function>
Entry<Function> look_up(const char* name, int version = oldest_version, cuuint64_t flags = 0) {
  void* found = nullptr;
  cuGetProcAddress(name, &found, version, flags, nullptr);
  if (found == nullptr) throw std::runtime_error{std::string{"the driver lacks "} + name};
  return {name, reinterpret_cast<Function*>(found)};
}

}  // namespace corun::subject
