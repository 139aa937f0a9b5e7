#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include <corun/detail/memory.hpp>

namespace corun {

/// Device memory that the host reads and writes in place, for as long as the view lives.
template <class T>
class HostView {
 public:
  HostView(std::shared_ptr<void> mapping, std::size_t size)
      : mapping_{std::move(mapping)}, size_{size} {}

  [[nodiscard]] T* data() const noexcept { return static_cast<T*>(mapping_.get()); }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] T* begin() const noexcept { return data(); }
  [[nodiscard]] T* end() const noexcept { return data() + size_; }
  T& operator[](std::size_t index) const noexcept { return data()[index]; }

 private:
  std::shared_ptr<void> mapping_;
  std::size_t size_;
};

/// Part of a Buffer. It owns nothing: the Buffer must be alive when the slice is used.
template <class T>
class Slice {
 public:
  Slice() = default;
  Slice(const detail::Place& place, std::size_t size) : place_{place}, size_{size} {}

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// Elements `first` to `first + count`; an error if they are not all inside this slice.
  template <class First, class Count>
  [[nodiscard]] Slice slice(First first, Count count) const {
    const std::size_t begin = detail::to_size(first, "the start of a slice");
    const std::size_t size = detail::to_size(count, "the size of a slice");
    if (begin > size_ || size > size_ - begin) detail::check_slice(begin, size, size_);
    return {{place_.allocation, place_.at + begin * sizeof(T)}, size};
  }

  /// The device pointer, for native calls and struct members. OpenCL has none: an error there.
  [[nodiscard]] T* address() const { return static_cast<T*>(detail::device_address(place_)); }

  /// The elements in place, where `DeviceInfo::shares_host_memory`. An error elsewhere, and on
  /// CUDA. Wait for the work that uses them first, and drop the view before submitting more.
  [[nodiscard]] HostView<T> host_view() const {
    return {detail::map_to_host(place_, size_ * sizeof(T)), size_};
  }

  /// Not part of the API.
  [[nodiscard]] const detail::Place& place() const noexcept { return place_; }

 private:
  detail::Place place_;
  std::size_t size_ = 0;
};

/// Device memory, shared by its copies. It lives until they are gone and its work is done.
/// Threads may share it, but nothing orders the work of two queues on it except `Queue::after`.
template <class T>
class Buffer : public Slice<T> {
 public:
  Buffer() = default;
  Buffer(std::shared_ptr<detail::Allocation> allocation, std::size_t size)
      : Slice<T>{{allocation.get(), 0}, size}, allocation_{std::move(allocation)} {}

  Buffer(const Buffer&) = default;
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer other) noexcept {
    swap(other);
    return *this;
  }
  ~Buffer() = default;

 private:
  // A moved-from Buffer is empty, so that it cannot point at memory it no longer owns.
  void swap(Buffer& other) noexcept {
    std::swap<Slice<T>>(*this, other);
    allocation_.swap(other.allocation_);
  }

  std::shared_ptr<detail::Allocation> allocation_;
};

}  // namespace corun
