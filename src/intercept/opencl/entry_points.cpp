// The exported functions through which a program's OpenCL calls reach the hooks. A loader that
// supports layers calls clInitLayer. Code that is linked to a loader finds the preloaded OpenCL
// functions first, and code that looks functions up finds the preloaded dlsym.

#include <dlfcn.h>

#include <algorithm>
#include <span>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "intercept/opencl/routes.hpp"

namespace corun::intercept::opencl {
namespace {

// These are declared here because older headers lack cl_layer.h.
constexpr cl_uint layer_api_version = 0x4240;
constexpr cl_uint layer_name = 0x4241;
constexpr cl_uint version_100 = 100;

cl_int start_layer(const void* loader, cl_uint count, const cl_icd_dispatch* target,
                   cl_uint* our_count, const cl_icd_dispatch** ours) {
  if (target == nullptr || our_count == nullptr || ours == nullptr) return CL_INVALID_VALUE;
  if (!tool::start()) return CL_INVALID_OPERATION;

  DispatchTable next{};
  const std::size_t shared = std::min<std::size_t>(count, sizeof next / sizeof(void*));
  std::memcpy(&next, target, shared * sizeof(void*));
  const Route* route = route_to(next);
  if (route == nullptr) {
    tool::warn("The program has too many OpenCL loaders; calls to the last ones are not seen.");
    return CL_OUT_OF_HOST_MEMORY;
  }
  keep_loaded(loader);
  *our_count = static_cast<cl_uint>(shared);
  *ours = &route->entries;
  return CL_SUCCESS;
}

/// The types of a function's result and parameters.
template <class Function>
struct Signature;

template <class Returned, class... Parameters>
struct Signature<Returned(Parameters...)> {
  using Result = Returned;
  template <std::size_t Index>
  using Parameter = std::tuple_element_t<Index, std::tuple<Parameters...>>;
};

/// Stands in for a function that no loader has, which only a weak or unbound reference can call.
template <class Result, class... Parameters>
Result refuse(Parameters... arguments) {
  auto last = std::get<sizeof...(Parameters) - 1>(std::tuple{arguments...});
  if constexpr (std::is_same_v<decltype(last), cl_int*>) {
    if (last != nullptr) *last = CL_INVALID_OPERATION;
  }
  if constexpr (std::is_same_v<Result, cl_int>) {
    return CL_INVALID_OPERATION;
  } else {
    return Result();
  }
}

// This stands apart so that `call_entry` ends in a jump, and need not save its arguments.
template <auto Member, class Result, class... Parameters>
[[gnu::noinline]] Result call_entry_of_caller(const void* caller, Parameters... arguments) {
  const Route* route = route_of_caller(caller);
  const auto entry = route != nullptr ? route->entries.*Member : nullptr;
  return entry != nullptr ? entry(arguments...) : refuse<Result>(arguments...);
}

template <auto Member, class Result, class... Parameters>
Result call_entry(const void* caller, Parameters... arguments) {
  const Route* route = route_of_all_callers;
  if (route != nullptr && route->entries.*Member != nullptr)
    return (route->entries.*Member)(arguments...);
  return call_entry_of_caller<Member, Result>(caller, arguments...);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage)
extern "C" {

CL_API_ENTRY cl_int clGetLayerInfo(cl_uint name, std::size_t capacity, void* value,
                                   std::size_t* size) {
  const std::string_view our_name = tool::name();
  if (name != layer_api_version && name != layer_name) return CL_INVALID_VALUE;
  const auto answer = name == layer_name
                          ? std::as_bytes(std::span{our_name.data(), our_name.size() + 1})
                          : std::as_bytes(std::span{&version_100, 1});
  if (value != nullptr && capacity < answer.size()) return CL_INVALID_VALUE;
  if (value != nullptr) std::memcpy(value, answer.data(), answer.size());
  if (size != nullptr) *size = answer.size();
  return CL_SUCCESS;
}

CL_API_ENTRY cl_int clInitLayer(cl_uint count, const cl_icd_dispatch* target, cl_uint* our_count,
                                const cl_icd_dispatch** ours) {
  return start_layer(__builtin_return_address(0), count, target, our_count, ours);
}

// Newer Khronos loaders take only this form.
CL_API_ENTRY cl_int clInitLayerWithProperties(cl_uint count, const cl_icd_dispatch* target,
                                              cl_uint* our_count, const cl_icd_dispatch** ours,
                                              const cl_ulong* /*properties*/) {
  return start_layer(__builtin_return_address(0), count, target, our_count, ours);
}

#define CORUN_EACH_1(F, name) F(name, 0)
#define CORUN_EACH_2(F, name) CORUN_EACH_1(F, name), F(name, 1)
#define CORUN_EACH_3(F, name) CORUN_EACH_2(F, name), F(name, 2)
#define CORUN_EACH_4(F, name) CORUN_EACH_3(F, name), F(name, 3)
#define CORUN_EACH_5(F, name) CORUN_EACH_4(F, name), F(name, 4)
#define CORUN_EACH_6(F, name) CORUN_EACH_5(F, name), F(name, 5)
#define CORUN_EACH_7(F, name) CORUN_EACH_6(F, name), F(name, 6)
#define CORUN_EACH_8(F, name) CORUN_EACH_7(F, name), F(name, 7)
#define CORUN_EACH_9(F, name) CORUN_EACH_8(F, name), F(name, 8)
#define CORUN_EACH_10(F, name) CORUN_EACH_9(F, name), F(name, 9)
#define CORUN_EACH_11(F, name) CORUN_EACH_10(F, name), F(name, 10)
#define CORUN_EACH_12(F, name) CORUN_EACH_11(F, name), F(name, 11)
#define CORUN_EACH_13(F, name) CORUN_EACH_12(F, name), F(name, 12)
#define CORUN_EACH_14(F, name) CORUN_EACH_13(F, name), F(name, 13)
#define CORUN_PARAMETER(name, index) Signature<decltype(::name)>::Parameter<index> a##index
#define CORUN_ARGUMENT(name, index) a##index

// GCC does not take the visibility from a declaration in another namespace.
#define CORUN_EXPORT(name, hook, count)                                           \
  CL_API_ENTRY Signature<decltype(::name)>::Result name(                          \
      CORUN_EACH_##count(CORUN_PARAMETER, name)) {                                \
    return call_entry<&DispatchTable::name, Signature<decltype(::name)>::Result>( \
        __builtin_return_address(0), CORUN_EACH_##count(CORUN_ARGUMENT, name));   \
  }

CORUN_ROUTED(CORUN_EXPORT)
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)

#ifdef __x86_64__

namespace {

template <auto Member>
void* entry_of(const DispatchTable& entries) {
  return reinterpret_cast<void*>(entries.*Member);
}

using Getter = void* (*)(const DispatchTable&);

Getter getter_of(std::string_view wanted) {
#define CORUN_ROW(name, hook, count) {#name, entry_of<&DispatchTable::name>},
  static constexpr std::pair<std::string_view, Getter> rows[] = {CORUN_ROUTED(CORUN_ROW)};
#undef CORUN_ROW
  for (const auto& [name, getter] : rows) {
    if (name == wanted) return getter;
  }
  return nullptr;
}

void* look_up_hooked(void* library, const char* name) {
  void* const found = next_dlsym()(library, name);
  if (found == nullptr) return nullptr;
  // A search of the whole program finds our export, which must not show unless a loader's would.
  const bool is_global = is_ours(found);
  const Route* route = is_global ? route_of_library(RTLD_NEXT) : route_of_library(library);
  if (route == nullptr && is_global && library == RTLD_DEFAULT) {
    route = route_of_own_scope(__builtin_return_address(0));
  }
  void* const entry = route != nullptr ? getter_of(name)(route->entries) : nullptr;
  // The last look-up is what dlerror tells of. It is volatile so as not to become a jump, after
  // which RTLD_NEXT would count from our caller.
  void* volatile plain = next_dlsym()(is_global && entry == nullptr ? RTLD_NEXT : library, name);
  return entry != nullptr ? entry : plain;
}

}  // namespace

extern "C" [[gnu::used]] Lookup corun_choose_dlsym(void* library, const char* name) {
  if (library == RTLD_NEXT || name == nullptr || name[0] != 'c' || name[1] != 'l') {
    return next_dlsym();
  }
  // Every loader asks each of its drivers for this.
  if (std::string_view{name} == "clGetExtensionFunctionAddress") suspect_loader();
  return getter_of(name) != nullptr ? look_up_hooked : next_dlsym();
}

// What dlsym finds depends on who calls it, which it tells by its return address. So it has to be
// jumped to, not called, and only assembly can promise that.
asm(R"(
  .pushsection .text
  .globl dlsym
  .type dlsym, @function
dlsym:
  .cfi_startproc
  endbr64
  push %rdi
  .cfi_adjust_cfa_offset 8
  push %rsi
  .cfi_adjust_cfa_offset 8
  push %rax
  .cfi_adjust_cfa_offset 8
  call corun_choose_dlsym
  pop %rsi
  .cfi_adjust_cfa_offset -8
  pop %rsi
  .cfi_adjust_cfa_offset -8
  pop %rdi
  .cfi_adjust_cfa_offset -8
  jmp *%rax
  .cfi_endproc
  .size dlsym, . - dlsym
  .popsection
)");

#endif

}  // namespace corun::intercept::opencl
