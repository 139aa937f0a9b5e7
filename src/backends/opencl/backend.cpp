#include "backends/opencl/backend.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "backends/opencl/executor.hpp"
#include "backends/opencl/function.hpp"
#include "backends/opencl/overlap.hpp"
#include "backends/opencl/staging.hpp"

namespace corun::opencl {
namespace {

/// OpenCL does not tell how wide a GPU's compute unit is; most have 64 or 128 cores.
double peak_of(const Context& context) {
  const auto get = [&](cl_device_info which) {
    return query<cl_uint>(context.api().clGetDeviceInfo, context.device(), which);
  };
  const double width = context.info().is_gpu ? 128 : get(CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT);
  return width * context.info().compute_units * get(CL_DEVICE_MAX_CLOCK_FREQUENCY);
}

/// How many command queues were measured to run together.
struct Measured {
  std::string refusal;
  unsigned queues = 1;
};

/// One open OpenCL device.
class Backend final : public detail::Backend {
 public:
  explicit Backend(std::shared_ptr<Context> context)
      : context_{std::move(context)},
        traits_{.api = detail::Api::opencl,
                .stream_noun = "queue",
                .domain = context_.get(),
                .has_pointers = false,
                .shares_allocations = false,
                .stages = !context_->info().shares_host_memory,
                .operations_per_us = peak_of(*context_)},
        buffers_{context_},
        queues_{context_->compiler_semaphore(), [this] {
                  return Measured{{}, measure_useful_queues(*context_)};
                }} {}

  // Until the measurement is in, or if it fails, one queue for each compute unit is the guess.
  plan::Concurrency concurrency(bool matters) override {
    constexpr unsigned most = 32;
    if (matters && !context_->limits().single_threaded) queues_.start(false);
    const Measured* const measured = queues_.get();
    const unsigned streams = measured != nullptr && measured->refusal.empty()
                                 ? measured->queues
                                 : std::min(info().compute_units, most);
    return {.streams = std::max(streams, 1U),
            .max_streams = most,
            .launch_us = 2,
            .noisy_events = true};
  }

  [[nodiscard]] const DeviceInfo& info() const override { return context_->info(); }
  [[nodiscard]] const Traits& traits() const override { return traits_; }
  [[nodiscard]] const Context& context() const { return *context_; }
  BufferRegistry& buffers() { return buffers_; }

  std::shared_ptr<detail::Allocation> allocate(std::size_t bytes) override {
    return buffers_.allocate(bytes);
  }

  std::shared_ptr<void> allocate_pinned(std::size_t bytes) override {
    return opencl::allocate_pinned(context_, bytes);
  }

  std::shared_ptr<detail::Allocation> view_host(void* memory, std::size_t bytes,
                                                bool written) override {
    return buffers_.view_host(memory, bytes, written);
  }

  detail::Endpoint locate(const detail::Span& span,
                          detail::Allocation::Extent& /*allocation*/) override {
    if (span.symbol != nullptr) reject("symbol() is for CUDA devices, and this is ", info().id);
    return {span.place, detail::Endpoint::Memory::pageable};
  }

  std::shared_ptr<detail::KernelState> compile(std::string_view code, std::string_view name,
                                               std::string_view options) override {
    const std::string wanted{name};
    return function_of(
        build_described(*context_, std::string{code}, std::string{options}, wanted).get(), wanted);
  }

  std::shared_ptr<detail::KernelState> find(const detail::NativeKernel& /*kernel*/) override {
    reject("a __global__ function cannot run on ", info().id);
  }

  std::shared_ptr<detail::KernelState> borrow(cl_kernel kernel) {
    if (kernel == nullptr) reject("cannot borrow a null cl_kernel");
    const auto get = context_->api().clGetKernelInfo;
    const std::string name = query_text(get, kernel, CL_KERNEL_FUNCTION_NAME);
    if (query<cl_context>(get, kernel, CL_KERNEL_CONTEXT) != context_->handle()) {
      reject("the kernel ", name, " belongs to another context than the device's");
    }
    return function_of(query<cl_program>(get, kernel, CL_KERNEL_PROGRAM), name);
  }

  std::unique_ptr<detail::Executor> make_executor(detail::StagingSize staging) override {
    return opencl::make_executor(context_, staging);
  }

 private:
  std::shared_ptr<Function> function_of(cl_program program, const std::string& name) {
    auto handle = create_kernel(*context_, program, name);
    auto parameters = parameters_of(context_->api(), handle.get());
    return std::make_shared<Function>(context_, std::move(handle), name,
                                      source_of(*context_, program), std::move(parameters));
  }

