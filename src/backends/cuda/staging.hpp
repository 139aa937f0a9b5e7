// Copies pageable host memory to and from a CUDA device through pinned memory.

#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include "backends/cuda/streams.hpp"
#include "hal/commands.hpp"
#include "hal/staging.hpp"
#include "plan/schedule.hpp"

namespace corun::cuda {

/// A staged copy, and for one of several pieces the list that tells the device where each goes.
struct StagedCopy {
  struct HostMove {
    const detail::StagedCopy* copy;
    std::byte* slot;
    ThreadPool* thread_pool;
  };

  StagedCopy(Context& context, const detail::StagedCopy& command);

  /// Adds the device's half of the copies, between `pinned` and their places, to a stream.
  template <class Target>
  void move_on_device(Context& context, Target& target, std::uint32_t stream,
                      std::byte* pinned) const;

  const detail::StagedCopy& copy;
  detail::MemoryPool::Block list;
  std::uint32_t list_size = 0;
  /// One for each slot that it has gone through. A host function could not own its own, because
  /// after a fault it is never called.
  std::forward_list<HostMove> host_moves;
};

/// The device's half of one copy, whose host end is at `host`.
Memcpy transfer_of(const detail::StagedCopy& copy, const detail::StagedCopy::Piece& piece,
                   const std::byte* host);

template <class Target>
void StagedCopy::move_on_device(Context& context, Target& target, std::uint32_t stream,
                                std::byte* pinned) const {
  // In a graph a small copy is faster as a kernel, and in a stream it is slower.
  constexpr std::size_t max_kernel_bytes = std::is_same_v<Target, Streams> ? 0 : 64 << 10;
  BuiltIns& kernels = context.built_ins();
  if (list) {
    const auto* const moves = static_cast<const ScatterEntry*>(list.get());
    return target.add(stream, kernels.move(moves, list_size, pinned, copy.upload()).launch());
  }
  for (const auto& piece : copy.pieces()) {
    const Memcpy transfer = transfer_of(copy, piece, pinned + piece.offset);
    if (piece.bytes <= max_kernel_bytes) {
      target.add(stream, kernels.copy(transfer).launch());
    } else {
      target.add(stream, transfer);
    }
  }
}

/// Copies ordinary host memory through pinned slots. The driver's own way would block the caller,
/// read the source at once and use one thread; here the host's half is a step in the stream.
class Staging {
 public:
  /// How the copies of one schedule go.
  enum class Route : std::uint8_t {
    slots,
    buffer,  ///< All the copies go through one StagingBuffer.
    driver,  ///< The driver copies the pageable memory itself.
  };

  /// Gives a buffer back to its pool. Any thread may do that, also after the queue is gone.
  struct Return {
    detail::MemoryPool::Return to_pool;
    std::shared_ptr<std::atomic<std::size_t>> buffered_bytes;

    void operator()(void* memory) const noexcept {
      to_pool(memory);
      *buffered_bytes -= to_pool.bytes;
    }
  };
  using Buffer = std::unique_ptr<void, Return>;

  Staging(Context& context, Streams& streams, detail::StagingSize size)
      : context_{context}, streams_{streams}, size_{size}, slots_{size} {}

  Route choose(const detail::CommandList& commands, bool caller_waits);

  /// Returns pinned memory for a StagingBuffer, or null if there is none or the queue has too much
  /// in use.
  Buffer take_buffer(std::size_t bytes);

  /// Each schedule waits for the one before, so it can start with the first slot again.
  void rewind() { slots_.rewind(); }
  /// Sends the copy through a slot. It must live until it is done.
  void send(std::uint32_t stream, StagedCopy& staged);
  /// By the driver, which may block. It reads the sources at once, so unless they `are_final`
  /// this first waits for the stream.
  void send_directly(std::uint32_t stream, const detail::StagedCopy& copy, bool are_final);

  /// Returns the transfer for a small upload whose source no work of the queue can change, which
  /// must go into stream 0 next. It returns nothing if the source has to be read in its turn.
  std::optional<Memcpy> read_at_once(const detail::Copy& upload, bool caller_waits);

  [[nodiscard]] double setup_us() const { return setup_us_; }

 private:
  struct Slot {
    detail::MemoryPool::Block memory;
    PooledEvent free;
  };

  [[nodiscard]] bool driver_is_faster(const detail::CommandList& commands,
                                      std::uint64_t bytes_so_far) const;
  Slot* next_slot(std::size_t bytes);
  /// It returns null if the ring has no room.
  std::byte* take_from_ring(std::size_t bytes);
  void move_on_host(std::uint32_t stream, StagedCopy& staged, std::byte* slot);

  Context& context_;
  Streams& streams_;
  detail::StagingSize size_;
  detail::SlotRing<Slot> slots_;
  /// Tiny uploads fill the first of these, which then changes places with the other.
  std::array<Slot, 2> ring_;
  std::size_t ring_used_ = 0;
  std::shared_ptr<std::atomic<std::size_t>> buffered_bytes_ =
      std::make_shared<std::atomic<std::size_t>>();
  double setup_us_ = 0;
};

/// One block of pinned memory with room for all the copies of a schedule that has `host_at_ends`.
/// The host packs every upload before the first step, and unpacks every download after the last,
/// so that no step in between waits for the host.
class StagingBuffer {
 public:
  StagingBuffer(Context& context, Staging& staging, const detail::CommandList& commands);

  /// It is false if there was no pinned memory, and then nothing else may be called.
  [[nodiscard]] bool has_memory() const { return memory_ != nullptr; }
  /// Does the host's half of all uploads, or of all downloads.
  void move_on_host(bool uploads) const;

  /// Adds the device's half of a step. The steps of staged copies are counted from 0.
  template <class Target>
  void send(Target& target, std::uint32_t stream, std::size_t index) const {
    parts_[index].staged.move_on_device(context_, target, stream, memory_of(parts_[index]));
  }

 private:
  struct Part {
    StagedCopy staged;
    std::size_t offset;
  };

  [[nodiscard]] std::byte* memory_of(const Part& part) const {
    return static_cast<std::byte*>(memory_.get()) + part.offset;
  }

  Context& context_;
  std::vector<Part> parts_;
  Staging::Buffer memory_;
};

}  // namespace corun::cuda
