#include "tools/run/opencl/kernel_code.hpp"

#include <algorithm>
#include <csignal>

#include "backends/opencl/function.hpp"
#include "kernel/opencl_c/read_only.hpp"
#include "kernel/verdict.hpp"
#include "tools/run/process.hpp"

namespace corun::run::opencl {
namespace {

using Space = opencl_c::Parameter::Space;

/// The library's remedy for rounding is an option of its API, which this program does not use.
std::string for_the_report(std::string_view reason) {
  if (reason.find("batch_relaxed_math") == std::string_view::npos) return std::string{reason};
  return text(reason.substr(0, reason.rfind("; ")),
              reason.starts_with("with -cl-") ? "; build the kernel without that option" : "");
}

/// With system SVM, a kernel of OpenCL C 2.0 may follow any pointer that it is given or loads.
bool may_reach_any_memory(const backend::Context& context, const backend::Source& source) {
  const auto svm = intercept::opencl::get_info<cl_device_svm_capabilities>(
      context.api().clGetDeviceInfo, context.device(), CL_DEVICE_SVM_CAPABILITIES);
  return (svm & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM) != 0 && source.index->options().allows_variables;
}

bool ignores_child_processes() {
  struct sigaction action {};
  sigaction(SIGCHLD, nullptr, &action);
  return action.sa_handler == SIG_IGN || (action.sa_flags & SA_NOCLDWAIT) != 0;
}

/// Returns why no launch may be held, or else nothing.
std::string analyse(PreparedKernel& prepared, cl_program program, const std::string& name,
                    std::string_view inlined) {
  const backend::Context& context = *prepared.context;
  if (context.limits().runs_linker && ignores_child_processes())
    return "the program ignores SIGCHLD, so the driver could not link a batched form";
  backend::Source source = backend::source_of(context, program, inlined);
  if (!source.index) return "the driver does not give its source";
  const opencl_c::Inspection inspection = opencl_c::inspect(*source.index, name, source.kernels);
  if (inspection.needs_own_text) return inspection.refusal;
  if (includes_unread_file(context, source)) return "it includes a file that corun did not find";
  source.is_known_whole = true;
  if (inspection.may_print) return "it may print, and its output has to keep its order";
  if (may_reach_any_memory(context, source)) return "it may use shared virtual memory";

  Owned<cl_kernel> handle = backend::create_kernel(context, program, name);
  prepared.parameters = backend::describe_parameters(context, source, handle.get(), name);
  if (!backend::are_described(prepared.parameters)) {
    return "the driver does not describe its parameters";
  }
  for (const opencl_c::Parameter& parameter : prepared.parameters) {
    if (parameter.space == Space::handle) return batch::takes_handle_refusal;
    const bool only_reads =
        parameter.space == Space::constant || is_only_read(*source.index, name, parameter);
    prepared.modes.push_back(only_reads ? detail::Mode::in : detail::Mode::inout);
  }
  prepared.requires_group_size = backend::query<std::array<std::size_t, 3>>(
                                     context.api().clGetKernelWorkGroupInfo, handle.get(),
                                     context.device(), CL_KERNEL_COMPILE_WORK_GROUP_SIZE)[0] != 0;
  prepared.kernel = std::make_shared<backend::Function>(prepared.context, std::move(handle), name,
                                                        std::move(source), prepared.parameters);
  plan::KernelConfig config;
  prepared.kernel->describe({{1, 1, 1}}, false, config);
  if (config.batching == plan::KernelConfig::Batching::not_compiled) {
    prepared.kernel->compile_batched(true);
  }
  return {};
}

}  // namespace

LaunchCounter::LaunchCounter(std::string_view kernel) : counts_{counts_of_kernel(kernel)} {}

void LaunchCounter::add_batched(std::uint64_t launches) {
  add_under_lock(counts_.launches, launches);
  add_under_lock(counts_.batched_launches, launches);
}

void LaunchCounter::add_unbatched(std::uint64_t launches, std::string_view reason) {
  add_under_lock(counts_.launches, launches);
  const bool is_first = reasons_.empty();
  std::size_t index = 0;
  while (index < reasons_.size() && reasons_[index].first != reason) ++index;
  if (index == reasons_.size()) reasons_.emplace_back(reason, 0);
  reasons_[index].second += launches;
  if (!is_first && reasons_[index].second <= reasons_[commonest_].second) return;
  commonest_ = index;
  commonest_literal_ = nullptr;
  counts_.why_not.set(for_the_report(reason));
}

void PreparedKernel::prepare(cl_program program, const std::string& name,
                             std::string_view inlined) noexcept {
  try {
    obstacle = analyse(*this, program, name, inlined);
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    obstacle = text("corun could not analyse it: ", message.substr(0, message.find('\n')));
  }
  is_ready = true;
}

}  // namespace corun::run::opencl
