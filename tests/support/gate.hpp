#pragma once

#include <chrono>
#include <future>

namespace corun::testing {

/// Holds a queue's work back until the test lets it go, so that tests of order need no timing.
class Gate {
 public:
  /// For a host function. It gives up in the end, so that a broken test fails and does not hang.
  void pass() const { opened_.wait_for(std::chrono::seconds{20}); }
  void open() { opener_.set_value(); }

 private:
  std::promise<void> opener_;
  std::shared_future<void> opened_ = opener_.get_future().share();
};

}  // namespace corun::testing
