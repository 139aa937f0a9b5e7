// Decides how large a context's windows grow, and what the issuer should expect of each.
#pragma once

#include <cstddef>
#include <cstdint>

#include "intercept/hold_limits.hpp"
#include "tools/run/cuda/issuer.hpp"
#include "tools/run/cuda/window.hpp"
#include "tools/run/hold_policy.hpp"
#include "tools/run/process.hpp"

namespace corun::run::cuda {

/// Why a window is issued.
enum class IssueCause : std::uint8_t { call, full, slow_host, deadline };

/// Sizes windows by what became of earlier ones in bursts of the same kind. It has no lock of its
/// own.
class WindowPolicy {
 public:
  explicit WindowPolicy(HoldPolicy& hold_policy) : hold_policy_{hold_policy} {}

  void note_first_command() { expects_chain_ = false; }
  /// A burst begins with a launch. Before that, the hold policy still has the history of the last
  /// one.
  void note_first_launch();
  void note_wait() {
    limit_ = hold_limits::first_window;
    chain_limit_ = first_chain_window;
  }

  [[nodiscard]] bool is_full(const Window& window) const {
    const bool is_in_order = expects_chain_ || (window.may_wait && !settings().forced);
    if (!is_in_order) return window.commands.size() >= limit_;
    const bool is_chain = (expects_chain_ || looks_like_chain_) && !window.has_several_streams;
    return window.commands.size() >= (is_chain ? chain_limit_ : in_order_window);
  }

  /// Call these two once for each window, before and after it is issued.
  Issuer::Hints hints_for(const Window& window, IssueCause cause);
  void learn(const Window& window, IssueCause cause, const Issuer::Outcome& outcome);

 private:
  // Work that runs in order gains nothing from a larger window than this.
  static constexpr std::size_t in_order_window = 256;
  // The device is idle after a wait, so a chain starts with one graph and doubles from there.
  static constexpr std::size_t first_chain_window = 32;

  HoldPolicy& hold_policy_;
  std::size_t limit_ = hold_limits::first_window;
  std::size_t chain_limit_ = first_chain_window;
  bool expects_chain_ = false;
  bool looks_like_chain_ = false;
};

}  // namespace corun::run::cuda
