#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "backends/cuda/streams.hpp"
#include "runtime/work.hpp"

namespace corun::cuda {

/// Copies ordinary host memory through a ring of pinned slots. The driver's own way would block
/// the caller and read the source at once; here the host's half of the copy is a step in the
/// stream.
class Staging {
 public:
  Staging(Context& context, Streams& streams) : context_{context}, streams_{streams} {}

  void copy(std::uint32_t lane, const detail::Copy& copy);

 private:
  struct Slot {
    detail::Pool::Block memory;
    Event free;
  };

  Slot& next_slot(std::uint32_t lane);
  void copy_on_host(std::uint32_t lane, void* to, const void* from, std::size_t bytes);

  Context& context_;
  Streams& streams_;
  std::array<Slot, 8> slots_;
  std::size_t next_ = 0;
};

}  // namespace corun::cuda
