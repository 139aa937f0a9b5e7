#include "tools/run/opencl/window.hpp"

#include <algorithm>
#include <iterator>

#include "backends/opencl/backend.hpp"
#include "support/clock.hpp"
#include "tools/run/process.hpp"

namespace corun::run::opencl {
namespace {

constexpr std::size_t max_window_commands = 4096;
constexpr std::size_t max_released_bytes = std::size_t{64} << 20;

std::string_view why_unbatched(const plan::KernelConfig& config, const plan::Group& group) {
  if (config.batching == plan::KernelConfig::Batching::refused) return config.reason;
  if (group.large) return "each launch fills the device by itself";
  if (group.count == 1) {
    return "no other launch of it could run at the same time; give independent launches buffers of "
           "their own, and make the inputs that they share CL_MEM_READ_ONLY";
  }
  return settings().forced ? "CORUN_STRATEGY says so"
                           : "separate launches were measured to be faster";
}

}  // namespace

Window::Window(Device& device, std::uint64_t number)
    : device_{device}, number_{number}, began_us_{now_us()}, end_{std::make_shared<WindowEnd>()} {
  end_->device = &device;
}

double Window::age_us() const { return now_us() - began_us_; }

bool Window::is_full() const {
  return size_ >= max_window_commands || released_bytes_ >= max_released_bytes;
}

void Window::add_command(const std::shared_ptr<Queue>& queue) {
  ++size_;
  if (std::exchange(queue->window, number_) != number_) queues_.push_back(queue);
}

void Window::add_wait(cl_event event) {
  if (!waits_.empty() && waits_.back().get() == event) return;
  const Driver& driver = device_.driver();
  backend::check(driver.clRetainEvent(event), "keep an event");
  waits_.emplace_back(event, driver.clReleaseEvent);
}

void Window::use(MemObject& buffer) {
  buffer.window = buffer.root().window = number_;
  uses_host_memory_ = uses_host_memory_ || buffer.uses_host_memory();
}

void Window::use(const std::shared_ptr<PreparedKernel>& kernel) {
  if (std::exchange(kernel->window, number_) != number_) kernels_.push_back(kernel);
}

void Window::note_host_write(std::uintptr_t begin, std::size_t bytes) {
  std::uintptr_t end = begin + bytes;
  auto next = host_writes_.upper_bound(end);
  while (next != host_writes_.begin() && std::prev(next)->second >= begin) {
    --next;
    begin = std::min(begin, next->first);
    end = std::max(end, next->second);
    next = host_writes_.erase(next);
  }
  host_writes_.emplace_hint(next, begin, end);
}

// A held command that waits for another queue also puts the write after that queue's work.
bool Window::lets_write_overtake(MemObject& target, std::uintptr_t source,
                                 std::size_t bytes) const {
  if (waits_across_queues_ || uses_host_memory_ || target.uses_host_memory() ||
      uses(target.root())) {
    return false;
  }
  const auto after = host_writes_.lower_bound(source + bytes);
  return after == host_writes_.begin() || std::prev(after)->second <= source;
}

void Window::keep(const MemObject& buffer, const Driver& driver) {
  released_.emplace_back(buffer.handle, driver.clReleaseMemObject);
  if (!buffer.parent) released_bytes_ += buffer.extent.bytes;
}

Window::Outcome Window::issue() {
  const SignalMask mask;  // The library may start threads.
  detail::QueueState& queue = device_.queue();
  const detail::Work& work = queue.window();
  const std::uint64_t launches_before = queue.stats().device_launches;
  Outcome outcome;
  queue.set_observer([&](const plan::LevelGroups& groups, const plan::Schedule& schedule,
                         const detail::RunResult& result) {
    outcome.ran_together =
        outcome.ran_together || schedule.batched_launches > 0 || schedule.streams > 1;
    count(work, groups, schedule, result);
  });
  for (const plan::Task& task : queue.is_checked() ? work.tasks : std::span<const plan::Task>{}) {
    if (task.kind != plan::Task::Kind::launch) continue;
    counter_of(work.kernels[task.config])
        .add_unbatched(1, "--check tries batches only on the side");
  }

  try {
    wait_for_earlier_work();
    const std::shared_ptr<detail::TicketState> ticket = device_.submit();
    cl_event event = backend::native_event(*ticket->event);
    backend::check(device_.driver().clRetainEvent(event), "keep an event");
    end_->event = {event, device_.driver().clReleaseEvent};
    ticket->tracker->report(ticket->position, ticket.get());
  } catch (const Error& error) {
    if (error.code() != Error::Code::check) {
      outcome.failure = error.what();
    } else if (counts().finding.get().empty()) {
      counts().finding.set(error.what());
    }
  } catch (const std::exception& error) {
    outcome.failure = error.what();
  }
  end_->is_issued = true;
  for (const std::shared_ptr<Queue>& held : queues_) held->last_window = end_;
  queue.set_observer({});
  add_under_lock(counts().device_launches, queue.stats().device_launches - launches_before);
  return outcome;
}

void Window::wait_for_earlier_work() {
  detail::Executor& executor = device_.queue().executor();
  for (const std::shared_ptr<Queue>& queue : queues_) {
    const std::uint64_t passed = queue->all_passed();
    if (std::exchange(queue->awaited, passed) != passed) executor.wait_stream(queue->handle);
  }
  for (const Owned<cl_event>& event : waits_) executor.wait_native_event(event.get());
}

void Window::count(const detail::Work& work, const plan::LevelGroups& groups,
                   const plan::Schedule& schedule, const detail::RunResult& result) {
  std::vector<const plan::Group*> group_of(
      schedule.batched_launches < schedule.launches ? work.tasks.size() : 0);
  for (const plan::Group& group :
       group_of.empty() ? std::span<const plan::Group>{} : groups.groups()) {
    for (const std::uint32_t task : groups.order().subspan(group.first, group.count))
      group_of[task] = &group;
  }

  // The back end does not say which of its batches the driver refused, so the first ones stand in.
  std::uint64_t refused = result.fallbacks.unbatched_launches;
  for (const plan::Step& step : schedule.steps) {
    const std::uint32_t first = schedule.tasks_of(step).front();
    const plan::Task& task = work.tasks[first];
    if (task.kind != plan::Task::Kind::launch) continue;
    LaunchCounter& counter = counter_of(work.kernels[task.config]);
    if (!step.batch) {
      counter.add_unbatched(1, why_unbatched(work.configs[task.config], *group_of[first]));
      continue;
    }
    const std::uint64_t lost = std::min<std::uint64_t>(refused, step.count);
    refused -= lost;
    counter.add_batched(step.count - lost);
    if (lost > 0) counter.add_unbatched(lost, result.fallbacks.why_unbatched);
  }
}

LaunchCounter& Window::counter_of(const detail::ConfiguredKernel& configured) const {
  return *(*std::ranges::find(kernels_, configured.kernel, &PreparedKernel::kernel))->counter;
}

}  // namespace corun::run::opencl
