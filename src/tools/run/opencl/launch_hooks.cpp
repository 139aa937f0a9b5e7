// The hooks of kernel launches.

#include <algorithm>
#include <optional>

#include "tools/run/opencl/interposer.hpp"
#include "tools/run/opencl/launch.hpp"
#include "tools/run/opencl/repeated_launch.hpp"
#include "tools/run/process.hpp"

namespace corun::run::opencl {
namespace {

using ArgumentKind = KernelArgument::Kind;

// Compiling a batched form costs about as much as this many launches save. On a CPU the compiler
// also takes a core from the kernels.
constexpr std::uint64_t launches_to_repay_on_gpu = 2000;
constexpr std::uint64_t launches_to_repay_on_cpu = 40'000;

constexpr Obstacle too_few_launches =
    "it had too few independent launches to repay compiling a batched form";

/// Launches on buffers that earlier ones did not take are a cheap sign of independent work. This
/// returns whether the kernel has had so many, in this run or the last, that it is worth preparing.
bool is_worth_preparing(Interposer& state, const Queue& queue, Kernel& kernel) {
  if (settings().forced) return true;
  bool takes_new_buffer = false;
  for (const KernelArgument& argument : state.arguments_of(kernel)) {
    if (argument.buffer != nullptr &&
        std::exchange(argument.buffer->span, state.span) != state.span) {
      takes_new_buffer = true;
    }
  }
  if (takes_new_buffer) ++state.launches_on_new_buffers;
  if (state.launches_on_new_buffers < HoldPolicy::min_burst) return false;
  KernelCode& code = *kernel.code;
  History& history = counts().histories[code.key];
  // A program that builds a kernel again and again has to repay each build.
  const std::uint64_t launches = ++code.promising_launches;
  const std::uint64_t enough =
      queue.is_on_gpu ? launches_to_repay_on_gpu : launches_to_repay_on_cpu;
  const bool is_worth_it = std::max<std::uint64_t>(launches, history.commands_last_run) >= enough;
  // Counting ends once the kernel is prepared, so the next run has to learn the verdict itself.
  history.commands =
      std::max(history.commands, static_cast<std::uint32_t>(is_worth_it ? enough : launches));
  return is_worth_it;
}

/// Returns the job that prepares the kernel, unless that has gone to the background.
std::function<void()> start_preparing(Interposer& state, Device& device, const Kernel& kernel) {
  auto prepared = std::make_shared<PreparedKernel>();
  prepared->context = device.context();
  prepared->counter = kernel.code->counter;
  const Driver& driver = device.driver();
  backend::check(driver.clRetainProgram(kernel.program->handle), "keep a program");
  auto job = [prepared, name = kernel.code->name, inlined = kernel.program->inlined,
              program =
                  std::shared_ptr<_cl_program>{kernel.program->handle, driver.clReleaseProgram}] {
    prepared->prepare(program.get(), name, inlined);
  };
  kernel.code->prepared.push_back(prepared);
  state.prepared_programs.insert(kernel.program->handle);
  if (settings().forced || device.context()->limits().single_threaded) return job;
  state.run_in_background(std::move(job));
  return {};
}

/// Returns the kernel's form for the queue's device, or null if there is none yet.
const std::shared_ptr<PreparedKernel>* find_prepared(const Queue& queue, const Kernel& kernel) {
  if (queue.device == nullptr) return nullptr;
  for (const std::shared_ptr<PreparedKernel>& prepared : kernel.code->prepared) {
    if (prepared->context == queue.device->context()) return &prepared;
  }
  return nullptr;
}

/// One call of clEnqueueNDRangeKernel or clEnqueueTask.
class Launch {
 public:
  Launch(const Command& command, cl_kernel kernel, const Range& range)
      : command_{command}, handle_{kernel}, range_{range} {}

