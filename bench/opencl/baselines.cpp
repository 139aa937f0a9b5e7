#include "bench/opencl/baselines.hpp"

#include <algorithm>
#include <array>
#include <vector>

namespace corun::bench::opencl {
namespace {

template <class... Arguments>
void set_arguments(cl_kernel kernel, const Arguments&... arguments) {
  cl_uint index = 0;
  (check(clSetKernelArg(kernel, index++, sizeof(Arguments), &arguments), "clSetKernelArg"), ...);
}

void enqueue(cl_command_queue queue, const Objects& objects, const Launch& launch,
             cl_event after = nullptr, cl_event* done = nullptr) {
  cl_kernel kernel = objects.kernels[static_cast<int>(launch.kernel)].get();
  cl_mem dst = objects.arrays[launch.dst].get();
  if (launch.is_filter()) {
    set_arguments(kernel, objects.arrays[launch.src].get(), dst, launch.width, launch.height);
  } else {
    set_arguments(kernel, dst, launch.seed, launch.steps);
  }
  const std::array<std::size_t, 2> local{launch.block()[0], launch.block()[1]};
  const std::array<std::size_t, 2> global{launch.grid()[0] * local[0], launch.grid()[1] * local[1]};
  check(clEnqueueNDRangeKernel(queue, kernel, 2, nullptr, global.data(), local.data(),
                               after ? 1 : 0, after ? &after : nullptr, done),
        "clEnqueueNDRangeKernel");
}

/// Jobs dealt over in-order queues in turn.
class Queues final : public Variant {
 public:
  Queues(const Target& target, const Objects& objects, std::size_t width)
      : Variant{"queues_" + std::to_string(width), Group::native}, objects_{objects} {
    while (queues_.size() < width) queues_.push_back(target.make_queue());
  }

  void submit(Launches launches) override {
    for (const Launch& launch : launches) {
      enqueue(queues_[launch.job % queues_.size()].get(), objects_, launch);
    }
    used_ = std::min(queues_.size(), launches.back().job + std::size_t{1});
  }

  void wait() override {
    // Without the flushes, a driver may start each queue only when the one before has finished.
    for (std::size_t i = 0; used_ > 1 && i < used_; ++i)
      check(clFlush(queues_[i].get()), "clFlush");
    for (std::size_t i = 0; i < used_; ++i) check(clFinish(queues_[i].get()), "clFinish");
  }

 private:
  Objects objects_;
  std::vector<CommandQueue> queues_;
  std::size_t used_ = 0;
};

/// One out-of-order queue, with events only between the launches of one job.
class OutOfOrder final : public Variant {
 public:
  OutOfOrder(const Target& target, const Objects& objects)
      : Variant{"out_of_order", Group::native},
        objects_{objects},
        queue_{target.make_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)} {}

  void submit(Launches launches) override {
    cl_event previous = nullptr;
    for (std::size_t i = 0; i < launches.size(); ++i) {
      const bool followed = i + 1 < launches.size() && launches[i + 1].job == launches[i].job;
      cl_event done = nullptr;
      enqueue(queue_.get(), objects_, launches[i], previous, followed ? &done : nullptr);
      if (done) events_.emplace_back(done);
      previous = done;
    }
  }

  void wait() override { check(clFinish(queue_.get()), "clFinish"); }
  void clean_up() override { events_.clear(); }

 private:
  Objects objects_;
  CommandQueue queue_;
  std::vector<Event> events_;
};

}  // namespace

Variants baselines(const Target& target, const Objects& objects) {
  Variants variants;
  for (const std::size_t width : {1U, 8U, 32U}) {
    variants.push_back(std::make_unique<Queues>(target, objects, width));
  }
  const auto supported = target.info<cl_command_queue_properties>(CL_DEVICE_QUEUE_PROPERTIES);
  if ((supported & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
    variants.push_back(std::make_unique<OutOfOrder>(target, objects));
  }
  return variants;
}

}  // namespace corun::bench::opencl
