#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <corun/opencl.hpp>

namespace corun::corpus {

/// What clSetKernelArg was given. There are no bytes if it was given a null pointer.
struct Setting {
  std::size_t size = 0;
  std::vector<std::byte> bytes;
};

struct Launch {
  cl_command_queue queue;
  cl_kernel kernel;
  std::string source;
  std::string options;
  detail::Geometry geometry;
  std::map<cl_uint, Setting> settings;
};

/// Calls `native`, which enqueues the launch. Then runs it as two jobs of one batch, each on its
/// own copy of what the buffers held before, and says how that went. The queue must be idle.
std::string replay(const Launch& launch, const std::function<void()>& native);

}  // namespace corun::corpus
