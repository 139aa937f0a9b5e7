#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "backends/opencl/queues.hpp"
#include "runtime/parcel.hpp"
#include "runtime/slots.hpp"

namespace corun::opencl {

/// Host memory that the driver can copy directly: a mapped buffer of its own allocating.
/// Null if there is no room.
std::shared_ptr<void> allocate_pinned(const std::shared_ptr<Context>& context, std::size_t bytes);

/// Copies between a buffer and host memory, without waiting.
void transfer(const Context& context, cl_command_queue queue, bool upload,
              const detail::Place& device, std::byte* host, std::size_t bytes);

/// Copies ordinary host memory through pinned slots, because a driver may block the caller for it.
class Staging {
 public:
  Staging(std::shared_ptr<Context> context, Queues& queues, detail::StagingSize size)
      : context_{std::move(context)}, queues_{queues}, slots_{size} {}

  void send(std::uint32_t lane, detail::Parcel parcel);

  [[nodiscard]] double setup_us() const { return setup_us_; }

 private:
  struct Slot {
    std::shared_ptr<void> memory;
    Event free{nullptr, nullptr};
  };

  std::shared_ptr<Context> context_;
  Queues& queues_;
  detail::SlotRing<Slot> slots_;
  double setup_us_ = 0;
};

}  // namespace corun::opencl
