// corun on a program's own OpenCL objects. Each is retained for as long as corun uses it.
#pragma once

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#endif
#include <CL/cl.h>

#include <cstddef>
#include <memory>
#include <utility>

#include <corun/corun.hpp>

namespace corun {

namespace detail {
CORUN_API std::shared_ptr<Allocation> borrow_memory(const Device& device, cl_mem memory,
                                                    std::size_t& bytes);
CORUN_API cl_mem memory_of(const Place& place);
}  // namespace detail

namespace opencl {

/// A device on the caller's own context.
CORUN_API Device borrow(cl_context context, cl_device_id device);

/// The caller's own kernel. The arguments that are set on it are left alone.
CORUN_API Kernel borrow(const Device& device, cl_kernel kernel);

/// The caller's own buffer or sub-buffer, as elements of `T`.
template <class T>
Buffer<T> borrow(const Device& device, cl_mem memory) {
  std::size_t bytes = 0;
  auto allocation = detail::borrow_memory(device, memory, bytes);
  return {std::move(allocation), bytes / sizeof(T)};
}

/// The `cl_mem` behind a buffer, for a library call. The buffer still owns it.
template <class T>
cl_mem memory(const Buffer<T>& buffer) {
  return detail::memory_of(buffer.place());
}

/// An event that completes with the ticket, for a wait list. The ticket owns it.
CORUN_API cl_event event(const Ticket& ticket);

/// The context of a device, for making native objects that work with it. The device owns it.
CORUN_API cl_context context(const Device& device);

}  // namespace opencl
}  // namespace corun
