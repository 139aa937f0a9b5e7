// The hooks that follow the program's contexts, queues, buffers, programs and kernels.

#include <algorithm>
#include <cstring>
#include <functional>
#include <tuple>

#include "kernel/opencl_c/includes.hpp"
#include "support/arena.hpp"
#include "support/numbers.hpp"
#include "support/scoped.hpp"
#include "tools/run/opencl/interposer.hpp"

namespace corun::run::opencl {
namespace {

using intercept::opencl::get_info;
using intercept::opencl::get_info_string;

constexpr Obstacle no_source =
    "its program was not built from source by clBuildProgram; build it from source, which "
    "in pyopencl takes PYOPENCL_NO_CACHE=1";

void add_context(const Driver& /*driver*/, cl_context handle) {
  locked()->contexts.add(handle, std::make_shared<Context>());
}

void add_queue(const Driver& driver, cl_command_queue handle) {
  const auto get = driver.clGetCommandQueueInfo;
  auto queue = std::make_shared<Queue>();
  queue->handle = handle;
  queue->context_handle = get_info<cl_context>(get, handle, CL_QUEUE_CONTEXT);
  queue->device_handle = get_info<cl_device_id>(get, handle, CL_QUEUE_DEVICE);
  queue->properties = get_info<cl_command_queue_properties>(get, handle, CL_QUEUE_PROPERTIES);
  queue->is_on_gpu =
      (get_info<cl_device_type>(driver.clGetDeviceInfo, queue->device_handle, CL_DEVICE_TYPE) &
       CL_DEVICE_TYPE_CPU) == 0;
  {
    const Locked state;
    queue->context = state->contexts.find(queue->context_handle);
    if (queue->context) state->queues.add(handle, std::move(queue));
  }
  Interposer::follow_exposed_windows(driver, handle);
}

void add_buffer(const Driver& driver, cl_mem handle) {
  const auto get = driver.clGetMemObjectInfo;
  auto buffer = std::make_shared<MemObject>(
      MemObject{.handle = handle,
                .context = get_info<cl_context>(get, handle, CL_MEM_CONTEXT),
                .flags = get_info<cl_mem_flags>(get, handle, CL_MEM_FLAGS),
                .extent = {get_info<std::uintptr_t>(get, handle, CL_MEM_HOST_PTR),
                           get_info<std::size_t>(get, handle, CL_MEM_SIZE)}});
  auto* const parent = get_info<cl_mem>(get, handle, CL_MEM_ASSOCIATED_MEMOBJECT);
  if (buffer->extent.bytes == 0) return;

  const Locked state;
  if (parent != nullptr) {
    buffer->parent = state->buffers.find(parent);
    if (!buffer->parent) return;
    buffer->extent.begin =
        buffer->parent->extent.begin + get_info<std::size_t>(get, handle, CL_MEM_OFFSET);
    buffer->flags |= buffer->parent->flags & (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS);
  } else {
    state->buffer_bytes += buffer->extent.bytes;
    if ((buffer->flags & CL_MEM_USE_HOST_PTR) == 0) {
      // Coarse steps leave the planner fewer bits to sort by.
      buffer->extent.begin = state->next_address;
      state->next_address += round_up(buffer->extent.bytes, 1 << 16);
    } else if (buffer->extent.begin == 0) {
      return;
    }
  }
  buffer->number = ++state->buffers_made;
  state->buffers.add(handle, std::move(buffer));
}

// Properties can make a buffer of another API's memory, which may have a second handle.
cl_mem create_buffer_with_properties(const Driver& driver, cl_context context,
                                     const cl_mem_properties* properties, cl_mem_flags flags,
                                     std::size_t bytes, void* host, cl_int* status) {
  cl_mem made =
      driver.clCreateBufferWithProperties(context, properties, flags, bytes, host, status);
  if (made != nullptr && (properties == nullptr || *properties == 0)) add_buffer(driver, made);
  return made;
}

std::shared_ptr<Program> unbuilt_program(const Driver& driver, cl_program handle) {
  return std::make_shared<Program>(
      Program{handle, get_info<cl_context>(driver.clGetProgramInfo, handle, CL_PROGRAM_CONTEXT),
              no_source});
}

void add_program(const Driver& driver, cl_program handle) {
  const Locked state;
  state->prepared_programs.erase(handle);
  state->programs.add(handle, unbuilt_program(driver, handle));
}

// A driver refuses to build a program that has kernels, so the library's own must go first.
// Finished windows may keep some even if the program's record has been replaced or released.
void drop_prepared_kernels(cl_program handle) {
  {
    const Locked state;
    if (!state->prepared_programs.contains(handle)) return;
    if (const std::shared_ptr<Program> program = state->programs.find(handle)) {
      for (const auto& [name, code] : program->kernels) code->prepared.clear();
    }
  }
  Locked::unlocked().wait_for_background();
  Locked::unlocked().retire_finished();
}

// The record changes before the build, whose callback may already make kernels. Those of an earlier
// build keep their own record, since they still exist only if this build fails.
void begin_build(const Driver& driver, cl_program handle, const char* options, bool is_whole) {
  drop_prepared_kernels(handle);
  if (!locked()->programs.find(handle)) return;
  std::shared_ptr<Program> built = unbuilt_program(driver, handle);
  const std::string source = get_info_string(driver.clGetProgramInfo, handle, CL_PROGRAM_SOURCE);
  if (is_whole && !source.empty()) {
    built->inlined = opencl_c::inline_includes(source, options != nullptr ? options : "");
    built->obstacle = {};
  }
  const Locked state;
  const std::shared_ptr<Program> before = state->programs.find(handle);
  if (!before) return;
  // The build may fail, or be for only some of the devices, so either text might be the one that
  // runs.
  if (!before->inlined.empty() &&
      (before->inlined != built->inlined || !before->obstacle.empty())) {
    built->obstacle = "its program was built again with other included files";
  }
  state->programs.replace(handle, std::move(built));
}

cl_int build_program(const Driver& driver, cl_program program, cl_uint device_count,
                     const cl_device_id* devices, const char* options,
                     void (*notify)(cl_program, void*), void* data) {
  begin_build(driver, program, options, true);
  return driver.clBuildProgram(program, device_count, devices, options, notify, data);
}

template <class... Rest>
cl_int compile_program(const Driver& driver, cl_program program, Rest... rest) {
  begin_build(driver, program, nullptr, false);
  return driver.clCompileProgram(program, rest...);
}

void add_kernel(const Driver& driver, cl_kernel handle) {
  const auto get = driver.clGetKernelInfo;
  auto* const program = get_info<cl_program>(get, handle, CL_KERNEL_PROGRAM);
  const std::string name = get_info_string(get, handle, CL_KERNEL_FUNCTION_NAME);
  auto kernel = std::make_shared<Kernel>();
  kernel->arguments.resize(get_info<cl_uint>(get, handle, CL_KERNEL_NUM_ARGS));

  const Locked state;
  kernel->program = state->programs.find(program);
  if (!kernel->program) kernel->program = unbuilt_program(driver, program);
  std::shared_ptr<KernelCode>& code = kernel->program->kernels[name];
  if (!code) {
    code = std::make_shared<KernelCode>(
        KernelCode{name, std::hash<std::string>{}(name), state->counter_of(name)});
  }
  kernel->code = code;
  state->kernels.add(handle, std::move(kernel));
}

cl_int create_kernels(const Driver& driver, cl_program program, cl_uint room, cl_kernel* kernels,
                      cl_uint* count) {
  cl_uint own_count = 0;
  cl_uint* const made = count != nullptr ? count : &own_count;
  const cl_int status = driver.clCreateKernelsInProgram(program, room, kernels, made);
  if (status != CL_SUCCESS || kernels == nullptr) return status;
  for (cl_kernel kernel : std::span{kernels, std::min(room, *made)}) add_kernel(driver, kernel);
  return status;
}

cl_kernel clone_kernel(const Driver& driver, cl_kernel original, cl_int* status) {
  cl_kernel clone = driver.clCloneKernel(original, status);
  const Locked state;
  if (const auto known = state->kernels.find(original); known && clone != nullptr) {
    state->kernels.add(clone, std::make_shared<Kernel>(*known));
  }
  return clone;
}

KernelArgument* find_argument(Interposer& state, cl_kernel handle, cl_uint index) {
  const std::shared_ptr<Kernel>& kernel = state.kernels.find(handle);
  return kernel && index < kernel->arguments.size() ? &kernel->arguments[index] : nullptr;
}

/// The caller has checked that the value has the argument's size.
void change_value(Kernel& kernel, KernelArgument& argument, const void* value) {
  bool may_name_other_buffer = false;
  if (argument.size == sizeof(cl_mem)) {
    const std::uint64_t buffers_made = Locked::unlocked().buffers_made;
    may_name_other_buffer = std::exchange(argument.buffers_made, buffers_made) != buffers_made ||
                            std::memcmp(argument.bytes.data(), value, sizeof(cl_mem)) != 0;
  }
  copy_small(reinterpret_cast<std::byte*>(argument.bytes.data()), value, argument.size);
  if (may_name_other_buffer) kernel.buffer_removals = Kernel::unchecked;
}

[[gnu::noinline]] void record_argument(cl_kernel kernel, cl_uint index, std::size_t size,
                                       const void* value, cl_int status) {
  using Kind = KernelArgument::Kind;
  const Locked state;
  KernelArgument* const argument = find_argument(*state, kernel, index);
  if (argument == nullptr) return;
  // Whether a failed call leaves the old value is up to the driver.
  argument->kind = status != CL_SUCCESS ? Kind::unset : value == nullptr ? Kind::null : Kind::bytes;
  argument->size = size;
  argument->buffer = nullptr;
  if (argument->kind != Kind::bytes) return;
  if (argument->bytes.size() != size) argument->bytes.resize(size);
  copy_small(reinterpret_cast<std::byte*>(argument->bytes.data()), value, size);
  if (size != sizeof(cl_mem)) return;
  cl_mem handle = nullptr;
  std::memcpy(static_cast<void*>(&handle), value, sizeof(cl_mem));
  argument->buffer = state->buffers.find(handle).get();
  argument->buffers_made = state->buffers_made;
}

// OpenCL lets no other thread use a kernel during this call. So one that has been launched, which
// publishes its record, is spared the lock.
cl_int set_kernel_argument(const Driver& driver, cl_kernel handle, cl_uint index, std::size_t size,
                           const void* value) {
  const cl_int status = driver.clSetKernelArg(handle, index, size, value);
  Kernel* const kernel = Locked::unlocked().kernels.find_published(handle);
  if (kernel != nullptr && status == CL_SUCCESS && value != nullptr &&
      index < kernel->arguments.size()) {
    KernelArgument& argument = kernel->arguments[index];
    if (argument.kind == KernelArgument::Kind::bytes && argument.size == size) {
      change_value(*kernel, argument, value);
      return status;
    }
  }
  record_argument(handle, index, size, value, status);
  return status;
}

cl_int set_svm_argument(const Driver& driver, cl_kernel kernel, cl_uint index,
                        const void* pointer) {
  {
    const Locked state;
    if (KernelArgument* argument = find_argument(*state, kernel, index))
      *argument = {KernelArgument::Kind::svm};
  }
  return driver.clSetKernelArgSVMPointer(kernel, index, pointer);
}

cl_int set_execution_info(const Driver& driver, cl_kernel kernel, cl_kernel_exec_info name,
                          std::size_t size, const void* value) {
  {
    const Locked state;
    if (const auto& known = state->kernels.find(kernel)) known->has_execution_info = true;
  }
  return driver.clSetKernelExecInfo(kernel, name, size, value);
}

// The driver does not know yet that held commands use the buffer.
cl_int release_buffer(const Driver& driver, cl_mem handle) {
  {
    const Locked state;
    if (const std::shared_ptr<MemObject> buffer = state->buffers.release(handle)) {
      state->discard(std::move(buffer->memory));
      if (!buffer->parent) state->buffer_bytes -= buffer->extent.bytes;
      if (Window* const window = state->window_in_use();
          window != nullptr && window->uses(*buffer)) {
        window->keep(*buffer, driver);
        if (window->is_full()) state->issue();
        return CL_SUCCESS;
      }
    }
  }
  return driver.clReleaseMemObject(handle);
}

cl_int release_queue(const Driver& driver, cl_command_queue handle) {
  {
    const Locked state;
    if (std::shared_ptr<Queue> queue = state->queues.release(handle)) {
      state->issue();
      Interposer::rejoin(driver, *queue);
      // A callback may release the queue inside a launch that has only a plain pointer to this.
      if (queue->is_passing_chain()) keep_until_exit(queue);
      state->discard(std::move(queue));
    }
  }
  return driver.clReleaseCommandQueue(handle);
}

/// Calls a function that makes an object, and then `Add` with that object.
template <auto Create, auto Add, class... Parameters>
auto create_object(const Driver& driver, Parameters... arguments) {
  const auto made = (driver.*Create)(arguments...);
  if (made != nullptr) Add(driver, made);
  return made;
}

template <auto Retain, auto Table, class Handle>
cl_int retain_object(const Driver& driver, Handle handle) {
  const cl_int status = (driver.*Retain)(handle);
  if (status == CL_SUCCESS) ((*locked()).*Table).retain(handle);
  return status;
}

// Oclgrind retains a sub-buffer's parent through the hooks, and releases it without them.
thread_local bool is_creating_sub_buffer = false;

cl_mem create_sub_buffer(const Driver& driver, cl_mem parent, cl_mem_flags flags,
                         cl_buffer_create_type type, const void* region, cl_int* status) {
  const Scoped creating{is_creating_sub_buffer, true};
  return create_object<&Driver::clCreateSubBuffer, add_buffer>(driver, parent, flags, type, region,
                                                               status);
}

cl_int retain_buffer(const Driver& driver, cl_mem handle) {
  if (is_creating_sub_buffer) return driver.clRetainMemObject(handle);
  return retain_object<&Driver::clRetainMemObject, &Interposer::buffers>(driver, handle);
}

template <auto Release, auto Table, class Handle>
cl_int release_object(const Driver& driver, Handle handle) {
  {
    const Locked state;
    if (auto record = ((*state).*Table).release(handle)) state->discard(std::move(record));
  }
  return (driver.*Release)(handle);
}

}  // namespace

void add_object_hooks(Hooks& hooks) {
#define CORUN_CREATES(name, add) hooks.name = create_object<&Driver::name, add>
  CORUN_CREATES(clCreateContext, add_context);
  CORUN_CREATES(clCreateContextFromType, add_context);
  CORUN_CREATES(clCreateCommandQueue, add_queue);
  CORUN_CREATES(clCreateCommandQueueWithProperties, add_queue);
  CORUN_CREATES(clCreateBuffer, add_buffer);
  CORUN_CREATES(clCreateProgramWithSource, add_program);
  CORUN_CREATES(clCreateKernel, add_kernel);
#undef CORUN_CREATES
  hooks.clCreateBufferWithProperties = create_buffer_with_properties;
  hooks.clCreateSubBuffer = create_sub_buffer;
  hooks.clBuildProgram = build_program;
  hooks.clCompileProgram = compile_program;
  hooks.clCreateKernelsInProgram = create_kernels;
  hooks.clCloneKernel = clone_kernel;
  hooks.clSetKernelArg = set_kernel_argument;
  hooks.clSetKernelArgSVMPointer = set_svm_argument;
  hooks.clSetKernelExecInfo = set_execution_info;

  hooks.clRetainContext = retain_object<&Driver::clRetainContext, &Interposer::contexts>;
  hooks.clRetainCommandQueue = retain_object<&Driver::clRetainCommandQueue, &Interposer::queues>;
  hooks.clRetainMemObject = retain_buffer;
  hooks.clRetainProgram = retain_object<&Driver::clRetainProgram, &Interposer::programs>;
  hooks.clRetainKernel = retain_object<&Driver::clRetainKernel, &Interposer::kernels>;
  hooks.clRetainEvent = retain_object<&Driver::clRetainEvent, &Interposer::proxies>;
  hooks.clReleaseContext = release_object<&Driver::clReleaseContext, &Interposer::contexts>;
  hooks.clReleaseProgram = release_object<&Driver::clReleaseProgram, &Interposer::programs>;
  hooks.clReleaseKernel = release_object<&Driver::clReleaseKernel, &Interposer::kernels>;
  hooks.clReleaseCommandQueue = release_queue;
  hooks.clReleaseMemObject = release_buffer;
}

}  // namespace corun::run::opencl
