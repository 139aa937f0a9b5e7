// What the interposers need of the process that they are loaded into.
#pragma once

#include <signal.h>

#include <functional>
#include <string_view>

#include "tools/run/counts.hpp"

namespace corun::run {

/// What the user asked of `corun run`, as the environment tells it.
struct Settings {
  bool holds;   ///< It is false outside `corun run`, and under CORUN_STRATEGY=serial.
  bool checks;  ///< The user gave `--check`.
  /// Everything that can be held is held, and waits for its analysis and its compiler. That is so
  /// with `--check`, and if CORUN_STRATEGY names a strategy.
  bool forced;
};
Settings read_settings();

inline const Settings& settings() {
  static const Settings read = read_settings();
  return read;
}

/// Returns this process's counts, which start with the histories of the program's last run.
Counts& counts();

/// Returns the entry for the kernel of that name, which lasts as long as the process.
KernelCounts& counts_of_kernel(std::string_view name);

/// Maps in the interposer's code and its first counts. Each page would otherwise fault during the
/// program's first launches.
void prefault();

/// A scope in which this thread takes no signal that is sent to the process. Threads that start
/// within it never do, so the program's signals reach only the program's threads.
class SignalMask {
 public:
  SignalMask();
  SignalMask(const SignalMask&) = delete;
  SignalMask& operator=(const SignalMask&) = delete;
  ~SignalMask();

 private:
  sigset_t before_{};
};

/// Starts a thread that nobody waits for, and that takes none of the program's signals.
void start_thread(std::function<void()> body);

/// Calls the function at exit, before any handler that has been registered so far. An interposer's
/// `atexit` does nothing and its static objects are never destroyed, because the program and these
/// threads may use them until the process is gone.
void call_at_exit(void (*function)());

}  // namespace corun::run
