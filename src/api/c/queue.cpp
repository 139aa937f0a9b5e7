// This file defines the C API's queues, tickets and plans.

#include <bit>
#include <memory>

#include "api/c/handles.hpp"
#include "api/c/plain_arguments.hpp"
#include "runtime/device_state.hpp"
#include "runtime/internal.hpp"
#include "runtime/queue_state.hpp"

namespace {

using corun::reject;
using corun::c::call_back;
using corun::c::device_of;
using corun::c::given;
using corun::c::guarded;
using corun::c::hand_out;
using corun::c::kernel_of;
using corun::c::span_of;
using corun::detail::Internal;

corun::Queue& queue_of(corun_queue* handle) { return given(handle, "the queue")->queue; }
/// Calls a private member of the handle's queue.
template <class Member, class... Arguments>
auto call(corun_queue* handle, Member member, Arguments&&... arguments) {
  return (queue_of(handle).*member)(std::forward<Arguments>(arguments)...);
}

/// The caller's streams and events are taken to be of the device's own API.
corun::detail::Api api_of(const corun_queue* handle) { return given(handle, "the queue")->api; }

std::function<void()> submitter(corun_submit submit, corun_queue* queue, void* data) {
  given(submit, "the callback");
  return [=] { call_back(submit, queue, data); };
}

void offer(corun::Ticket ticket, corun_ticket** result) {
  if (result != nullptr) *result = new corun_ticket{std::move(ticket)};
}

corun::detail::List<corun::detail::Argument> arguments_for(corun::c::Arguments& storage,
                                                           const char* action,
                                                           const corun::Kernel& kernel,
                                                           const corun_argument* arguments,
                                                           size_t count) {
  try {
    return storage.of_launch(arguments, count);
  } catch (const corun::Error& error) {
    reject("cannot ", action, ' ', kernel.name(), ": ", error.what());
  }
}

}  // namespace

void corun_queue_release(corun_queue* queue) { delete queue; }
void corun_plan_release(corun_plan* plan) { delete plan; }
void corun_ticket_release(corun_ticket* ticket) { delete ticket; }

corun_status corun_queue_create(const corun_device* device, corun_strategy strategy, size_t window,
                                corun_queue** queue) {
  using corun::Strategy;
  return hand_out(queue, [&] {
    constexpr std::array strategies{Strategy::automatic, Strategy::serial, Strategy::streams,
                                    Strategy::graph, Strategy::batch};
    const auto index = static_cast<std::size_t>(corun::c::number_of(strategy));
    if (index >= strategies.size()) reject("there is no strategy ", corun::c::number_of(strategy));
    corun::QueueOptions options{strategies.at(index)};
    if (window > 0) options.window = window;
    return corun_queue{corun::Queue{device_of(device), options},
                       Internal::state(device_of(device))->backend().traits().api};
  });
}

corun_status corun_queue_launch(corun_queue* queue, const corun_kernel* kernel,
                                const corun_shape* shape, const corun_argument* arguments,
                                size_t count) {
  return guarded([&] {
    corun::detail::QueueState& state = *Internal::state(queue_of(queue));
    const auto& kernel_state = Internal::state(kernel_of(kernel));
    const corun::detail::Geometry geometry = corun::c::geometry_of(*given(shape, "the shape"));
    std::uint64_t form = 0;
    if (queue->api == corun::detail::Api::cuda && is_plain(geometry)) {
      const corun::c::PlainArguments plain{arguments, count, queue->form_prefixes};
      form = plain.form();
      const corun::detail::ArgumentSlot slot =
          form == 0
              ? corun::detail::ArgumentSlot{}
              : state.add_cached_launch(key_of(kernel_state.get(), form, geometry), plain.ranges());
      if (slot.base != nullptr) return plain.write(slot);
    }
    const auto converted =
        arguments_for(queue->arguments, "launch", kernel_of(kernel), arguments, count);
    state.add([&](auto& builder) { builder.add_launch(kernel_state, geometry, converted, form); });
  });
}

corun_status corun_queue_copy(corun_queue* queue, corun_range destination, corun_range source) {
  return guarded([&] { call(queue, Internal::add_copy, span_of(destination), span_of(source)); });
}

corun_status corun_queue_fill(corun_queue* queue, corun_range destination, const void* pattern,
                              size_t pattern_bytes) {
  return guarded([&] {
    if (!std::has_single_bit(pattern_bytes) || pattern_bytes > 16) {
      reject("a fill's pattern has 1, 2, 4, 8 or 16 bytes, not ", pattern_bytes);
    }
    if (destination.bytes % pattern_bytes != 0) {
      reject("cannot fill ", destination.bytes, " bytes with a pattern of ", pattern_bytes);
    }
    call(queue, Internal::add_fill, span_of(destination), given(pattern, "the pattern"),
         pattern_bytes);
  });
}

