#include "tools/run/cuda/calls.hpp"

#include <algorithm>
#include <initializer_list>

namespace corun::run::cuda {
namespace {

using CallKind = CallTraits::Kind;
using Effect = CallTraits::Effect;
using Names = std::initializer_list<std::string_view>;

bool is_one_of(std::string_view name, Names names) { return std::ranges::count(names, name) > 0; }

bool starts_with_one_of(std::string_view name, Names prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

std::optional<std::uint8_t> code_argument_of(std::string_view name) {
  if (is_one_of(name, {"cuFuncSetAttribute", "cuFuncSetCacheConfig", "cuKernelSetCacheConfig",
                       "cuFuncGetParamInfo", "cuKernelGetParamInfo"})) {
    return 0;
  }
  if (name.starts_with("cuOccupancyMaxPotentialBlockSize") ||
      is_one_of(name, {"cuFuncGetAttribute", "cuKernelGetAttribute", "cuKernelSetAttribute",
                       "cuModuleGetGlobal", "cuLibraryGetGlobal", "cuLibraryGetManaged"})) {
    return 2;
  }
  if (name.starts_with("cuOccupancy") ||
      is_one_of(name, {"cuModuleGetFunction", "cuKernelGetFunction", "cuLibraryGetKernel",
                       "cuLibraryGetModule", "cuLibraryGetUnifiedFunction"})) {
    return 1;
  }
  return {};
}

CallKind kind_of(std::string_view name) {
  if (code_argument_of(name)) return CallKind::polls;
  if (is_one_of(name, {"cuEventQuery", "cuEventElapsedTime", "cuEventCreate", "cuEventDestroy",
                       "cuStreamIsCapturing", "cuStreamGetCaptureInfo", "cuMemGetInfo", "cuInit",
                       "cuGetExportTable", "cuStreamGetId"})) {
    return CallKind::polls;
  }
  if (starts_with_one_of(
          name, {"cuDeviceGet", "cuCtxGet", "cuFuncGet", "cuKernelGet", "cuStreamGet", "cuGetError",
                 "cuPointerGet", "cuArrayGet", "cuArray3DGet", "cuTexObjectGet", "cuSurfObjectGet",
                 "cuTensorMap", "cuModuleGet", "cuLibraryGet", "cuLink"}) ||
      is_one_of(
          name,
          {"cuDriverGetVersion", "cuDeviceTotalMem", "cuDeviceCanAccessPeer",
           "cuDeviceComputeCapability", "cuFuncIsLoaded", "cuCtxSetCurrent", "cuCtxPushCurrent",
           "cuCtxPopCurrent", "cuDevicePrimaryCtxGetState", "cuDevicePrimaryCtxRetain",
           "cuMemGetAddressRange", "cuMemHostGetDevicePointer", "cuMemHostGetFlags",
           "cuThreadExchangeStreamCaptureMode", "cuTexObjectCreate", "cuSurfObjectCreate"})) {
    return CallKind::direct;
  }
  if (is_one_of(name, {"cuCtxSynchronize", "cuEventSynchronize"})) return CallKind::waits;
  if (starts_with_one_of(name, {"cuModuleLoad", "cuLibraryLoad"}) ||
      is_one_of(name, {"cuMemAlloc", "cuMemAllocPitch", "cuMemAllocManaged", "cuMemAllocHost",
                       "cuMemHostAlloc", "cuMemHostRegister", "cuMemFree", "cuMemFreeHost",
                       "cuModuleUnload", "cuLibraryUnload"})) {
    return CallKind::flushes;
  }
  return CallKind::unknown;
}

Effect effect_of(std::string_view name) {
  if (name == "cuInit") return Effect::starts_driver;
  if (name == "cuGetExportTable") return Effect::opens_export_table;
  if (starts_with_one_of(name, {"cuStreamBeginCapture", "cuStreamBeginRecapture"})) {
    return Effect::begins_capture;
  }
  if (name.starts_with("cuStreamEndCapture")) return Effect::ends_capture;
  if (is_one_of(name, {"cuModuleUnload", "cuLibraryUnload"})) return Effect::unloads;
  if (is_one_of(name, {"cuCtxDestroy", "cuCtxDetach"})) return Effect::destroys_context;
  if (is_one_of(name, {"cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxRelease"})) {
    return Effect::resets_device;
  }
  if (name == "cuCtxSetLimit") return Effect::sets_limit;
  if (name == "cuStreamGetId") return Effect::marks_stream;
  if (is_one_of(name,
                {"cuStreamSetAttribute", "cuStreamCopyAttributes", "cuStreamAttachMemAsync"})) {
    return Effect::configures_stream;
  }
  if (is_one_of(name,
                {"cuCtxEnablePeerAccess", "cuIpcGetMemHandle", "cuIpcOpenMemHandle",
                 "cuMemPoolSetAccess", "cuPointerSetAttribute", "cuMemGetHandleForAddressRange"})) {
    return Effect::shares_memory;
  }
  // A texture or surface reference is state that a launch takes along and a cached graph keeps.
  if (starts_with_one_of(name, {"cuTexRefSet", "cuSurfRefSet"})) return Effect::stops_holding;
  if (starts_with_one_of(name, {"cuGreenCtx", "cuCheckpoint"})) return Effect::stops_holding;
  // The known versions of these have hooks of their own.
  if (is_one_of(name, {"cuStreamCreate", "cuStreamCreateWithPriority", "cuStreamDestroy",
                       "cuFuncSetAttribute", "cuKernelSetAttribute", "cuGetProcAddress"})) {
    return Effect::stops_holding;
  }
  return Effect::none;
}

struct StreamOrderedCall {
  std::string_view symbol;
  std::int8_t stream_argument;
  bool may_wait;
};

// These are the common calls. Any other is safe too, but counts as work in every stream.
constexpr StreamOrderedCall stream_ordered_calls[] = {
    {"cuEventRecord", 1, false},
    {"cuEventRecordWithFlags", 1, false},
    {"cuMemcpy2DAsync_v2", 1, false},
    {"cuMemcpy3DAsync_v2", 1, false},
    {"cuMemsetD8_v2", CallTraits::default_stream, false},
    {"cuMemsetD32_v2", CallTraits::default_stream, false},
    {"cuStreamWaitEvent", 0, true},
    {"cuLaunchHostFunc", 0, true},
    {"cuStreamAddCallback", 0, true},
    {"cuGraphLaunch", 1, true}};

}  // namespace

std::string_view without_stream_suffix(std::string_view symbol) {
  return symbol.substr(0, symbol.find("_pt"));
}

CallTraits traits_of(std::string_view symbol, bool is_exact) {
  const std::string_view name = symbol.substr(0, symbol.find('_'));
  const std::string_view version = without_stream_suffix(symbol);
  CallTraits traits{.kind = kind_of(name),
                    .effect = effect_of(name),
                    .code_argument = code_argument_of(name),
                    .per_thread = version != symbol};
  for (const StreamOrderedCall& call : stream_ordered_calls) {
    if (!is_exact || call.symbol != version) continue;
    traits.kind = CallKind::stream_ordered;
    traits.stream_argument = call.stream_argument;
    traits.may_wait = call.may_wait;
  }
  return traits;
}

}  // namespace corun::run::cuda
