#include "backends/cuda/backend.hpp"

#include <utility>

#include "backends/cuda/capture.hpp"
#include "backends/cuda/executor.hpp"
#include "backends/cuda/kernel_loader.hpp"
#include "backends/cuda/memory.hpp"
#include "backends/cuda/modules.hpp"
#include "backends/cuda/nvrtc.hpp"

namespace corun::cuda {
namespace {

// The device runs up to 128 kernels at once. The two times are below any that we have measured.
constexpr plan::Concurrency any_cuda_device{
    .streams = 32, .max_streams = 128, .graphs = true, .launch_us = 2, .node_us = 0.12};

constexpr double cores_per_sm = 128;

/// One open CUDA device.
class Backend final : public detail::Backend {
 public:
  explicit Backend(std::shared_ptr<Context> context)
      : context_{std::move(context)},
        traits_{.api = detail::Api::cuda,
                .stream_noun = "stream",
                .domain = context_->domain(),
                .has_pointers = true,
                .shares_allocations = true,
                .stages = true,
                .operations_per_us = cores_per_sm * context_->limits().sm.sm_count *
                                     context_->limits().kilohertz / 1000},
        loader_{context_} {}

  [[nodiscard]] const DeviceInfo& info() const override { return context_->info(); }
  [[nodiscard]] const Traits& traits() const override { return traits_; }
  [[nodiscard]] bool was_reset() const override { return context_->was_reset(); }

  plan::Concurrency concurrency(bool /*matters*/) override { return any_cuda_device; }

  std::shared_ptr<detail::Allocation> allocate(std::size_t bytes) override {
    return cuda::allocate(context_, bytes);
  }

  std::shared_ptr<void> allocate_pinned(std::size_t bytes) override {
    const Context::Current current{*context_};
    return context_->pinned_memory(bytes);
  }

  std::shared_ptr<detail::Allocation> view_host(void* memory, std::size_t bytes,
                                                bool /*written*/) override {
    return cuda::view_host(context_, memory, bytes);
  }

  detail::Endpoint locate(const detail::Span& span,
                          detail::Allocation::Extent& allocation) override {
    return cuda::locate(*context_, span, &allocation);
  }

  detail::Allocation::Extent allocation_at(std::uint64_t address) override {
    return cuda::allocation_at(*context_, address);
  }

  detail::Allocation::Extent unaliased_memory_at(std::uint64_t address,
                                                 detail::Granularity unit) override {
    return cuda::unaliased_memory_at(*context_, address, unit);
  }

  std::shared_ptr<detail::KernelState> compile(std::string_view source, std::string_view name,
                                               std::string_view options) override {
    return cuda::compile(context_, source, name, options);
  }

  std::shared_ptr<detail::KernelState> find(const detail::NativeKernel& kernel) override {
    return loader_.find(kernel);
  }

  detail::Capture capture(const std::function<void(void*)>& function,
                          const detail::CudaRuntime& runtime) override {
    return cuda::capture(*context_, loader_, function, runtime);
  }

  [[nodiscard]] detail::HeldWorkListener* held_work_listener() const override {
    return context_->driver().library.find_if_present<detail::HeldWorkListener>(
        detail::held_work_listener_symbol);
  }

  [[nodiscard]] const std::shared_ptr<Context>& context() const { return context_; }

  std::unique_ptr<detail::Executor> make_executor(detail::StagingSize staging) override {
    const Context::Current current{*context_};
    return std::make_unique<Executor>(context_, staging);
  }

 private:
  std::shared_ptr<Context> context_;
  Traits traits_;
  KernelLoader loader_;
};

const std::shared_ptr<Context>& context_of(detail::Backend& backend) {
  const auto* const own = dynamic_cast<const Backend*>(&backend);
  if (own == nullptr) reject(backend.info().id, " is not a CUDA device");
  return own->context();
}

std::unique_ptr<detail::Backend> warm_backend(std::shared_ptr<Context> context) {
  context->warm_up();
  return make_backend(std::move(context));
}

CUdevice device_at(const Driver& driver, std::size_t index) {
  CUdevice device = 0;
  driver.check(driver.cuDeviceGet(&device, static_cast<int>(index)), "find the device");
  return device;
}

}  // namespace

std::unique_ptr<detail::Backend> make_backend(std::shared_ptr<Context> context) {
  return std::make_unique<Backend>(std::move(context));
}

std::shared_ptr<detail::KernelState> load_kernel(detail::Backend& backend, std::string_view ptx,
                                                 std::string_view name) {
  return kernel_from_ptx(context_of(backend), ptx, name);
}

std::shared_ptr<detail::KernelState> borrow_kernel(detail::Backend& backend, CUfunction function,
                                                   const void* image) {
  return kernel_from_function(context_of(backend), function, image);
}

SymbolTable installed_driver() {
  return SharedLibrary{"the CUDA driver", {"libcuda.so.1"}, Error::Code::no_device};
}

std::vector<DeviceInfo> list_devices(const SymbolTable& symbols) {
  const Driver driver{symbols};
  int count = 0;
  driver.check(driver.cuDeviceGetCount(&count), "count the devices");
  if (count == 0) fail(Error::Code::no_device, "the CUDA driver sees no device");
  std::vector<DeviceInfo> devices(count);
  for (std::size_t i = 0; i < devices.size(); ++i) {
    devices[i] = describe_device(driver, device_at(driver, i));
  }
  return devices;
}

std::unique_ptr<detail::Backend> open_device(const SymbolTable& symbols, std::size_t index) {
  return open_device(std::make_shared<const Driver>(symbols), index);
}

std::unique_ptr<detail::Backend> open_device(const std::shared_ptr<const Driver>& driver,
                                             std::size_t index) {
  const CUdevice device = device_at(*driver, index);
  CUcontext handle = nullptr;
  driver->check(driver->cuDevicePrimaryCtxRetain(&handle, device), text("open cuda:", index));
  Shared<CUcontext> retained{
      handle, [driver, device](CUcontext) { driver->cuDevicePrimaryCtxRelease(device); }};
  return warm_backend(std::make_shared<Context>(driver, device, std::move(retained)));
}

std::unique_ptr<detail::Backend> borrow_context(const SymbolTable& symbols, CUcontext handle) {
  if (handle == nullptr) reject("cannot borrow a null CUDA context");
  const auto driver = std::make_shared<const Driver>(symbols);
  CUdevice device = 0;
  driver->check(driver->cuCtxPushCurrent(handle), "borrow the context");
  const CUresult status = driver->cuCtxGetDevice(&device);
  driver->cuCtxPopCurrent(&handle);
  driver->check(status, "borrow the context");
  Shared<CUcontext> borrowed{handle, [](CUcontext) {}};
  return warm_backend(std::make_shared<Context>(driver, device, std::move(borrowed)));
}

}  // namespace corun::cuda
