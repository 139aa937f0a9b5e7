#include "backends/opencl/program.hpp"

namespace corun::opencl {

Owned<cl_kernel> build_kernel(const Context& context, const Source& source,
                              const std::string& name) {
  const Api& api = context.api();
  const char* code = source.text.c_str();
  const auto program = create("create a program", api.clReleaseProgram,
                              api.clCreateProgramWithSource, context.handle(), 1, &code, nullptr);
  cl_device_id device = context.device();
  const auto build = [&](const std::string& options) {
    return api.clBuildProgram(program.get(), 1, &device, options.c_str(), nullptr, nullptr);
  };
  cl_int status = build(source.options + " -cl-kernel-arg-info");
  // With that option, NVIDIA's compiler fails on any program that has a kernel with no parameters.
  if (status != CL_SUCCESS) status = build(source.options);
  if (status != CL_SUCCESS) {
    fail(Error::Code::compile, "cannot compile ", name, " (", status_name(status), "):\n",
         query_text(api.clGetProgramBuildInfo, program.get(), device, CL_PROGRAM_BUILD_LOG));
  }
  return create_kernel(context, program.get(), name);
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

Source source_of(const Context& context, cl_program program) {
  const Api& api = context.api();
  return {
      query_text(api.clGetProgramInfo, program, CL_PROGRAM_SOURCE),
      query_text(api.clGetProgramBuildInfo, program, context.device(), CL_PROGRAM_BUILD_OPTIONS)};
}

}  // namespace corun::opencl
