// Keeps a long burst from being issued whole before any of it can be planned.
#pragma once

#include <cstddef>
#include <thread>
#include <utility>

#include "intercept/hold_limits.hpp"

namespace corun::run::cuda {

/// Counts the commands that one burst has given one stream since it was last seen idle.
///
/// The driver blocks a program that is far ahead of a stream, but to the driver a graph is one
/// command. So the interposer may wait for the stream where the program itself would have had to.
class Backlog {
 public:
  /// `clock` gives microseconds.
  explicit Backlog(double (*clock)()) : clock_{clock} {}

  /// Call it before each window is issued. `stream` is null unless all of the window is in one
  /// stream, and its burst goes on.
  void note_window(const void* stream, std::size_t commands) {
    if (stream == nullptr || stream != stream_) *this = Backlog{clock_};
    if (stream == nullptr) return;
    stream_ = stream;
    issued_ += std::exchange(held_, commands);
  }

  /// If the program is far enough ahead, waits until the stream `is_idle` or the caller `is_done`.
  template <class IsIdle, class IsDone>
  void wait(IsIdle is_idle, IsDone is_done) {
    if (has_given_up_ || issued_ + held_ < hold_limits::driver_queue) return;
    const double began_us = clock_();
    while (!is_done()) {
      if (is_idle()) {
        issued_ = 0;
        return;
      }
      // The work may be waiting for something that the program has yet to do.
      has_given_up_ = clock_() - began_us > max_wait_us;
      if (has_given_up_) return;
      std::this_thread::yield();
    }
  }

 private:
  static constexpr double max_wait_us = 1e6;

  double (*clock_)();
  const void* stream_ = nullptr;
  std::size_t issued_ = 0;
  std::size_t held_ = 0;  ///< These are in the window that is about to be issued.
  bool has_given_up_ = false;
};

}  // namespace corun::run::cuda
