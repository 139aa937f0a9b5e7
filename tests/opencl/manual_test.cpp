// The code that the manual shows for OpenCL and for host data.

#include <iostream>

#include "opencl/own_objects.hpp"

namespace corun::testing {
namespace {

using Manual = OwnObjects;

TEST_F(Manual, BorrowsAProgramsObjectsAndNativeEvents) {
  cl_context own_context = context();
  cl_device_id own_device = id();
  cl_command_queue your_queue = own_queue();
  cl_kernel your_kernel =
      own_kernel("__kernel void twice(__global int* x) { x[get_global_id(0)] *= 2; }", "twice");
  constexpr std::size_t n = 64;
  cl_mem your_buffer = own_buffer(std::vector<int>(16 * n, 1));

  const corun::Device device = corun::opencl::borrow(own_context, own_device);
  const corun::Kernel kernel = corun::opencl::borrow(device, your_kernel);
  const corun::Buffer<int> x = corun::opencl::borrow<int>(device, your_buffer);
  corun::Queue queue{device};
  queue.on(your_queue, [&] {
    for (std::size_t i = 0; i < x.size(); i += n)
      queue.launch(kernel, corun::items(n), corun::inout(x.slice(i, n)));
  });
  EXPECT_EQ(read(your_buffer, x.size()), std::vector<int>(x.size(), 2));

  cl_event uploaded = own(clCreateUserEvent(own_context, nullptr), clReleaseEvent);
  queue.after(uploaded);  // A cl_event. Later work waits for it, and the host does not.
  queue.launch(kernel, corun::items(n), corun::inout(x));
  const corun::Ticket ticket = queue.flush();
  cl_event done = corun::opencl::event(ticket);  // The ticket owns it.
  clSetUserEventStatus(uploaded, CL_COMPLETE);
  clWaitForEvents(1, &done);
  EXPECT_EQ(read(your_buffer, 1).front(), 4);
}

TEST_F(Manual, MapsHostArrays) {
  const Kernel add = device().compile(R"(
    __kernel void add(__global const int* a, __global const int* b, __global int* c, int n) {
      int i = get_global_id(0);
      if (i < n) c[i] = a[i] + b[i];
    })",
                                      "add");
  constexpr std::size_t n = 1000;
  const std::vector<int> a(n, 1);
  const std::vector<int> b(n, 2);
  std::vector<int> c(n);
  Queue queue{device()};

  corun::MapReport report = queue.map(add, corun::elements(n), corun::in(a), corun::in(b),
                                      corun::out(c), corun::chunk_length<int>);
  std::cout << report.text;
  EXPECT_EQ(c, std::vector<int>(n, 3));
}

}  // namespace
}  // namespace corun::testing
