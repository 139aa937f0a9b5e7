#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "backends/opencl/context.hpp"
#include "kernel/opencl_c/job_arguments.hpp"
#include "kernel/opencl_c/source_index.hpp"
#include "kernel/ptx/module.hpp"

namespace corun::opencl {

/// What a program was built from, and what is known of its code.
struct Source {
  std::string code;
  /// Its includes are inlined. It is null for a program that was loaded as a binary.
  std::shared_ptr<const opencl_c::SourceIndex> index;
  /// This is the program's binary on NVIDIA's driver. It is null on others.
  std::shared_ptr<const ptx::Module> ptx;
  std::string options;
  std::vector<std::string> kernels;
  bool has_variables = false;  ///< Of program scope, which keep their values between launches.
  /// The driver would not report one, and there is no index or a macro could hide it from that.
  bool may_hide_variables = false;
  bool is_known_whole = false;  ///< `includes_unread_file` has been asked, and said no.
};

/// Errors carry the compiler's log, and name the kernel that is wanted.
Owned<cl_program> build_program(const Context& context, const std::string& code,
                                const std::string& options, const std::string& wanted);

/// Builds as `build_program` does, but asks the driver to keep a description of the kernels'
/// parameters, if it can.
Owned<cl_program> build_described(const Context& context, const std::string& code,
                                  const std::string& options, const std::string& wanted);

Owned<cl_kernel> create_kernel(const Context& context, cl_program program, const std::string& name);

/// Returns the largest number of work-items in one group of this kernel.
std::size_t group_limit(const Context& context, cl_kernel kernel);

/// `inlined` is the program's code with its includes as they were when it was built. If it is
/// empty, they are read now.
Source source_of(const Context& context, cl_program program, std::string_view inlined = {});

/// Whether the index lacks some of the program's code. Finding out may take a build.
bool includes_unread_file(const Context& context, const Source& source);

/// Builds the source again if the kernel's own program was built without descriptions.
std::vector<opencl_c::Parameter> describe_parameters(const Context& context, const Source& source,
                                                     cl_kernel kernel, const std::string& name);

}  // namespace corun::opencl
