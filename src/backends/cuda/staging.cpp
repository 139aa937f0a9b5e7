#include "backends/cuda/staging.hpp"

#include <algorithm>

#include "backends/cuda/mover.hpp"
#include "support/clock.hpp"
#include "support/numbers.hpp"

namespace corun::cuda {
namespace {

// The copy engines leave the multiprocessors alone, so they get any parcel of few pieces.
constexpr std::size_t most_separate_pieces = 4;

Transfer transfer(const detail::Parcel& parcel, const detail::Parcel::Piece& piece,
                  const std::byte* host) {
  const CUdeviceptr device = detail::flat_address(piece.device);
  return parcel.upload() ? Transfer{device, device_pointer(host), piece.bytes}
                         : Transfer{device_pointer(host), device, piece.bytes};
}

}  // namespace

Shipment::Shipment(Context& context, const detail::Work& work, std::span<const std::uint32_t> tasks)
    : parcel{work, tasks} {
  if (parcel.pieces().size() <= most_separate_pieces) return;
  std::size_t count = 0;
  for (const auto& piece : parcel.pieces()) count += divide_up(piece.bytes, most_move_bytes);
  list = context.pinned_memory(std::bit_ceil(count) * sizeof(Move));
  if (!list) return;
  for (const auto& piece : parcel.pieces()) {
    for (std::size_t at = 0; at < piece.bytes; at += most_move_bytes) {
      static_cast<Move*>(list.get())[list_size++] = {
          detail::flat_address(piece.device) + at, static_cast<std::uint32_t>(piece.offset + at),
          static_cast<std::uint32_t>(std::min<std::size_t>(most_move_bytes, piece.bytes - at))};
    }
  }
}

Staging::Slot* Staging::next_slot(std::size_t bytes) {
  return slots_.next(bytes, [&](std::size_t slot_bytes) -> std::optional<Slot> {
    const double start = now_us();
    Slot slot{context_.pinned_memory(slot_bytes), context_.event()};
    setup_us_ += now_us() - start;
    if (!slot.memory) return std::nullopt;
    return slot;
  });
}

void Staging::move_on_host(std::uint32_t lane, Shipment& shipment, std::byte* slot) {
  using HostMove = Shipment::HostMove;
  const auto run = [](void* data) {
    const HostMove& move = *static_cast<const HostMove*>(data);
    move.parcel->move(move.slot, *move.crew);
  };
  auto& moves = shipment.host_moves;
  auto move = std::ranges::find(moves, slot, &HostMove::slot);
  if (move == moves.end()) {
    move = moves.insert_after(moves.before_begin(), {&shipment.parcel, slot, &context_.crew()});
  }
  streams_.add(lane, run, &*move);
}

void Staging::move_on_device(std::uint32_t lane, const Shipment& shipment, std::byte* slot) {
  const detail::Parcel& parcel = shipment.parcel;
  if (!shipment.list) {
    for (const auto& piece : parcel.pieces())
      streams_.add(lane, transfer(parcel, piece, slot + piece.offset));
    return;
  }
  const MoverArguments arguments{device_pointer(shipment.list.get()), device_pointer(slot),
                                 parcel.upload() ? 1U : 0U};
  streams_.add(
      lane, Launch{.name = mover_name,
                   .function = context_.mover(),
                   .grid = {shipment.list_size, 1, 1},
                   .block = {mover_threads, 1, 1},
                   .arguments = &arguments,
                   .argument_bytes = offsetof(MoverArguments, upload) + sizeof arguments.upload});
}

void Staging::send(std::uint32_t lane, Shipment& shipment) {
  const detail::Parcel& parcel = shipment.parcel;
  const Slot* const slot = next_slot(parcel.bytes());
  if (slot == nullptr) {
    // With no pinned memory the driver has to do it, and it reads the source at once.
    const Driver& driver = context_.driver();
    driver.check(driver.cuStreamSynchronize(streams_[lane]), "wait for the work");
    for (const auto& piece : parcel.pieces())
      streams_.add(lane, transfer(parcel, piece, piece.host));
    return;
  }
  auto* const memory = static_cast<std::byte*>(slot->memory.get());
  streams_.wait(streams_[lane], slot->free.get());
  if (parcel.upload()) move_on_host(lane, shipment, memory);
  move_on_device(lane, shipment, memory);
  if (!parcel.upload()) move_on_host(lane, shipment, memory);
  streams_.record(slot->free.get(), streams_[lane]);
}

}  // namespace corun::cuda
