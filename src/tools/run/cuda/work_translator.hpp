// Turns a window into the planner's work.
#pragma once

#include <memory>

#include "backends/cuda/context.hpp"
#include "runtime/footprints.hpp"
#include "tools/run/cuda/footprint_cache.hpp"
#include "tools/run/cuda/window.hpp"
#include "tools/run/cuda/window_contents.hpp"

namespace corun::run::cuda {

/// Gives each command of a window a task with its accesses. The context must be current.
class WorkTranslator {
 public:
  /// `contents` are those of whichever window is being issued.
  WorkTranslator(detail::DeviceState& device, const backend::Context& context,
                 WindowContents& contents);

  /// `work` must be empty but for the window's details, and all kernels must have been analysed.
  /// With `has_stale_allocations`, the program may have freed memory since the last call.
  void translate(const Window& window, detail::Work& work, bool has_stale_allocations);

 private:
  void add_configs(detail::Work& work);
  /// Each of these gives the work its tasks and their accesses.
  void resolve(const Window& window, detail::Work& work);
  void resolve_with_cache(const Window& window, detail::Work& work);
  void add_tasks(const Window& window, detail::Work& work);
  void separate_streams(const Window& window, detail::Work& work);

  WindowContents& contents_;
  detail::FootprintResolver footprints_;
  FootprintCache footprint_cache_;
  FootprintCache::Key key_;
  graph::Accesses accesses_;
};

}  // namespace corun::run::cuda
