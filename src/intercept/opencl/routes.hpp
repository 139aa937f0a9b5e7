// Finds the OpenCL loaders in this process, and connects a tool's hooks to each. No loader is
// linked, and none is loaded that was not there already.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <string_view>
#include <utility>

#include "intercept/opencl/api.hpp"

namespace corun::intercept::opencl {

/// A route is one path that calls take through the hooks and on to a loader. A process may have
/// several loaders, and each may also have the hooks as a layer. A route lasts as long as the
/// process.
struct Route {
  DispatchTable next;
  DispatchTable
      entries;  ///< The hooks that lead to `next`. One is null if `next` lacks that function.
};

inline constexpr std::size_t max_routes = 8;
inline std::array<Route, max_routes> routes;

/// Each library of hooks defines these functions for itself.
namespace tool {
/// The name under which a loader lists the layer. It must be a string literal.
std::string_view name();
/// Called when a loader offers to take the layer. Returns false to stay out of this process.
bool start();
/// Tells the user that some calls will pass the hooks by.
void warn(std::string_view sentence);
/// The tool's hooks for a new route. `RouteEntry` makes each one.
DispatchTable hooks_for(const Route& route);
}  // namespace tool

/// Makes a C function that calls `Hook::enter` with its arguments and then its route. Such a
/// function can know its route only by being one of several copies.
template <class Hook, class... Parameters>
class RouteEntry {
 public:
  static auto of(const Route& route) {
    return copies(std::make_index_sequence<max_routes>{})[&route - routes.data()];
  }

 private:
  template <std::size_t Slot>
  static auto enter(Parameters... arguments) {
    return Hook::enter(arguments..., routes[Slot]);
  }

  template <std::size_t... Slots>
  static auto copies(std::index_sequence<Slots...> /*slots*/) {
    return std::array{&enter<Slots>...};
  }
};

/// Returns the route that leads to `next`, which is made if it is new, or null if there are too
/// many.
const Route* route_to(const DispatchTable& next);
bool has_routes();

/// A scope in which this thread is inside a hook. A call that then arrives by another route is the
/// same call on its way down, or the tool's own, and bypasses the hooks. One that arrives by the
/// same route comes from the program's callback.
class HookScope {
 public:
  explicit HookScope(const Route& route) : outer_{std::exchange(current(), &route)} {}
  HookScope(const HookScope&) = delete;
  HookScope& operator=(const HookScope&) = delete;
  ~HookScope() { current() = outer_; }

  static bool bypasses(const Route& route) { return current() != nullptr && current() != &route; }
  [[nodiscard]] bool is_outermost() const { return outer_ == nullptr; }

 private:
  static const Route*& current() {
    thread_local const Route* route = nullptr;
    return route;
  }

  const Route* outer_;
};

/// Returns the dlsym of the C library, or that of a library that was preloaded after this one.
using Lookup = void* (*)(void*, const char*);
Lookup next_dlsym();

/// Returns the route of the loader that a library is or depends on, or null if there is none.
const Route* route_of_library(void* library);
/// Returns the route of the library that holds an address.
const Route* route_of_own_scope(const void* address);
/// Returns the route of the loader that the code at an address would have called without the hooks.
const Route* route_of_caller(const void* address);
/// Once this is set, it is what `route_of_caller` returns for every address.
inline std::atomic<const Route*> route_of_all_callers;

/// Whether an address is in this library of hooks.
bool is_ours(const void* address);
/// Keeps the library that holds an address loaded, so that a loader can still be asked about the
/// last events after the program has closed it.
void keep_loaded(const void* address);
/// Notes that some code has behaved like a loader, which may be one that is linked statically.
void suspect_loader();
/// Whether a loader has loaded a driver, which means that the platforms have at least been listed.
bool has_loaded_driver();

}  // namespace corun::intercept::opencl
