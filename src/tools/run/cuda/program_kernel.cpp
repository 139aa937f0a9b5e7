#include "tools/run/cuda/program_kernel.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <functional>

#include "kernel/assembly/rounding.hpp"
#include "kernel/verdict.hpp"
#include "support/thread_pool.hpp"
#include "support/variable.hpp"
#include "support/worker.hpp"
#include "tools/run/cuda/entry_points.hpp"
#include "tools/run/process.hpp"

namespace corun::run::cuda {
namespace {

constexpr unsigned max_analysis_threads = 8;

template <class Result>
bool is_ready(const std::future<Result>& future) {
  return future.valid() && future.wait_for(std::chrono::seconds{0}) == std::future_status::ready;
}

void run_in_background(std::function<void()> job) {
  // A large kernel takes tens of milliseconds, and a window is planned only once all of its kernels
  // are analysed.
  static Worker workers{std::clamp(usable_cores() / 2, 1U, max_analysis_threads)};
  const SignalMask mask;
  workers.post(std::move(job));
}

int attribute_of(CUfunction function, CUfunction_attribute which) {
  int value = 0;
  driver()->check(driver()->cuFuncGetAttribute(&value, which, function), "query a kernel");
  return value;
}

CompileAnswer ask_compiler(const CompileRequest& request, const std::string& folder,
                           std::atomic<bool>& is_compiling) {
  const FileDescriptor server = CompilerAddress{folder}.connect();
  send_all(server, request.encode());
  shutdown(server.get(), SHUT_WR);
  char first = 0;
  is_compiling = read(server.get(), &first, 1) == 1 && first == answer_is_compiling;
  return CompileAnswer::decode(receive_all(server));
}

}  // namespace

void prepare_analyses() {
  run_in_background([] {});
}

ProgramKernel::ProgramKernel(CUfunction handle) : function{handle} {
  const Driver& real = *driver();
  CUmodule module = nullptr;
  CUresult status = real.cuFuncGetModule(&module, function);
  if (is_no_function(status)) {
    real.check(real.cuKernelGetFunction(&function, reinterpret_cast<CUkernel>(handle)),
               "find a kernel");
    status = real.cuFuncGetModule(&module, function);
  }
  real.check(status, "find a kernel's module");
  image = images().find(handle);
  if (!image) image = images().find(module);

  const char* name = nullptr;
  real.check(real.cuFuncGetName(&name, function), "read a kernel's name");
  entry_ = name;
  name_hash = std::hash<std::string_view>{}(entry_);
  counts_ = &counts_of_kernel(entry_);

  parameters = backend::parameters_of(real, function);
  if (!parameters.empty()) argument_bytes = parameters.back().offset + parameters.back().size;

  if (attribute_of(function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH) != 0 ||
      attribute_of(function, CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET) != 0) {
    why_not_held = "it uses thread block clusters";
  } else if (entry_.find("nccl") != std::string::npos) {
    why_not_held = "it belongs to NCCL, so other devices are waiting for it";
  }
}

void ProgramKernel::analyse() {
  if (std::exchange(wants_analysis_, true)) return;
  const std::string_view missing =
      image ? image->why_unreadable() : "corun did not see its code being loaded";
  why_in_order_ = missing.empty() ? not_ready : missing;
  if (!missing.empty()) return;
  const int ptx_version = attribute_of(function, CU_FUNC_ATTRIBUTE_PTX_VERSION);
  const int binary_version = attribute_of(function, CU_FUNC_ATTRIBUTE_BINARY_VERSION);
  const bool driver_compiles = environment_variable("CUDA_FORCE_PTX_JIT") == "1";
  const auto task = std::make_shared<std::packaged_task<Analysis()>>(
      [image = image, entry = entry_, ptx_version, binary_version, driver_compiles] {
        Analysis result{{entry, image->find(entry, ptx_version, binary_version)}};
        fatbin::KernelCode& code = result.source.code;
        if (driver_compiles) code.cubin = {};
        result.source.inspection = batch::judge(code, entry);
        if (code.ptx) result.program = footprint::analyze(*code.ptx, entry);
        return result;
      });
  run_in_background([task] { (*task)(); });
  analysis_ = task->get_future();
}

void ProgramKernel::compile() {
  analyse();
  wants_batched_form_ = true;
}

bool ProgramKernel::has_answer() const { return is_ready(answer_); }

bool ProgramKernel::advance(const std::shared_ptr<backend::Context>& context) {
  try {
    if (is_ready(analysis_)) adopt(context, analysis_.get());
  } catch (const std::exception& error) {
    why_in_order_ = problem_ = text("its analysis failed: ", error.what());
  }
  if (analysed_ && wants_batched_form_ && !std::exchange(has_asked_, true)) send_request(*context);
  return is_busy();
}

void ProgramKernel::adopt(const std::shared_ptr<backend::Context>& context, Analysis analysis) {
  if (!analysis.source.code.ptx) {
    why_in_order_ = problem_ = analysis.source.code.missing;
    return;
  }
  const auto kernel = std::make_shared<backend::Kernel>(
      context, backend::Function{*context, function, nullptr}, std::move(analysis.source),
      std::move(analysis.program), parameters.size());
  const ptx::Inspection& inspection = kernel->source().inspection;
  const auto is_managed = [](const graph::Access& variable) {
    return Memory::at(variable.begin).is_managed;
  };
  if (kernel->argument_bytes() != argument_bytes) {
    why_in_order_ = "its PTX has other parameters than the code that runs";
  } else if (inspection.may_wait || kernel->cooperative() != backend::Cooperative::no ||
             inspection.grid_sync_is_uncertain) {
    why_in_order_ = "it may wait for other work, and so has to stay in its stream";
  } else if (kernel->implicit().unknown) {
    why_in_order_ = "it may run code or reach variables that corun cannot see";
  } else if (std::ranges::any_of(kernel->implicit().accesses, is_managed)) {
    why_in_order_ = "it uses a __managed__ variable, which the host may be watching";
  } else {
    analysed_ = kernel;
    may_wait_ = false;
  }
}

void ProgramKernel::send_request(const backend::Context& context) {
  plan::KernelConfig config;
  analysed_->describe({{1, 1, 1}}, false, config);
  if (config.batching == plan::KernelConfig::Batching::refused) return;
  const backend::Source& source = analysed_->source();
  CompileRequest request{.driver = driver_file(),
                         .entry = entry_,
                         .target = source.code.target,
                         .cubin_options = source.code.cubin_options,
                         .addresses = source.addresses,
                         .register_ceiling = plan::register_ceiling(
                             context.limits().sm, analysed_->function().registers)};
  // The PTX may be megabytes long, so it is the other thread that copies it.
  const auto task = std::make_shared<std::packaged_task<CompileAnswer()>>(
      [request = std::move(request), code = source.code, is_compiling = is_compiling_,
       folder = environment_variable(folder_variable)]() mutable {
        request.ptx = code.ptx->text();
        request.cubin = fatbin::as_text(code.cubin);
        return ask_compiler(request, folder, *is_compiling);
      });
  std::future<CompileAnswer> answer = task->get_future();
  // Starting a thread takes as long as dozens of launches, so that is left to another thread too.
  run_in_background([task] {
    try {
      start_thread([task] { (*task)(); });
    } catch (const std::system_error&) {
      (*task)();
    }
  });
  answer_ = std::move(answer);
}

void ProgramKernel::load_batched_form(backend::Context& context) {
  if (!has_answer()) return;
  backend::Batched batched;
  try {
    const CompileAnswer answer = answer_.get();
    const auto cubin_for = [&](unsigned max_registers) {
      const auto cubin =
          std::as_bytes(std::span{max_registers == 0 ? answer.cubin : answer.capped_cubin});
      if (cubin.empty()) throw batch::Refusal{answer.refusal};
      return batch::Cubin{cubin.begin(), cubin.end()};
    };
    batched.function = backend::load_batched(context, entry_, analysed_->function(), cubin_for);
    has_batched_form_ = true;
    batched.why_not_coarsened = answer.why_not_coarsened;
  } catch (const batch::Refusal& refusal) {
    batched.refusal = refusal.what();
  } catch (const std::exception& error) {
    batched.refusal = text("its batched form did not compile: ", error.what());
  }
  analysed_->set_batched(std::move(batched));
}

void ProgramKernel::note_batched(std::uint64_t launches) {
  counts_->launches.add(launches);
  counts_->batched_launches.add(launches);
}

void ProgramKernel::note_unbatched(std::uint64_t launches, std::string_view reason) {
  if (launches == 0) return;
  counts_->launches.add(launches);
  const bool is_first = reasons_.empty();
  auto tally = std::ranges::find(reasons_, reason.data(),
                                 [](const auto& known) { return known.first.data(); });
  if (tally == reasons_.end()) tally = reasons_.insert(tally, {reason, 0});
  tally->second += launches;
  if (is_first || tally->second > reasons_.front().second) {
    std::iter_swap(tally, reasons_.begin());
    counts_->why_not.set(reasons_.front().first);
  }
}

}  // namespace corun::run::cuda
