#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <future>
#include <thread>
#include <vector>

namespace corun::bench {

/// Calls `work(first, count)` for pieces of `[0, total)` on all of the CPU's threads. Each thread
/// takes the next piece when it is free, so a busy core holds up no other.
template <class Work>
void on_all_threads(std::size_t total, const Work& work) {
  const std::size_t threads = std::max(std::thread::hardware_concurrency(), 1U);
  const std::size_t piece = std::max<std::size_t>(total / (threads * 32), 1);
  std::atomic<std::size_t> next = 0;
  const auto take_pieces = [&] {
    for (std::size_t first = 0; (first = next.fetch_add(piece)) < total;) {
      work(first, std::min(piece, total - first));
    }
  };
  std::vector<std::future<void>> others;
  while (others.size() + 1 < threads) others.push_back(std::async(std::launch::async, take_pieces));
  take_pieces();
  for (std::future<void>& other : others) other.get();
}

/// Whether `is_right(i)` for every `i` below `total`.
template <class IsRight>
bool all_right(std::size_t total, const IsRight& is_right) {
  std::atomic<bool> right = true;
  on_all_threads(total, [&](std::size_t first, std::size_t count) {
    unsigned wrong = 0;  // With no early exit, the loop can be vectorised.
    for (std::size_t i = first; i < first + count; ++i) wrong |= is_right(i) ? 0U : 1U;
    if (wrong != 0) right = false;
  });
  return right;
}

}  // namespace corun::bench