  /// `pass(waits)` gives the launch to the driver.
  template <class Pass>
  cl_int run(const Driver& driver, Pass pass) {
    std::optional<Locked> lock{std::in_place};
    Interposer& state = **lock;
    borrow_records(state);
    Obstacle obstacle = try_to_hold(state, driver);
    // The compiler's thread may need the lock, because some drivers call their own exports.
    if (preparation_) {
      lock.reset();
      const SignalMask mask;
      std::exchange(preparation_, nullptr)();
      lock.emplace();
      obstacle = try_to_hold(state, driver);
    }
    state.queues.give_back(command_.queue, queue_);
    state.held_last_launch.store(obstacle.empty(), std::memory_order_relaxed);
    if (obstacle.empty()) {
      state.kernels.publish(handle_);
      give_back_kernel(state);
      return CL_SUCCESS;
    }

    // A launch that only the policy kept from being held is still a part of its burst.
    Passage passage{state, driver, command_, !is_in_burst_ || state.window() != nullptr};
    lock.reset();
    const cl_int status = pass(passage.waits());
    const Locked again;
    passage.end(state);
    if (status == CL_SUCCESS) note_passed(state, driver, obstacle);
    give_back_kernel(state);
    return status;
  }

 private:
  void borrow_records(Interposer& state) {
    queue_ = state.queues.borrow(command_.queue);
    kernel_ = state.kernels.borrow(handle_);
    if (kernel_) prepared_.swap(kernel_->last_prepared);
  }

  void give_back_kernel(Interposer& state) {
    if (!kernel_) return;
    prepared_.swap(kernel_->last_prepared);
    state.kernels.give_back(handle_, kernel_);
  }

  /// Returns whether `prepared_` is now the kernel's form for the queue's device, which it has once
  /// it is worth preparing. If this sets `preparation_`, the caller has to run that.
  bool find_or_prepare(Interposer& state, const Driver& driver) {
    const std::shared_ptr<PreparedKernel>* found = find_prepared(*queue_, *kernel_);
    if (found == nullptr) {
      if (kernel_->code->prepared.empty() && !is_worth_preparing(state, *queue_, *kernel_))
        return false;
      if (queue_->device == nullptr) state.open_device(driver, *queue_);
      if (queue_->device != nullptr && find_prepared(*queue_, *kernel_) == nullptr)
        preparation_ = start_preparing(state, *queue_->device, *kernel_);
      found = find_prepared(*queue_, *kernel_);
    }
    if (found != nullptr && prepared_ != *found) prepared_ = *found;
    return found != nullptr;
  }

  Obstacle try_to_hold(Interposer& state, const Driver& driver) {
    if (const Obstacle general = state.find_obstacle(command_, queue_.get()); !general.empty())
      return general;
    if (!kernel_ || kernel_->program->context != queue_->context_handle)
      return "corun did not see it being made";
    if (!kernel_->program->obstacle.empty()) return kernel_->program->obstacle;
    if (kernel_->has_execution_info) return "it may use shared virtual memory";

    bool has_form = false;
    despite_failure([&] { has_form = find_or_prepare(state, driver); });
    if (!has_form) return too_few_launches;
    if (!prepared_->is_ready) {
      state.note_compiling();
      return "its batched form was being compiled";
    }
    if (!prepared_->obstacle.empty()) return prepared_->obstacle;

    const std::optional<detail::Geometry> geometry = geometry_of(range_);
    if (!geometry || (range_.local == nullptr && prepared_->requires_group_size)) {
      return "its sizes are for the driver to judge";
    }
    if (const Obstacle obstacle = read_arguments(state, *queue_); !obstacle.empty())
      return obstacle;

    // Only a launch shows whether a GPU has the registers and the local memory for a work-group.
    const PreparedKernel::Shape shape = shape_of(range_, *geometry, local_bytes_);
    if ((queue_->is_on_gpu || !settings().forced) && !prepared_->accepted_shapes.contains(shape)) {
      shape_on_trial_ = shape;
      return "it was the first launch of its shape, which the driver has to accept";
    }

    is_in_burst_ = true;
    return state.hold(command_, queue_, key_of(*kernel_, shape), [&](Window& window) {
      window.use(prepared_);
      prepared_->last_held = {window.device().queue().window().tasks.size(), shape};
      for (const KernelArgument& argument : state.arguments_of(*kernel_)) {
        if (argument.buffer != nullptr) window.use(*argument.buffer);
      }
      window.device().queue().add([&](detail::WorkBuilder& builder) {
        builder.add_launch(prepared_->kernel, *geometry, state.scratch_arguments);
      });
    });
  }

