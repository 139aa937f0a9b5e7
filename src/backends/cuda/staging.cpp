#include "backends/cuda/staging.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <tuple>

namespace corun::cuda {
namespace {

constexpr std::size_t slot_bytes = std::size_t{2} << 20;

struct HostCopy {
  void* to;
  const void* from;
  std::size_t bytes;
};

void run_host_copy(void* data) {
  const std::unique_ptr<HostCopy> copy{static_cast<HostCopy*>(data)};
  std::memcpy(copy->to, copy->from, copy->bytes);
}

}  // namespace

Staging::Slot& Staging::next_slot(std::uint32_t lane) {
  Slot& slot = slots_[next_++ % slots_.size()];
  if (slot.memory) {
    streams_.wait(streams_[lane], slot.free.get());
    return slot;
  }
  slot.free = context_.event();
  slot.memory = context_.pinned_memory(slot_bytes);
  if (!slot.memory) fail(Error::Code::out_of_memory, "cannot copy: no pinned host memory is left");
  return slot;
}

void Staging::copy_on_host(std::uint32_t lane, void* to, const void* from, std::size_t bytes) {
  auto copy = std::make_unique<HostCopy>(HostCopy{to, from, bytes});
  streams_.add(lane, run_host_copy, copy.get());
  std::ignore = copy.release();  // The host function frees it.
}

void Staging::copy(std::uint32_t lane, const detail::Copy& copy) {
  const bool upload = copy.from.memory == detail::Endpoint::Memory::pageable;
  const CUdeviceptr device = detail::flat_address((upload ? copy.to : copy.from).place);
  for (std::size_t done = 0; done < copy.bytes; done += slot_bytes) {
    const std::size_t bytes = std::min(slot_bytes, copy.bytes - done);
    const Slot& slot = next_slot(lane);
    void* const pinned = slot.memory.get();
    if (upload) {
      copy_on_host(lane, pinned, copy.from.host() + done, bytes);
      streams_.add(lane, Transfer{device + done, device_pointer(pinned), bytes});
    } else {
      streams_.add(lane, Transfer{device_pointer(pinned), device + done, bytes});
      copy_on_host(lane, copy.to.host() + done, pinned, bytes);
    }
    streams_.record(slot.free.get(), streams_[lane]);
  }
}

}  // namespace corun::cuda
