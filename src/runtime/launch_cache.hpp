#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include <corun/detail/fast_path.hpp>

#include "hal/kernel.hpp"

namespace corun::detail {

/// The last few kinds of launch in a window that passed every check. It spares the next launches
/// like them the search for their kernel and their kernel config, and it opens the fast path.
class LaunchCache {
 public:
  struct Entry {
    /// Its form is 0 unless launches like it may take the fast path. Its kernel is then null too,
    /// unless that is a `__global__` function.
    LaunchKey key;
    const KernelState* kernel;  ///< The window holds it.
    BlockShape block;
    std::uint32_t config;
    const ArgumentLayout* layout;
    /// This is set if launches of its form have a bare argument, and is `BareLaunch::declared`.
    std::optional<std::uint64_t> declared;
    bool is_plain;  ///< The declared ranges are all that such a launch accesses.

    /// Whether the launch differs only in its grid and in the values of its arguments.
    [[nodiscard]] bool is_like(const LaunchKey& launch) const {
      return key.kernel == launch.kernel && key.form == launch.form &&
             key.block[0] == launch.block[0] && key.block[1] == launch.block[1] &&
             key.block[2] == launch.block[2] && key.shared_bytes == launch.shared_bytes;
    }

    [[nodiscard]] bool takes(const ArgumentLayout::Sides& grid) const {
      return layout != nullptr && layout->takes(grid);
    }
  };

  [[nodiscard]] const Entry* find(const LaunchKey& launch) const {
    return find_if([&](const Entry& entry) { return entry.is_like(launch); });
  }

  [[nodiscard]] const Entry* find(const NativeKernel& kernel) const {
    return find_if([&](const Entry& entry) {
      return entry.key.kernel != nullptr && entry.key.kernel == kernel.host_address;
    });
  }

  [[nodiscard]] const Entry* find(const KernelState& kernel, const BlockShape& block) const {
    return find_if(
        [&](const Entry& entry) { return entry.kernel == &kernel && entry.block == block; });
  }

  /// Keeping an order of use would slow every hit, so a full cache simply starts again.
  void add(const Entry& entry) {
    if (count_ == entries_.size()) count_ = 0;
    entries_[count_++] = entry;
  }

  /// Empties the cache. It remembers the first entry, because a loop that flushes after each launch
  /// gives that kind again. `kernels` are the window's.
  void end_window(std::span<const ConfiguredKernel> kernels) {
    if (std::exchange(count_, 0) == 0 || entries_[0].key.form == 0) return;
    earlier_ = entries_[0];
    const std::shared_ptr<KernelState>& kernel = kernels[earlier_.config].kernel;
    // An assignment takes two atomic operations, even if it changes nothing.
    if (kernel.owner_before(earlier_kernel_) || earlier_kernel_.owner_before(kernel))
      earlier_kernel_ = kernel;
  }

  /// Adds the remembered entry again, if it is like the launch and its kernel still exists.
  /// `config_of(kernel, block)` returns its kernel config in the present window.
  template <class ConfigOf>
  const Entry* recall(const LaunchKey& launch, ConfigOf config_of) {
    if (!earlier_.is_like(launch)) return nullptr;
    const std::shared_ptr<KernelState> kernel = earlier_kernel_.lock();
    if (!kernel || !earlier_.takes(launch.grid)) return nullptr;
    earlier_.config = config_of(kernel, earlier_.block);
    add(earlier_);
    return &entries_[count_ - 1];
  }

 private:
  template <class Predicate>
  [[nodiscard]] const Entry* find_if(Predicate matches) const {
    for (const Entry& entry : std::span{entries_.data(), count_}) {
      if (matches(entry)) return &entry;
    }
    return nullptr;
  }

  std::array<Entry, 16> entries_{};
  std::size_t count_ = 0;
  Entry earlier_{};
  std::weak_ptr<KernelState> earlier_kernel_;
};

}  // namespace corun::detail
