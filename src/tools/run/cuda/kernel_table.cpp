#include "tools/run/cuda/kernel_table.hpp"

#include <algorithm>

#include "intercept/hold_limits.hpp"
#include "support/errors.hpp"
#include "tools/run/process.hpp"

namespace corun::run::cuda {
namespace {

// Launches of further configs pass through.
constexpr std::size_t max_configs = 65536;

}  // namespace

LaunchConfig* KernelTable::look_up(const LaunchCall::Key& key) {
  const auto found = configs_.find(key);
  return found == configs_.end() ? nullptr : &found->second;
}

ProgramKernel& KernelTable::kernel_of(CUfunction handle) {
  if (const auto found = kernels_.find(handle); found != kernels_.end()) return *found->second;
  try {
    auto kernel = std::make_unique<ProgramKernel>(handle);
    return *(kernels_[handle] = std::move(kernel));
  } catch (const Error& error) {
    if (error.code() != Error::Code::device_lost) {
      counts().problem.set(
          text("Some launches passed through and were not counted: ", error.what(), '.'));
    }
    throw;
  }
}

void KernelTable::add_config(const LaunchCall::Key& key, const backend::Limits& limits) {
  ProgramKernel& kernel = kernel_of(key.handle);
  if (configs_.size() >= max_configs) return;
  if (key.shared_bytes > 0) {
    std::uint32_t& most = max_shared_bytes_[kernel.name_hash];
    most = std::max(most, key.shared_bytes);
  }
  const auto& [x, y, z] = key.block;
  const std::uint64_t resident = plan::resident_blocks(limits.sm, {x * y * z, 0, key.shared_bytes});
  configs_.try_emplace(key, LaunchConfig{.kernel = &kernel,
                                         .block = key.block,
                                         .shared_bytes = key.shared_bytes,
                                         .key = mix(mix(mix(kernel.name_hash, x), y), z),
                                         .large_blocks = hold_limits::large_waves *
                                                         std::max<std::uint64_t>(resident, 1)});
}

bool KernelTable::advance(const std::shared_ptr<backend::Context>& context) {
  bool is_busy = false;
  for (const auto& [handle, kernel] : kernels_) is_busy |= kernel->advance(context);
  return is_busy;
}

void KernelTable::forget_configs_beyond(std::uint64_t name_hash, std::uint32_t shared_bytes) {
  recent_ = {};
  std::erase_if(configs_, [&](const auto& entry) {
    return entry.second.kernel->name_hash == name_hash && entry.first.shared_bytes > shared_bytes;
  });
  if (exceeds(name_hash, shared_bytes)) max_shared_bytes_[name_hash] = shared_bytes;
}

bool KernelTable::forget_kernels_of(const Image* image) {
  const auto goes = [&](const ProgramKernel& kernel) {
    return !kernel.image || kernel.image.get() == image;
  };
  recent_ = {};
  std::erase_if(configs_, [&](const auto& entry) { return goes(*entry.second.kernel); });
  return std::erase_if(kernels_, [&](const auto& entry) { return goes(*entry.second); }) > 0;
}

void KernelTable::clear() {
  recent_ = {};
  configs_.clear();
  max_shared_bytes_.clear();
  for (auto& [handle, kernel] : kernels_) {
    if (kernel->has_batched_form())
      despite_failure([&] { forgotten_.push_back(std::move(kernel)); });
  }
  kernels_.clear();
}

}  // namespace corun::run::cuda