  /// Puts the kernel's arguments into the interposer's scratch lists, as the library takes them.
  Obstacle read_arguments(Interposer& state, const Queue& queue) {
    using Kind = detail::Argument::Kind;
    const std::vector<KernelArgument>& arguments = state.arguments_of(*kernel_);
    const std::size_t count = arguments.size();
    if (count != prepared_->parameters.size()) return "the driver does not describe its parameters";
    state.scratch_arguments.resize(count);
    state.scratch_uses.resize(count);
    for (std::size_t i = 0; i < count; ++i) {
      const KernelArgument& given = arguments[i];
      const opencl_c::Parameter& parameter = prepared_->parameters[i];
      detail::Argument& argument = state.scratch_arguments[i];
      if (given.kind == ArgumentKind::svm) return "it may use shared virtual memory";
      if (given.kind == ArgumentKind::unset) return "one of its arguments is not set";

      if (!parameter.is_buffer()) {
        const bool is_null = given.kind == ArgumentKind::null;
        argument = {is_null ? Kind::local : Kind::bytes, given.size,
                    is_null ? nullptr : given.bytes.data()};
        if (is_null) local_bytes_ += given.size;
      } else if (given.buffer == nullptr) {
        if (!is_null_pointer(given)) return unknown_buffer;
        argument = {Kind::null, sizeof(cl_mem)};
      } else {
        MemObject* const buffer = given.buffer;
        if (const Obstacle obstacle = state.admit_buffer(buffer, queue); !obstacle.empty())
          return obstacle;
        if (!fits(*buffer, queue, *prepared_, i))
          return "a buffer is too large for its __constant parameter";
        state.scratch_uses[i] = {.base = {buffer->memory.get()},
                                 .bytes = buffer->extent.bytes,
                                 .mode = mode_of(*buffer, *prepared_, i)};
        argument = {Kind::pointer, sizeof(cl_mem), nullptr, &state.scratch_uses[i], 1};
      }
    }
    return {};
  }

  void note_passed(Interposer& state, const Driver& driver, Obstacle obstacle) const {
    constexpr std::size_t max_shapes = 1024;
    add_under_lock(counts().device_launches, 1);
    if (!kernel_) {
      const std::string name = intercept::opencl::get_info_string(driver.clGetKernelInfo, handle_,
                                                                  CL_KERNEL_FUNCTION_NAME);
      return state.counter_of(name)->add_unbatched(1, obstacle);
    }
    kernel_->code->counter->add_unbatched(1, obstacle);
    kernel_->had_too_few_launches = obstacle == too_few_launches;
    state.kernels.publish(handle_);
    if (shape_on_trial_ && prepared_->accepted_shapes.size() < max_shapes) {
      prepared_->accepted_shapes.insert(*shape_on_trial_);
    }
    for (const KernelArgument& argument : state.arguments_of(*kernel_)) {
      if (argument.buffer != nullptr) argument.buffer->root().is_used = true;
    }
  }

