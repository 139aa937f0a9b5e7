#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include <corun/error.hpp>

namespace corun {

namespace detail {
class PlanState;
struct Internal;
}  // namespace detail

/// Work that is planned once by `Queue::record` and run many times by that queue's `run`.
/// Its scalars and pointers are fixed; the memory behind them is read anew by each run.
/// Its first runs try the likely strategies, one each, and later runs take the fastest.
/// To use it is to use that queue, which one thread at a time may do.
class CORUN_API Plan {
 public:
  Plan() = default;

  /// Records the work again, with new arguments or sizes, and keeps what tuning has learnt.
  /// Runs already started are not affected. If `submit` throws, the plan stays as it was.
  void update(const std::function<void()>& submit);

  /// For people to read: what was chosen and why, and why any kernel is not batched.
  [[nodiscard]] std::string report() const;

 private:
  friend struct detail::Internal;
  explicit Plan(std::shared_ptr<detail::PlanState> state) : state_{std::move(state)} {}

  std::shared_ptr<detail::PlanState> state_;
};

}  // namespace corun
