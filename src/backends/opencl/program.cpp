#include "backends/opencl/program.hpp"

#include <algorithm>
#include <sstream>

#include "backends/opencl/signature.hpp"
#include "kernel/opencl_c/includes.hpp"
#include "kernel/opencl_c/rewrite.hpp"
#include "kernel/ptx/variables.hpp"

namespace corun::opencl {
namespace {

/// Returns the program's PTX, if that is what the driver gives as its binary.
std::string ptx_of(const Context& context, cl_program program) {
  const Api& api = context.api();
  const auto devices = query_list<cl_device_id>(api.clGetProgramInfo, program, CL_PROGRAM_DEVICES);
  const auto sizes =
      query_list<std::size_t>(api.clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES);
  std::vector<std::string> binaries(sizes.size());
  std::vector<char*> targets(sizes.size());
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    binaries[i].resize(sizes[i]);
    targets[i] = binaries[i].data();
  }
  check(api.clGetProgramInfo(program, CL_PROGRAM_BINARIES, targets.size() * sizeof(char*),
                             static_cast<void*>(targets.data()), nullptr),
        "read a program's binary");
  return binaries.at(std::ranges::find(devices, context.device()) - devices.begin());
}

// A device that claims to have no variables of program scope reports none. Yet PoCL 3.1 compiles
// them as OpenCL C 2.0, and NVIDIA's driver does under any options.
bool may_hide_variables(const Context& context, const Source& source) {
  if (source.ptx) return ptx::may_have_changing_variable(*source.ptx);
  if (source.index && !source.index->options().is_version_2) return false;
  constexpr cl_device_info max_variable_bytes = 0x104D;
  std::size_t bytes = 0;
  const cl_int status = context.api().clGetDeviceInfo(context.device(), max_variable_bytes,
                                                      sizeof bytes, &bytes, nullptr);
  // A device of OpenCL 1.2 does not know the query, and none of its binaries has such a variable.
  if (is_invalid(status)) return source.index != nullptr;
  check(status, "query the driver");
  return bytes == 0;
}

}  // namespace

Owned<cl_program> build_program(const Context& context, const std::string& code,
                                const std::string& options, const std::string& wanted) {
  const Api& api = context.api();
  const char* characters = code.c_str();
  auto program = create("create a program", api.clReleaseProgram, api.clCreateProgramWithSource,
                        context.handle(), 1, &characters, nullptr);
  cl_device_id device = context.device();
  const cl_int status =
      api.clBuildProgram(program.get(), 1, &device, options.c_str(), nullptr, nullptr);
  if (status != CL_SUCCESS) {
    std::string log;
    despite_failure([&] {
      log = query_text(api.clGetProgramBuildInfo, program.get(), device, CL_PROGRAM_BUILD_LOG);
    });
    fail(Error::Code::compile, "cannot compile ", wanted, " (", status_name(status), "):\n", log);
  }
  return program;
}

Owned<cl_program> build_described(const Context& context, const std::string& code,
                                  const std::string& options, const std::string& wanted) {
  try {
    return build_program(context, code, options + " -cl-kernel-arg-info", wanted);
  } catch (const Error& error) {
    // With that option, NVIDIA's assembler fails on a program that has a kernel with no parameters.
    if (std::string_view{error.what()}.find("ptxas") == std::string_view::npos) throw;
    return build_program(context, code, options, wanted);
  }
}

Owned<cl_kernel> create_kernel(const Context& context, cl_program program,
                               const std::string& name) {
  const Api& api = context.api();
  cl_int status = CL_SUCCESS;
  Owned<cl_kernel> kernel{api.clCreateKernel(program, name.c_str(), &status), api.clReleaseKernel};
  if (status == CL_INVALID_KERNEL_NAME) {
    const std::string names = query_text(api.clGetProgramInfo, program, CL_PROGRAM_KERNEL_NAMES);
    fail(Error::Code::compile, "the source has no kernel named ", name, "; it has ",
         names.empty() ? "none" : names);
  }
  check(status, "create the kernel " + name);
  return kernel;
}

std::size_t group_limit(const Context& context, cl_kernel kernel) {
  // NVIDIA's driver says 256 for every kernel, and takes more. It refuses at the launch.
  if (context.limits().compiles_to_ptx) return context.limits().group_items;
  return query<std::size_t>(context.api().clGetKernelWorkGroupInfo, kernel, context.device(),
                            CL_KERNEL_WORK_GROUP_SIZE);
}

Source source_of(const Context& context, cl_program program, std::string_view inlined) {
  const Api& api = context.api();
  Source source{.options = query_text(api.clGetProgramBuildInfo, program, context.device(),
                                      CL_PROGRAM_BUILD_OPTIONS)};
  constexpr std::string_view described = "-cl-kernel-arg-info";
  if (const auto at = source.options.find(described); at != std::string::npos) {
    source.options.erase(at, described.size());
  }
  std::istringstream names{query_text(api.clGetProgramInfo, program, CL_PROGRAM_KERNEL_NAMES)};
  for (std::string name; std::getline(names, name, ';');) source.kernels.push_back(name);

  source.code = query_text(api.clGetProgramInfo, program, CL_PROGRAM_SOURCE);
  if (!source.code.empty()) {
    source.index = std::make_shared<opencl_c::SourceIndex>(
        inlined.empty() ? opencl_c::inline_includes(source.code, source.options)
                        : std::string{inlined},
        source.options);
  }
  if (context.limits().compiles_to_ptx)
    source.ptx = std::make_shared<ptx::Module>(ptx_of(context, program));

  // This query is from OpenCL 2.0. Some drivers count constants in it too, so it decides only where
  // the source cannot.
  constexpr cl_program_build_info variable_bytes = 0x1185;
  std::size_t bytes = 0;
  const cl_int status = api.clGetProgramBuildInfo(program, context.device(), variable_bytes,
                                                  sizeof bytes, &bytes, nullptr);
  if (!is_invalid(status)) check(status, "query the driver");
  const bool may_hide = !source.index || source.index->options().allows_variables;
  source.has_variables = (may_hide && bytes > 0) || (source.index && source.index->has_variables());
  source.may_hide_variables = may_hide_variables(context, source);
  return source;
}

// The files that were found are in the index's text, and an #if may leave the others out.
bool includes_unread_file(const Context& context, const Source& source) {
  if (source.is_known_whole) return false;
  const opencl_c::SourceIndex& index = *source.index;
  bool has_inclusion = false;
  for (std::size_t i = 0; i < index.tokens().size(); ++i) {
    if (!is_inclusion(index.tokens(), i)) continue;
    if (!index.conditional(i)) return true;
    has_inclusion = true;
  }
  if (!has_inclusion) return false;
  try {
    build_program(context, without_inclusions(index), source.options + " -w", "its source");
    return false;
  } catch (const Error&) {
    return true;
  }
}

std::vector<opencl_c::Parameter> describe_parameters(const Context& context, const Source& source,
                                                     cl_kernel kernel, const std::string& name) {
  auto parameters = parameters_of(context.api(), kernel);
  if (are_described(parameters)) return parameters;
  const auto program = build_described(
      context, without_empty_kernels(*source.index, source.kernels), source.options + " -w", name);
  return parameters_of(context.api(), create_kernel(context, program.get(), name).get());
}

}  // namespace corun::opencl
