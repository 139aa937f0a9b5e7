// Speeds up the program's large copies of pageable memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "backends/cuda/context.hpp"
#include "tools/run/cuda/driver.hpp"

namespace corun::run::cuda {

/// Copies pageable memory through pinned slots, with several threads. As with the driver's own
/// copy, an upload returns once its source has been read, and a download once it is complete.
/// One thread at a time may use it, and the context must be current.
class PageableCopier {
 public:
  explicit PageableCopier(std::shared_ptr<backend::Context> context)
      : context_{std::move(context)} {}

  /// Counts a copy. Returns whether the copies so far would repay pinning more memory.
  bool earns_slots(std::size_t bytes);
  /// Pinning may wait for running kernels, so call this only if none of them can wait.
  void add_slots();
  [[nodiscard]] bool has_slots() const { return slots_.size() >= 2; }

  void upload(CUdeviceptr to, std::byte* from, std::size_t bytes, CUstream stream);
  void download(std::byte* to, CUdeviceptr from, std::size_t bytes, CUstream stream);
  /// Waits until the device has finished with the slots.
  void drain() const;

 private:
  struct Slot {
    detail::MemoryPool::Block memory;
    backend::PooledEvent done;  ///< The device's last copy to or from the slot has ended.
  };

  [[nodiscard]] std::size_t slot_bytes_wanted() const;
  [[nodiscard]] std::size_t slots_earned() const;
  void wait_for(const Slot& slot) const;
  void send(const Slot& slot, CUdeviceptr to, CUdeviceptr from, std::size_t bytes,
            CUstream stream) const;
  void move_on_host(void* to, const void* from, std::size_t bytes) const;

  std::shared_ptr<backend::Context> context_;
  std::vector<Slot> slots_;
  std::size_t slot_bytes_ = 0;
  std::size_t replaced_bytes_ = 0;  ///< The context's pool keeps slots of earlier sizes pinned.
  std::size_t turn_ = 0;
  std::size_t largest_copy_ = 0;
  std::uint64_t bytes_so_far_ = 0;
};

}  // namespace corun::run::cuda
