#include "bench/host/link.hpp"

#include <array>
#include <vector>

#include "bench/opencl/api.hpp"
#include "bench/opencl/program.hpp"

namespace corun::bench::opencl {
namespace {

NativeKernel kernel_of(const Program& program, const char* name) {
  return NativeKernel{create("clCreateKernel", clCreateKernel, program.get(), name)};
}

struct LinkKernels {
  Kernel add;
  Kernel churn;
  Kernel multiply;
  Kernel blur;
};

LinkKernels borrow_kernels(const Device& device, const Program& program) {
  const auto borrow = [&](const char* name) {
    return corun::opencl::borrow(device, kernel_of(program, name).get());
  };
  return {borrow("add"), borrow("churn"), borrow("multiply"), borrow("blur")};
}

class OpenClLink final : public LinkWith<LinkKernels> {
 public:
  OpenClLink(const Device& device, const Target& target, const Program& program)
      : LinkWith{device, borrow_kernels(device, program)},
        functions_{kernel_of(program, "add"), kernel_of(program, "multiply"),
                   kernel_of(program, "blur")} {
    while (queues_.size() < stream_count) queues_.push_back(target.make_queue());
  }

  [[nodiscard]] void* native(const Buffer<Word>& buffer) const override {
    return corun::opencl::memory(buffer);
  }
  [[nodiscard]] void* native(const Buffer<float>& buffer) const override {
    return corun::opencl::memory(buffer);
  }

  void upload(std::size_t stream, void* to, std::span<const std::byte> from) override {
    check(clEnqueueWriteBuffer(at(stream), static_cast<cl_mem>(to), CL_FALSE, 0, from.size(),
                               from.data(), 0, nullptr, nullptr),
          "clEnqueueWriteBuffer");
  }

  void download(std::size_t stream, std::span<std::byte> to, void* from) override {
    check(clEnqueueReadBuffer(at(stream), static_cast<cl_mem>(from), CL_FALSE, 0, to.size(),
                              to.data(), 0, nullptr, nullptr),
          "clEnqueueReadBuffer");
    // A download ends a job, which can then run while the next is submitted.
    flush(stream);
  }

  void launch(std::size_t stream, const Call& call) override {
    cl_kernel kernel = functions_.at(static_cast<std::size_t>(call.function)).get();
    cl_uint index = 0;
    for (void* array : call.arrays) {
      auto* memory = static_cast<cl_mem>(array);
      check(clSetKernelArg(kernel, index++, sizeof(cl_mem), &memory), "clSetKernelArg");
    }
    for (const int number : call.numbers) {
      check(clSetKernelArg(kernel, index++, sizeof number, &number), "clSetKernelArg");
    }
    const std::array<std::size_t, 2> local{call.block[0], call.block[1]};
    const std::array<std::size_t, 2> global{call.grid[0] * local[0], call.grid[1] * local[1]};
    check(clEnqueueNDRangeKernel(at(stream), kernel, 2, nullptr, global.data(), local.data(), 0,
                                 nullptr, nullptr),
          "clEnqueueNDRangeKernel");
  }

  void follow(std::size_t stream, std::size_t other) override {
    cl_event marker = nullptr;
    check(clEnqueueMarkerWithWaitList(at(other), 0, nullptr, &marker),
          "clEnqueueMarkerWithWaitList");
    const Event owner{marker};
    flush(other);
    check(clEnqueueBarrierWithWaitList(at(stream), 1, &marker, nullptr),
          "clEnqueueBarrierWithWaitList");
  }

  void finish(std::size_t streams) override {
    for (std::size_t i = 0; i < streams; ++i) check(clFinish(at(i)), "clFinish");
  }

 private:
  [[nodiscard]] cl_command_queue at(std::size_t stream) const { return queues_.at(stream).get(); }
  void flush(std::size_t stream) const { check(clFlush(at(stream)), "clFlush"); }

  std::array<NativeKernel, 3> functions_;  ///< Indexed by Call::Function.
  std::vector<CommandQueue> queues_;
};

}  // namespace
}  // namespace corun::bench::opencl

std::unique_ptr<corun::bench::Link> corun::bench::open_opencl_link(const Device& device) {
  const opencl::Target target{device};
  return std::make_unique<opencl::OpenClLink>(device, target, opencl::build_program(target));
}
