#pragma once

#include <memory>
#include <utility>

#include <corun/corun.hpp>

#include "support/errors.hpp"
#include "support/process.hpp"

namespace corun::detail {

/// The library's way into the public handles.
struct Internal {
  template <class Handle, class State>
  static Handle wrap(std::shared_ptr<State> state) {
    return Handle{fork_safe(std::move(state))};
  }

  /// A ticket's state is safe in a forked child by itself, which saves each flush an allocation.
  static Ticket ticket(std::shared_ptr<TicketState> state) { return Ticket{std::move(state)}; }

  static const Geometry& geometry(const Shape& shape) { return shape.geometry_; }

  // The C API calls the same private members as the templates of Queue do.
  static constexpr auto run_map =
      static_cast<MapReport (Queue::*)(const Kernel&, const Domain&, List<Argument>)>(
          &Queue::run_map);
  static constexpr auto add_copy = &Queue::add_copy;
  static constexpr auto add_fill = &Queue::add_fill;
  static constexpr auto add_call = &Queue::add_call;
  static constexpr auto after_native = &Queue::after_native;
  static constexpr auto on_native = &Queue::on_native;
  using Order = Queue::Order;

  /// It returns null for an empty handle.
  template <class Handle>
  static const auto& peek(const Handle& handle) {
    return handle.state_;
  }

  template <class Handle>
  static const auto& state(const Handle& handle) {
    if (!handle.state_) reject("a corun object that is empty, or was moved from, was used");
    return handle.state_;
  }
};

}  // namespace corun::detail
