#include "tools/run/cuda/window_policy.hpp"

#include <algorithm>
#include <utility>

namespace corun::run::cuda {
namespace {

// No kernel is analysed and loaded in less time than the first of these.
constexpr double min_patience_us = 3000;
constexpr double max_patience_us = 20'000;

// Each level of a window costs a launch. With this many, a second window costs more in launches
// than it gains by letting the device start sooner.
constexpr std::size_t deep_levels = 16;

}  // namespace

void WindowPolicy::note_first_launch() {
  const History& history = hold_policy_.burst();
  expects_chain_ = history.chains_left > 0 && !settings().forced;
  looks_like_chain_ = history.looks_like_chain != 0;
  if (history.is_deep != 0) limit_ = std::max(limit_, 4 * hold_limits::first_window);
}

Issuer::Hints WindowPolicy::hints_for(const Window& window, IssueCause cause) {
  History& history = hold_policy_.burst();
  Issuer::Hints hints{.is_chain = expects_chain_,
                      .may_recur = cause != IssueCause::slow_host,
                      .is_full = cause == IssueCause::full,
                      .follows_full_window = chain_limit_ > first_chain_window};
  if (hints.is_full) chain_limit_ = std::min(2 * chain_limit_, in_order_window);
  if (!window.has_launches) return hints;
  if (expects_chain_) {
    if (history.chains_left > 0) --history.chains_left;
  } else if (history.chains_seen == 0) {
    // Waiting can save no more than the time that the window would take in order.
    const double in_order_us =
        std::exchange(history.first_us_last_run, 0.F) * static_cast<double>(window.commands.size());
    if (in_order_us >= min_patience_us) hints.patience_us = std::min(in_order_us, max_patience_us);
  }
  return hints;
}

void WindowPolicy::learn(const Window& window, IssueCause cause, const Issuer::Outcome& outcome) {
  if (!window.has_launches) return;
  const std::size_t commands = window.commands.size();
  constexpr unsigned max_doublings = 8;
  History& history = hold_policy_.burst();
  if (outcome.is_provisional) hold_policy_.discard_span();
  if (commands >= first_chain_window)
    history.looks_like_chain = outcome.was_planned || outcome.looks_independent ? 0 : 1;
  if (outcome.was_planned) {
    history.chains_seen = 0;
    if (cause == IssueCause::full) history.is_deep = outcome.levels >= deep_levels ? 1 : 0;
    hold_policy_.expect_gain();
  }
  // A larger window might show work that is independent of this chain. Analysing one takes
  // milliseconds, so without a sign of such work only a program that has run for long gets it.
  const bool may_grow = cause == IssueCause::full && commands < hold_limits::largest_window &&
                        (outcome.looks_independent || history.chains_seen == max_doublings);
  if (outcome.was_chain && !may_grow) {
    history.chains_seen = std::min<std::uint16_t>(history.chains_seen + 1, max_doublings);
    history.chains_left = static_cast<std::uint16_t>(4U << history.chains_seen);
    limit_ = hold_limits::first_window;
  } else if (cause == IssueCause::full && commands >= limit_) {
    limit_ = std::min(4 * limit_, hold_limits::largest_window);
  }
}

}  // namespace corun::run::cuda
