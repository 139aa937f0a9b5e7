// corun on a program's own Metal objects. Each is retained for as long as corun uses it.
// The types are metal-cpp's, but its headers are not needed: Objective-C++ casts an id<MTLBuffer>
// with (__bridge MTL::Buffer*).
#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include <corun/corun.hpp>

namespace corun {

namespace detail {
CORUN_API std::shared_ptr<Allocation> borrow_buffer(const Device& device, MTL::Buffer* buffer,
                                                    std::size_t& bytes);
CORUN_API MTL::Buffer* buffer_of(const Place& place);
}  // namespace detail

namespace metal {

/// A device on the caller's own MTLDevice.
CORUN_API Device borrow(MTL::Device* device);

/// The caller's own buffer, in shared or private storage, as elements of `T`.
template <class T>
Buffer<T> borrow(const Device& device, MTL::Buffer* buffer) {
  std::size_t bytes = 0;
  auto allocation = detail::borrow_buffer(device, buffer, bytes);
  return {std::move(allocation), bytes / sizeof(T)};
}

/// The MTLBuffer behind a buffer, for a library call. It may be longer. The buffer still owns it.
template <class T>
MTL::Buffer* buffer(const Buffer<T>& buffer) {
  return detail::buffer_of(buffer.place());
}

/// The MTLDevice of a device, for making native objects that work with it. The device owns it.
CORUN_API MTL::Device* device(const Device& device);

/// Waits for `to`, and gives the time from the GPU's start to its end of the work between two
/// tickets of one queue.
CORUN_API double gpu_us(const Ticket& from, const Ticket& to);

}  // namespace metal
}  // namespace corun
