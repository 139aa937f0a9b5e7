#include "backends/cuda/memory.hpp"

#include <array>
#include <optional>
#include <utility>

namespace corun::cuda {
namespace {

/// Memory that a CUDA kernel can reach.
class DeviceMemory final : public detail::Allocation {
 public:
  DeviceMemory(std::shared_ptr<Context> context, Extent extent, std::shared_ptr<void> owner,
               std::byte* on_host = nullptr)
      : Allocation{context->domain(), extent, extent},
        context_{std::move(context)},
        owner_{std::move(owner)},
        on_host_{on_host} {}

  [[nodiscard]] void* address() const override { return plain_pointer(begin()); }

  std::shared_ptr<void> map(std::size_t offset, std::size_t /*bytes*/) override {
    if (on_host_ != nullptr) return {shared_from_this(), on_host_ + offset};
    if (context_->info().shares_host_memory) {
      reject("CUDA never maps a buffer to the host; give the kernel a PinnedVector's data instead");
    }
    reject(context_->info().id, " does not share memory with the host; copy instead of host_view");
  }

 private:
  std::shared_ptr<Context> context_;
  std::shared_ptr<void> owner_;
  std::byte* on_host_;
};

/// What cuPointerGetAttributes says about an address.
struct PointerAttributes {
  unsigned type = 0;  ///< A CUmemorytype; 0 for memory that the driver does not know.
  unsigned managed = 0;
  CUdeviceptr start = 0;
  std::size_t size = 0;
};

/// Returns a CUmemorytype, or 0 for memory that the driver does not know.
unsigned memory_type_at(const Driver& driver, CUdeviceptr address) {
  unsigned type = 0;
  CUpointer_attribute which = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  void* answer = &type;
  driver.check(driver.cuPointerGetAttributes(1, &which, &answer, address), "inspect a pointer");
  return type;
}

/// The driver's time goes by the number of attributes, so this asks only for those that matter.
/// For device memory, `managed` is not among them.
PointerAttributes inspect(const Driver& driver, CUdeviceptr address) {
  PointerAttributes attributes{.type = memory_type_at(driver, address)};
  if (attributes.type == 0) return attributes;
  std::array which{CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                   CU_POINTER_ATTRIBUTE_IS_MANAGED};
  std::array<void*, which.size()> answers{&attributes.start, &attributes.size, &attributes.managed};
  const unsigned count = attributes.type == CU_MEMORYTYPE_DEVICE ? 2 : 3;
  driver.check(driver.cuPointerGetAttributes(count, which.data(), answers.data(), address),
               "inspect a pointer");
  return attributes;
}

/// It returns null if the driver refuses, or another map has some of it.
std::shared_ptr<void> register_host(const std::shared_ptr<Context>& context, void* memory,
                                    std::size_t bytes) {
  Registrations& own = context->registrations();
  std::unique_lock lock{own.mutex};
  if (own.overlap(device_pointer(memory), bytes) ||
      context->driver().cuMemHostRegister(memory, bytes, CU_MEMHOSTREGISTER_DEVICEMAP) !=
          CUDA_SUCCESS) {
    return nullptr;
  }
  own.ranges[device_pointer(memory)] = bytes;
  lock.unlock();
  return {memory, [context, &own](void* registered) {
            const std::scoped_lock unregistering{own.mutex};
            context->release(context->driver().cuMemHostUnregister, registered);
            own.ranges.erase(device_pointer(registered));
          }};
}

/// cudaMalloc cuts its small allocations out of larger mappings, which hold no other kind of
/// memory. Each attribute costs the driver about 0.1 us, so this asks for as few as it can.
std::optional<detail::Allocation::Extent> malloc_mapping_at(const Driver& driver,
                                                            CUdeviceptr address) {
  unsigned from_malloc = 0;
  detail::Allocation::Extent mapping{};
  std::array which{CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
                   CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, CU_POINTER_ATTRIBUTE_MAPPING_SIZE};
  std::array<void*, which.size()> answers{&from_malloc, &mapping.begin, &mapping.bytes};
  const CUresult status =
      driver.cuPointerGetAttributes(which.size(), which.data(), answers.data(), address);
  if (status != CUDA_SUCCESS || from_malloc == 0 || address - mapping.begin >= mapping.bytes)
    return {};
  return mapping;
}

/// For memory that was pinned a moment ago: whether that was the caller's doing.
bool stays_pinned(Context& context, CUdeviceptr address) {
  if (!context.info().shares_host_memory || context.limits().reaches_pageable) return true;
  Registrations& own = context.registrations();
  const std::scoped_lock lock{own.mutex};
  const PointerAttributes attributes = inspect(context.driver(), address);
  return attributes.type == CU_MEMORYTYPE_HOST && !own.overlap(attributes.start, attributes.size);
}

}  // namespace

std::shared_ptr<detail::Allocation> allocate(const std::shared_ptr<Context>& context,
                                             std::size_t bytes) {
  const Context::Current current{*context};
  detail::MemoryPool::Block block = context->device_memory(bytes);
  if (!block) {
    std::size_t free = 0;
    std::size_t total = 0;
    context->driver().cuMemGetInfo(&free, &total);
    fail(Error::Code::out_of_memory, "cannot allocate ", bytes, " bytes on ", context->info().id,
         ": out of memory (", free, " of ", total, " bytes are free)");
  }
  const CUdeviceptr address = device_pointer(block.get());
  return view_memory(context, address, bytes, std::move(block));
}

std::shared_ptr<detail::Allocation> view_memory(const std::shared_ptr<Context>& context,
                                                CUdeviceptr address, std::size_t bytes,
                                                std::shared_ptr<void> owner) {
  return std::make_shared<DeviceMemory>(context, detail::Allocation::Extent{address, bytes},
                                        std::move(owner));
}

std::shared_ptr<detail::Allocation> view_host(const std::shared_ptr<Context>& context, void* memory,
                                              std::size_t bytes) {
  const Context::Current current{*context};
  const Driver& driver = context->driver();
  CUdeviceptr address = device_pointer(memory);
  std::shared_ptr<void> registration;
  if (!context->limits().reaches_pageable) {
    if (locate(*context, {detail::place_of(memory), bytes}).memory !=
        detail::Endpoint::Memory::pinned) {
      registration = register_host(context, memory, bytes);
      if (!registration) return nullptr;
    }
    if (driver.cuMemHostGetDevicePointer(&address, memory, 0) != CUDA_SUCCESS) return nullptr;
  }
  return std::make_shared<DeviceMemory>(context, detail::Allocation::Extent{address, bytes},
                                        std::move(registration), static_cast<std::byte*>(memory));
}

detail::Endpoint locate(Context& context, const detail::Span& span,
                        detail::Allocation::Extent* allocation) {
  using Memory = detail::Endpoint::Memory;
  const Context::Current current{context};
  if (span.symbol != nullptr) {
    void* address = nullptr;
    if (const int status = span.symbol(plain_pointer(span.place.at), &address); status != 0) {
      reject(
          "symbol() was given no __device__ or __constant__ variable of this program (CUDA "
          "runtime error ",
          status, ")");
    }
    return {detail::place_of(address), Memory::device};
  }

  const PointerAttributes attributes = inspect(context.driver(), span.place.at);
  const std::size_t room = attributes.start + attributes.size - span.place.at;
  if (attributes.type == CU_MEMORYTYPE_DEVICE || attributes.managed != 0) {
    // Mappings can be laid end to end, so only a last byte that is in none is certainly wrong.
    if (span.bytes > room &&
        memory_type_at(context.driver(), span.place.at + span.bytes - 1) == 0) {
      reject(span.bytes, " bytes are out of range: the device pointer has ", room, " behind it");
    }
    if (allocation != nullptr) *allocation = {attributes.start, attributes.size};
    return {span.place, Memory::device};
  }
  const bool pinned = attributes.type == CU_MEMORYTYPE_HOST && span.bytes <= room &&
                      stays_pinned(context, span.place.at);
  return {span.place, pinned ? Memory::pinned : Memory::pageable};
}

// The driver takes memory for pinned if its first byte is. It then refuses a copy that runs past
// the pinned part, and faults if a map on another thread unpins that meanwhile.
bool suits_driver(const Context& context, CUdeviceptr address) {
  const bool maps_pin = context.info().shares_host_memory && !context.limits().reaches_pageable;
  return !maps_pin && memory_type_at(context.driver(), address) == 0;
}

detail::Allocation::Extent allocation_at(const Context& context, CUdeviceptr address) {
  const Context::Current current{context};
  const PointerAttributes attributes = inspect(context.driver(), address);
  if (attributes.type != CU_MEMORYTYPE_DEVICE && attributes.managed == 0) return {};
  return {attributes.start, attributes.size};
}

// cuMemMap, imported memory and host memory can all put one byte at two addresses. So this takes
// only what cudaMalloc, cudaMallocManaged or a pool that cannot be exported has made.
detail::Allocation::Extent unaliased_memory_at(const Context& context, CUdeviceptr address,
                                               detail::Granularity unit) {
  const Context::Current current{context};
  if (unit == detail::Granularity::mapping) {
    if (const auto mapping = malloc_mapping_at(context.driver(), address)) return *mapping;
  }
  PointerAttributes found;
  unsigned from_malloc = 0;
  CUmemoryPool pool = nullptr;
  std::uint64_t export_types = 0;
  std::array which{CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                   CU_POINTER_ATTRIBUTE_IS_MANAGED,
                   CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                   CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                   CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
                   CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,
                   CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES};
  std::array<void*, which.size()> answers{&found.type,  &found.managed, &found.start,
                                          &found.size,  &from_malloc,   static_cast<void*>(&pool),
                                          &export_types};
  if (context.driver().cuPointerGetAttributes(which.size(), which.data(), answers.data(),
                                              address) != CUDA_SUCCESS) {
    return {};
  }
  const bool is_private = from_malloc != 0 || (pool != nullptr && export_types == 0);
  if (found.managed == 0 && (found.type != CU_MEMORYTYPE_DEVICE || !is_private)) return {};
  return {found.start, found.size};
}

}  // namespace corun::cuda
