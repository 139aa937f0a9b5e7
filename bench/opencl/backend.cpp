// The workloads on OpenCL. The kernels and the cl_mems are the benchmark's own, and corun borrows
// them; a sliced workload turns that round, and native code uses sub-buffers of a corun buffer.

#include <vector>

#include "bench/opencl/api.hpp"
#include "bench/opencl/baselines.hpp"
#include "bench/opencl/program.hpp"

namespace corun::bench::opencl {
namespace {

struct Kernels {
  explicit Kernels(const Device& owner) : device{owner}, target{owner} {
    const Program program = build_program(target);
    // In the order of KernelId, and then the one that no workload launches.
    for (const char* name : {"blur", "sharpen", "tone", "chain", "absorb"}) {
      native.emplace_back(create("clCreateKernel", clCreateKernel, program.get(), name));
      borrowed.push_back(corun::opencl::borrow(device, native.back().get()));
      device.prepare(borrowed.back());
    }
  }

  Device device;
  Target target;
  std::vector<NativeKernel> native;
  std::vector<Kernel> borrowed;
};

class OpenClRig final : public Rig {
 public:
  OpenClRig(const Kernels& kernels, const Workload& workload)
      : kernels_{kernels},
        workload_{workload},
        queue_{kernels.target.make_queue()},
        outputs_(workload.output_words()) {
    workload.sliced ? allocate_slices() : allocate_each();
    workload.for_each_input([&](std::size_t i, std::span<const Word> words) {
      check(clEnqueueWriteBuffer(queue_.get(), arrays_[i].get(), CL_TRUE, 0, words.size_bytes(),
                                 words.data(), 0, nullptr, nullptr),
            "clEnqueueWriteBuffer");
    });
    wait();
  }

  Variants native_variants() override {
    return baselines(kernels_.target, {.kernels = kernels_.native, .arrays = arrays_});
  }

  void submit(Queue& queue, Launches launches) override {
    for (const Launch& l : launches) {
      const Kernel& kernel = kernels_.borrowed[static_cast<int>(l.kernel)];
      if (l.is_filter()) {
        queue.launch(kernel, shape_of(l), in(slices_[l.src]), out(slices_[l.dst]), l.width,
                     l.height);
      } else {
        queue.launch(kernel, shape_of(l), out(slices_[l.dst]), l.seed, l.steps);
      }
    }
  }

  void wipe_outputs() override {
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      if (!workload_.arrays[i].is_output) continue;
      check(clEnqueueFillBuffer(queue_.get(), arrays_[i].get(), &wiped, sizeof wiped, 0,
                                workload_.arrays[i].bytes(), 0, nullptr, nullptr),
            "clEnqueueFillBuffer");
    }
    wait();
  }

  std::span<const Word> read_outputs() override {
    Word* next = outputs_.data();
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      const Array& output = workload_.arrays[i];
      if (!output.is_output) continue;
      check(clEnqueueReadBuffer(queue_.get(), arrays_[i].get(), CL_FALSE, 0, output.bytes(), next,
                                0, nullptr, nullptr),
            "clEnqueueReadBuffer");
      next += output.words;
    }
    wait();
    return outputs_;
  }

 private:
  void wait() { check(clFinish(queue_.get()), "clFinish"); }

  void allocate_each() {
    for (const Array& array : workload_.arrays) {
      arrays_.emplace_back(create("clCreateBuffer", clCreateBuffer, kernels_.target.context,
                                  cl_mem_flags{CL_MEM_READ_WRITE}, array.bytes(), nullptr));
      buffers_.push_back(corun::opencl::borrow<Word>(kernels_.device, arrays_.back().get()));
      slices_.push_back(buffers_.back().slice(0, array.words));
    }
  }

  void allocate_slices() {
    // Native code needs a sub-buffer for each array, and those must start on the device's
    // alignment.
    const auto bits = kernels_.target.info<cl_uint>(CL_DEVICE_MEM_BASE_ADDR_ALIGN);
    const std::size_t alignment = bits / 8 / sizeof(Word);
    const auto padded = [&](const Array& array) {
      return (array.words + alignment - 1) / alignment * alignment;
    };
    std::size_t total = 0;
    for (const Array& array : workload_.arrays) total += padded(array);
    const Buffer<Word>& whole = buffers_.emplace_back(kernels_.device.alloc<Word>(total));

    std::size_t first = 0;
    for (const Array& array : workload_.arrays) {
      const cl_buffer_region region{.origin = first * sizeof(Word), .size = array.bytes()};
      arrays_.emplace_back(create("clCreateSubBuffer", clCreateSubBuffer,
                                  corun::opencl::memory(whole), cl_mem_flags{0},
                                  cl_buffer_create_type{CL_BUFFER_CREATE_TYPE_REGION}, &region));
      slices_.push_back(whole.slice(first, array.words));
      first += padded(array);
    }
  }

  const Kernels& kernels_;
  const Workload& workload_;
  CommandQueue queue_;
  std::vector<Buffer<Word>> buffers_;
  std::vector<Slice<Word>> slices_;  ///< The arrays as corun sees them.
  std::vector<Memory> arrays_;       ///< The same memory, as native code does.
  std::vector<Word> outputs_;
};

class OpenClBackend final : public Backend {
 public:
  explicit OpenClBackend(const Device& device) : kernels_{device} {}

  std::unique_ptr<Rig> load(const Workload& workload) override {
    return std::make_unique<OpenClRig>(kernels_, workload);
  }

  void launch_absorb(Queue& queue, const Slice<Word>& table, const Slice<Word>& slot,
                     Word index) override {
    queue.launch(kernels_.borrowed.back(), blocks(1, 1), in(table), inout(slot), index);
  }

 private:
  Kernels kernels_;
};

}  // namespace
}  // namespace corun::bench::opencl

std::unique_ptr<corun::bench::Backend> corun::bench::open_opencl(const Device& device) {
  return std::make_unique<opencl::OpenClBackend>(device);
}
