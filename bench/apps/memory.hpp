#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "bench/cuda/api.hpp"

namespace corun::bench::apps {

/// An application's arrays, carved from a few large allocations, as a caching allocator would.
class Memory {
 public:
  template <class T>
  T* alloc(std::size_t count) {
    return static_cast<T*>(take(count * sizeof(T), false));
  }

  template <class T>
  T* alloc_pinned(std::size_t count) {
    return static_cast<T*>(take(count * sizeof(T), true));
  }

  /// Each array is one piece, for Script::connect. This starts another, inside an array or not.
  void start_piece(const void* address);
  [[nodiscard]] std::span<const std::uintptr_t> pieces() const { return pieces_; }

  /// Fills all arrays with floats from 0 to 1, the same each time.
  void reset() const;
  void remember();
  /// Whether every bit is as it was remembered.
  [[nodiscard]] bool is_as_remembered() const;

 private:
  struct Chunk {
    std::shared_ptr<void> memory;
    bool is_pinned;
    std::size_t size;
    std::size_t used = 0;
    cuda::DeviceMemory remembered;
  };

  void* take(std::size_t bytes, bool pinned);

  std::vector<Chunk> chunks_;
  std::vector<std::uintptr_t> pieces_;
};

}  // namespace corun::bench::apps
