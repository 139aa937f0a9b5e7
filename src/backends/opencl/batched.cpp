#include "backends/opencl/batched.hpp"

#include <algorithm>
#include <map>
#include <sstream>
#include <vector>

#include "backends/opencl/signature.hpp"
#include "kernel/assembly/rounding.hpp"
#include "kernel/opencl_c/rewrite.hpp"
#include "kernel/ptx/inspect.hpp"
#include "kernel/ptx/opencl.hpp"
#include "kernel/verdict.hpp"

namespace corun::opencl {
namespace {

Owned<cl_program> load_program(const Context& context, const std::string& binary) {
  const Api& api = context.api();
  cl_device_id device = context.device();
  const std::size_t size = binary.size() + 1;
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.c_str());
  auto program = create("create a program", api.clReleaseProgram, api.clCreateProgramWithBinary,
                        context.handle(), 1, &device, &size, &bytes, nullptr);
  check(api.clBuildProgram(program.get(), 1, &device, "", nullptr, nullptr), "build its PTX");
  return program;
}

using Space = opencl_c::Parameter::Space;

// More would save launches, but the time to compile grows faster than their number.
constexpr std::size_t max_slots = 256;

std::string first_error(const std::string& log) {
  std::istringstream lines{log};
  for (std::string line; std::getline(lines, line);) {
    // The message is what follows the last file name and position.
    if (line.find("error: ") != std::string::npos) return line.substr(line.rfind(": ") + 2);
  }
  return log.substr(0, log.find('\n'));
}

void batch_from_ptx(const Context& context, const Source& source, const std::string& name,
                    Batched& batched) {
  if (!source.ptx || !ptx::may_round(*source.ptx, name)) return;
  // An unread file could notice the work-group. The batched source fails to compile, and says why.
  if (includes_unread_file(context, source)) return;
  const bool sees_groups = opencl_c::inspect(*source.index, name, source.kernels).sees_groups;
  try {
    batched.handle->kernel =
        rebuild_from_ptx(context, source, name, [&](const ptx::Module& module) {
          return ptx::rewrite_opencl(module, name, {batched.slots, !sees_groups});
        });
  } catch (const std::exception& error) {
    batched.rounding = text("it could round differently in a batch, as ", error.what(),
                            "; batch_relaxed_math allows that");
  }
}

// PoCL shares the loaded code of programs that are built alike, across all contexts, but a
// LaunchHistory knows of one kernel object. So copies that live at the same time get different
// options. They take the lowest free number, so that PoCL's cache on disk still serves them.
std::string option_for_copy(const std::string& code, Batched::Handle& handle) {
  static std::mutex mutex;
  static auto& copies = *new std::map<std::pair<std::size_t, unsigned>, std::weak_ptr<void>>;
  handle.copy_number = std::make_shared<char>();
  const std::scoped_lock lock{mutex};
  std::erase_if(copies, [](const auto& copy) { return copy.second.expired(); });
  std::pair key{std::hash<std::string>{}(code), 0U};
  while (!copies.try_emplace(key, handle.copy_number).second) ++key.second;
  return text(" -Dcorun_copy=", key.second);
}

void batch_from_source(const Context& context, const Source& source, const std::string& name,
                       Batched& batched) {
  const bool has_constants =
      std::ranges::count(batched.parameters, Space::constant, &opencl_c::Parameter::space) > 0;
  for (const bool keep_constant : {false, true}) {
    batched.keeps_constant = keep_constant;
    const opencl_c::RewriteOptions request{name,          source.kernels, batched.parameters,
                                           batched.slots, keep_constant,  !context.info().is_gpu};
    try {
      const std::string code = rewrite(*source.index, request);
      const std::string copy =
          context.limits().fragile_kernel_cache ? option_for_copy(code, *batched.handle) : "";
      const auto program = build_program(context, code, text(source.options, " -w", copy), name);
      batched.handle->kernel = create_kernel(context, program.get(), name);
      return;
    } catch (const Error& error) {
      if (!keep_constant && has_constants) continue;
      batched.refusal = "its batched form does not compile: " + first_error(error.what());
      return;
    }
  }
}

}  // namespace

Owned<cl_kernel> rebuild_from_ptx(const Context& context, const Source& source,
                                  const std::string& name,
                                  const std::function<std::string(const ptx::Module&)>& rewrite) {
  const ptx::Module& module = *source.ptx;
  const auto load = [&](const std::string& code) {
    return create_kernel(context, load_program(context, code).get(), name);
  };
  if (!ptx::inspect(module, name).fusable) return load(rewrite(module));

  for (const char* option : {"-cl-opt-disable", "-cl-nv-opt", "-cl-nv-maxrregcount"}) {
    if (source.options.find(option) != std::string::npos) {
      throw batch::Refusal(text("it is built with ", option));
    }
  }
  const batch::ExactRounding rounding{{module, name, {}, std::string{module.target()}},
                                      batch::Assemblers::installed()};
  const std::string code = rewrite(rounding.module());
  // The driver will assemble it as this does.
  if (!rounding.is_complete()) static_cast<void>(rounding.assemble(code, name));
  return load(code);
}

Batched compile_batched(const Context& context, const Source& source, cl_kernel original,
                        const std::string& name,
                        const std::vector<opencl_c::Parameter>& parameters) {
  Batched batched{.handle = std::make_unique<Batched::Handle>(),
                  .parameters = are_described(parameters)
                                    ? parameters
                                    : describe_parameters(context, source, original, name)};
  const auto count = [&](Space space) -> std::size_t {
    return std::ranges::count(batched.parameters, space, &opencl_c::Parameter::space);
  };
  if (count(Space::handle) > 0) return {batch::takes_handle_refusal};
  if (count(Space::unknown) > 0) return {"the driver does not describe its parameters"};

  const std::size_t pointers = context.limits().parameter_bytes / sizeof(cl_ulong);
  const std::size_t others = 3 + count(Space::local) + count(Space::constant);
  const std::size_t buffers = count(Space::global) + count(Space::constant);
  if (others + buffers > std::min(pointers, max_slots)) return {"it has too many parameters"};
  batched.slots = buffers == 0 ? 0 : std::min(max_slots, pointers - others);

  const Owned<cl_kernel>& kernel = batched.handle->kernel;
  batch_from_ptx(context, source, name, batched);
  if (!kernel) batch_from_source(context, source, name, batched);
  if (!kernel) return {batched.refusal};

  const Api& api = context.api();
  batched.handle->slots_set = batched.slots;
  batched.max_threads = group_limit(context, kernel.get());
  batched.own_local_bytes = query<cl_ulong>(api.clGetKernelWorkGroupInfo, kernel.get(),
                                            context.device(), CL_KERNEL_LOCAL_MEM_SIZE);
  return batched;
}

}  // namespace corun::opencl
