#include "intercept/opencl/routes.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <string_view>
#include <vector>

#include "support/loaded_module.hpp"

namespace corun::intercept::opencl {
namespace {

std::mutex routes_mutex;
std::atomic<std::size_t> routes_used;
std::atomic<bool> loader_suspected;

/// A module whose loader is known. Once `route` is set, nothing changes.
struct Caller {
  std::uint64_t begin;
  std::uint64_t end;
  std::atomic<const Route*> route;
};

std::array<Caller, 64> callers;
std::atomic<std::size_t> callers_used;

/// A library that is already loaded, held open.
class Opened {
 public:
  explicit Opened(const std::string& name)
      : handle_{name.empty() ? nullptr : dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD)} {}
  Opened(const Opened&) = delete;
  Opened& operator=(const Opened&) = delete;
  ~Opened() {
    if (handle_ != nullptr) dlclose(handle_);
  }

  [[nodiscard]] const Route* route() const {
    return handle_ != nullptr ? route_of_library(handle_) : nullptr;
  }
  void* find(const char* name) const {
    return handle_ != nullptr ? next_dlsym()(handle_, name) : nullptr;
  }

 private:
  void* handle_;
};

/// Empty for the executable, and for an address that is in no module.
std::string library_at(const void* address) {
  return module_at(address).value_or(LoadedModule{}).name;
}

std::vector<std::string> library_names() {
  std::vector<std::string> names;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(module->dlpi_name);
        return 0;
      },
      &names);
  return names;
}

bool has_unloaded_any() {
  return dl_iterate_phdr([](dl_phdr_info* module, std::size_t,
                            void*) { return module->dlpi_subs > 0 ? 1 : -1; },
                         nullptr) > 0;
}

// A wheel's copy of the loader has a name such as libOpenCL-1a2b3c4d.so.1.0.0.
bool is_named_like_loader(std::string_view path) {
  return path.substr(path.rfind('/') + 1).starts_with("libOpenCL");
}

void remember(std::uint64_t begin, std::uint64_t end, const Route* route) {
  if (callers_used >= callers.size()) return;
  const std::size_t slot = callers_used++;
  if (slot >= callers.size()) return;
  callers[slot].begin = begin;
  callers[slot].end = end;
  callers[slot].route = route;
  if (slot == 0 && begin == 0 && end == UINT64_MAX) route_of_all_callers = route;
}

const Route* find_route(std::uint64_t address) {
  const std::optional<LoadedModule> holder = module_at(reinterpret_cast<const void*>(address));
  // The dynamic linker looks in the global scope first, and then in the caller's own.
  const Route* route = route_of_library(RTLD_NEXT);
  if (route != nullptr) {
    remember(0, UINT64_MAX, route);
    return route;
  }
  if (holder) route = Opened{holder->name}.route();
  // After a tail call, or from generated code, the address is not in the module that called.
  if (route == nullptr) {
    for (const std::string& name : library_names()) {
      if (route == nullptr) route = Opened{name}.route();
    }
  }
  if (route != nullptr && !holder) remember(address & ~0xfffffULL, address | 0xfffff, route);
  if (route != nullptr && holder) remember(holder->begin, holder->end, route);
  return route;
}

}  // namespace

const Route* route_to(const DispatchTable& next) {
  const std::scoped_lock lock{routes_mutex};
  const std::size_t used = routes_used;
  for (std::size_t slot = 0; slot < used; ++slot) {
    if (std::memcmp(&routes[slot].next, &next, sizeof next) == 0) return &routes[slot];
  }
  if (used == max_routes) return nullptr;
  routes[used].next = next;
  routes[used].entries = tool::hooks_for(routes[used]);
  DispatchTable& entries = routes[used].entries;
#define CORUN_SKIP_ABSENT(name, hook, count) \
  if (next.name == nullptr || entries.name == nullptr) entries.name = next.name;
  CORUN_ROUTED(CORUN_SKIP_ABSENT)
#undef CORUN_SKIP_ABSENT
  ++routes_used;
  return &routes[used];
}

bool has_routes() { return routes_used > 0; }

Lookup next_dlsym() {
  static std::atomic<Lookup> known;
  if (const Lookup lookup = known.load(std::memory_order_relaxed)) return lookup;
#ifdef __x86_64__
  // Asking by version is the one way past our own dlsym.
  known = reinterpret_cast<Lookup>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
#else
  known = dlsym;
#endif
  return known;
}

const Route* route_of_library(void* library) {
  const Lookup lookup = next_dlsym();
  void* const mark = lookup(library, "clGetPlatformIDs");
  if (mark == nullptr) return nullptr;
  // The loader is opened by its name, because a handle of the whole program would find the hooks.
  const std::string name = library_at(mark);
  void* const loader =
      name.empty() ? nullptr : dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  if (loader == nullptr) return nullptr;

  DispatchTable next{};
  // A library that is preloaded after us may stand in for only some of the functions.
  void* const scope = library == RTLD_NEXT ? RTLD_NEXT : loader;
#define CORUN_FIND(name) next.name = reinterpret_cast<decltype(next.name)>(lookup(scope, #name));
#define CORUN_FIND_HOOKED(name, hook, count) CORUN_FIND(name)
  CORUN_ROUTED(CORUN_FIND_HOOKED)
  CORUN_QUERIES(CORUN_FIND)
#undef CORUN_FIND_HOOKED
#undef CORUN_FIND
  dlclose(loader);
  return route_to(next);
}

const Route* route_of_own_scope(const void* address) { return Opened{library_at(address)}.route(); }

const Route* route_of_caller(const void* address) {
  const auto place = reinterpret_cast<std::uintptr_t>(address);
  for (const Caller& caller : callers) {
    const Route* route = caller.route;
    if (route == nullptr) break;
    if (caller.begin <= place && place <= caller.end) return route;
  }
  const Route* route = find_route(place);
  dlerror();  // The program must not see the errors of these look-ups.
  return route;
}

bool is_ours(const void* address) { return module_at(address) == module_at(&callers); }

void keep_loaded(const void* address) {
  const std::string name = library_at(address);
  if (dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) == nullptr) dlerror();
}

void suspect_loader() { loader_suspected = true; }

bool has_loaded_driver() {
  const std::vector<std::string> names = library_names();
  // Most processes are spared the search. A loader may be gone by now, leaving its drivers.
  if (!loader_suspected && !has_unloaded_any() && std::ranges::none_of(names, is_named_like_loader))
    return false;
  return std::ranges::any_of(names, [](const std::string& name) {
    const void* entry = Opened{name}.find("clGetExtensionFunctionAddress");
    return entry != nullptr && !is_named_like_loader(library_at(entry));
  });
}

}  // namespace corun::intercept::opencl
