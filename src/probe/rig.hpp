// What the probe asks of a native API. None of it goes through corun's own scheduling.
#pragma once

#include <cstddef>
#include <memory>

#include <corun/device.hpp>

namespace corun::probe {

enum class Means { one_queue, many_queues, out_of_order_queue, graph };
enum class HostMemory { pageable, pinned };

class Rig {
 public:
  /// The size of every copy: enough that its fixed cost does not show.
  static constexpr std::size_t copy_bytes = std::size_t{32} << 20U;

  Rig() = default;
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  virtual ~Rig() = default;

  /// The most kernels that are worth trying by this means; 0 if the device lacks it.
  [[nodiscard]] virtual unsigned limit(Means means) const = 0;

  // These three start work and do not wait. Each has queues and memory of its own.

  /// `count` independent kernels, in each of which one thread takes `steps` dependent steps.
  virtual void launch(Means means, unsigned count, unsigned steps) = 0;
  virtual void upload(HostMemory from) = 0;
  virtual void download(HostMemory to) = 0;

  virtual void wait() = 0;
};

/// For use on the calling thread only.
std::unique_ptr<Rig> make_cuda_rig(const Device& device);
std::unique_ptr<Rig> make_opencl_rig(const Device& device);

}  // namespace corun::probe
