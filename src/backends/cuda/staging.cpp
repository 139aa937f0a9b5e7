#include "backends/cuda/staging.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "backends/cuda/lowering.hpp"
#include "backends/cuda/memory.hpp"
#include "support/clock.hpp"
#include "support/errors.hpp"
#include "support/numbers.hpp"

namespace corun::cuda {
namespace {

// The copy engines leave the multiprocessors alone, so they get any staged copy of few pieces.
constexpr std::size_t max_separate_pieces = 4;

// Between these sizes the driver is as fast, because it sends one part while it packs the next.
// Below them it is slower once there are downloads, and above them our threads win.
constexpr std::size_t min_direct_bytes = std::size_t{128} << 10;
constexpr std::size_t max_direct_bytes = std::size_t{1} << 20;

// Pinning a byte takes as long as staging saves on copying it this many times.
constexpr std::uint64_t copies_to_repay_pinning = 8;
// The driver takes as long for each call as for this many bytes.
constexpr std::uint64_t call_bytes = std::uint64_t{32} << 10;

}  // namespace

Memcpy transfer_of(const detail::StagedCopy& copy, const detail::StagedCopy::Piece& piece,
                   const std::byte* host) {
  const CUdeviceptr device = detail::flat_address(piece.device);
  return copy.upload() ? Memcpy{device, device_pointer(host), piece.bytes}
                       : Memcpy{device_pointer(host), device, piece.bytes};
}

StagedCopy::StagedCopy(Context& context, const detail::StagedCopy& command) : copy{command} {
  if (copy.pieces().size() <= max_separate_pieces) return;
  std::size_t count = 0;
  for (const auto& piece : copy.pieces()) count += divide_up(piece.bytes, ScatterEntry::max_bytes);
  list = context.pinned_memory(std::bit_ceil(count) * sizeof(ScatterEntry));
  if (!list) return;
  for (const auto& piece : copy.pieces()) {
    for (std::size_t at = 0; at < piece.bytes; at += ScatterEntry::max_bytes) {
      static_cast<ScatterEntry*>(list.get())[list_size++] = {
          detail::flat_address(piece.device) + at, static_cast<std::uint32_t>(piece.offset + at),
          static_cast<std::uint32_t>(
              std::min<std::size_t>(ScatterEntry::max_bytes, piece.bytes - at))};
    }
  }
}

Staging::Route Staging::choose(const detail::CommandList& commands, bool caller_waits) {
  const plan::Schedule& schedule = commands.schedule();
  const std::uint64_t so_far =
      context_.count_host_bytes(schedule.staged_bytes + call_bytes * schedule.staged_copies);
  const auto suits = [&](const detail::Command& command) {
    const auto* copy = std::get_if<detail::StagedCopy>(&command);
    return copy == nullptr || std::ranges::all_of(copy->pieces(), [&](const auto& piece) {
             return suits_driver(context_, device_pointer(piece.host));
           });
  };
  // A caller who is about to wait loses nothing by being blocked.
  if (caller_waits && driver_is_faster(commands, so_far) &&
      std::ranges::all_of(commands.commands(), suits)) {
    return Route::driver;
  }
  const std::uint64_t most = caller_waits ? size_.slot_bytes : plan::max_buffered_bytes;
  return schedule.host_at_ends && schedule.staged_bytes <= most ? Route::buffer : Route::slots;
}

bool Staging::driver_is_faster(const detail::CommandList& commands,
                               std::uint64_t bytes_so_far) const {
  const plan::Schedule& schedule = commands.schedule();
  const std::uint64_t bytes = schedule.staged_bytes;
  const std::uint64_t to_pin = std::min<std::uint64_t>(bytes, size_.slots * size_.slot_bytes);
  if (bytes_so_far < copies_to_repay_pinning * to_pin) return true;
  if (schedule.staged_copies <= max_separate_pieces && bytes <= max_direct_bytes) {
    const bool only_uploads = schedule.steps.size() == 1 &&
                              std::get<detail::StagedCopy>(commands.commands().front()).upload();
    if (only_uploads || bytes > min_direct_bytes) return true;
  }
  if (schedule.host_at_ends && bytes <= size_.slot_bytes) return false;
  // Each staged copy that goes through a slot costs a host function, which is as slow as several
  // calls.
  return schedule.staged_copies <= max_separate_pieces * schedule.staged_steps &&
         bytes <= max_direct_bytes / 2 * schedule.staged_steps;
}

Staging::Buffer Staging::take_buffer(std::size_t bytes) {
  // With few sizes, the pool has a block again although no two windows are alike.
  const std::size_t size = std::bit_ceil(bytes);
  if (*buffered_bytes_ + size > size_.slots * size_.slot_bytes) return nullptr;
  const double start = now_us();
  detail::MemoryPool::Block block = context_.pinned_memory(size);
  setup_us_ += now_us() - start;
  if (!block) return nullptr;
  const detail::MemoryPool::Return to_pool = block.get_deleter();
  *buffered_bytes_ += to_pool.bytes;
  return {block.release(), {to_pool, buffered_bytes_}};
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

void Staging::move_on_host(std::uint32_t stream, StagedCopy& staged, std::byte* slot) {
  using HostMove = StagedCopy::HostMove;
  const auto run = [](void* data) {
    const HostMove& move = *static_cast<const HostMove*>(data);
    move.copy->move(move.slot, *move.thread_pool);
  };
  auto& moves = staged.host_moves;
  auto move = std::ranges::find(moves, slot, &HostMove::slot);
  if (move == moves.end()) {
    move = moves.insert_after(moves.before_begin(), {&staged.copy, slot, &context_.thread_pool()});
  }
  streams_.add(stream, run, &*move);
}

void Staging::send_directly(std::uint32_t stream, const detail::StagedCopy& copy, bool are_final) {
  if (copy.upload() && !are_final) streams_.wait_on_host(stream);
  for (const auto& piece : copy.pieces())
    streams_.add(stream, transfer_of(copy, piece, piece.host));
}

std::byte* Staging::take_from_ring(std::size_t bytes) {
  constexpr std::size_t slot_bytes = std::size_t{16} << 10;
  constexpr std::size_t max_bytes = 512;
  if (bytes > max_bytes) return nullptr;
  if (ring_used_ + bytes > slot_bytes) {
    const Driver& driver = context_.driver();
    if (ring_[1].free && !driver.is_done(driver.cuEventQuery(ring_[1].free.get()))) return nullptr;
    streams_.record(ring_[0].free.get(), streams_[0]);
    std::swap(ring_[0], ring_[1]);
    ring_used_ = 0;
  }
  if (!ring_[0].memory)
    despite_failure([&] { ring_[0] = {context_.pinned_memory(slot_bytes), context_.event()}; });
  if (!ring_[0].memory) return nullptr;
  const std::size_t offset =
      std::exchange(ring_used_, round_up(ring_used_ + bytes, plan::pack_alignment));
  return static_cast<std::byte*>(ring_[0].memory.get()) + offset;
}

// The driver puts a small pageable copy among its commands, and so does not wait for the stream.
// That reaches the device sooner than a copy of pinned memory does, but costs the host more.
std::optional<Memcpy> Staging::read_at_once(const detail::Copy& upload, bool caller_waits) {
  if (!streams_.default_stream_is_idle()) return {};
  Memcpy transfer = lower(upload);
  if (std::byte* const pinned = caller_waits ? nullptr : take_from_ring(upload.bytes)) {
    transfer.from = device_pointer(std::memcpy(pinned, upload.from.host(), upload.bytes));
    return transfer;
  }
  return suits_driver(context_, transfer.from) ? std::optional{transfer} : std::nullopt;
}

void Staging::send(std::uint32_t stream, StagedCopy& staged) {
  const detail::StagedCopy& copy = staged.copy;
  const Slot* const slot = next_slot(copy.bytes());
  if (slot == nullptr) return send_directly(stream, copy, false);
  auto* const memory = static_cast<std::byte*>(slot->memory.get());
  streams_.wait(streams_[stream], slot->free.get());
  if (copy.upload()) move_on_host(stream, staged, memory);
  staged.move_on_device(context_, streams_, stream, memory);
  if (!copy.upload()) move_on_host(stream, staged, memory);
  streams_.record(slot->free.get(), streams_[stream]);
}

StagingBuffer::StagingBuffer(Context& context, Staging& staging,
                             const detail::CommandList& commands)
    : context_{context} {
  parts_.reserve(commands.schedule().staged_steps);
  std::size_t bytes = 0;
  commands.for_each<detail::StagedCopy>([&](const detail::StagedCopy& copy) {
    parts_.push_back({{context, copy}, bytes});
    bytes += round_up(copy.bytes(), plan::pack_alignment);
  });
  memory_ = staging.take_buffer(bytes);
}

// Downloads may overlap each other, so they keep the order of their steps.
void StagingBuffer::move_on_host(bool uploads) const {
  for (const Part& part : parts_) {
    const detail::StagedCopy& copy = part.staged.copy;
    if (copy.upload() == uploads) copy.move(memory_of(part), context_.thread_pool());
  }
}

}  // namespace corun::cuda
