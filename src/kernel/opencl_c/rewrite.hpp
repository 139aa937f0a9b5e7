// Rewrites OpenCL C so that one launch serves a table of jobs.
//
// The work-item functions become macros that read a private struct, `corun_job`, which the kernel
// fills from the table and hands down to its helpers. A use that the rewriter misses has no
// `corun_job` in scope, so the result is a compile error and a refusal, never a wrong id.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/opencl_c/job_arguments.hpp"
#include "kernel/opencl_c/source_index.hpp"

namespace corun::opencl_c {

/// What the source says about batching one kernel.
struct Inspection {
  std::string refusal;  ///< Why the kernel cannot be batched; empty if it may be.
  /// It may notice the size of its work-group, so that size cannot be chosen for it.
  bool sees_groups = true;
  /// Building SourceIndex::text(), whose lines are joined and whose includes are inlined, might
  /// give another kernel than the user's own text does.
  bool needs_own_text = false;
  bool may_print = true;
};

inline constexpr const char* has_variables_refusal =
    "its program has variables that outlive a launch";

/// `kernels` names all of the program's kernels.
Inspection inspect(const SourceIndex& source, std::string_view kernel,
                   std::span<const std::string> kernels);

/// Why these build options let the compiler change results; empty if they do not.
std::string relaxed_math_in(const std::string& options);

/// The kernel to rewrite, and the choices that the back end makes about its batched form.
struct RewriteOptions {
  std::string_view kernel;
  std::span<const std::string> kernels;
  std::span<const Parameter> parameters;
  std::size_t slots;  ///< How many buffers one launch can take.
  /// `__constant` pointers stay so, and all jobs of a launch share each one's buffer. Otherwise
  /// they become global pointers, which frees them from that but does not always compile.
  bool keep_constant = false;
  bool for_cpu = false;
};

/// The batched kernel has the same name. Its parameters are the table, the offset and the stride of
/// the rows in it, then the `__local` and kept `__constant` parameters in order, then the slots.
std::string rewrite(const SourceIndex& source, const RewriteOptions& options);

/// Returns the source, which now compiles only if an #if leaves out each file that it includes.
std::string without_inclusions(const SourceIndex& source);

/// Returns the source, with a parameter for each kernel that has none.
std::string without_empty_kernels(const SourceIndex& source, std::span<const std::string> kernels);

}  // namespace corun::opencl_c
