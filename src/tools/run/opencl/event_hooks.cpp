// The hooks of waits and events, which make a proxy behave as its command's own event would.

#include <algorithm>
#include <cstring>

#include "support/clock.hpp"
#include "tools/run/opencl/interposer.hpp"

namespace corun::run::opencl {
namespace {

// A flush promises only that the commands will be issued, and the deadline sees to that. NVIDIA's
// driver takes 2 microseconds to flush or finish even an empty queue, and a program may have many.
cl_int flush_queue(const Driver& driver, cl_command_queue handle) {
  {
    const Locked state;
    const Window* const window = state->window();
    if (window != nullptr && window->device().context()->limits().single_threaded) state->issue();
    const Queue* const queue = state->queues.find(handle).get();
    if (queue != nullptr && state->has_only_held_commands(*queue, queue->flushed))
      return CL_SUCCESS;
  }
  return driver.clFlush(handle);
}

cl_int finish_queue(const Driver& driver, cl_command_queue handle) {
  const double began_us = now_us();
  std::shared_ptr<Queue> queue;
  std::shared_ptr<WindowEnd> end;
  std::uint64_t passed = 0;
  bool is_empty = false;
  {
    const Locked state;
    state->issue();
    queue = state->queues.find(handle);
    if (queue) passed = queue->all_passed();
    if (queue && queue->last_window && queue->last_window->event) end = queue->last_window;
    is_empty = end && state->has_only_held_commands(*queue, queue->finished);
  }
  cl_int status = is_empty ? CL_SUCCESS : driver.clFinish(handle);
  if (end && !end->is_reached && status == CL_SUCCESS) {
    cl_event event = end->event.get();
    if (driver.clWaitForEvents(1, &event) == CL_SUCCESS) {
      end->is_reached = true;
    } else {
      status = CL_OUT_OF_RESOURCES;  // That is how drivers report a kernel's fault.
    }
  }
  const Locked state;
  if (queue && status == CL_SUCCESS) {
    queue->awaited = std::max(queue->awaited, passed);
    queue->flushed = std::max(queue->flushed, passed);
    queue->finished = std::max(queue->finished, passed);
    if (queue->last_window == end) queue->last_window = nullptr;
  }
  state->note_wait(began_us);
  return state->with_failure(status);
}

cl_int wait_for_events(const Driver& driver, cl_uint count, const cl_event* events) {
  const double began_us = now_us();
  std::vector<cl_event> replaced;
  {
    const Locked state;
    state->issue();
    if (events != nullptr) replaced = state->without_proxies({events, count});
  }
  replaced.erase(std::ranges::unique(replaced).begin(), replaced.end());
  const cl_int status =
      replaced.empty()
          ? driver.clWaitForEvents(count, events)
          : driver.clWaitForEvents(static_cast<cl_uint>(replaced.size()), replaced.data());
  const Locked state;
  state->note_wait(began_us);
  return state->with_failure(status);
}

/// Returns the event that tells how far a command is, which for a proxy means issuing it.
cl_event event_behind(Interposer& state, cl_event event) {
  const std::shared_ptr<Proxy>& proxy = state.proxies.find(event);
  if (!proxy) return event;
  if (!proxy->end->is_issued) state.issue();
  const std::vector<cl_event> replaced = state.without_proxies({&event, 1});
  return replaced.empty() ? event : replaced.front();
}

cl_int get_event_info(const Driver& driver, cl_event event, cl_event_info name, std::size_t room,
                      void* value, std::size_t* size) {
  if (name == CL_EVENT_COMMAND_EXECUTION_STATUS) {
    cl_event behind = event_behind(*locked(), event);
    return driver.clGetEventInfo(behind, name, room, value, size);
  }
  const cl_int status = driver.clGetEventInfo(event, name, room, value, size);
  if (status != CL_SUCCESS || value == nullptr) return status;
  const Locked state;
  const std::shared_ptr<Proxy>& proxy = state->proxies.find(event);
  if (proxy && name == CL_EVENT_COMMAND_TYPE) std::memcpy(value, &proxy->type, sizeof proxy->type);
  if (proxy && name == CL_EVENT_COMMAND_QUEUE) {
    std::memcpy(value, static_cast<const void*>(&proxy->queue->handle), sizeof(cl_command_queue));
  }
  return status;
}

cl_int release_event(const Driver& driver, cl_event event) {
  locked()->release_proxy(event);
  return driver.clReleaseEvent(event);
}

/// A callback of the program's, which is counted until it returns, and is given its own event.
struct Callback {
  const Driver& driver;
  cl_event event;
  void (*function)(cl_event, cl_int, void*);
  void* data;

