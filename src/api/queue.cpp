// The exported members of Queue, Ticket and Plan.

#include <corun/queue.hpp>

#include <utility>

#include "runtime/internal.hpp"
#include "runtime/map/map.hpp"
#include "runtime/plan_state.hpp"
#include "runtime/queue_state.hpp"

namespace corun {

using detail::Internal;
using detail::WorkBuilder;

Queue::Queue(const Device& device, const QueueOptions& options)
    : state_{fork_safe(std::make_shared<detail::QueueState>(Internal::state(device), options))} {}

Queue::Queue(Queue&& other) noexcept = default;
Queue& Queue::operator=(Queue&& other) noexcept = default;
Queue::~Queue() = default;

detail::QueueState& Queue::state() const {
  if (!state_) reject("a queue that was moved from was used");
  return *state_;
}

void Queue::add_launch(const Kernel& kernel, const detail::Geometry& geometry,
                       Arguments arguments) {
  state().add(
      [&](WorkBuilder& to) { to.add_launch(Internal::state(kernel), geometry, arguments); });
}

void Queue::add_launch(const detail::NativeKernel& kernel, const detail::Geometry& geometry,
                       Arguments arguments, std::uint64_t form) {
  state().add([&](WorkBuilder& to) { to.add_launch(kernel, geometry, arguments, form); });
}

detail::ArgumentSlot Queue::add_cached_launch(const detail::LaunchKey& key,
                                              const detail::PlainRange* ranges, std::size_t count) {
  return state().add_cached_launch(key, {ranges, count});
}

MapReport Queue::run_map(const Kernel& kernel, const detail::Domain& domain, Arguments arguments) {
  return detail::map(state(), Internal::state(kernel), domain, arguments);
}

MapReport Queue::run_map(const detail::NativeKernel& kernel, const detail::Domain& domain,
                         Arguments arguments) {
  detail::QueueState& queue = state();
  detail::DeviceState& device = *queue.device();
  return detail::map(queue, device.guarded([&] { return device.backend().find(kernel); }), domain,
                     arguments);
}

void Queue::add_copy(const detail::Span& to, const detail::Span& from) {
  state().add([&](WorkBuilder& builder) { builder.add_copy(to, from); });
  state().try_to_start_early();
}

void Queue::add_fill(const detail::Span& to, const void* pattern, std::size_t pattern_bytes) {
  const std::span bytes{static_cast<const std::byte*>(pattern), pattern_bytes};
  state().add([&](WorkBuilder& builder) { builder.add_fill(to, bytes); });
}

void Queue::add_call(detail::Api api, std::function<void(void*)> function, Order order,
                     detail::List<detail::Use> uses) {
  state().add([&](WorkBuilder& to) {
    to.add_call({api, std::move(function)}, order == Order::kept, uses);
  });
}

void Queue::hold(std::shared_ptr<void> owner) {
  state().add([&](WorkBuilder& to) { to.work().held.push_back(std::move(owner)); });
}

void Queue::after(const Ticket& ticket) {
  if (const auto& other = Internal::peek(ticket)) state().after(*other);
}

void Queue::after_native(const detail::Handle& event) { state().after(event); }

Ticket Queue::on_native(const detail::Handle& stream, const std::function<void()>& submit) {
  return Internal::ticket(state().on(stream, submit));
}

Plan Queue::record(const std::function<void()>& submit) {
  auto work = state().collect(submit);
  return Internal::wrap<Plan>(std::make_shared<detail::PlanState>(state_, std::move(work)));
}

void Queue::run(const Plan& plan) { state().run(*Internal::state(plan)); }

Ticket Queue::flush() { return Internal::ticket(state().flush()); }

void Queue::finish() { state().finish(); }

Stats Queue::stats() const { return state().stats(); }

bool Ticket::ready() const {
  if (!state_) return true;
  try {
    return state_->tracker->device().guarded([&] { return state_->event->reached(); });
  } catch (const Error& error) {
    if (error.code() != Error::Code::device_lost) throw;
    return true;  // `wait` will say what went wrong.
  }
}

void Ticket::wait() const {
  if (!state_) return;
  detail::SubmissionTracker& tracker = *state_->tracker;
  tracker.device().process().check();
  try {
    tracker.device().guarded([&] { state_->event->wait(); });
  } catch (const Error&) {
    tracker.report(state_->position, state_.get());  // What failed before comes first.
    throw;
  }
  tracker.retire(state_->position);
  tracker.report(state_->position, state_.get());
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the plan behind the handle
void Plan::update(const std::function<void()>& submit) {
  detail::PlanState& plan = *detail::Internal::state(*this);
  plan.replace_work(plan.queue()->collect(submit));
}

std::string Plan::report() const { return detail::Internal::state(*this)->report(); }

}  // namespace corun
