#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "backends/opencl/launch_history.hpp"
#include "backends/opencl/program.hpp"
#include "kernel/opencl_c/job_arguments.hpp"
#include "kernel/ptx/module.hpp"

namespace corun::opencl {

/// A kernel's batched form, or why there is none.
struct Batched {
  /// The kernel object, whose arguments are shared state.
  struct Handle {
    std::mutex mutex;
    Owned<cl_kernel> kernel{nullptr, nullptr};
    std::size_t slots_set = 0;  ///< Those after these are null.
    LaunchHistory history;
    /// While this lives, no other batched form of the same source gets the same build options.
    std::shared_ptr<void> copy_number;
  };

  std::string refusal;
  std::string rounding;  ///< Why it might round otherwise than the original; empty if it cannot.
  std::unique_ptr<Handle> handle;
  /// These are the parameters of the original kernel.
  std::vector<opencl_c::Parameter> parameters;
  std::size_t slots = 0;
  bool keeps_constant = false;
  std::size_t max_threads = 0;
  std::size_t own_local_bytes = 0;
};

/// This is slow, so call it off the user's thread. `parameters` need not be described yet.
Batched compile_batched(const Context& context, const Source& source, cl_kernel original,
                        const std::string& name,
                        const std::vector<opencl_c::Parameter>& parameters);

// Other compilers fuse multiplies and adds within an expression, before anything is optimised, so
// the code around it makes no difference. NVIDIA's decides later, and twice. There, a changed form
// of a kernel with floating-point arithmetic is made from its PTX and not from its source.

/// The kernel `name` of what `rewrite` makes of the original's PTX, which rounds as the original
/// does. `source.ptx` must be set. Throws the reason if that is not possible.
Owned<cl_kernel> rebuild_from_ptx(const Context& context, const Source& source,
                                  const std::string& name,
                                  const std::function<std::string(const ptx::Module&)>& rewrite);

}  // namespace corun::opencl
