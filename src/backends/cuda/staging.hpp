#pragma once

#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <span>

#include "backends/cuda/streams.hpp"
#include "runtime/parcel.hpp"
#include "runtime/slots.hpp"

namespace corun::cuda {

/// A parcel, and for one of several pieces the list that tells the device where each goes.
struct Shipment {
  struct HostMove {
    const detail::Parcel* parcel;
    std::byte* slot;
    Crew* crew;
  };

  Shipment(Context& context, const detail::Work& work, std::span<const std::uint32_t> tasks);

  detail::Parcel parcel;
  detail::Pool::Block list;
  std::uint32_t list_size = 0;
  /// One for each slot that it has gone through. A host function could not own its own, because
  /// after a fault it is never called.
  std::forward_list<HostMove> host_moves;
};

/// Copies ordinary host memory through pinned slots. The driver's own way would block the caller,
/// read the source at once and use one thread; here the host's half is a step in the stream.
class Staging {
 public:
  Staging(Context& context, Streams& streams, detail::StagingSize size)
      : context_{context}, streams_{streams}, slots_{size} {}

  /// The shipment must live until it is done.
  void send(std::uint32_t lane, Shipment& shipment);

  [[nodiscard]] double setup_us() const { return setup_us_; }

 private:
  struct Slot {
    detail::Pool::Block memory;
    Event free;
  };

  Slot* next_slot(std::size_t bytes);
  void move_on_host(std::uint32_t lane, Shipment& shipment, std::byte* slot);
  void move_on_device(std::uint32_t lane, const Shipment& shipment, std::byte* slot);

  Context& context_;
  Streams& streams_;
  detail::SlotRing<Slot> slots_;
  double setup_us_ = 0;
};

}  // namespace corun::cuda
