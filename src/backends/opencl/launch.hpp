// `Function::pack` stores a launch as a Launch, then one Argument for each parameter, then the
// bytes of the values.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/opencl/memory.hpp"
#include "hal/commands.hpp"

namespace corun::opencl {

/// One packed argument.
struct Argument {
  enum class Kind : std::uint8_t { value, buffer, local };

  Kind kind;
  bool written = false;
  /// This is the size of a value or of local memory. For a buffer it counts the bytes that are
  /// touched from the pointer on.
  std::size_t size = 0;
  /// This is where a buffer argument points. For a value, `offset` is where its bytes are in the
  /// launch.
  BufferOffset location;
};

/// The header of a packed launch.
struct Launch {
  std::array<std::size_t, 3> global;
  std::array<std::size_t, 3> offset;
  std::size_t bytes;  ///< This counts the header, the arguments and the values.
  cl_uint rank;
  std::uint16_t argument_count;
  /// Some pointer cannot be a buffer of its own, so the kernel has to add the offsets.
  bool shifted;

  [[nodiscard]] std::span<const Argument> arguments() const {
    return {reinterpret_cast<const Argument*>(this + 1), argument_count};
  }

  [[nodiscard]] const std::byte* bytes_of(const Argument& value) const {
    return reinterpret_cast<const std::byte*>(this) + value.location.offset;
  }
};

inline const Launch& packed_launch(const detail::KernelLaunch& launch) {
  return *reinterpret_cast<const Launch*>(launch.packed);
}

}  // namespace corun::opencl
