#include "tools/run/opencl/interposer.hpp"

#include <pthread.h>

#include <algorithm>
#include <cstring>
#include <future>
#include <thread>
#include <utility>

#include "backends/opencl/memory.hpp"
#include "support/clock.hpp"
#include "support/scoped.hpp"
#include "tools/run/process.hpp"

namespace corun::run::opencl {
namespace {

using intercept::opencl::get_info;

// No driver is known to take a command in less time.
constexpr double min_command_us = 1;
// While the program goes on giving commands, the first of them waits this long at most.
constexpr double max_hold_us = 2000;
// Forced holding is for tests, whose windows must not depend on how busy the machine is.
constexpr double forced_hold_us = 250'000;
// The library would wait for the device at twice as many.
constexpr std::size_t max_windows_in_flight = 128;
constexpr std::uint32_t max_burst = 4096;
constexpr double max_exit_wait_us = 2e6;

Hooks core_hooks;

}  // namespace

Interposer::Interposer()
    : policy_{counts().histories, min_command_us, now_us}, deadline_{[this] { return tick(); }} {
  if (!settings().holds) stop_reason_ = "CORUN_STRATEGY says so";
}

Obstacle Interposer::find_obstacle(const Command& command, const Queue* queue) const {
  if (!stop_reason_.empty()) return stop_reason_;
  if (issuing_ != nullptr || is_overtaking_) return "a callback gave it from inside the driver";
  if (!unset_user_events.empty()) return "a user event of the program's had not been set";
  if (pending_callbacks > 0) return "a callback of the program's was due";
  if (is_retiring_) return "another thread was building a program again";
  if (queue == nullptr) return "its queue is invalid, or an extension made it";
  // A window might be issued before that command reaches the queue, and then run beside it.
  if (queue->is_passing()) return "another thread was giving its queue a command";
  if ((queue->properties & CL_QUEUE_ON_DEVICE) != 0) return "its queue is on the device";
  if (command.event != nullptr && (queue->properties & CL_QUEUE_PROFILING_ENABLE) != 0) {
    return "its event is profiled; make its queue without CL_QUEUE_PROFILING_ENABLE";
  }
  if ((command.wait_count == 0) != (command.waits == nullptr)) return "its wait list is invalid";
  return {};
}

bool Interposer::has_room_in(std::uint64_t window) const {
  return window_ && window == windows_ && !window_->is_full() && burst_length_ < max_burst;
}

const std::shared_ptr<LaunchCounter>& Interposer::counter_of(const std::string& kernel) {
  std::shared_ptr<LaunchCounter>& counter = counters_[kernel];
  if (!counter) counter = std::make_shared<LaunchCounter>(kernel);
  return counter;
}

// The driver may have given a released buffer's handle to a later one.
void Interposer::look_up_buffers(Kernel& kernel) const {
  kernel.buffer_removals = buffers.removals();
  for (KernelArgument& argument : kernel.arguments) {
    if (argument.kind != KernelArgument::Kind::bytes || argument.size != sizeof(cl_mem)) continue;
    cl_mem handle = nullptr;
    std::memcpy(static_cast<void*>(&handle), argument.bytes.data(), sizeof(cl_mem));
    const std::shared_ptr<MemObject>& present = buffers.find(handle);
    argument.buffer = present && present->number <= argument.buffers_made ? present.get() : nullptr;
  }
}

Obstacle Interposer::find_obstacle(const MemObject* buffer, const Queue& queue) const {
  if (buffer == nullptr || buffer->context != queue.context_handle) return unknown_buffer;
  const backend::Context& context = *queue.device->context();
  const MemObject& root = buffer->root();
  // A GPU's driver allocates a buffer at its first use, and that call has to get any error.
  if (queue.is_on_gpu && !root.is_used && buffer_bytes > context.info().memory_bytes / 2) {
    return "it was the first to use a buffer, and the device's memory may be short";
  }
  const std::uint64_t offset = buffer->extent.begin - root.extent.begin;
  if (offset != 0 && offset % context.limits().sub_buffer_alignment != 0) {
    return "it takes a sub-buffer that is not aligned for its device";
  }
  return {};
}

Obstacle Interposer::admit_buffer(MemObject* buffer, const Queue& queue) const {
  if (const Obstacle obstacle = find_obstacle(buffer, queue); !obstacle.empty()) return obstacle;
  const std::shared_ptr<backend::Context>& context = queue.device->context();
  if (buffer->memory && buffer->memory->domain() == context.get()) return {};
  // A sub-buffer is its own root here, so that the kernel gets the very handle that the program
  // set.
  buffer->memory = std::make_shared<backend::Memory>(
      context, nullptr, buffer->handle, buffer->handle, buffer->extent, buffer->extent);
  return {};
}

// A window in which nothing ran together only cost time. After each of those, more and more of the
// bursts that begin alike are taken to be chains too.
Obstacle Interposer::consult_policy(std::uint64_t key) {
  if (settings().forced) return {};
  if (burst_length_ >= max_burst) issue();
  const bool holds = policy_.should_hold(key);
  History& history = policy_.burst();
  if (burst_length_++ == 0) {
    burst_is_chain_ = history.chains_left > 0;
    if (burst_is_chain_) {
      --history.chains_left;
      policy_.discard_span();
    }
  }
  if (burst_is_chain_) return "the commands around it could not run together when they were held";
  if (holds) return {};
  return std::max(burst_length_, history.burst_length) <= HoldPolicy::min_burst
             ? "the program waits or transfers data after every few launches; give more launches "
               "before each wait"
             : "holding it was measured to be slower, or was being measured";
}

Obstacle Interposer::open_window(const Command& command, Queue& queue) {
  if (window_ && (&window_->device() != queue.device || window_->is_full())) issue();
  if (!stop_reason_.empty()) return stop_reason_;
  if (!window_) {
    if (queue.device->retire_finished() >= max_windows_in_flight) {
      return "the device was far behind the program";
    }
    window_ = std::make_unique<Window>(*queue.device, ++windows_);
  }
  for (cl_event event : std::span{command.waits, command.wait_count}) {
    if (const Obstacle obstacle = add_wait(event, queue); !obstacle.empty()) {
      issue();
      return obstacle;
    }
  }
  return {};
}

Obstacle Interposer::add_wait(cl_event event, const Queue& queue) {
  if (const std::shared_ptr<Proxy>& proxy = proxies.find(event)) {
    if (proxy->queue.get() != &queue || !queue.is_in_order()) window_->note_wait_across_queues();
    // The library's queue keeps its windows in order.
    if (proxy->queue->context == queue.context && proxy->end->device == queue.device) return {};
    event = proxy->end->event.get();
  }
  const auto get = window_->device().driver().clGetEventInfo;
  if (event == nullptr ||
      get_info<cl_context>(get, event, CL_EVENT_CONTEXT) != queue.context_handle) {
    return "its wait list is invalid";
  }
  const auto status = get_info<cl_int>(get, event, CL_EVENT_COMMAND_EXECUTION_STATUS);
  if (status < 0) return "it waits for a command that has failed";
  if (status == CL_COMPLETE) return {};
  // The window waits for all that is in its own queues anyway.
  if (!queue.is_in_order() ||
      get_info<cl_command_queue>(get, event, CL_EVENT_COMMAND_QUEUE) != queue.handle) {
    window_->note_wait_across_queues();
    window_->add_wait(event);
  }
  return {};
}

void Interposer::admit(const Command& command, const std::shared_ptr<Queue>& queue,
                       NewProxyEvent proxy) {
  window_->add_command(queue);
  if (proxy) add_proxy(command, queue, std::move(proxy));
  held_commands_.store(held_commands_ + 1, std::memory_order_relaxed);
  // Such a driver runs nothing before a flush, so it needs no deadline.
  if (window_->device().context()->limits().single_threaded) return;
  try {
    deadline_.wake();
  } catch (const std::system_error&) {
    stop_holding("no thread could be started");
  }
}

cl_int Interposer::overtake(const Command& command, const std::shared_ptr<Queue>& queue,
                            NewProxyEvent proxy, const std::function<cl_int()>& enqueue) {
  Device& device = window_->device();
  const std::uint64_t number = windows_;
  cl_int status = CL_SUCCESS;
  {
    const Scoped overtaking{is_overtaking_, true};
    rejoin(device.driver(), *queue);
    status = enqueue();
  }
  if (status != CL_SUCCESS) return status;
  ++queue->passed;
  // A callback may have issued the window meanwhile.
  if (!window_ || windows_ != number) window_ = std::make_unique<Window>(device, ++windows_);
  admit(command, queue, std::move(proxy));
  return status;
}

void Interposer::end_burst() {
  burst_length_ = 0;
  policy_.end_burst();
}

void Interposer::issue_window() {
  std::shared_ptr<Window> window = std::move(window_);
  Window::Outcome outcome;
  {
    const Scoped issuing{issuing_, window.get()};
    flush_queues(window->device().driver());
    outcome = window->issue();
  }
  complete_substitute(window->end());
  discard(std::move(window));

  constexpr std::uint16_t max_chains_seen = 10;
  History& history = policy_.burst();
  history.chains_seen = outcome.ran_together
                            ? 0
                            : std::min<std::uint16_t>(history.chains_seen, max_chains_seen - 1) + 1;
  history.chains_left = static_cast<std::uint16_t>((1U << history.chains_seen) - 1);
  if (outcome.failure.empty()) return;
  has_failure_ = true;
  stop_holding("held work failed: " + outcome.failure);
}

// The program need only flush the queues that it waits for, but the window ties others to them.
void Interposer::flush_queues(const Driver& driver) const {
  std::vector<std::shared_ptr<Queue>> unflushed;
  queues.for_each([&](cl_command_queue /*handle*/, const std::shared_ptr<Queue>& queue) {
    const std::uint64_t passed = queue->all_passed();
    if (std::exchange(queue->flushed, passed) != passed) unflushed.push_back(queue);
  });
  for (const std::shared_ptr<Queue>& queue : unflushed) driver.clFlush(queue->handle);
}

void Interposer::rejoin(const Driver& driver, Queue& queue) {
  if (!queue.last_window) return;
  const std::shared_ptr<WindowEnd> end = std::exchange(queue.last_window, nullptr);
  cl_event event = end->event.get();
  if (event == nullptr || end->is_reached) return;
  if (driver.clEnqueueBarrierWithWaitList(queue.handle, 1, &event, nullptr) != CL_SUCCESS) {
    driver.clWaitForEvents(1, &event);  // Nothing else keeps the order.
  }
}

void Interposer::rejoin_all() {
  issue();
  std::vector<std::shared_ptr<Queue>> behind;
  queues.for_each([&](cl_command_queue /*handle*/, const std::shared_ptr<Queue>& queue) {
    if (queue->last_window) behind.push_back(queue);
  });
  for (const std::shared_ptr<Queue>& queue : behind) rejoin(queue->device->driver(), *queue);
}

void Interposer::note_wait(double began_us) {
  policy_.note_wait(began_us);
  ++span;
  launches_on_new_buffers = 0;
}

cl_int Interposer::with_failure(cl_int status) {
  return status == CL_SUCCESS && std::exchange(has_failure_, false) ? CL_OUT_OF_RESOURCES : status;
}

void Interposer::stop_holding(const std::string& reason) {
  issue();
  if (!stop_reason_.empty()) return;
  stop_reason_ = reason;
  counts().problem.set(text("corun stopped holding OpenCL commands, because ", reason, '.'));

  // What the hooks do not see must find the queues in order too.
  rejoin_all();
}

bool Interposer::tick() {
  const std::uint64_t held = held_commands_;
  const bool has_grown = std::exchange(held_at_last_tick_, held) != held;
  constexpr int ticks_between_looks = 4;
  // While the program is giving commands, taking its lock at every tick would slow it.
  if (has_grown && ++busy_ticks_ % ticks_between_looks != 0) return true;
  const Locked lock;
  if (!window_ || is_exiting_ || window_->device().context()->limits().single_threaded)
    return has_grown;
  const bool is_due =
      settings().forced ? window_->age_us() > forced_hold_us
                        : (held_commands_ == held && !has_grown) || window_->age_us() > max_hold_us;
  if (is_due) issue();
  return true;
}

void Interposer::open_device(const Driver& driver, Queue& queue) {
  const auto [entry, is_new] = queue.context->devices.try_emplace(queue.device_handle);
  if (is_new) {
    try {
      auto device = std::make_unique<Device>(driver, queue.context_handle, queue.device_handle);
      // Its destructor waits for its work and its compilers, which the program's release must not.
      const auto destroy = [this](Device* unused) {
        if (unused->context()->limits().single_threaded) return delete unused;
        run_in_background([unused] { delete unused; });
      };
      entry->second = {device.release(), destroy};
      std::erase_if(devices_, [](const auto& known) { return known.expired(); });
      devices_.push_back(entry->second);
    } catch (const std::exception& error) {
      counts().problem.set(
          text("corun cannot hold commands on an OpenCL device: ", error.what(), '.'));
    }
    call_at_exit(prepare_for_exit);
  }
  queue.device = entry->second.get();
}

std::vector<std::shared_ptr<Device>> Interposer::open_devices() const {
  std::vector<std::shared_ptr<Device>> devices;
  for (const std::weak_ptr<Device>& known : devices_) {
    if (auto device = known.lock()) devices.push_back(std::move(device));
  }
  return devices;
}

bool Interposer::retire_finished() {
  const std::scoped_lock one_at_a_time{background_mutex_};
  std::vector<std::shared_ptr<Device>> devices;
  {
    const Locked lock;
    issue();
    is_retiring_ = true;
    devices = open_devices();
  }
  bool is_busy = false;
  for (const std::shared_ptr<Device>& device : devices) {
    if (device->retire_finished() > 0 && !device->queue().device()->lost()) is_busy = true;
  }
  const Locked lock;
  is_retiring_ = false;
  return is_busy;
}

void Interposer::run_in_background(std::function<void()> job) {
  const SignalMask mask;
  background_.post([this, job = std::move(job)]() mutable {
    const std::scoped_lock running{background_mutex_};
    if (!is_exiting_) std::exchange(job, nullptr)();
    if (job) keep_until_exit(std::make_shared<std::function<void()>>(std::move(job)));
  });
}

void Interposer::wait_for_background() {
  std::promise<void> done;
  {
    const SignalMask mask;
    background_.post([&done] { done.set_value(); });
  }
  done.get_future().wait();
}

// The driver must not be compiling for corun while its static objects are destroyed. It may also
// compile a batched kernel when that is first launched, so the last windows get a while to finish.
void Interposer::prepare_for_exit() {
  Interposer& self = Locked::unlocked();
  if (self.process_.forked() || self.is_exiting_.exchange(true)) return;
  const std::scoped_lock no_job{self.background_mutex_};
  std::vector<std::shared_ptr<Device>> devices;
  bool has_threads = false;
  {
    const Locked lock;
    devices = self.open_devices();
    // A driver without threads has nothing under way, and runs nothing that was not flushed. It
    // gets no call, because Oclgrind's thread-local objects are gone by now.
    has_threads = std::ranges::any_of(devices, [](const std::shared_ptr<Device>& device) {
      return !device->context()->limits().single_threaded;
    });
    if (has_threads) self.issue();
    if (self.stop_reason_.empty()) self.stop_reason_ = "the program was exiting";
  }
  const double began_us = now_us();
  for (const std::shared_ptr<Device>& device : devices) {
    device->stop_compilers();
    keep_until_exit(device);
  }
  while (has_threads && self.retire_finished() && now_us() - began_us < max_exit_wait_us) {
    std::this_thread::sleep_for(DeadlineTimer::interval);
  }
}

void Interposer::unlock_and_destroy_discarded() {
  const std::vector<std::shared_ptr<void>> discarded = std::exchange(discarded_, {});
  mutex_.unlock();
}

void Locked::start() {
  static Interposer interposer;
  instance = &interposer;
}

Passage::Passage(Interposer& interposer, const Driver& driver, const Command& command, bool issues)
    : given_{command.waits} {
  if (issues) interposer.issue();
  queue_ = interposer.queues.borrow(command.queue);
  if (given_ != nullptr) replaced_ = interposer.without_proxies({given_, command.wait_count});
  if (!queue_) return;
  if (queue_->last_window) Interposer::rejoin(driver, *queue_);
  ++queue_->passing;
  is_under_way_ = true;
}

void Passage::end(Interposer& interposer) {
  if (!std::exchange(is_under_way_, false)) return;
  ++queue_->passed;
  --queue_->passing;
  interposer.queues.give_back(queue_->handle, queue_);
}

extern "C" const Hooks* corun_start_opencl_core() {
  try {
    Locked::start();
  } catch (const std::exception&) {
    return nullptr;
  }
  add_command_hooks(core_hooks);
  add_event_hooks(core_hooks);
  add_launch_hooks(core_hooks);
  add_object_hooks(core_hooks);
  core_hooks.prepare_for_exit = Interposer::prepare_for_exit;
  // A forked child has neither the threads nor the lock.
  pthread_atfork(nullptr, nullptr, [] { core_hooks = {}; });
  return &core_hooks;
}

}  // namespace corun::run::opencl
