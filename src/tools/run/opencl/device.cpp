#include "tools/run/opencl/device.hpp"

#include <chrono>
#include <string_view>
#include <thread>
#include <utility>

#include "backends/opencl/backend.hpp"
#include "intercept/opencl/routes.hpp"
#include "support/clock.hpp"
#include "support/scoped.hpp"

namespace corun::run::opencl {
namespace {

using intercept::opencl::get_info;
using intercept::opencl::Route;

/// It is set while the library may read the time of a trial on this thread.
thread_local bool is_retiring = false;

/// The library's `clWaitForEvents`. It reads a trial's time from a marker on a profiled queue,
/// which a thread of the driver's has to complete. All of those may be in the program's destructor
/// callbacks, waiting for the interposer's lock, so this wait gives up and the trial is lost.
struct BoundedWait {
  static cl_int enter(cl_uint count, const cl_event* events, const Route& route) {
    constexpr double max_wait_us = 200'000;
    constexpr std::chrono::microseconds interval{10};
    const Driver& driver = route.next;
    const auto is_unfinished = [&] {
      return get_info<cl_int>(driver.clGetEventInfo, *events, CL_EVENT_COMMAND_EXECUTION_STATUS) >
             CL_COMPLETE;
    };
    if (is_retiring && count == 1 && is_unfinished()) {
      auto* const queue =
          get_info<cl_command_queue>(driver.clGetEventInfo, *events, CL_EVENT_COMMAND_QUEUE);
      if (queue != nullptr && (get_info<cl_command_queue_properties>(driver.clGetCommandQueueInfo,
                                                                     queue, CL_QUEUE_PROPERTIES) &
                               CL_QUEUE_PROFILING_ENABLE) != 0) {
        driver.clFlush(queue);
        for (const double began_us = now_us(); is_unfinished();) {
          if (now_us() - began_us > max_wait_us) return CL_PROFILING_INFO_NOT_AVAILABLE;
          std::this_thread::sleep_for(interval);
        }
      }
    }
    return driver.clWaitForEvents(count, events);
  }

  /// This library has routes of its own, which nothing else uses, and at most one for each driver.
  static auto to(const Driver& driver) {
    Route* route = intercept::opencl::routes.data();
    while (route->next.clWaitForEvents != nullptr &&
           route->next.clWaitForEvents != driver.clWaitForEvents) {
      ++route;
    }
    if (route->next.clWaitForEvents == nullptr) route->next = driver;
    return intercept::opencl::RouteEntry<BoundedWait, cl_uint, const cl_event*>::of(*route);
  }
};

SymbolTable symbols_of(const Driver& driver) {
  const auto find = [&driver](const char* wanted) -> void* {
    if (wanted == std::string_view{"clWaitForEvents"})
      return reinterpret_cast<void*>(BoundedWait::to(driver));
#define CORUN_ROW(name) {#name, reinterpret_cast<void*>(driver.name)},
#define CORUN_ROUTED_ROW(name, hook, count) CORUN_ROW(name)
    const std::pair<std::string_view, void*> rows[] = {CORUN_ROUTED(CORUN_ROUTED_ROW)
                                                           CORUN_QUERIES(CORUN_ROW)};
#undef CORUN_ROUTED_ROW
#undef CORUN_ROW
    for (const auto& [name, function] : rows) {
      if (name == wanted) return function;
    }
    return nullptr;
  };
  return {"the OpenCL loader", Error::Code::driver, find};
}

std::shared_ptr<backend::Context> borrow(const Driver& driver, cl_context context,
                                         cl_device_id device) {
  auto api = std::make_shared<const backend::Api>(symbols_of(driver));
  backend::check(driver.clRetainContext(context), "borrow the context");
  return std::make_shared<backend::Context>(
      std::move(api), Owned<cl_context>{context, driver.clReleaseContext}, device, "opencl");
}

// A queue waits for the device when a few of its windows are in flight, which no call of the
// program's may do unasked. So its windows are nominally huge, and the interposer ends each early.
constexpr QueueOptions queue_options{.window = std::size_t{1} << 20, .staging_bytes = 0};

}  // namespace

Device::Device(const Driver& driver, cl_context context, cl_device_id device)
    : driver_{driver},
      context_{borrow(driver, context, device)},
      max_constant_bytes_{backend::query<cl_ulong>(driver.clGetDeviceInfo, device,
                                                   CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE)},
      queue_{std::make_shared<detail::DeviceState>(backend::make_backend(context_)),
             queue_options} {}

std::shared_ptr<detail::TicketState> Device::submit() {
  const Scoped retiring{is_retiring, !queue_.is_checked()};
  return in_flight_.emplace_back(queue_.flush());
}

std::size_t Device::retire_finished() {
  const Scoped retiring{is_retiring, true};
  // A failure reaches the program through the window's event.
  despite_failure([&] {
    for (; !in_flight_.empty() && in_flight_.front()->event->reached(); in_flight_.pop_front()) {
      in_flight_.front()->tracker->retire(in_flight_.front()->position);
    }
  });
  return in_flight_.size();
}

void Device::stop_compilers() {
  for (int i = 0; i < detail::max_compilers; ++i) context_->compiler_semaphore().acquire();
}

}  // namespace corun::run::opencl
