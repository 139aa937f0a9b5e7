#include "tools/run/cuda/images.hpp"

#include <algorithm>
#include <utility>

#include "kernel/fatbin/container.hpp"
#include "kernel/ptx/words.hpp"

namespace corun::run::cuda {
namespace {

constexpr std::string_view has_no_ptx =
    "it was loaded without PTX; if it is your own kernel, build it with an nvcc option that keeps "
    "PTX, such as -arch=sm_90";

bool is_closed_library(const std::optional<LoadedModule>& module) {
  return module &&
         ptx::starts_with_any(std::string_view{module->name}.substr(module->name.rfind('/') + 1),
                              {"libcublas", "libcudnn", "libcufft", "libcurand", "libcusolver",
                               "libcusparse", "libcutensor", "libnccl", "libnpp", "libnv"});
}

/// Cubins and fatbins start with a magic number that is not text.
bool is_text(const void* data) {
  const auto* bytes = static_cast<const unsigned char*>(data);
  return std::all_of(bytes, bytes + 4, [](unsigned char c) { return c >= '\t' && c < 0x7f; });
}

bool has_ptx(fatbin::Bytes bytes) {
  return std::ranges::any_of(fatbin::read_containers(bytes),
                             [](const fatbin::Container& container) {
                               return std::ranges::count(container.images, fatbin::Image::Kind::ptx,
                                                         &fatbin::Image::kind) > 0;
                             });
}

}  // namespace

Image::Image(const void* data, const void* caller, bool has_jit_options)
    : has_jit_options_{has_jit_options} {
  const fatbin::LoadedContainer container = fatbin::container_at(data);
  if (container.is_wrapped) holder_ = module_at(container.bytes.data());
  if (is_closed_library(holder_ ? holder_ : module_at(caller))) {
    why_unreadable_ = "it belongs to one of NVIDIA's libraries, whose kernels corun never rewrites";
  } else if (holder_) {
    embedded_ = container.bytes;
    is_linked_ = container.is_linked;
  } else if (container.bytes.empty() && !container.is_wrapped && is_text(data)) {
    ptx_text_ = static_cast<const char*>(data);
  } else {
    take(container.bytes);
  }
}

void Image::take(fatbin::Bytes container) {
  if (has_ptx(container)) {
    container_.assign(container.begin(), container.end());
  } else {
    why_unreadable_ = has_no_ptx;
  }
}

std::string_view Image::why_unreadable() {
  std::call_once(taken_, [&] {
    if (embedded_.empty()) return;
    if (module_at(embedded_.data()) != holder_) {
      why_unreadable_ = "the library that held its code has been closed";
    } else if (!is_linked_) {
      take(embedded_);
    }
  });
  return why_unreadable_;
}

fatbin::KernelCode Image::find(std::string_view entry, int ptx_version, int binary_version) {
  fatbin::KernelCode found;
  std::call_once(parsed_, [&] {
    if (!ptx_text_.empty()) {
      module_ = std::make_shared<ptx::Module>(std::exchange(ptx_text_, {}));
    } else {
      code_ = is_linked_ ? fatbin::DeviceCode::from_file(holder_->path())
                         : fatbin::DeviceCode::from_bytes(container_);
    }
  });
  if (module_ && !module_->error().empty()) {
    found.missing = "its PTX cannot be read: " + module_->error();
  } else if (module_) {
    found = {.ptx = module_, .target = fatbin::build_target(module_->target(), binary_version)};
  } else {
    found = code_->find(entry, ptx_version, binary_version);
  }
  if (has_jit_options_) {
    found.refusal =
        "it was loaded with options for the driver's compiler, which may change its results";
  }
  return found;
}

void ImageTable::add(const void* handle, std::shared_ptr<Image> image, CUcontext context) {
  const std::scoped_lock lock{mutex_};
  if (image) {
    handles_[handle] = {std::move(image), context};
  } else {
    handles_.erase(handle);
  }
}

std::shared_ptr<Image> ImageTable::find(const void* handle) const {
  const std::scoped_lock lock{mutex_};
  const auto found = handles_.find(handle);
  return found == handles_.end() ? nullptr : found->second.image;
}

void ImageTable::remove(const Image& image) {
  const std::scoped_lock lock{mutex_};
  std::erase_if(handles_, [&](const auto& entry) { return entry.second.image.get() == &image; });
}

void ImageTable::remove(CUcontext context) {
  const std::scoped_lock lock{mutex_};
  std::erase_if(handles_, [&](const auto& entry) { return entry.second.context == context; });
}

ImageTable& images() {
  static ImageTable table;
  return table;
}

}  // namespace corun::run::cuda