  static void call(cl_event /*behind*/, cl_int status, void* self) {
    const std::unique_ptr<Callback> callback{static_cast<Callback*>(self)};
    callback->function(callback->event, status, callback->data);
    callback->end();
  }

  // Once the count has dropped, the lock's next owner may wait for this thread to go on.
  void end() const {
    {
      const Locked state;
      --state->pending_callbacks;
      state->release_proxy(event);
    }
    driver.clReleaseEvent(event);
  }
};

cl_int set_event_callback(const Driver& driver, cl_event event, cl_int when,
                          void (*function)(cl_event, cl_int, void*), void* data) {
  cl_event behind = event_behind(*locked(), event);
  if (function == nullptr || driver.clRetainEvent(event) != CL_SUCCESS) {
    return driver.clSetEventCallback(behind, when, function, data);
  }
  bool has_run = false;
  {
    const Locked state;
    const std::shared_ptr<Proxy>& proxy = state->proxies.find(event);
    has_run = proxy && proxy->end->event && proxy->end->device->context()->limits().single_threaded;
    state->proxies.retain(event);
    if (state->pending_callbacks == 0) state->rejoin_all();
    ++state->pending_callbacks;
  }
  auto* const callback = new Callback{driver, event, function, data};
  // Such a driver ran the window as it was issued, and calls nothing for a finished command.
  if (has_run && when >= CL_COMPLETE && when <= CL_SUBMITTED) {
    Callback::call(behind, when, callback);
    return CL_SUCCESS;
  }
  const cl_int status = driver.clSetEventCallback(behind, when, Callback::call, callback);
  if (status != CL_SUCCESS) {
    const std::unique_ptr<Callback> refused{callback};
    refused->end();
  }
  return status;
}

cl_event create_user_event(const Driver& driver, cl_context context, cl_int* status) {
  cl_event event = driver.clCreateUserEvent(context, status);
  if (event == nullptr) return nullptr;
  const Locked state;
  state->issue();
  state->unset_user_events.insert(event);
  return event;
}

cl_int set_user_event_status(const Driver& driver, cl_event event, cl_int execution_status) {
  if (locked()->proxies.find(event)) return CL_INVALID_EVENT;
  // The event is forgotten first, because a callback may release it within the call.
  const bool was_unset =
      execution_status <= CL_COMPLETE && locked()->unset_user_events.erase(event) > 0;
  // What becomes of the commands behind a failed event is up to the driver.
  if (was_unset && execution_status < 0)
    locked()->stop_holding("the program made a user event fail");
  const cl_int status = driver.clSetUserEventStatus(event, execution_status);
  if (was_unset && status != CL_SUCCESS) locked()->unset_user_events.insert(event);
  return status;
}

}  // namespace

void add_event_hooks(Hooks& hooks) {
  hooks.clFlush = flush_queue;
  hooks.clFinish = finish_queue;
  hooks.clWaitForEvents = wait_for_events;
  hooks.clGetEventInfo = get_event_info;
  hooks.clReleaseEvent = release_event;
  hooks.clSetEventCallback = set_event_callback;
  hooks.clCreateUserEvent = create_user_event;
  hooks.clSetUserEventStatus = set_user_event_status;
}

}  // namespace corun::run::opencl
