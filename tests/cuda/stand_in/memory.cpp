#include "cuda/stand_in/memory.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "cuda/stand_in/stream.hpp"

namespace corun::cuda_stand_in {
namespace {

using MemoryKind = Allocation::Kind;

std::map<CUdeviceptr, Allocation>& allocations() {
  static auto& by_address = *new std::map<CUdeviceptr, Allocation>;
  return by_address;
}

std::byte* map_pages(void* at, std::size_t bytes, int protection) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at != nullptr ? MAP_FIXED : 0);
  void* const pages = mmap(at, bytes, protection, flags, -1, 0);
  if (pages == MAP_FAILED) answer(CUDA_ERROR_OUT_OF_MEMORY);
  return static_cast<std::byte*>(pages);
}

// Device addresses come from one reserved range and are never used again, so the host faults if it
// touches one, and one that has been freed is not taken for pageable memory.
constexpr std::size_t address_space_bytes = std::size_t{1} << 38;
constexpr std::size_t page_bytes = 64 << 10;

CUdeviceptr address_space() {
  static const CUdeviceptr first = as_address(map_pages(nullptr, address_space_bytes, PROT_NONE));
  return first;
}

CUdeviceptr new_addresses(std::size_t bytes) {
  static std::size_t used = 0;
  const std::size_t with_gap = (bytes / page_bytes + 2) * page_bytes;
  if (with_gap > address_space_bytes - used) answer(CUDA_ERROR_OUT_OF_MEMORY);
  used += with_gap;
  return address_space() + used - with_gap;
}

std::size_t free_bytes(int device, bool on_host) {
  std::size_t bytes = device_bytes;
  for (const auto& [address, allocation] : allocations()) {
    if (allocation.context->device != device || allocation.is_host() != on_host) continue;
    bytes -= std::min(bytes, allocation.size);
  }
  return bytes;
}

CUdeviceptr allocate(MemoryKind kind, std::size_t bytes) {
  const auto context = working_context();
  require(bytes > 0, "the size is 0");
  if (bytes > free_bytes(context->device, kind == MemoryKind::pinned)) {
    answer(CUDA_ERROR_OUT_OF_MEMORY);
  }
  const CUdeviceptr address = new_addresses(bytes);
  std::byte* const storage = map_pages(kind == MemoryKind::device ? nullptr : as_pointer(address),
                                       bytes, PROT_READ | PROT_WRITE);
  // New memory must not pass for zeroed memory.
  std::memset(storage, 0xCD, std::min<std::size_t>(bytes, 64 << 10));
  add_allocation({kind, address, bytes, storage, context});
  return address;
}

// Like the driver, this first waits for all work in the context.
void free_memory(CUdeviceptr address, MemoryKind kind, MemoryKind other_kind) {
  const auto found = allocations().find(address);
  require(found != allocations().end() &&
              (found->second.kind == kind || found->second.kind == other_kind),
          "no allocation of that kind starts at this address");
  const auto context = found->second.context;
  wait_for_context(*context);
  remove_allocation(address);
}

void get_pointer_attribute(const Allocation* allocation, CUpointer_attribute which, void* value) {
  const Allocation found = allocation != nullptr ? *allocation : Allocation{};
  const unsigned type = found.is_host() ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  switch (which) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      *static_cast<unsigned*>(value) = allocation != nullptr ? type : 0;
      return;
    case CU_POINTER_ATTRIBUTE_CONTEXT:  // Memory from a pool belongs to no context.
      *static_cast<void**>(value) =
          found.context && !found.pooled ? found.context->handle : nullptr;
      return;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      *static_cast<int*>(value) = found.context ? found.context->device : CU_DEVICE_INVALID;
      return;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      *static_cast<unsigned*>(value) = found.kind == MemoryKind::managed ? 1 : 0;
      return;
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
      *static_cast<unsigned*>(value) =
          allocation != nullptr && found.kind == MemoryKind::device && !found.pooled ? 1 : 0;
      return;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
      *static_cast<void**>(value) = found.pooled ? &allocations() : nullptr;
      return;
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
      *static_cast<std::uint64_t*>(value) = 0;
      return;
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
      *static_cast<std::size_t*>(value) = (found.size + page_bytes - 1) / page_bytes * page_bytes;
      return;
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      *static_cast<CUdeviceptr*>(value) = found.address;
      return;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      *static_cast<std::size_t*>(value) = found.size;
      return;
    default:
      refuse(CUDA_ERROR_NOT_SUPPORTED, text("the stand-in lacks pointer attribute ", which));
  }
}

}  // namespace

const Allocation* allocation_at(CUdeviceptr address) {
  const auto next = allocations().upper_bound(address);
  if (next == allocations().begin()) return nullptr;
  const Allocation& allocation = std::prev(next)->second;
  return allocation.holds(address, 1) ? &allocation : nullptr;
}