  const Command& command_;
  cl_kernel handle_;
  Range range_;
  std::shared_ptr<Queue> queue_;
  std::shared_ptr<Kernel> kernel_;
  std::shared_ptr<PreparedKernel> prepared_;
  std::function<void()> preparation_;
  std::size_t local_bytes_ = 0;
  std::optional<PreparedKernel::Shape> shape_on_trial_;
  bool is_in_burst_ = false;
};

/// Whether a launch would surely pass through as the kernel's last one did, with nothing to do
/// first.
bool continues_chain(const Interposer& state, const Queue& queue, Kernel& kernel) {
  return kernel.had_too_few_launches && kernel.code->prepared.empty() && !state.is_in_burst() &&
         !queue.last_window && !queue.is_passing() &&
         state.launches_on_new_buffers < HoldPolicy::min_burst &&
         std::ranges::all_of(state.arguments_of(kernel), [&](const KernelArgument& argument) {
           return argument.buffer == nullptr || argument.buffer->span == state.span;
         });
}

/// Passes a launch through if it `continues_chain`. A chain gains nothing from corun, so this does
/// only what keeps the queue's order, in little code.
template <class Pass>
std::optional<cl_int> pass_chained(cl_command_queue queue_handle, cl_kernel kernel_handle,
                                   Pass pass) {
  Queue* queue = nullptr;
  LaunchCounter* counter = nullptr;
  std::uint64_t steps = 0;
  {
    const Locked state;
    Kernel* const kernel = state->kernels.find(kernel_handle).get();
    queue = state->queues.find(queue_handle).get();
    if (kernel == nullptr || queue == nullptr || !continues_chain(*state, *queue, *kernel))
      return std::nullopt;
    steps = queue->chained_steps;
    queue->chained_steps.store(steps + 1, std::memory_order_relaxed);
    counter = kernel->code->counter.get();  // The interposer keeps every counter.
    counter->add_passed(too_few_launches);
    add_under_lock(counts().device_launches, 1);
  }
  const cl_int status = pass();
  queue->chained_steps.store(steps + 2, std::memory_order_release);
  if (status == CL_SUCCESS) return status;
  const Locked state;
  counter->remove_passed();
  add_under_lock(counts().device_launches, -1);
  return status;
}

// This stands apart so that a chain's launches do not pay for its stack frame.
[[gnu::noinline]] cl_int hold_or_pass(const Driver& driver, cl_command_queue queue,
                                      cl_kernel kernel, cl_uint rank, const std::size_t* offset,
                                      const std::size_t* global, const std::size_t* local,
                                      cl_uint wait_count, const cl_event* waits, cl_event* event) {
  const Command command{CL_COMMAND_NDRANGE_KERNEL, queue, wait_count, waits, event};
  return Launch{command, kernel, {rank, offset, global, local}}.run(
      driver, [&](const cl_event* list) {
        return driver.clEnqueueNDRangeKernel(queue, kernel, rank, offset, global, local, wait_count,
                                             list, event);
      });
}

cl_int enqueue_range(const Driver& driver, cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                     const std::size_t* offset, const std::size_t* global, const std::size_t* local,
                     cl_uint wait_count, const cl_event* waits, cl_event* event) {
  const auto pass = [&] {
    return driver.clEnqueueNDRangeKernel(queue, kernel, rank, offset, global, local, wait_count,
                                         nullptr, event);
  };
  if (Locked::unlocked().held_last_launch.load(std::memory_order_relaxed)) {
    const bool has_events = wait_count != 0 || waits != nullptr || event != nullptr;
    if (!has_events && hold_repeated(queue, kernel, {rank, offset, global, local}))
      return CL_SUCCESS;
  } else if (waits == nullptr) {
    if (const std::optional<cl_int> status = pass_chained(queue, kernel, pass)) return *status;
  }
  return hold_or_pass(driver, queue, kernel, rank, offset, global, local, wait_count, waits, event);
}

// Drivers differ on the type of a task's event, so a task that has one goes to the driver.
cl_int enqueue_task(const Driver& driver, cl_command_queue queue, cl_kernel kernel,
                    cl_uint wait_count, const cl_event* waits, cl_event* event) {
  const std::size_t one = 1;
  const Command command{CL_COMMAND_TASK, queue, wait_count, waits, event};
  const Range range{1, nullptr, event == nullptr ? &one : nullptr, &one};
  return Launch{command, kernel, range}.run(driver, [&](const cl_event* list) {
    return driver.clEnqueueTask(queue, kernel, wait_count, list, event);
  });
}

}  // namespace

void add_launch_hooks(Hooks& hooks) {
  hooks.clEnqueueNDRangeKernel = enqueue_range;
  hooks.clEnqueueTask = enqueue_task;
}

}  // namespace corun::run::opencl