corun_status corun_queue_call(corun_queue* queue, corun_status (*enqueue)(void*, void*), void* data,
                              const corun_argument* uses, size_t count) {
  return guarded([&] {
    given(enqueue, "the callback");
    const corun::detail::Api api = api_of(queue);
    call(
        queue, Internal::add_call, api, [=](void* stream) { call_back(enqueue, stream, data); },
        Internal::Order::kept, queue->arguments.of_call(uses, count));
  });
}

corun_status corun_queue_map(corun_queue* queue, const corun_kernel* kernel, size_t length,
                             size_t width, size_t halo, const corun_argument* arguments,
                             size_t count, const char** report) {
  return guarded([&] {
    given(queue, "the queue");
    // Callbacks run during a map, and they might overwrite the handle's own storage.
    corun::c::Arguments storage;
    const corun::detail::Domain domain{.rows = length,
                                       .width = std::max<size_t>(width, 1),
                                       .two_dimensional = width > 0,
                                       .halo = halo};
    queue->report = call(queue, Internal::run_map, kernel_of(kernel), domain,
                         arguments_for(storage, "map", kernel_of(kernel), arguments, count))
                        .text;
    if (report != nullptr) *report = queue->report.c_str();
  });
}

corun_status corun_queue_keep(corun_queue* queue, void (*release)(void*), void* data) {
  return guarded([&] {
    std::shared_ptr<void> owner{data, given(release, "the callback")};
    queue_of(queue).keep(std::move(owner));
  });
}

corun_status corun_queue_after(corun_queue* queue, const corun_ticket* ticket) {
  return guarded([&] { queue_of(queue).after(given(ticket, "the ticket")->ticket); });
}

corun_status corun_queue_after_event(corun_queue* queue, void* event) {
  return guarded([&] {
    call(queue, Internal::after_native, corun::detail::Handle{api_of(queue), event});
  });
}

corun_status corun_queue_on(corun_queue* queue, void* stream, corun_submit submit, void* data,
                            corun_ticket** ticket) {
  return guarded([&] {
    const corun::detail::Handle handle{api_of(queue), stream};
    if (ticket == nullptr) {
      return Internal::state(queue_of(queue))->on_any(handle, submitter(submit, queue, data));
    }
    offer(call(queue, Internal::on_native, handle, submitter(submit, queue, data)), ticket);
  });
}

corun_status corun_queue_flush(corun_queue* queue, corun_ticket** ticket) {
  return guarded([&] { offer(queue_of(queue).flush(), ticket); });
}

corun_status corun_queue_finish(corun_queue* queue) {
  return guarded([&] { queue_of(queue).finish(); });
}

corun_status corun_queue_get_stats(const corun_queue* queue, corun_stats* stats) {
  return guarded([&] {
    const corun::Stats all = given(queue, "the queue")->queue.stats();
    *given(stats, "the place for the result") = {all.launches, all.batched_launches,
                                                 all.device_launches};
  });
}

corun_status corun_ticket_ready(const corun_ticket* ticket, int* ready) {
  return guarded([&] {
    *given(ready, "the place for the result") = given(ticket, "the ticket")->ticket.ready() ? 1 : 0;
  });
}

corun_status corun_ticket_wait(const corun_ticket* ticket) {
  return guarded([&] { given(ticket, "the ticket")->ticket.wait(); });
}

corun_status corun_queue_record(corun_queue* queue, corun_submit submit, void* data,
                                corun_plan** plan) {
  return hand_out(plan, [&] {
    return corun_plan{queue_of(queue).record(submitter(submit, queue, data)), queue};
  });
}

corun_status corun_queue_run(corun_queue* queue, const corun_plan* plan) {
  return guarded([&] { queue_of(queue).run(given(plan, "the plan")->plan); });
}

corun_status corun_plan_update(corun_plan* plan, corun_submit submit, void* data) {
  return guarded([&] {
    given(plan, "the plan");
    plan->plan.update(submitter(submit, plan->queue, data));
  });
}

corun_status corun_plan_report(corun_plan* plan, const char** report) {
  return guarded([&] {
    given(plan, "the plan");
    plan->report = plan->plan.report();
    *given(report, "the place for the result") = plan->report.c_str();
  });
}
