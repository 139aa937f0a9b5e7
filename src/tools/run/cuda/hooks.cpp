// The hooks for the driver's functions whose arguments the interposer has to understand.

#include <algorithm>
#include <cstring>
#include <fstream>
#include <optional>
#include <span>
#include <string_view>

#include "backends/cuda/command.hpp"
#include "intercept/hold_limits.hpp"
#include "tools/run/cuda/entry_points.hpp"
#include "tools/run/cuda/overtaking.hpp"
#include "tools/run/cuda/pass_through.hpp"

namespace corun::run::cuda {
namespace {

// Launches.

/// Takes the arguments from a launch's `extra` list.
void take_extra(void** extra, LaunchCall& launch) {
  if (extra == nullptr) return;
  const auto packed = launch.arguments == nullptr ? backend::read_extra(extra) : std::nullopt;
  if (packed) {
    launch.packed = packed->first;
    launch.key.packed_bytes = packed->bytes;
  } else {
    launch.why_not_held = "its arguments come in a form that corun does not know";
  }
}

/// A programmatic dependent launch is allowed to start early, but need not.
bool can_be_dropped(const CUlaunchAttribute& attribute) {
  return attribute.id == CU_LAUNCH_ATTRIBUTE_IGNORE ||
         attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION ||
         (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && attribute.value.cooperative == 0);
}

template <class Real>
CUresult hold_or_launch(const LaunchCall& launch, Real real) {
  ContextState* const state = current_state();
  if (state == nullptr) return pass_anywhere(true, real);
  if (state->begin_synchronous_launch(launch.stream)) {
    const CUresult status = real();
    state->end_call();
    if (status == CUDA_SUCCESS) state->note_synchronous_launch(launch);
    return noted(status);
  }
  const ContextState::Verdict verdict = state->hold(launch);
  if (verdict.why_not_held.empty()) return CUDA_SUCCESS;
  const CUresult status = pass_in(state, verdict.use, [&](bool /*is_known*/) { return real(); });
  if (status == CUDA_SUCCESS) state->note_passed(launch, verdict);
  return status;
}

CUresult launch_kernel(const Call& call, CUfunction function, unsigned grid_x, unsigned grid_y,
                       unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                       unsigned shared_bytes, CUstream stream, void** arguments, void** extra) {
  LaunchCall launch{{function, {block_x, block_y, block_z}, shared_bytes},
                    {grid_x, grid_y, grid_z},
                    call.stream(stream),
                    arguments};
  take_extra(extra, launch);
  return hold_or_launch(launch, [&] {
    return call(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream,
                arguments, extra);
  });
}

CUresult launch_cooperative(const Call& call, CUfunction function, unsigned grid_x, unsigned grid_y,
                            unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                            unsigned shared_bytes, CUstream stream, void** arguments) {
  const LaunchCall launch{.key = {function},
                          .stream = call.stream(stream),
                          .why_not_held = "it is launched cooperatively"};
  return hold_or_launch(launch, [&] {
    return call(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream,
                arguments);
  });
}

CUresult launch_kernel_ex(const Call& call, const CUlaunchConfig* config, CUfunction function,
                          void** arguments, void** extra) {
  const auto real = [&] { return call(config, function, arguments, extra); };
  if (config == nullptr || (config->attrs == nullptr && config->numAttrs > 0))
    return pass_anywhere(true, real);
  LaunchCall launch{
      {function, {config->blockDimX, config->blockDimY, config->blockDimZ}, config->sharedMemBytes},
      {config->gridDimX, config->gridDimY, config->gridDimZ},
      call.stream(config->hStream),
      arguments};
  take_extra(extra, launch);
  if (!std::ranges::all_of(std::span{config->attrs, config->numAttrs}, can_be_dropped)) {
    launch.why_not_held = "it is launched with attributes, such as a cluster shape or a priority";
  }
  return hold_or_launch(launch, real);
}

/// Returns a hash of the name of a function or a CUkernel, which is the same for both.
std::optional<std::uint64_t> name_hash_of(void* handle, bool is_kernel) {
  static auto* const of_function =
      real_driver().find_if_present<decltype(::cuFuncGetName)>("cuFuncGetName");
  static auto* const of_kernel =
      real_driver().find_if_present<decltype(::cuKernelGetName)>("cuKernelGetName");
  if (of_function == nullptr || of_kernel == nullptr) return {};
  const char* name = nullptr;
  if (is_kernel || (is_no_function(of_function(&name, static_cast<CUfunction>(handle))) &&
                    images().find(handle))) {
    of_kernel(&name, static_cast<CUkernel>(handle));
  }
  if (name == nullptr) return {};
  return std::hash<std::string_view>{}(name);
}

// Libraries set a kernel's limit before each launch, which must not disturb other kernels.
void note_attribute(void* handle, bool is_kernel, CUfunction_attribute attribute, int value) {
  if (bypasses_hooks() || attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT ||
      (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)) {
    return;
  }
  const bool is_limit = attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  const std::optional<std::uint64_t> name_hash =
      is_limit ? name_hash_of(handle, is_kernel) : std::nullopt;
  for (ContextState* const state : all_states()) {
    name_hash ? state->revalidate_beyond(*name_hash, std::max(value, 0)) : state->revalidate_all();
  }
}

CUresult set_function_attribute(const Call& call, CUfunction function,
                                CUfunction_attribute attribute, int value) {
  const LazyLoad load{call.entry, function};
  note_attribute(function, false, attribute, value);
  return noted(call(function, attribute, value));
}

CUresult set_kernel_attribute(const Call& call, CUfunction_attribute attribute, int value,
                              CUkernel kernel, CUdevice device) {
  const LazyLoad load{call.entry, kernel};
  note_attribute(kernel, true, attribute, value);
  return noted(call(attribute, value, kernel, device));
}

// Copies and memsets. A host pointer is passed as a CUdeviceptr is, so one hook takes both.

enum class Direction : std::uint8_t { any, to_device, to_host, on_device };

template <Direction Way, class Real>
CUresult copy(ContextState* state, CUdeviceptr to, CUdeviceptr from, std::size_t bytes,
              CUstream stream, bool is_async, Real real) {
  const StreamUse use{.stream = stream, .ends_burst = !is_async || Way != Direction::on_device};
  return pass_in(state, use, [&](bool is_known) {
    if (is_known && Way != Direction::on_device && bytes >= hold_limits::min_staged_bytes) {
      // A pointer of the wrong kind must get the driver's error.
      const bool is_right =
          Way == Direction::any || Memory::at(Way == Direction::to_device ? to : from).is_device;
      if (const auto status =
              is_right ? state->stage(to, from, bytes, stream, is_async) : std::nullopt)
        return *status;
    }
    return real();
  });
}

template <Direction Way>
CUresult copy_sync(const Call& call, CUdeviceptr to, CUdeviceptr from, std::size_t bytes) {
  check_transfer(call.entry, to, from, bytes);
  ContextState* const state = current_state();
  // A copy between two contexts follows the earlier work of both.
  if (state != nullptr && (Way == Direction::any || Way == Direction::on_device)) {
    for (ContextState* const other : all_states()) {
      if (other != state) other->flush(true);
    }
  }
  const auto whole = [&] {
    return copy<Way>(state, to, from, bytes, call.stream(), false,
                     [&] { return call(to, from, bytes); });
  };
  return Way == Direction::to_host || Way == Direction::any ? timed_wait(state, whole) : whole();
}

template <Direction Way>
CUresult copy_async(const Call& call, CUdeviceptr to, CUdeviceptr from, std::size_t bytes,
                    CUstream stream) {
  check_transfer(call.entry, to, from, bytes);
  ContextState* const state = current_state();
  if (state != nullptr && (Way == Direction::any || Way == Direction::on_device)) {
    auto held = detail::Copy();  // This form clears the padding too.
    held.to.place.at = to;
    held.from.place.at = from;
    held.to.memory = held.from.memory = detail::Endpoint::Memory::device;
    held.bytes = bytes;
    if (state->hold(held, call.stream(stream))) return CUDA_SUCCESS;
  }
  return copy<Way>(state, to, from, bytes, call.stream(stream), true,
                   [&] { return call(to, from, bytes, stream); });
}

template <class Unit>
CUresult memset_async(const Call& call, CUdeviceptr to, Unit value, std::size_t count,
                      CUstream stream) {
  check_transfer(call.entry, to, 0, count * sizeof value);
  ContextState* const state = current_state();
  detail::Fill fill{
      {nullptr, to}, std::min<std::size_t>(count, UINT32_MAX) * sizeof value, {}, sizeof value};
  std::memcpy(fill.pattern.data(), &value, sizeof value);
  if (state != nullptr && state->hold(fill, call.stream(stream))) return CUDA_SUCCESS;
  return pass_in(state, {.stream = call.stream(stream), .ends_burst = false},
                 [&](bool /*is_known*/) { return call(to, value, count, stream); });
}

// Streams.

template <StreamUse::Kind Kind>
CUresult wait_for_stream(const Call& call, CUstream stream) {
  if (Kind == StreamUse::Kind::waits && call.stream(stream) == CU_STREAM_LEGACY)
    check_wait(call.entry);
  ContextState* const state = current_state();
  return timed_wait(state, [&] {
    return pass_in(state, {.stream = call.stream(stream), .kind = Kind}, [&](bool is_known) {
      const CUresult status = call(stream);
      return status == CUDA_ERROR_NOT_READY && is_known && state->is_unused(stream) ? CUDA_SUCCESS
                                                                                    : status;
    });
  });
}

template <class Real>
CUresult make_stream(CUstream* stream, unsigned flags, int priority, Real real) {
  ContextState* const state = current_state();
  if (state == nullptr || stream == nullptr) return real();
  if (CUstream pooled = priority == 0 ? state->reuse_stream(flags) : nullptr) {
    *stream = pooled;
    return CUDA_SUCCESS;
  }
  const CUresult status = noted(real());
  if (status == CUDA_SUCCESS) state->add_stream(*stream, flags, priority);
  return status;
}

CUresult create_stream(const Call& call, CUstream* stream, unsigned flags) {
  return make_stream(stream, flags, 0, [&] { return call(stream, flags); });
}

CUresult create_stream_with_priority(const Call& call, CUstream* stream, unsigned flags,
                                     int priority) {
  return make_stream(stream, flags, priority, [&] { return call(stream, flags, priority); });
}

CUresult destroy_stream(const Call& call, CUstream stream) {
  if (bypasses_hooks()) return call(stream);
  for (ContextState* const state : all_states()) {
    if (const std::optional<CUresult> status = state->destroy_stream(stream)) return noted(*status);
  }
  return noted(call(stream));
}

// Modules and libraries.

bool may_change_code(CUjit_option option) {
  return option != CU_JIT_INFO_LOG_BUFFER && option != CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES &&
         option != CU_JIT_ERROR_LOG_BUFFER && option != CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES &&
         option != CU_JIT_LOG_VERBOSE && option != CU_JIT_WALL_TIME;
}

/// Makes a load, and remembers its image. That is `data`, or else it is in the file at `path`.
template <class Handle, class Real>
CUresult load(const Call& call, Handle* handle, const void* data, const char* path,
              std::span<const CUjit_option> options, Real real) {
  const CUresult status = pass_anywhere(false, real);
  if (status != CUDA_SUCCESS || bypasses_hooks()) return status;
  // Only a context that has a state forgets its images when it is reset.
  CUcontext context =
      std::is_same_v<Handle, CUmodule> && current_state() ? current_context() : nullptr;
  images().add(*handle, nullptr, context);
  despite_failure([&] {
    // The driver takes no file that is shorter than any header that is read here.
    const std::string file = path != nullptr ? text(std::ifstream{path}.rdbuf()) : "";
    if (path != nullptr && file.empty()) return;
    images().add(*handle,
                 std::make_shared<Image>(path != nullptr ? file.c_str() : data, call.caller,
                                         std::ranges::any_of(options, may_change_code)),
                 context);
  });
  return status;
}

CUresult load_module(const Call& call, CUmodule* module, const void* data) {
  return load(call, module, data, nullptr, {}, [&] { return call(module, data); });
}

CUresult load_module_file(const Call& call, CUmodule* module, const char* path) {
  return load(call, module, nullptr, path, {}, [&] { return call(module, path); });
}

CUresult load_module_ex(const Call& call, CUmodule* module, const void* data, unsigned count,
                        CUjit_option* options, void** values) {
  return load(call, module, data, nullptr, {options, options != nullptr ? count : 0},
              [&] { return call(module, data, count, options, values); });
}

template <bool IsFile>
CUresult load_library(const Call& call, CUlibrary* library, const char* source,
                      CUjit_option* options, void** values, unsigned count,
                      CUlibraryOption* own_options, void** own_values, unsigned own_count) {
  return load(call, library, source, IsFile ? source : nullptr,
              {options, options != nullptr ? count : 0}, [&] {
                return call(library, source, options, values, count, own_options, own_values,
                            own_count);
              });
}

/// Notes that a handle has the same image as the one that it was got from.
CUresult inherit_image(CUresult status, void* const* handle, const void* parent,
                       bool is_in_context) {
  if (status == CUDA_SUCCESS && !bypasses_hooks()) {
    images().add(*handle, images().find(parent), is_in_context ? current_context() : nullptr);
  }
  return status;
}

CUresult get_kernel(const Call& call, void** kernel, void* library, const char* name) {
  const LazyLoad load{call.entry, library, name};
  return inherit_image(call(kernel, library, name), kernel, library, false);
}

CUresult get_function(const Call& call, CUfunction* function, CUmodule module, const char* name) {
  const LazyLoad load{call.entry, module, name};
  return call(function, module, name);
}

/// This is the hook for cuLibraryGetModule and for cuKernelGetFunction.
CUresult get_in_context(const Call& call, void** handle, void* parent) {
  const LazyLoad load{call.entry, parent};
  return inherit_image(call(handle, parent), handle, parent, true);
}

// The first version has no last parameter, and so ignores what is passed for it.
CUresult get_proc_address(const Call& call, const char* name, void** function, int version,
                          cuuint64_t flags, CUdriverProcAddressQueryResult* result) {
  const CUresult status = call(name, function, version, flags, result);
  if (status == CUDA_SUCCESS && *function != nullptr) *function = entry_point_for(*function, name);
  return status;
}

template <auto Hook>
void* target() {
  return reinterpret_cast<void*>(&Target<Hook>::enter);
}

struct NamedHook {
  std::string_view symbol;
  void* (*target)();
};

constexpr NamedHook named_hooks[] = {
    {"cuLaunchKernel", target<launch_kernel>},
    {"cuLaunchKernelEx", target<launch_kernel_ex>},
    {"cuLaunchCooperativeKernel", target<launch_cooperative>},
    {"cuFuncSetAttribute", target<set_function_attribute>},
    {"cuKernelSetAttribute", target<set_kernel_attribute>},
    {"cuMemcpy", target<copy_sync<Direction::any>>},
    {"cuMemcpyHtoD_v2", target<copy_sync<Direction::to_device>>},
    {"cuMemcpyDtoH_v2", target<copy_sync<Direction::to_host>>},
    {"cuMemcpyDtoD_v2", target<copy_sync<Direction::on_device>>},
    {"cuMemcpyAsync", target<copy_async<Direction::any>>},
    {"cuMemcpyHtoDAsync_v2", target<copy_async<Direction::to_device>>},
    {"cuMemcpyDtoHAsync_v2", target<copy_async<Direction::to_host>>},
    {"cuMemcpyDtoDAsync_v2", target<copy_async<Direction::on_device>>},
    {"cuMemsetD8Async", target<memset_async<unsigned char>>},
    {"cuMemsetD32Async", target<memset_async<unsigned>>},
    {"cuStreamSynchronize", target<wait_for_stream<StreamUse::Kind::waits>>},
    {"cuStreamQuery", target<wait_for_stream<StreamUse::Kind::queries>>},
    {"cuStreamCreate", target<create_stream>},
    {"cuStreamCreateWithPriority", target<create_stream_with_priority>},
    {"cuStreamDestroy", target<destroy_stream>},
    {"cuStreamDestroy_v2", target<destroy_stream>},
    {"cuModuleLoad", target<load_module_file>},
    {"cuModuleLoadData", target<load_module>},
    {"cuModuleLoadFatBinary", target<load_module>},
    {"cuModuleLoadDataEx", target<load_module_ex>},
    {"cuLibraryLoadData", target<load_library<false>>},
    {"cuLibraryLoadFromFile", target<load_library<true>>},
    {"cuModuleGetFunction", target<get_function>},
    {"cuLibraryGetKernel", target<get_kernel>},
    {"cuLibraryGetModule", target<get_in_context>},
    {"cuKernelGetFunction", target<get_in_context>},
    {"cuGetProcAddress", target<get_proc_address>},
    {"cuGetProcAddress_v2", target<get_proc_address>}};

}  // namespace

void* hook_for(std::string_view symbol) {
  const auto* const found =
      std::ranges::find(named_hooks, without_stream_suffix(symbol), &NamedHook::symbol);
  return found == std::end(named_hooks) ? nullptr : found->target();
}

}  // namespace corun::run::cuda
