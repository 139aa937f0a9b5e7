// Finds the memory behind the arrays of any library, and the stream that they are used on.
#pragma once

#include <cstdint>
#include <optional>

#include "handles.hpp"

namespace corun::python {

/// Where an array's library puts its own work.
struct Stream {
  enum class Of : std::uint8_t { cupy, torch, array };

  Of of;
  std::uintptr_t fixed = 0;  ///< The stream that an array of another library named.

  bool operator==(const Stream&) const = default;
  [[nodiscard]] std::uintptr_t current(int device) const;
};

struct Memory {
  enum class Place : std::uint8_t { buffer, host, cuda };

  Place place;
  corun_range range;
  std::size_t element_bytes = 0;  ///< Of a host array, for a map.
  bool is_read_only = false;
  int device = -1;  ///< Of a CUDA array that says so.
  std::optional<Stream> stream;
  nb::object owner;
};

/// The array must be contiguous, in C's order.
Memory memory_of(nb::handle array);
void require_writable(const Memory& memory);

/// The handle in a number, or in a library's stream object.
std::uintptr_t stream_from(nb::handle stream);

/// The array's element type as NumPy names it, or nothing if it does not say.
std::string element_type_of(nb::handle array);

}  // namespace corun::python
