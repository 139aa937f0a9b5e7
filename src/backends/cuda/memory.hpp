// Allocates CUDA memory, and asks the driver what a pointer points to.

#pragma once

#include <cstddef>
#include <memory>

#include "backends/cuda/context.hpp"
#include "hal/allocation.hpp"
#include "hal/work.hpp"

namespace corun::cuda {

std::shared_ptr<detail::Allocation> allocate(const std::shared_ptr<Context>& context,
                                             std::size_t bytes);

/// Wraps memory that belongs to `owner`, such as a module's variable.
std::shared_ptr<detail::Allocation> view_memory(const std::shared_ptr<Context>& context,
                                                CUdeviceptr address, std::size_t bytes,
                                                std::shared_ptr<void> owner);

/// Host memory that kernels use in place; null if the driver will not map it.
std::shared_ptr<detail::Allocation> view_host(const std::shared_ptr<Context>& context, void* memory,
                                              std::size_t bytes);

/// Asks the driver what kind of memory a pointer or a symbol is. For a pointer to device memory, it
/// sets `allocation` unless that is null.
detail::Endpoint locate(Context& context, const detail::Span& span,
                        detail::Allocation::Extent* allocation = nullptr);

/// Whether the driver can safely be given a copy of host memory that `locate` calls pageable.
bool suits_driver(const Context& context, CUdeviceptr address);

/// The device or managed memory that holds the address. The result is empty if there is none.
detail::Allocation::Extent allocation_at(const Context& context, CUdeviceptr address);

/// The same, but the extent is also empty unless the memory is known to have no second address.
detail::Allocation::Extent unaliased_memory_at(const Context& context, CUdeviceptr address,
                                               detail::Granularity unit);

}  // namespace corun::cuda
