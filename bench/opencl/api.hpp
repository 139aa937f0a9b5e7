#pragma once

#include <stdexcept>
#include <string>

#include <corun/opencl.hpp>

#include "bench/backend.hpp"

namespace corun::bench::opencl {

inline void check(cl_int status, const char* what) {
  if (status == CL_SUCCESS) return;
  throw std::runtime_error{std::string{what} + " failed with status " + std::to_string(status)};
}

/// Calls one of the functions that return an object and take the status last.
template <class Create, class... Arguments>
auto create(const char* what, Create function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  const auto object = function(arguments..., &status);
  check(status, what);
  return object;
}

using CommandQueue = Owned<cl_command_queue, clReleaseCommandQueue>;
using Event = Owned<cl_event, clReleaseEvent>;
using Memory = Owned<cl_mem, clReleaseMemObject>;
using NativeKernel = Owned<cl_kernel, clReleaseKernel>;
using Program = Owned<cl_program, clReleaseProgram>;

/// The context and the device behind a corun device, which owns them.
struct Target {
  explicit Target(const Device& owner) : context{corun::opencl::context(owner)} {
    check(clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof(cl_device_id), &device, nullptr),
          "clGetContextInfo");
  }

  template <class T>
  [[nodiscard]] T info(cl_device_info name) const {
    T value{};
    check(clGetDeviceInfo(device, name, sizeof value, &value, nullptr), "clGetDeviceInfo");
    return value;
  }

  [[nodiscard]] CommandQueue make_queue(cl_command_queue_properties properties = 0) const {
    return CommandQueue{
        create("clCreateCommandQueue", clCreateCommandQueue, context, device, properties)};
  }

  cl_context context;
  cl_device_id device = nullptr;
};

}  // namespace corun::bench::opencl
