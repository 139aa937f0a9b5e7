// Finds the memory behind the arrays of any library, and the stream that they are used on.
#pragma once

#include <cstdint>
#include <optional>

#include "handles.hpp"
#include "strides.hpp"

namespace corun::python {

/// Where the library of an array or a kernel puts its own work.
struct Stream {
  enum class Of : std::uint8_t { cupy, torch, triton, array };

  Of of;
  std::uintptr_t fixed = 0;  ///< The stream that an array of another library named.

  bool operator==(const Stream&) const = default;
  /// Returns what `stream_from` takes. It is not for a stream that an array named.
  [[nodiscard]] nb::object current(int device) const;
};

struct Memory {
  enum class Place : std::uint8_t { buffer, host, cuda };

  Place place = Place::host;
  bool is_read_only = false;
  bool is_tensor = false;     ///< It is PyTorch's.
  bool is_contiguous = true;  ///< In C's order.
  int device = -1;            ///< Of a CUDA array that says so.
  const corun_buffer* buffer = nullptr;
  std::uintptr_t start = 0;  ///< Of the element whose indices are all 0.
  Region region;
  std::size_t element_bytes = 0;
  std::optional<Stream> stream;
  nb::object dtype;  ///< The library's own object or a name, if the array has either.
  nb::object owner;  ///< This keeps the memory where it is.

  /// Returns the first row, which is all of a contiguous array.
  [[nodiscard]] corun_range range() const { return {buffer, start, region.bytes}; }
  /// Whether its elements fill one range from the first on, in whatever order.
  [[nodiscard]] bool is_dense() const {
    return region.first == 0 && region.rows == 1 && region.is_exact;
  }
};

/// Fills in `axes` too, unless that is null. Returns false if the object is no array.
bool find_memory(nb::handle array, Axes* axes, Memory& to);
/// These two throw if the object is no array.
void read_memory(nb::handle array, Axes* axes, Memory& to);
Memory memory_of(nb::handle array, Axes* axes = nullptr);
void require_writable(const Memory& memory);

/// Tells autograd that these PyTorch tensors have been written.
void bump_versions(const nb::list& tensors);

/// The handle in a number, or in a library's stream object.
std::uintptr_t stream_from(nb::handle stream);

/// The array's element type as NumPy names it, or nothing if it does not say.
std::string element_type_of(const Memory& memory);

}  // namespace corun::python
