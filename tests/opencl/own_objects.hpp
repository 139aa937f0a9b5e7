#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <vector>

#include <corun/opencl.hpp>

namespace corun::testing {

/// A program that makes its own context and queue, on the first GPU or else the first device.
class OwnObjects : public ::testing::Test {
 protected:
  void SetUp() override {
    std::vector<cl_platform_id> platforms(16);
    cl_uint count = 0;
    clGetPlatformIDs(16, platforms.data(), &count);
    for (const cl_device_type type : {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_CPU}) {
      for (cl_uint i = 0; i < count && id_ == nullptr; ++i) {
        clGetDeviceIDs(platforms[i], type, 1, &id_, nullptr);
      }
    }
    if (id_ == nullptr) GTEST_SKIP() << "there is no OpenCL device";
    context_ = own(clCreateContext(nullptr, 1, &id_, nullptr, nullptr, nullptr), clReleaseContext);
    queue_ = own(clCreateCommandQueue(context_, id_, 0, nullptr), clReleaseCommandQueue);
    borrowed_.push_back(opencl::borrow(context_, id_));
  }

  void TearDown() override {
    borrowed_.clear();
    for (; !releases_.empty(); releases_.pop_back()) releases_.back()();
  }

  [[nodiscard]] const Device& device() const { return borrowed_.front(); }
  [[nodiscard]] cl_device_id id() const { return id_; }
  [[nodiscard]] cl_context context() const { return context_; }
  [[nodiscard]] cl_command_queue own_queue() const { return queue_; }

  template <class Handle>
  Handle own(Handle handle, cl_int (*release)(Handle)) {
    EXPECT_NE(handle, nullptr);
    releases_.emplace_back([=] { release(handle); });
    return handle;
  }

  cl_mem own_buffer(std::vector<int> values) {
    return own(clCreateBuffer(context_, CL_MEM_COPY_HOST_PTR, values.size() * sizeof(int),
                              values.data(), nullptr),
               clReleaseMemObject);
  }

  cl_program own_program(const char* source, const char* options = "") {
    cl_program program =
        own(clCreateProgramWithSource(context_, 1, &source, nullptr, nullptr), clReleaseProgram);
    EXPECT_EQ(clBuildProgram(program, 1, &id_, options, nullptr, nullptr), CL_SUCCESS);
    return program;
  }

  cl_kernel own_kernel(const char* source, const char* name, const char* options = "") {
    return own(clCreateKernel(own_program(source, options), name, nullptr), clReleaseKernel);
  }

  /// Through the program's own queue.
  std::vector<int> read(cl_mem memory, std::size_t count) {
    std::vector<int> values(count);
    EXPECT_EQ(clEnqueueReadBuffer(queue_, memory, CL_TRUE, 0, count * sizeof(int), values.data(), 0,
                                  nullptr, nullptr),
              CL_SUCCESS);
    return values;
  }

 private:
  cl_device_id id_ = nullptr;
  cl_context context_ = nullptr;
  cl_command_queue queue_ = nullptr;
  std::vector<Device> borrowed_;
  std::vector<std::function<void()>> releases_;
};

}  // namespace corun::testing
