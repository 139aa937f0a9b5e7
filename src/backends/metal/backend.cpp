#include "backends/metal/backend.hpp"

#include <algorithm>
#include <utility>

#include "backends/metal/executor.hpp"
#include "backends/metal/function.hpp"
#include "backends/metal/memory.hpp"
#include "backends/metal/progress.hpp"

namespace corun::metal {
namespace {

/// One open Metal device.
class Backend final : public detail::Backend {
 public:
  Backend(Owned<MTL::Device> device, std::string id)
      : context_{std::make_shared<Context>(std::move(device), std::move(id))},
        traits_{.api = detail::Api::metal,
                .stream_noun = "concurrent encoder",
                .domain = context_.get(),
                .has_pointers = false,
                .shares_allocations = true,
                .stages = false,
                .operations_per_us = 0},
        compiler_{context_->device()} {}

  [[nodiscard]] const DeviceInfo& info() const override { return context_->info(); }
  [[nodiscard]] const Traits& traits() const override { return traits_; }
  [[nodiscard]] const std::shared_ptr<Context>& context() const { return context_; }

  plan::Concurrency concurrency(bool /*matters*/) override { return {.concurrent_dispatch = true}; }

  std::shared_ptr<detail::Allocation> allocate(std::size_t bytes) override {
    return metal::allocate(context_, bytes);
  }

  // The host makes its own copies, so nothing is gained by pinning.
  std::shared_ptr<void> allocate_pinned(std::size_t bytes) override {
    return bytes <= info().memory_bytes ? allocate_pages(bytes) : nullptr;
  }

  std::shared_ptr<detail::Allocation> view_host(void* memory, std::size_t bytes,
                                                bool /*written*/) override {
    return metal::view_host(context_, memory, bytes);
  }

  detail::Endpoint locate(const detail::Span& span,
                          detail::Allocation::Extent& /*allocation*/) override {
    if (span.symbol != nullptr) reject("symbol() is for CUDA devices, and this is ", info().id);
    return {span.place, detail::Endpoint::Memory::pageable};
  }

  std::shared_ptr<detail::KernelState> compile(std::string_view source, std::string_view name,
                                               std::string_view options) override {
    const AutoreleasePool pool;
    const std::string wanted{name};
    return std::make_shared<Function>(context_, compiler_.compile(source, wanted, options), wanted);
  }

  std::shared_ptr<detail::KernelState> find(const detail::NativeKernel& /*kernel*/) override {
    reject("a __global__ function cannot run on ", info().id);
  }

  std::unique_ptr<detail::Executor> make_executor(detail::StagingSize /*staging*/) override {
    return metal::make_executor(context_);
  }

 private:
  std::shared_ptr<Context> context_;
  Traits traits_;
  Compiler compiler_;
};

const std::shared_ptr<Context>& context_of(const detail::Backend& backend) {
  const auto* found = dynamic_cast<const Backend*>(&backend);
  if (found == nullptr) reject(backend.info().id, " is not a Metal device");
  return found->context();
}

const Event& own_event(const detail::Event& event) {
  const auto* found = dynamic_cast<const Event*>(&event);
  if (found == nullptr) reject("the ticket is not of a Metal device");
  return *found;
}

}  // namespace

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> infos;
  for (const auto& device : all_devices()) {
    infos.push_back(describe_device(*device, text("metal:", infos.size())));
  }
  if (infos.empty()) fail(Error::Code::no_device, "Metal offers no device on this machine");
  return infos;
}

std::unique_ptr<detail::Backend> open_device(std::size_t index) {
  const auto devices = all_devices();
  if (index >= devices.size()) fail(Error::Code::no_device, "metal:", index, " has gone");
  return std::make_unique<Backend>(devices[index], text("metal:", index));
}

std::unique_ptr<detail::Backend> borrow_device(MTL::Device* device) {
  if (device == nullptr) reject("cannot borrow a null MTLDevice");
  const auto devices = all_devices();
  const auto listed =
      std::ranges::find_if(devices, [&](const auto& other) { return other.get() == device; });
  std::string id = listed == devices.end() ? "metal" : text("metal:", listed - devices.begin());
  return std::make_unique<Backend>(own(device->retain()), std::move(id));
}

std::shared_ptr<detail::Allocation> borrow_buffer(const detail::Backend& backend,
                                                  MTL::Buffer* buffer) {
  return borrow_buffer(context_of(backend), buffer);
}

MTL::Device* native_device(const detail::Backend& backend) {
  return &context_of(backend)->device();
}

MTL::Buffer* native_buffer(const detail::Allocation* allocation) {
  const auto* memory = dynamic_cast<const Memory*>(allocation);
  if (memory == nullptr) reject("the buffer is empty, or not of a Metal device");
  return memory->at(0).buffer;
}

void check_order(const detail::Event& earlier, const detail::Event& later) {
  const Event& first = own_event(earlier);
  const Event& last = own_event(later);
  if (first.progress() != last.progress() || first.position() > last.position()) {
    reject("the tickets must be of one queue, the earlier one first");
  }
}

}  // namespace corun::metal
