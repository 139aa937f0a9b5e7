#include "backends/opencl/context.hpp"

#include <algorithm>
#include <utility>

namespace corun::opencl {
namespace {

constexpr std::size_t max_unused_bytes = std::size_t{1} << 30;
constexpr std::size_t max_unused_pinned_bytes = std::size_t{128} << 20;

Limits limits_of(const Api& api, cl_device_id device) {
  const auto get = api.clGetDeviceInfo;
  auto sides = query_list<std::size_t>(get, device, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  sides.resize(3, 1);
  const bool is_nvidias =
      query_text(get, device, CL_DEVICE_EXTENSIONS).find("cl_nv_compiler_options") !=
      std::string::npos;
  auto* const platform = query<cl_platform_id>(get, device, CL_DEVICE_PLATFORM);
  const bool is_pocl = query_text(api.clGetPlatformInfo, platform, CL_PLATFORM_NAME) ==
                       "Portable Computing Language";
  const bool is_oclgrind = query_text(get, device, CL_DEVICE_NAME) == "Oclgrind Simulator";
  return {.group_sides = {sides[0], sides[1], sides[2]},
          .group_items = query<std::size_t>(get, device, CL_DEVICE_MAX_WORK_GROUP_SIZE),
          .local_bytes = query<cl_ulong>(get, device, CL_DEVICE_LOCAL_MEM_SIZE),
          .sub_buffer_alignment =
              std::max(query<cl_uint>(get, device, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8, 1U),
          .parameter_bytes = query<std::size_t>(get, device, CL_DEVICE_MAX_PARAMETER_SIZE),
          .buffer_bytes = query<cl_ulong>(get, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
          .compiles_to_ptx = is_nvidias,
          .fragile_sub_buffers = is_nvidias,
          .fragile_kernel_cache = is_pocl,
          .runs_linker = is_pocl,
          .single_threaded = is_oclgrind,
          .times_markers = is_nvidias || is_pocl || is_oclgrind};
}

}  // namespace

DeviceInfo describe_device(const Api& api, cl_device_id device, std::string id) {
  const auto get = api.clGetDeviceInfo;
  auto* const platform = query<cl_platform_id>(get, device, CL_DEVICE_PLATFORM);
  return {.id = std::move(id),
          .name = query_text(get, device, CL_DEVICE_NAME),
          .driver = text(query_text(api.clGetPlatformInfo, platform, CL_PLATFORM_NAME), ' ',
                         query_text(get, device, CL_DRIVER_VERSION)),
          .is_gpu = (query<cl_device_type>(get, device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0,
          .shares_host_memory = query<cl_bool>(get, device, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
          .compute_units = query<cl_uint>(get, device, CL_DEVICE_MAX_COMPUTE_UNITS),
          .memory_bytes = query<cl_ulong>(get, device, CL_DEVICE_GLOBAL_MEM_SIZE)};
}

Context::Context(std::shared_ptr<const Api> api, Owned<cl_context> handle, cl_device_id device,
                 std::string id)
    : api_{std::move(api)},
      handle_{std::move(handle)},
      device_{device},
      info_{describe_device(*api_, device, std::move(id))},
      limits_{limits_of(*api_, device)},
      buffers_{[this](std::size_t bytes) { return create_buffer(bytes); },
               [this](void* buffer) { api_->clReleaseMemObject(static_cast<cl_mem>(buffer)); },
               std::min(max_unused_bytes, info_.memory_bytes / 16)},
      queues_{queues(0)},
      timed_queues_{queues(CL_QUEUE_PROFILING_ENABLE)},
      pinning_queue_{queue()},
      pinned_{[this](std::size_t bytes) { return pin(bytes); },
              [this](void* pinned) { unpin(static_cast<Pinned*>(pinned)); },
              max_unused_pinned_bytes} {}

HandlePool<cl_command_queue> Context::queues(cl_command_queue_properties properties) {
  return {[this, properties] {
            return create("create a queue", api_->clReleaseCommandQueue, api_->clCreateCommandQueue,
                          handle(), device_, properties)
                .release();
          },
          api_->clReleaseCommandQueue};
}

cl_mem Context::create_buffer(std::size_t bytes) {
  // Some drivers accept any size, and fail only when the buffer is first used.
  if (bytes > info_.memory_bytes) return nullptr;
  const cl_mem_flags flags =
      CL_MEM_READ_WRITE | (info_.shares_host_memory ? CL_MEM_ALLOC_HOST_PTR : 0);
  cl_int status = CL_SUCCESS;
  cl_mem buffer = api_->clCreateBuffer(handle(), flags, bytes, nullptr, &status);
  if (status == CL_INVALID_BUFFER_SIZE || status == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
      status == CL_OUT_OF_HOST_MEMORY || status == CL_OUT_OF_RESOURCES) {
    return nullptr;
  }
  check(status, "create a buffer");
  return buffer;
}

Pinned* Context::pin(std::size_t bytes) {
  cl_int status = CL_SUCCESS;
  Owned<cl_mem> buffer{
      api_->clCreateBuffer(handle(), CL_MEM_ALLOC_HOST_PTR, bytes, nullptr, &status),
      api_->clReleaseMemObject};
  if (status != CL_SUCCESS) return nullptr;
  void* memory =
      api_->clEnqueueMapBuffer(pinning_queue_.get(), buffer.get(), CL_TRUE,
                               CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, nullptr, nullptr, &status);
  if (status != CL_SUCCESS) return nullptr;
  return new Pinned{buffer.release(), static_cast<std::byte*>(memory)};
}

void Context::unpin(const Pinned* pinned) {
  const std::unique_ptr<const Pinned> owner{pinned};
  api_->clEnqueueUnmapMemObject(pinning_queue_.get(), pinned->buffer, pinned->memory, 0, nullptr,
                                nullptr);
  api_->clFinish(pinning_queue_.get());
  api_->clReleaseMemObject(pinned->buffer);
}

OwnedEvent Context::enqueue_marker(cl_command_queue queue) const {
  cl_event event = nullptr;
  check(api_->clEnqueueMarkerWithWaitList(queue, 0, nullptr, &event), "mark a place in a queue");
  OwnedEvent owned{event, api_->clReleaseEvent};
  check(api_->clFlush(queue), "flush a queue");
  return owned;
}

void Context::wait(cl_command_queue queue, cl_event event) const {
  check(api_->clEnqueueBarrierWithWaitList(queue, 1, &event, nullptr),
        "make a queue wait for an event");
}

bool Context::note_wait(cl_int status) noexcept {
  cl_int none = CL_SUCCESS;
  if (status != CL_SUCCESS) failed_wait_.compare_exchange_strong(none, status);
  return failed_wait_ == CL_SUCCESS;
}

void Context::check_wait(cl_int status) {
  if (note_wait(status)) return;
  fail(Error::Code::device_lost, "work on it failed (", status_name(failed_wait_), ")");
}

}  // namespace corun::opencl
