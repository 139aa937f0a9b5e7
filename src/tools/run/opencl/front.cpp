// The part of the OpenCL interposer that is loaded into every process of a run. It loads the core
// at the first OpenCL call, and tells the core when the main thread exits.

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "intercept/opencl/routes.hpp"
#include "support/loaded_module.hpp"
#include "tools/run/counts.hpp"
#include "tools/run/opencl/hooks.hpp"

namespace corun::run::opencl {
namespace {

using intercept::opencl::HookScope;
using intercept::opencl::Route;
using intercept::opencl::RouteEntry;

/// There is one for each route.
std::array<Driver, intercept::opencl::max_routes> drivers;

Driver& driver_of(const Route& route) { return drivers[&route - intercept::opencl::routes.data()]; }

const Hooks* load_core() {
  if (!intercept::opencl::tool::start()) return nullptr;
  const std::string own = module_at(&drivers).value_or(LoadedModule{}).path();
  const std::string path = own.substr(0, own.rfind('/') + 1) + "libcorun-run-opencl-core.so";
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const start = library != nullptr ? dlsym(library, "corun_start_opencl_core") : nullptr;
  const Hooks* const hooks =
      start != nullptr ? reinterpret_cast<decltype(&corun_start_opencl_core)>(start)() : nullptr;
  if (hooks == nullptr) {
    const char* const cause = dlerror();
    intercept::opencl::tool::warn(std::string{"The OpenCL calls of "} +
                                  program_invocation_short_name +
                                  " run as they are, because the interposer did not load: " +
                                  (cause != nullptr ? cause : "there is too little memory") + '.');
  }
  return hooks;
}

/// It is null until the first call has tried to load the core.
std::atomic<const Hooks*> core_hooks;

void load_core_once() {
  static const Hooks none{};
  static const Hooks* const loaded = load_core();
  core_hooks = loaded != nullptr ? loaded : &none;
}

// A driver's compiler makes static objects as it goes, whose destructors would run before a handler
// that was registered earlier. The destructors of the exiting thread's own objects come first of
// all. The main thread gets one at loading, because it may never call OpenCL itself.
[[gnu::constructor]] void watch_for_exit() {
  struct Watch {
    Watch() = default;
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch() {
      const Hooks* const hooks = core_hooks;
      if (hooks != nullptr && hooks->prepare_for_exit != nullptr) hooks->prepare_for_exit();
    }
  };
  if (gettid() == getpid()) {
    thread_local const Watch watch;
  }
}

template <auto Next, auto Hook, class Function>
struct Entries;

/// The two ways through one OpenCL function: in from the program, and on to the loader. Both
/// are inlined into each route's entry, because every further call adds to the cost of a launch.
template <auto Next, auto Hook, class Result, class... Parameters>
struct Entries<Next, Hook, Result(Parameters...)> {
  struct Inward {
    [[gnu::always_inline]] static Result enter(Parameters... arguments, const Route& route) {
      if (HookScope::bypasses(route)) return (route.next.*Next)(arguments...);
      const Hooks* const hooks = core_hooks;
      if (hooks == nullptr) [[unlikely]]
        return enter_first(arguments..., route);
      return call_hook(hooks->*Hook, driver_of(route), arguments...);
    }

    // This stands apart so that `enter` ends in a jump, and need not save its arguments.
    [[gnu::cold, gnu::noinline]] static Result enter_first(Parameters... arguments,
                                                           const Route& route) {
      load_core_once();
      return call_hook(core_hooks.load()->*Hook, driver_of(route), arguments...);
    }

    static Result call_hook(typename HookOf<Result(Parameters...)>::Type hook, const Driver& driver,
                            Parameters... arguments) {
      return hook != nullptr ? hook(driver, arguments...) : (driver.*Next)(arguments...);
    }
  };

  struct Onward {
    [[gnu::always_inline]] static Result enter(Parameters... arguments, const Route& route) {
      const HookScope scope{route};
      return (route.next.*Next)(arguments...);
    }
  };

  static void connect(const Route& route, Driver& entries) {
    if (route.next.*Next == nullptr) return;
    entries.*Next = RouteEntry<Inward, Parameters...>::of(route);
    driver_of(route).*Next = RouteEntry<Onward, Parameters...>::of(route);
  }
};

}  // namespace
}  // namespace corun::run::opencl

namespace corun::intercept::opencl::tool {

std::string_view name() { return "corun run"; }

bool start() { return std::getenv(run::folder_variable) != nullptr; }

void warn(std::string_view sentence) {
  std::fprintf(stderr, "corun: %.*s\n", static_cast<int>(sentence.size()), sentence.data());
}

DispatchTable hooks_for(const Route& route) {
  using run::opencl::Hooks;
  run::opencl::driver_of(route) = route.next;
  DispatchTable entries{};
#define CORUN_CONNECT(name, hook, count)                                                     \
  run::opencl::Entries<&DispatchTable::name, &Hooks::name, decltype(::name)>::connect(route, \
                                                                                      entries);
  CORUN_RUN_HOOKED(CORUN_CONNECT)
#undef CORUN_CONNECT
  return entries;
}

}  // namespace corun::intercept::opencl::tool
