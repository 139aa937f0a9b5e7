#include <corun/device.hpp>

#include "runtime/device_state.hpp"
#include "runtime/internal.hpp"

namespace corun {

using detail::Internal;

const std::string& Kernel::name() const { return Internal::state(*this)->name(); }

std::shared_ptr<detail::Allocation> Kernel::find_symbol(std::string_view variable,
                                                        std::size_t& bytes) const {
  auto allocation = Internal::state(*this)->symbol(variable);
  bytes = allocation->bytes();
  return allocation;
}

const DeviceInfo& Device::info() const { return Internal::state(*this)->backend().info(); }

Kernel Device::compile(std::string_view source, std::string_view name,
                       std::string_view options) const {
  detail::DeviceState& device = *Internal::state(*this);
  return Internal::wrap<Kernel>(
      device.guarded([&] { return device.backend().compile(source, name, options); }));
}

std::shared_ptr<detail::Allocation> Device::allocate(std::size_t bytes) const {
  detail::DeviceState& device = *Internal::state(*this);
  return device.guarded([&] { return device.backend().allocate(bytes); });
}

void Device::prepare(const Kernel& kernel) const {
  Internal::state(*this)->guarded([&] { Internal::state(kernel)->compile_batched(true); });
}

void Device::prepare_native(const detail::NativeKernel& kernel) const {
  detail::DeviceState& device = *Internal::state(*this);
  device.guarded([&] { device.backend().find(kernel)->compile_batched(true); });
}

}  // namespace corun
