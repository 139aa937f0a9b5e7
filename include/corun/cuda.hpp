// corun for a program's own __global__ functions, variables and contexts.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <type_traits>

#include <corun/corun.hpp>

namespace corun {
namespace detail {

// Hidden, so that each executable and shared library asks the CUDA runtime that it was linked with.
#pragma GCC visibility push(hidden)

inline int without_trace(cudaError_t status) {
  if (status != cudaSuccess) cudaGetLastError();  // Our failed question is not the caller's error.
  return status;
}

inline int resolve_kernel(const void* kernel, void** function) {
  return without_trace(cudaGetFuncBySymbol(reinterpret_cast<cudaFunction_t*>(function), kernel));
}

inline int resolve_symbol(const void* variable, void** address) {
  return without_trace(cudaGetSymbolAddress(address, variable));
}

#pragma GCC visibility pop

template <class... Parameters>
struct Native<void(Parameters...)> {
  CORUN_INLINE static NativeKernel of(void (*kernel)(Parameters...)) {
    return {reinterpret_cast<const void*>(kernel), resolve_kernel, sizeof...(Parameters)};
  }
};

}  // namespace detail

/// A `__device__` or `__constant__` variable, as either end of a copy or the target of a fill.
template <class T>
CORUN_INLINE auto symbol(const T& variable) {
  return detail::Symbol<std::remove_all_extents_t<T>>{
      {detail::place_of(std::addressof(variable)), sizeof(T), detail::resolve_symbol}};
}

namespace cuda {

/// A device on the caller's own `CUcontext`, which must outlive it. `Device::open` uses the
/// primary context, as the CUDA runtime does.
CORUN_API Device borrow(CUctx_st* context);

}  // namespace cuda
}  // namespace corun
