// The interface between the OpenCL interposer's two libraries: the small front that every process
// gets, and the core that the front loads.
#pragma once

#include "intercept/opencl/api.hpp"

namespace corun::run::opencl {

/// A loader's functions. A call through this table comes to no hook again, on any thread. A table
/// lasts as long as the process.
using Driver = intercept::opencl::DispatchTable;

template <class Function>
struct HookOf;

/// A hook takes the table through which it passes the call on, and then the call's arguments.
template <class Result, class... Parameters>
struct HookOf<Result(Parameters...)> {
  using Type = Result (*)(const Driver&, Parameters...);
};

#define CORUN_RUN_HOOKED(X) \
  CORUN_ROUTED(X)           \
  X(clGetExtensionFunctionAddress, get_extension_function, 1)

/// The core's hooks. Where one is null, the call goes straight to the driver.
struct Hooks {
#define CORUN_MEMBER(name, hook, count) HookOf<decltype(::name)>::Type name;
  CORUN_RUN_HOOKED(CORUN_MEMBER)
#undef CORUN_MEMBER
  /// The front calls this when the main thread begins to exit.
  void (*prepare_for_exit)();
};

/// Starts the core, which exports only this. It returns null if the core cannot start.
extern "C" [[gnu::visibility("default")]] const Hooks* corun_start_opencl_core();

}  // namespace corun::run::opencl
