// The OpenCL context that a device works in, with its limits and its pools.

#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <string>

#include <corun/device.hpp>

#include "backends/opencl/api.hpp"
#include "hal/background_compile.hpp"
#include "hal/memory_pool.hpp"
#include "hal/staging.hpp"
#include "support/handle_pool.hpp"

namespace corun::opencl {

using CommandQueue = HandlePool<cl_command_queue>::Ptr;
using OwnedEvent = Owned<cl_event>;

/// What an OpenCL device allows, and the quirks of its driver.
struct Limits {
  std::array<std::size_t, 3> group_sides;
  std::size_t group_items;
  std::size_t local_bytes;
  std::size_t sub_buffer_alignment;
  std::size_t parameter_bytes;
  std::size_t buffer_bytes;
  bool compiles_to_ptx;
  /// The driver can crash if a sub-buffer is made while commands wait behind a user event.
  bool fragile_sub_buffers;
  bool fragile_kernel_cache;  ///< The driver has the fault that LaunchHistory describes.
  /// A kernel's first launch waits for a child process, and the driver aborts if that fails.
  bool runs_linker;
  bool single_threaded;  ///< The driver must not be called from two threads at once.
  /// A marker's profiled time is known to be when it was reached. On Apple's and Intel's drivers it
  /// can be zero, in other units, or earlier than the work before it.
  bool times_markers;
};

DeviceInfo describe_device(const Api& api, cl_device_id device, std::string id);

/// A buffer that the driver keeps on the host, mapped.
struct Pinned {
  cl_mem buffer;
  std::byte* memory;
};

/// An OpenCL context, one device of it, and their pools.
class Context {
 public:
  Context(std::shared_ptr<const Api> api, Owned<cl_context> handle, cl_device_id device,
          std::string id);

  [[nodiscard]] const Api& api() const { return *api_; }
  [[nodiscard]] cl_context handle() const { return handle_.get(); }
  [[nodiscard]] cl_device_id device() const { return device_; }
  [[nodiscard]] const DeviceInfo& info() const { return info_; }
  [[nodiscard]] const Limits& limits() const { return limits_; }

  detail::CompilerSemaphore& compiler_semaphore() { return compiler_semaphore_; }

  ThreadPool& thread_pool() { return thread_pool_; }

  /// A `cl_mem`; null when memory is full.
  detail::MemoryPool::Block buffer(std::size_t bytes) { return buffers_.take(bytes); }
  /// Returns a `Pinned`, or null if there is no room.
  detail::MemoryPool::Block pinned(std::size_t bytes) { return pinned_.take(bytes); }
  CommandQueue queue(bool timed = false) { return (timed ? timed_queues_ : queues_).take(); }

  /// Completes when all that is in the queue now has. The queue is flushed, so others can wait.
  OwnedEvent enqueue_marker(cl_command_queue queue) const;
  /// What goes into the queue next waits for the event.
  void wait(cl_command_queue queue, cl_event event) const;

  /// OpenCL has no code for a kernel's fault; it shows as a wait that fails. That is remembered,
  /// because the wait may have been on a thread with nobody to tell. It returns false if any has
  /// failed.
  bool note_wait(cl_int status) noexcept;
  void check_wait(cl_int status);

 private:
  HandlePool<cl_command_queue> queues(cl_command_queue_properties properties);
  cl_mem create_buffer(std::size_t bytes);
  Pinned* pin(std::size_t bytes);
  void unpin(const Pinned* pinned);

  std::shared_ptr<const Api> api_;
  Owned<cl_context> handle_;
  cl_device_id device_;
  DeviceInfo info_;
  Limits limits_;
  detail::CompilerSemaphore compiler_semaphore_{detail::max_compilers};
  ThreadPool thread_pool_{detail::staging_threads()};
  detail::MemoryPool buffers_;
  HandlePool<cl_command_queue> queues_;
  HandlePool<cl_command_queue> timed_queues_;
  std::atomic<cl_int> failed_wait_ = CL_SUCCESS;
  CommandQueue pinning_queue_;  ///< Held, because freeing must not depend on making one.
  detail::MemoryPool pinned_;
};

}  // namespace corun::opencl
