#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <corun/detail/shortcut.hpp>

#include "runtime/kernel.hpp"

namespace corun::detail {

/// A window's last few sorts of launch that passed every check. Their like may take the shortcut.
class Precedents {
 public:
  struct Precedent {
    Outline outline;
    // Of a kernel that the window holds.
    const Packing* packing;
    const KernelState::Hidden* hidden;
    std::uint32_t family;
  };

  [[nodiscard]] const Precedent* find(const Outline& launch) const {
    for (const Precedent& precedent : std::span{all_.data(), count_}) {
      const Outline& known = precedent.outline;
      if (known.kernel == launch.kernel && known.form == launch.form &&
          known.block[0] == launch.block[0] && known.block[1] == launch.block[1] &&
          known.block[2] == launch.block[2] && known.shared_bytes == launch.shared_bytes) {
        return &precedent;
      }
    }
    return nullptr;
  }

  void add(const Precedent& precedent) {
    if (find(precedent.outline) != nullptr) return;
    if (count_ == all_.size()) clear();
    all_[count_++] = precedent;
  }

  void clear() { count_ = 0; }

 private:
  std::array<Precedent, 8> all_{};
  std::size_t count_ = 0;
};

}  // namespace corun::detail
