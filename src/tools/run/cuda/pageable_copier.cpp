#include "tools/run/cuda/pageable_copier.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "intercept/hold_limits.hpp"
#include "support/numbers.hpp"
#include "tools/run/process.hpp"

namespace corun::run::cuda {
namespace {

constexpr std::size_t min_slot_bytes = std::size_t{1} << 20;
constexpr std::size_t max_slot_bytes = std::size_t{4} << 20;
constexpr std::size_t max_download_slots = 8;

constexpr std::size_t bytes_for_each_thread = std::size_t{128} << 10;

}  // namespace

// The device copies one slot while the host fills the next, so a copy should take several.
std::size_t PageableCopier::slot_bytes_wanted() const {
  return std::clamp(std::bit_floor(largest_copy_ / 2), min_slot_bytes, max_slot_bytes);
}

std::size_t PageableCopier::slots_earned() const {
  const std::uint64_t repaid = bytes_so_far_ / hold_limits::copies_to_repay_pinning;
  const std::size_t replaced = slot_bytes_ != slot_bytes_wanted() ? slots_.size() * slot_bytes_ : 0;
  const std::size_t room = hold_limits::max_pinned_bytes - replaced_bytes_ - replaced;
  const std::size_t slots =
      std::min<std::uint64_t>({repaid, 2 * largest_copy_, room}) / slot_bytes_wanted();
  return slots < 2 ? 0 : slots;
}

bool PageableCopier::earns_slots(std::size_t bytes) {
  bytes_so_far_ += bytes;
  largest_copy_ = std::max(largest_copy_, bytes);
  return slots_earned() * slot_bytes_wanted() > slots_.size() * slot_bytes_;
}

void PageableCopier::add_slots() {
  if (slot_bytes_ != slot_bytes_wanted()) {
    drain();
    replaced_bytes_ += slots_.size() * slot_bytes_;
    slots_.clear();
    slot_bytes_ = slot_bytes_wanted();
  }
  while (slots_.size() < slots_earned()) {
    Slot slot{context_->pinned_memory(slot_bytes_), context_->event()};
    if (!slot.memory) {
      bytes_so_far_ = 0;
      return;
    }
    slots_.push_back(std::move(slot));
  }
}

void PageableCopier::wait_for(const Slot& slot) const {
  driver()->check(driver()->cuEventSynchronize(slot.done.get()), "wait for a copy");
}

void PageableCopier::drain() const {
  for (const Slot& slot : slots_) wait_for(slot);
}

void PageableCopier::send(const Slot& slot, CUdeviceptr to, CUdeviceptr from, std::size_t bytes,
                          CUstream stream) const {
  driver()->check(driver()->cuMemcpyAsync(to, from, bytes, stream), "copy");
  driver()->check(driver()->cuEventRecord(slot.done.get(), stream), "record an event");
}

void PageableCopier::move_on_host(void* to, const void* from, std::size_t bytes) const {
  context_->thread_pool().run(divide_up(bytes, bytes_for_each_thread), [&](std::size_t index) {
    const std::size_t first = index * bytes_for_each_thread;
    std::memcpy(static_cast<std::byte*>(to) + first, static_cast<const std::byte*>(from) + first,
                std::min(bytes_for_each_thread, bytes - first));
  });
}

void PageableCopier::upload(CUdeviceptr to, std::byte* from, std::size_t bytes, CUstream stream) {
  const SignalMask mask;  // The pool's threads start from this one.
  for (std::size_t first = 0; first < bytes; first += slot_bytes_) {
    const Slot& slot = slots_[turn_++ % slots_.size()];
    const std::size_t size = std::min(slot_bytes_, bytes - first);
    wait_for(slot);
    move_on_host(slot.memory.get(), from + first, size);
    send(slot, to + first, backend::device_pointer(slot.memory.get()), size, stream);
  }
}

// The device fills some slots while the host empties another.
void PageableCopier::download(std::byte* to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  const SignalMask mask;
  const std::size_t depth = std::min(slots_.size(), max_download_slots);
  const std::size_t chunk_bytes =
      std::min(slot_bytes_, round_up(divide_up(bytes, depth), bytes_for_each_thread));
  const std::size_t chunks = divide_up(bytes, chunk_bytes);
  const auto size_of = [&](std::size_t chunk) {
    return std::min(chunk_bytes, bytes - chunk * chunk_bytes);
  };
  for (std::size_t next = 0; next < chunks + depth; ++next) {
    const Slot& slot = slots_[(turn_ + next % depth) % slots_.size()];
    wait_for(slot);
    if (next >= depth)
      move_on_host(to + (next - depth) * chunk_bytes, slot.memory.get(), size_of(next - depth));
    if (next < chunks) {
      send(slot, backend::device_pointer(slot.memory.get()), from + next * chunk_bytes,
           size_of(next), stream);
    }
  }
}

}  // namespace corun::run::cuda