  std::shared_ptr<Context> context_;
  Traits traits_;
  BufferRegistry buffers_;
  detail::BackgroundCompile<Measured> queues_;
};

Backend& own(detail::Backend& backend) {
  auto* found = dynamic_cast<Backend*>(&backend);
  if (found == nullptr) reject(backend.info().id, " is not an OpenCL device");
  return *found;
}

std::atomic<const Process*> first_to_open = nullptr;

/// Lists the devices of all platforms, GPUs first. It throws if there is none.
std::vector<cl_device_id> all_devices(const Api& api) {
  if (const Process* opener = first_to_open; opener != nullptr && opener->forked()) {
    // The driver's threads stayed behind, so it might take work and never finish it.
    fail(Error::Code::no_device, "OpenCL does not work in a process that was forked after its ",
         "parent had opened a device; fork first, or start a new program");
  }
  // PoCL 3.1 starts its devices in the first of these calls, and crashes if two threads make it.
  static std::mutex listing;
  const std::scoped_lock lock{listing};
  cl_uint count = 0;
  const cl_int listed = api.clGetPlatformIDs(0, nullptr, &count);
  cl_int problem = is_invalid(listed) ? CL_SUCCESS : listed;  // The loader's way to say none.
  std::vector<cl_platform_id> platforms(count);
  if (count > 0) check(api.clGetPlatformIDs(count, platforms.data(), nullptr), "list platforms");

  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : platforms) {
    // One broken driver must not hide the others.
    const cl_int status = api.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
    if (status != CL_DEVICE_NOT_FOUND && problem == CL_SUCCESS) problem = status;
    if (status != CL_SUCCESS) continue;
    devices.resize(devices.size() + count);
    check(
        api.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, &*(devices.end() - count), nullptr),
        "list devices");
  }
  if (devices.empty()) {
    fail(Error::Code::no_device, "no OpenCL driver offers a device (",
         problem == CL_SUCCESS ? "PoCL would offer the CPU" : status_name(problem), ")");
  }
  std::ranges::stable_partition(devices, [&](cl_device_id device) {
    return (query<cl_device_type>(api.clGetDeviceInfo, device, CL_DEVICE_TYPE) &
            CL_DEVICE_TYPE_GPU) != 0;
  });
  return devices;
}

}  // namespace

SymbolTable installed_driver() {
#ifdef __APPLE__
  return SharedLibrary{
      "OpenCL", {"/System/Library/Frameworks/OpenCL.framework/OpenCL"}, Error::Code::no_device};
#else
  return SharedLibrary{"OpenCL", {"libOpenCL.so.1", "libOpenCL.so"}, Error::Code::no_device};
#endif
}

std::vector<DeviceInfo> list_devices(const SymbolTable& symbols) {
  const Api api{symbols};
  std::vector<DeviceInfo> infos;
  for (cl_device_id device : all_devices(api)) {
    infos.push_back(describe_device(api, device, text("opencl:", infos.size())));
  }
  return infos;
}

std::unique_ptr<detail::Backend> open_device(const SymbolTable& symbols, std::size_t index) {
  static const Process own;
  first_to_open = &own;
  const auto api = std::make_shared<const Api>(symbols);
  const auto devices = all_devices(*api);
  if (index >= devices.size()) fail(Error::Code::no_device, "opencl:", index, " has gone");
  cl_device_id device = devices[index];
  auto* const platform = query<cl_platform_id>(api->clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
  const std::array<cl_context_properties, 3> properties{
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(platform), 0};
  auto handle = create(text("open opencl:", index), api->clReleaseContext, api->clCreateContext,
                       properties.data(), 1, &device, nullptr, nullptr);
  return std::make_unique<Backend>(
      std::make_shared<Context>(api, std::move(handle), device, text("opencl:", index)));
}

std::unique_ptr<detail::Backend> borrow_context(const SymbolTable& symbols, cl_context context,
                                                cl_device_id device) {
  if (context == nullptr || device == nullptr) reject("cannot borrow a null context or device");
  const auto api = std::make_shared<const Api>(symbols);
  if (std::ranges::count(
          query_list<cl_device_id>(api->clGetContextInfo, context, CL_CONTEXT_DEVICES), device) ==
      0) {
    reject("the device is not one of the context's");
  }
  std::vector<cl_device_id> devices;
  despite_failure([&] { devices = all_devices(*api); });   // They serve only to give it its id.
  const auto listed = std::ranges::find(devices, device);  // A sub-device is not.
  std::string id = listed == devices.end() ? "opencl" : text("opencl:", listed - devices.begin());

  check(api->clRetainContext(context), "borrow the context");
  Owned<cl_context> handle{context, api->clReleaseContext};
  return std::make_unique<Backend>(
      std::make_shared<Context>(api, std::move(handle), device, std::move(id)));
}

std::unique_ptr<detail::Backend> make_backend(std::shared_ptr<Context> context) {
  return std::make_unique<Backend>(std::move(context));
}

std::shared_ptr<detail::KernelState> borrow_kernel(detail::Backend& backend, cl_kernel kernel) {
  return own(backend).borrow(kernel);
}

std::shared_ptr<detail::Allocation> borrow_buffer(detail::Backend& backend, cl_mem buffer) {
  return own(backend).buffers().borrow(buffer);
}

cl_context native_context(detail::Backend& backend) { return own(backend).context().handle(); }

cl_event native_event(const detail::Event& event) {
  cl_event found = event_of(event);
  if (found == nullptr) reject("the ticket is not of an OpenCL device");
  return found;
}

cl_mem native_buffer(const detail::Allocation* allocation) {
  const auto* memory = dynamic_cast<const Memory*>(allocation);
  if (memory == nullptr) reject("the buffer is empty, or not of an OpenCL device");
  return memory->handle();
}

}  // namespace corun::opencl
