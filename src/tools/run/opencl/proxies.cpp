// Proxies, which are the events that stand for held commands' own.
//
// To the driver a proxy says nothing about its command, so every hook puts the end of the window in
// its place. It does not stay unfinished until then, because NVIDIA's driver gets slower with each
// user event that is unset: a launch takes 20 times as long beside a thousand.

#include <memory>
#include <utility>

#include "support/scoped.hpp"
#include "tools/run/opencl/interposer.hpp"
#include "tools/run/process.hpp"

namespace corun::run::opencl {
namespace {

void set_user_event(cl_event /*reached*/, cl_int status, void* data) {
  const std::unique_ptr<std::pair<const Driver*, cl_event>> target{
      static_cast<std::pair<const Driver*, cl_event>*>(data)};
  target->first->clSetUserEventStatus(target->second, status);
  target->first->clReleaseEvent(target->second);
}

}  // namespace

// Even a user event that is set makes NVIDIA's later launches slower, and a marker does not. On a
// CPU a marker costs as much as a launch, so there only `--check` uses one.
NewProxyEvent Interposer::make_proxy_event(const Command& command, Queue& queue) {
  const Driver& driver = queue.device->driver();
  if (command.event == nullptr) return {nullptr, nullptr};
  if (queue.is_on_gpu || settings().checks) {
    const Scoped overtaking{is_overtaking_, true};
    cl_event marker = nullptr;
    backend::check(driver.clEnqueueMarkerWithWaitList(queue.handle, 0, nullptr, &marker),
                   "create an event");
    ++queue.passed;
    return {marker, driver.clReleaseEvent};
  }
  if (!queue.reference) {
    backend::check(driver.clRetainCommandQueue(queue.handle), "keep a queue");
    queue.reference = {queue.handle, driver.clReleaseCommandQueue};
  }
  NewProxyEvent event = backend::create("create an event", driver.clReleaseEvent,
                                        driver.clCreateUserEvent, queue.context_handle);
  backend::check(driver.clSetUserEventStatus(event.get(), CL_COMPLETE), "set an event");
  return event;
}

void Interposer::add_proxy(const Command& command, const std::shared_ptr<Queue>& queue,
                           NewProxyEvent event) {
  proxies.add(event.get(), std::make_shared<Proxy>(Proxy{window_->end(), queue, command.type}));
  *command.event = event.release();
}

void Interposer::release_proxy(cl_event event) {
  if (std::shared_ptr<Proxy> proxy = proxies.release(event)) discard(std::move(proxy));
}

cl_event Interposer::event_behind(const Proxy& proxy) {
  WindowEnd& end = *proxy.end;
  if (end.event) return end.event.get();
  if (!end.substitute) {
    const Driver& driver = end.device->driver();
    end.substitute = {driver.clCreateUserEvent(proxy.queue->context_handle, nullptr),
                      driver.clReleaseEvent};
    if (end.is_issued) complete_substitute(proxy.end);
  }
  return end.substitute.get();
}

void Interposer::complete_substitute(const std::shared_ptr<WindowEnd>& end) {
  if (!end->substitute) return;
  const Driver& driver = end->device->driver();
  driver.clRetainEvent(end->substitute.get());
  const auto once_unlocked = [end, &driver](cl_event retained) {
    auto* const target = new std::pair{&driver, retained};
    if (!end->event || driver.clSetEventCallback(end->event.get(), CL_COMPLETE, set_user_event,
                                                 target) != CL_SUCCESS) {
      set_user_event(nullptr, CL_OUT_OF_RESOURCES, target);
    }
  };
  discard(std::shared_ptr<_cl_event>{end->substitute.get(), once_unlocked});
}

std::vector<cl_event> Interposer::without_proxies(std::span<const cl_event> events) {
  std::vector<cl_event> replaced;
  for (std::size_t i = 0; i < events.size() && !proxies.empty(); ++i) {
    const std::shared_ptr<Proxy>& proxy = proxies.find(events[i]);
    if (!proxy) continue;
    if (replaced.empty()) replaced.assign(events.begin(), events.end());
    replaced[i] = event_behind(*proxy);
  }
  return replaced;
}

void Interposer::expose_proxies(const Driver& driver) {
  std::vector<Owned<cl_command_queue>> kept;
  {
    const Locked state;
    state->proxies.for_each([&](cl_event /*handle*/, const std::shared_ptr<Proxy>& proxy) {
      if (proxy->end->event && !proxy->end->is_reached)
        proxy->queue->context->exposed_windows.insert(proxy->end);
    });
    state->queues.for_each([&](cl_command_queue handle, const std::shared_ptr<Queue>& queue) {
      if (!queue->context->exposed_windows.empty() &&
          driver.clRetainCommandQueue(handle) == CL_SUCCESS)
        kept.emplace_back(handle, driver.clReleaseCommandQueue);
    });
  }
  for (const Owned<cl_command_queue>& queue : kept) follow_exposed_windows(driver, queue.get());
}

void Interposer::follow_exposed_windows(const Driver& driver, cl_command_queue handle) {
  std::shared_ptr<Queue> queue;  // Its context keeps the events.
  std::vector<cl_event> events;
  {
    const Locked state;
    queue = state->queues.find(handle);
    if (!queue) return;
    for (const auto& end : queue->context->exposed_windows) events.push_back(end->event.get());
  }
  const auto count = static_cast<cl_uint>(events.size());
  if (count > 0 &&
      driver.clEnqueueBarrierWithWaitList(handle, count, events.data(), nullptr) != CL_SUCCESS) {
    driver.clWaitForEvents(count, events.data());  // Nothing else keeps the order.
  }
}

}  // namespace corun::run::opencl
