#include "cuda/stand_in/context.hpp"

#include <cstdio>
#include <utility>

#include "cuda/stand_in/memory.hpp"
#include "cuda/stand_in/scheduler.hpp"

namespace corun::cuda_stand_in {
namespace {

// Each device is an H100 with four multiprocessors, so that a large launch is quick to interpret.
constexpr std::pair<CUdevice_attribute, int> default_attributes[] = {
    {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
    {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
    {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 4},
    {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 32},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 65536},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 228 << 10},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 227 << 10},
    {CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, 1 << 10},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 1024},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 1024},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 64},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, INT32_MAX},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 65535},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 65535},
    {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1000000},
    {CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 1},
    {CU_DEVICE_ATTRIBUTE_INTEGRATED, 0},
    {CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 0}};

// It has no destructor, so a program may still call the driver from those of its own statics.
thread_local struct {
  std::array<CUcontext, 16> handles;
  std::size_t size;
} context_stack{};

std::uint64_t last_context_id = 0;

void check_device(CUdevice device) {
  if (device < 0 || device >= device_count) answer(CUDA_ERROR_INVALID_DEVICE);
}

std::shared_ptr<Context> primary_context(CUdevice device) {
  check_device(device);
  static std::array<void*, device_count> handles{};
  if (!state().objects.contains(handles[device])) {
    const auto context = create<Context>(nullptr);
    context->device = device;
    context->is_part = true;
    handles[device] = context->handle;
  }
  return find<Context>(handles[device]);
}

/// Destroys all that is in a context. Unless the program asked for that, whatever is left has
/// leaked.
void deactivate(Context& context, bool on_purpose) {
  wait_for_context(context);
  std::vector<std::shared_ptr<Object>> left;
  for (const auto& [handle, object] : state().objects) {
    if (object->context.get() == &context && !object->is_part) left.push_back(object);
  }
  for (const auto& object : left) {
    if (!on_purpose) state().violations.push_back(text("leaked: ", object->kind));
    destroy(object->handle);
  }
  if (free_all_memory(context) > 0 && !on_purpose)
    state().violations.emplace_back("leaked: memory");
  for (void* part : std::exchange(context.parts, {})) destroy(part);
  context.id = 0;
  context.fault = CUDA_SUCCESS;
  context.legacy_stream.reset();
  context.blocking_streams.clear();
}

void push_context(CUcontext handle) {
  find<Context>(handle);
  require(context_stack.size < context_stack.handles.size(), "contexts are pushed and not popped");
  context_stack.handles[context_stack.size++] = handle;
}

}  // namespace

int attribute(CUdevice_attribute which) {
  if (state().attributes.contains(which)) return state().attributes[which];
  for (const auto& [known, value] : default_attributes) {
    if (known == which) return value;
  }
  refuse(CUDA_ERROR_NOT_SUPPORTED, text("the stand-in lacks device attribute ", which));
}

