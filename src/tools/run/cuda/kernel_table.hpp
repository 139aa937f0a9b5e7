// The kernels of one context, and the launches of them that are known to be valid.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "support/numbers.hpp"
#include "tools/run/cuda/program_kernel.hpp"
#include "tools/run/cuda/window.hpp"

namespace corun::run::cuda {

/// A launch as the program gave it.
struct LaunchCall {
  /// The driver accepts either all launches with one key, or none, provided that their grids fit.
  struct Key {
    CUfunction handle;
    std::array<std::uint32_t, 3> block;
    std::uint32_t shared_bytes;
    std::size_t packed_bytes;  ///< This is the size of `packed`.

    bool operator==(const Key&) const = default;
  };

  Key key;
  std::array<std::uint32_t, 3> grid;
  CUstream stream;
  void** arguments;
  const void* packed;             ///< This has the arguments if they came through `extra`.
  std::string_view why_not_held;  ///< This is empty unless its attributes rule holding out.
};

/// The kernels that the program has launched in one context.
class KernelTable {
 public:
  /// It returns null unless the driver has accepted such a launch.
  LaunchConfig* find(const LaunchCall::Key& key) {
    Recent& recent = recent_[hash(key) % recent_.size()];
    if (recent.config == nullptr || !(recent.key == key)) recent = {key, look_up(key)};
    return recent.config;
  }

  /// Returns the kernel of a launch that the driver has just accepted.
  ProgramKernel& kernel_of(CUfunction handle);
  void add_config(const LaunchCall::Key& key, const backend::Limits& limits);

  /// Takes in the results of analyses. It returns whether any step is still under way.
  bool advance(const std::shared_ptr<backend::Context>& context);

  /// Whether a config of a kernel of that name may have more dynamic shared memory than that.
  [[nodiscard]] bool exceeds(std::uint64_t name_hash, std::uint32_t shared_bytes) const {
    const auto found = max_shared_bytes_.find(name_hash);
    return found != max_shared_bytes_.end() && found->second > shared_bytes;
  }
  /// No held command may refer to what these forget.
  void forget_configs_beyond(std::uint64_t name_hash, std::uint32_t shared_bytes);
  /// Forgets the kernels of an image, and those whose image is unknown. Returns whether there were
  /// any.
  bool forget_kernels_of(const Image* image);
  /// Forgets all kernels. To unload a batched form would wait for running kernels, so those stay
  /// until `unload_forgotten`.
  void clear();
  void unload_forgotten() { forgotten_.clear(); }

 private:
  static std::size_t hash(const LaunchCall::Key& key) {
    return mix(reinterpret_cast<std::uintptr_t>(key.handle),
               key.block[0] ^ std::uint64_t{key.shared_bytes} << 32);
  }
  struct Hash {
    std::size_t operator()(const LaunchCall::Key& key) const { return hash(key); }
  };
  struct Recent {
    LaunchCall::Key key;
    LaunchConfig* config;
  };

  LaunchConfig* look_up(const LaunchCall::Key& key);

  std::unordered_map<CUfunction, std::unique_ptr<ProgramKernel>> kernels_;
  std::vector<std::unique_ptr<ProgramKernel>> forgotten_;
  std::unordered_map<LaunchCall::Key, LaunchConfig, Hash> configs_;
  std::array<Recent, 64> recent_{};
  std::unordered_map<std::uint64_t, std::uint32_t>
      max_shared_bytes_;  ///< A name's hash is the key.
};

}  // namespace corun::run::cuda
