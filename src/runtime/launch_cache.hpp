#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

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

    [[nodiscard]] bool takes(const ArgumentLayout::Sides& grid) const {
      return layout != nullptr && layout->takes(grid);
    }
  };

  /// Finds a launch that differs only in its grid and in the values of its arguments.
  [[nodiscard]] const Entry* find(const LaunchKey& launch) const {
    return find_if([&](const Entry& entry) {
      const LaunchKey& known = entry.key;
      return known.kernel == launch.kernel && known.form == launch.form &&
             known.block[0] == launch.block[0] && known.block[1] == launch.block[1] &&
             known.block[2] == launch.block[2] && known.shared_bytes == launch.shared_bytes;
    });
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
    if (count_ == entries_.size()) clear();
    entries_[count_++] = entry;
  }

  void clear() { count_ = 0; }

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
};

}  // namespace corun::detail
