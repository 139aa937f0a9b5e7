// Remembers the code from which the program's modules and libraries were loaded.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "kernel/fatbin/bytes.hpp"
#include "kernel/fatbin/device_code.hpp"
#include "support/loaded_module.hpp"

namespace corun::run::cuda {

/// The code of one module or library. Most are never read, so making one does as little as it can.
class Image {
 public:
  /// `data` is what the code at `caller` has just loaded. It need not outlive this call.
  Image(const void* data, const void* caller, bool has_jit_options);

  /// Says why there is no PTX to read, or returns nothing if there may be some. Call it while the
  /// image is loaded. The text lives as long as the image.
  std::string_view why_unreadable();

  /// Finds a kernel's code; see DeviceCode::find. It is slow, and safe for several threads.
  fatbin::KernelCode find(std::string_view entry, int ptx_version, int binary_version);

 private:
  void take(fatbin::Bytes container);

  std::string_view why_unreadable_;
  bool has_jit_options_;
  /// nvcc's own images are constants in a loaded file, and are copied only when they are needed.
  std::optional<LoadedModule> holder_;
  fatbin::Bytes embedded_;
  bool is_linked_ = false;
  std::once_flag taken_;

  std::once_flag parsed_;
  std::vector<std::byte> container_;
  std::string ptx_text_;
  std::optional<fatbin::DeviceCode> code_;
  std::shared_ptr<const ptx::Module> module_;
};

/// Finds the image behind a module, a library, a kernel or a function. It is safe for several
/// threads.
class ImageTable {
 public:
  /// `context` is the one that the handle ends with, or null for a library or its kernel.
  void add(const void* handle, std::shared_ptr<Image> image, CUcontext context);
  /// It returns null for an unknown handle.
  std::shared_ptr<Image> find(const void* handle) const;
  void remove(const Image& image);
  void remove(CUcontext context);

 private:
  struct Handle {
    std::shared_ptr<Image> image;
    CUcontext context;
  };

  mutable std::mutex mutex_;
  std::unordered_map<const void*, Handle> handles_;
};

ImageTable& images();

}  // namespace corun::run::cuda