const Allocation* checked_range(CUdeviceptr address, std::size_t bytes) {
  const Allocation* const allocation = allocation_at(address);
  if (allocation != nullptr) {
    require(allocation->holds(address, bytes), "the range runs past the end of its allocation");
  } else {
    require(address != 0 && address - address_space() >= address_space_bytes,
            "the memory has been freed, or was never allocated");
  }
  return allocation;
}

void add_allocation(const Allocation& allocation) {
  allocations().emplace(allocation.address, allocation);
}

void remove_allocation(CUdeviceptr address) {
  const auto entry = allocations().extract(address);
  const Allocation& allocation = entry.mapped();
  forget_accesses(address, address + allocation.size);
  if (allocation.kind == MemoryKind::device) {
    munmap(allocation.storage, allocation.size);
  } else if (allocation.kind == MemoryKind::pinned || allocation.kind == MemoryKind::managed) {
    map_pages(allocation.storage, allocation.size, PROT_NONE);
  }
}

std::size_t free_all_memory(const Context& context) {
  std::size_t count = 0;
  for (auto next = allocations().begin(); next != allocations().end();) {
    const Allocation& allocation = next++->second;
    if (allocation.context.get() != &context) continue;
    if (allocation.kind != MemoryKind::variable) ++count;
    remove_allocation(allocation.address);
  }
  return count;
}

extern "C" {

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  return call(__func__, [&] { *address = allocate(MemoryKind::device, bytes); });
}

// The stand-in makes no textures, so any handle will do.
CUresult cuTexObjectDestroy(CUtexObject /*texture*/) {
  return call(__func__, [] {});
}

CUresult cuMemAllocManaged(CUdeviceptr* address, std::size_t bytes, unsigned /*flags*/) {
  return call(__func__, [&] { *address = allocate(MemoryKind::managed, bytes); });
}

CUresult cuMemHostAlloc(void** memory, std::size_t bytes, unsigned /*flags*/) {
  return call(__func__, [&] { *memory = as_pointer(allocate(MemoryKind::pinned, bytes)); });
}

CUresult cuMemFree(CUdeviceptr address) {
  return call(__func__, [&] { free_memory(address, MemoryKind::device, MemoryKind::managed); });
}

CUresult cuMemAllocAsync(CUdeviceptr* address, std::size_t bytes, CUstream stream) {
  return call(__func__, [&] {
    require(!find_stream(stream)->end.capture, "the stand-in captures no allocation",
            CUDA_ERROR_NOT_SUPPORTED);
    *address = allocate(MemoryKind::device, bytes);
    allocations().at(*address).pooled = true;
  });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return call(__func__, [&] {
    const auto found = allocations().find(address);
    require(found != allocations().end() && found->second.kind == MemoryKind::device,
            "no allocation of that kind starts at this address");
    submit(
        stream,
        {.operation = {.kind = Operation::Kind::free, .to = address, .bytes = found->second.size},
         .context = working_context()});
  });
}

CUresult cuMemFreeHost(void* memory) {
  return call(__func__,
              [&] { free_memory(as_address(memory), MemoryKind::pinned, MemoryKind::pinned); });
}

CUresult cuMemHostRegister(void* memory, std::size_t bytes, unsigned /*flags*/) {
  return call(__func__, [&] {
    const auto context = working_context();
    const CUdeviceptr address = as_address(memory);
    const auto next = allocations().lower_bound(address);
    if (allocation_at(address) != nullptr ||
        (next != allocations().end() && next->first < address + bytes)) {
      answer(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    }
    add_allocation(
        {MemoryKind::registered, address, bytes, static_cast<std::byte*>(memory), context});
  });
}

CUresult cuMemHostUnregister(void* memory) {
  return call(__func__, [&] {
    free_memory(as_address(memory), MemoryKind::registered, MemoryKind::registered);
  });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* memory, unsigned /*flags*/) {
  return call(__func__, [&] {
    working_context();
    const Allocation* const allocation = allocation_at(as_address(memory));
    if (allocation == nullptr || !allocation->is_host()) answer(CUDA_ERROR_INVALID_VALUE);
    *address = as_address(memory);
  });
}

CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
  return call(__func__, [&] {
    *free = free_bytes(working_context()->device, false);
    *total = device_bytes;
  });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** values,
                                CUdeviceptr address) {
  return call(__func__, [&] {
    for (unsigned i = 0; i < count; ++i) {
      get_pointer_attribute(allocation_at(address), attributes[i], values[i]);
    }
  });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute which, CUdeviceptr address) {
  return call(__func__, [&] {
    if (allocation_at(address) == nullptr) answer(CUDA_ERROR_INVALID_VALUE);
    get_pointer_attribute(allocation_at(address), which, value);
  });
}

}  // extern "C"

}  // namespace corun::cuda_stand_in
