#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>

#include <corun/device.hpp>

namespace corun {

namespace detail {
CORUN_API void* allocate_pinned(const Device& device, std::size_t bytes);
CORUN_API void free_pinned(const Device& device, void* memory) noexcept;
}  // namespace detail

/// Host memory that the device copies directly, with no staging. It is slow to allocate and cannot
/// be paged out, so it suits arrays that are copied many times.
template <class T>
class PinnedAllocator {
 public:
  // NOLINTBEGIN(readability-identifier-naming)
  using value_type = T;
  using propagate_on_container_move_assignment = std::true_type;
  using propagate_on_container_swap = std::true_type;
  // NOLINTEND(readability-identifier-naming)

  PinnedAllocator(const Device& device) : device_{device} {}  // NOLINT(modernize-pass-by-value)
  // No move: a container that was moved from may allocate again.
  PinnedAllocator(const PinnedAllocator&) = default;
  PinnedAllocator& operator=(const PinnedAllocator&) = default;
  ~PinnedAllocator() = default;
  template <class Other>
  PinnedAllocator(const PinnedAllocator<Other>& other) : device_{other.device_} {}

  T* allocate(std::size_t count) {
    const std::size_t bytes = detail::to_bytes<T>(count, "pinned memory");
    return static_cast<T*>(detail::allocate_pinned(device_, bytes));
  }

  void deallocate(T* memory, std::size_t /*count*/) noexcept {
    detail::free_pinned(device_, memory);
  }

  bool operator==(const PinnedAllocator& other) const {
    return &device_.info() == &other.device_.info();
  }
  bool operator!=(const PinnedAllocator& other) const { return !(*this == other); }

 private:
  template <class>
  friend class PinnedAllocator;
  Device device_;
};

/// `PinnedVector<float> x(count, device);`
template <class T>
using PinnedVector = std::vector<T, PinnedAllocator<T>>;

}  // namespace corun