std::shared_ptr<Context> current_context() {
  require(context_stack.size > 0, "no context is current", CUDA_ERROR_INVALID_CONTEXT);
  auto context = find<Context>(context_stack.handles[context_stack.size - 1]);
  if (context->id == 0) answer(CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return context;
}

std::shared_ptr<Context> working_context() {
  auto context = current_context();
  context->check_fault();
  return context;
}

void require_current(const Object& object) {
  if (object.context == current_context()) return;
  refuse(CUDA_ERROR_INVALID_HANDLE, text("the ", object.kind, " belongs to another context"));
}

void release_leaked_contexts() {
  for (CUdevice device = 0; device < device_count; ++device) {
    const auto context = primary_context(device);
    if (context->retains > 0) state().violations.emplace_back("leaked: primary context");
    deactivate(*context, false);
  }
  if (context_stack.size > 0) state().violations.emplace_back("a context was left current");
  context_stack.size = 0;
}

extern "C" {

CUresult cuInit(unsigned /*flags*/) {
  return call(__func__, [&] { state().initialised = true; });
}

CUresult cuDriverGetVersion(int* version) {
  return call(__func__, [&] { *version = CUDA_VERSION; });
}

CUresult cuDeviceGetCount(int* count) {
  return call(__func__, [&] { *count = device_count; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return call(__func__, [&] {
    check_device(ordinal);
    *device = ordinal;
  });
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  return call(__func__, [&] {
    check_device(device);
    std::snprintf(name, size, "Stand-in %d (not a GPU)", device);
  });
}

CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice device) {
  return call(__func__, [&] {
    check_device(device);
    *bytes = device_bytes;
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device) {
  return call(__func__, [&] {
    check_device(device);
    *value = attribute(which);
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  return call(__func__, [&] {
    const auto context = primary_context(device);
    if (context->id == 0) context->id = ++last_context_id;
    ++context->retains;
    *handle = static_cast<CUcontext>(context->handle);
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return call(__func__, [&] {
    const auto context = primary_context(device);
    require(context->retains > 0, "the context is not retained", CUDA_ERROR_INVALID_CONTEXT);
    if (--context->retains == 0) deactivate(*context, is_misused_on_purpose(leak_name));
  });
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return call(__func__, [&] { deactivate(*primary_context(device), true); });
}

// This is the version that all toolkits have. Later ones take more.
CUresult cuCtxCreate_v2(CUcontext* handle, unsigned /*flags*/, CUdevice device) {
  return call(__func__, [&] {
    check_device(device);
    const auto context = create<Context>(nullptr);
    context->device = device;
    context->id = ++last_context_id;
    push_context(*handle = static_cast<CUcontext>(context->handle));
  });
}

CUresult cuCtxDestroy(CUcontext handle) {
  return call(__func__, [&] {
    const auto context = find<Context>(handle);
    require(!context->is_part, "it is a primary context", CUDA_ERROR_INVALID_CONTEXT);
    deactivate(*context, true);
    destroy(handle);
    auto& [handles, size] = context_stack;
    if (size > 0 && handles[size - 1] == handle) --size;
  });
}

CUresult cuCtxGetCurrent(CUcontext* handle) {
  return call(__func__, [&] {
    *handle = context_stack.size > 0 ? context_stack.handles[context_stack.size - 1] : nullptr;
  });
}

CUresult cuCtxSetCurrent(CUcontext handle) {
  return call(__func__, [&] {
    if (context_stack.size > 0) --context_stack.size;
    if (handle != nullptr) push_context(handle);
  });
}

CUresult cuCtxPushCurrent(CUcontext handle) {
  return call(__func__, [&] { push_context(handle); });
}

CUresult cuCtxPopCurrent(CUcontext* handle) {
  return call(__func__, [&] {
    require(context_stack.size > 0, "no context is current", CUDA_ERROR_INVALID_CONTEXT);
    --context_stack.size;
    if (handle != nullptr) *handle = context_stack.handles[context_stack.size];
  });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return call(__func__, [&] { *device = current_context()->device; });
}

CUresult cuCtxGetId(CUcontext handle, unsigned long long* id) {
  return call(__func__, [&] {
    *id = (handle != nullptr ? find<Context>(handle) : current_context())->id;
    if (*id == 0) answer(CUDA_ERROR_CONTEXT_IS_DESTROYED);
  });
}

CUresult cuCtxSynchronize_v2(CUcontext handle) {
  return call(__func__, [&] {
    const auto context = handle != nullptr ? find<Context>(handle) : current_context();
    wait_for_context(*context);
    context->check_fault();
  });
}

CUresult cuCtxSynchronize() { return cuCtxSynchronize_v2(nullptr); }

CUresult cuCtxGetLimit(std::size_t* value, CUlimit limit) {
  return call(__func__, [&] {
    require(limit == CU_LIMIT_STACK_SIZE, "it has no such limit", CUDA_ERROR_UNSUPPORTED_LIMIT);
    *value = working_context()->stack_bytes;
  });
}

CUresult cuCtxSetLimit(CUlimit limit, std::size_t value) {
  return call(__func__, [&] {
    const auto context = working_context();
    require(limit == CU_LIMIT_STACK_SIZE, "it has no such limit", CUDA_ERROR_UNSUPPORTED_LIMIT);
    wait_for_context(*context);
    context->stack_bytes = value;
  });
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  return call(__func__, [&] {
    current_context();
    if (least != nullptr) *least = 0;
    if (greatest != nullptr) *greatest = greatest_priority;
  });
}

}  // extern "C"

}  // namespace corun::cuda_stand_in
