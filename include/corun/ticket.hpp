#pragma once

#include <memory>
#include <utility>

#include <corun/error.hpp>

namespace corun {

namespace detail {
struct TicketState;
struct Internal;
}  // namespace detail

/// Stands for all the work that a queue had been given when it was flushed, host copies included.
/// Any threads may use it at once, also after the queue is gone. A default one is complete.
class CORUN_API Ticket {
 public:
  Ticket() = default;

  /// Whether `wait` would return, or throw, at once. It throws if the driver cannot tell.
  [[nodiscard]] bool ready() const;

  /// Waits for the work, then throws its first failure, if there was one.
  void wait() const;

 private:
  friend struct detail::Internal;
  explicit Ticket(std::shared_ptr<detail::TicketState> state) : state_{std::move(state)} {}

  std::shared_ptr<detail::TicketState> state_;
};

}  // namespace corun
