#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>

#include "backends/cuda/kernel.hpp"
#include "batch/fatbin/archive.hpp"

namespace corun::cuda {

/// Finds the running program's `__global__` functions, and their PTX in the file that holds them.
class Finder {
 public:
  explicit Finder(std::shared_ptr<Context> context) : context_{std::move(context)} {}

  std::shared_ptr<Kernel> find(const detail::NativeKernel& native);

 private:
  std::shared_ptr<Kernel> load(const detail::NativeKernel& native);
  fatbin::Archive& archive(const std::string& path);

  std::shared_ptr<Context> context_;
  std::mutex mutex_;
  std::unordered_map<const void*, std::shared_ptr<Kernel>> kernels_;
  std::map<std::string, fatbin::Archive> archives_;
};

}  // namespace corun::cuda
