// The life of a proxy, which is the user event that stands for a held command's own.
//
// A proxy stays unset while the program has it and its command may be unfinished, in case it has to
// reach the driver as it is. But NVIDIA's driver keeps every unset user event, even a released one,
// and takes longer to make each new one: 0.7 ms after a few thousand. So each proxy is set once it
// is no longer needed.

#include <memory>
#include <utility>

#include "tools/run/opencl/interposer.hpp"

namespace corun::run::opencl {
namespace {

constexpr std::size_t max_unset_proxies_on_gpu = 256;
constexpr std::size_t max_unset_proxies_on_cpu = 4096;

void set_user_event(cl_event /*reached*/, cl_int status, void* data) {
  const std::unique_ptr<std::pair<const Driver*, cl_event>> target{
      static_cast<std::pair<const Driver*, cl_event>*>(data)};
  target->first->clSetUserEventStatus(target->second, status);
  target->first->clReleaseEvent(target->second);
}

/// Returns the status of a window's end, as an event's is given. A query that fails must not count
/// as complete, as it would with `get_info`.
cl_int status_of(const WindowEnd& end) {
  if (!end.is_issued) return CL_QUEUED;
  if (!end.event) return CL_OUT_OF_RESOURCES;
  if (end.is_reached) return CL_COMPLETE;
  cl_int status = CL_QUEUED;
  end.device->driver().clGetEventInfo(end.event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS,
                                      sizeof status, &status, nullptr);
  return status;
}

}  // namespace

bool Interposer::set_finished_proxies(std::size_t most_left) {
  while (unset_proxies_.size() > most_left) {
    const Proxy& oldest = *unset_proxies_.begin()->second;
    const cl_int status = status_of(*oldest.end);
    if (status > CL_COMPLETE) return false;
    oldest.driver().clSetUserEventStatus(oldest.handle, status);
    unset_proxies_.erase(unset_proxies_.begin());
  }
  return true;
}

bool Interposer::make_room_for_proxy(const Command& command, const Queue& queue) {
  const std::size_t most = queue.is_on_gpu ? max_unset_proxies_on_gpu : max_unset_proxies_on_cpu;
  return command.event == nullptr || set_finished_proxies(most - 1);
}

NewProxyEvent Interposer::make_proxy_event(const Command& command, Queue& queue) {
  const Driver& driver = window_->device().driver();
  if (command.event == nullptr) return {};
  if (!queue.reference) {
    backend::check(driver.clRetainCommandQueue(queue.handle), "keep a queue");
    queue.reference = {queue.handle, driver.clReleaseCommandQueue};
  }
  Owned<cl_event> event = backend::create("create an event", driver.clReleaseEvent,
                                          driver.clCreateUserEvent, queue.context_handle);
  return {event.release(), SetAndRelease{&driver}};
}

void Interposer::add_proxy(const Command& command, const std::shared_ptr<Queue>& queue,
                           NewProxyEvent event) {
  auto proxy = std::make_shared<Proxy>(
      Proxy{event.get(), window_->end(), queue, command.type, ++proxies_made_});
  proxies.add(event.get(), proxy);
  unset_proxies_.emplace_hint(unset_proxies_.end(), proxies_made_, std::move(proxy));
  *command.event = event.release();
}

// Nothing can be waiting for an unset proxy, so it may be set before its command has run.
void Interposer::release_proxy(cl_event event) {
  std::shared_ptr<Proxy> proxy = proxies.release(event);
  if (!proxy) return;
  if (unset_proxies_.erase(proxy->number) > 0) {
    const auto once_unlocked = [&driver = proxy->driver()](cl_event released) {
      driver.clSetUserEventStatus(released, CL_COMPLETE);
    };
    discard(std::shared_ptr<_cl_event>{event, once_unlocked});
  }
  discard(std::move(proxy));
}

std::vector<cl_event> Interposer::without_proxies(std::span<const cl_event> events) {
  std::vector<cl_event> replaced;
  for (std::size_t i = 0; i < events.size() && !proxies.empty(); ++i) {
    const std::shared_ptr<Proxy>& proxy = proxies.find(events[i]);
    if (!proxy) continue;
    if (!proxy->end->event) {
      hand_over(proxy);
      continue;
    }
    if (replaced.empty()) replaced.assign(events.begin(), events.end());
    replaced[i] = proxy->end->event.get();
  }
  return replaced;
}

void Interposer::hand_over(std::shared_ptr<Proxy> proxy) {
  if (unset_proxies_.erase(proxy->number) == 0) return;
  proxy->driver().clRetainEvent(proxy->handle);
  if (!proxy->end->is_issued) return proxies_to_complete_.push_back(std::move(proxy));
  complete_with_window(proxy);
}

void Interposer::complete_with_window(const std::shared_ptr<Proxy>& proxy) {
  const auto once_unlocked = [proxy](cl_event retained) {
    cl_event end = proxy->end->event.get();
    auto* const target = new std::pair{&proxy->driver(), retained};
    if (end == nullptr || proxy->driver().clSetEventCallback(end, CL_COMPLETE, set_user_event,
                                                             target) != CL_SUCCESS) {
      set_user_event(nullptr, CL_OUT_OF_RESOURCES, target);
    }
  };
  discard(std::shared_ptr<_cl_event>{proxy->handle, once_unlocked});
}

}  // namespace corun::run::opencl
