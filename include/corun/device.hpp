#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <corun/buffer.hpp>
#include <corun/detail/arguments.hpp>

namespace corun {

namespace detail {
class DeviceState;
class KernelState;
struct Internal;
}  // namespace detail

struct DeviceInfo {
  std::string id;      ///< What `Device::open` takes: "cuda:0", "metal:0", "opencl:1".
  std::string name;    ///< The vendor's name for it.
  std::string driver;  ///< Its driver and version.
  bool is_gpu = false;
  bool shares_host_memory = false;  ///< Whether kernels can use the host's memory in place.
  unsigned compute_units = 0;       ///< 0 on Metal, which does not tell.
  std::size_t memory_bytes = 0;
};

/// A compiled kernel, shared by its copies. Several threads may launch it at once.
class CORUN_API Kernel {
 public:
  [[nodiscard]] const std::string& name() const;

  /// A `__device__` or `__constant__` variable of the kernel's source (CUDA), to copy to or from.
  template <class T>
  [[nodiscard]] Buffer<T> symbol(std::string_view variable) const {
    std::size_t bytes = 0;
    auto allocation = find_symbol(variable, bytes);
    return {std::move(allocation), bytes / sizeof(T)};
  }

 private:
  friend struct detail::Internal;
  explicit Kernel(std::shared_ptr<detail::KernelState> state) : state_{std::move(state)} {}
  std::shared_ptr<detail::Allocation> find_symbol(std::string_view variable,
                                                  std::size_t& bytes) const;

  std::shared_ptr<detail::KernelState> state_;
};

/// One device, shared by its copies, and safe to use from several threads.
class CORUN_API Device {
 public:
  /// Every usable device, the best first: CUDA or Metal, then OpenCL GPUs, then other OpenCL
  /// devices.
  static std::vector<DeviceInfo> list();

  /// Opens an id such as "cuda:0", the best of "cuda", "metal" or "opencl", or the best of all.
  static Device open(std::string_view id = {});

  [[nodiscard]] const DeviceInfo& info() const;

  /// Compiles source in the device's own language, CUDA C++, OpenCL C or MSL, and finds `name` in
  /// it. A CUDA name may be a template's instance: "scale<float>". `options` go to the compiler.
  [[nodiscard]] Kernel compile(std::string_view source, std::string_view name,
                               std::string_view options = {}) const;

  /// Room for `count` elements, not initialised.
  template <class T, class Count>
  [[nodiscard]] Buffer<T> alloc(Count count) const {
    static_assert(std::is_trivially_copyable_v<T>, "corun: device memory is copied as bytes");
    const std::size_t size = detail::to_size(count, "the size of a buffer");
    return {allocate(detail::to_bytes<T>(size, "a buffer")), size};
  }

  /// Waits until the kernel's batched form is compiled, or refused. Without this, compiling
  /// starts in the background when it is first wanted, and launches run unbatched until it ends.
  void prepare(const Kernel& kernel) const;

  template <class... Parameters>
  CORUN_INLINE void prepare(void (*kernel)(Parameters...)) const {
    prepare_native(detail::Native<void(Parameters...)>::of(kernel));
  }

 private:
  friend struct detail::Internal;
  explicit Device(std::shared_ptr<detail::DeviceState> state) : state_{std::move(state)} {}
  [[nodiscard]] std::shared_ptr<detail::Allocation> allocate(std::size_t bytes) const;
  void prepare_native(const detail::NativeKernel& kernel) const;

  std::shared_ptr<detail::DeviceState> state_;
};

}  // namespace corun
