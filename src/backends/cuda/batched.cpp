#include "backends/cuda/batched.hpp"

#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "batch/fatbin/census.hpp"
#include "batch/fatbin/frames.hpp"
#include "batch/ptx/rewrite.hpp"

namespace corun::cuda {
namespace {

// A few spilled registers cost less than a lost block on every multiprocessor.
constexpr std::size_t tolerable_spill_bytes = 16;

/// PTX to machine code, by the driver, which keeps the result in its own cache on disk.
std::vector<std::byte> assemble(Context& context, std::string ptx) {
  const Driver& driver = context.driver();
  std::array<char, 2048> log{};
  std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values{log.data(), plain_pointer(log.size() - 1)};
  CUlinkState link = nullptr;
  driver.check(driver.cuLinkCreate(options.size(), options.data(), values.data(), &link),
               "start the driver's compiler");
  const Shared<CUlinkState> owner = context.own(link, driver.cuLinkDestroy);

  void* cubin = nullptr;
  std::size_t size = 0;
  CUresult status = driver.cuLinkAddData(link, CU_JIT_INPUT_PTX, ptx.data(), ptx.size() + 1,
                                         "corun", 0, nullptr, nullptr);
  if (status == CUDA_SUCCESS) status = driver.cuLinkComplete(link, &cubin, &size);
  driver.check(status, text("assemble PTX (", log.data(), ")"));
  const auto* first = static_cast<const std::byte*>(cubin);
  return {first, first + size};
}

struct Build {
  std::vector<std::byte> cubin;
  Function function;
};

Build build(Context& context, const Source& source, const ptx::RewriteOptions& options) {
  auto cubin = assemble(context, ptx::rewrite(*source.lookup.ptx, source.entry, options));
  Function function = find_function(context, context.load_module(cubin.data()),
                                    ptx::batched_name(source.entry).c_str());
  return {std::move(cubin), std::move(function)};
}

/// Checks the choices that PTX leaves to the assembler. Batching can sway them, and the driver's
/// assembler may choose otherwise than the one that built the program.
class Original {
 public:
  Original(Context& context, const Source& source) : source_{source} {
    if (!source.inspection.fusable && !source.inspection.open_stack) return;
    cubin_ = source.lookup.cubin.empty() ? assemble(context, source.lookup.ptx->text())
                                         : source.lookup.cubin;
  }

  /// Why the build cannot stand in for the original; empty if it can.
  [[nodiscard]] std::string_view objection_to(const Build& batched) const {
    const std::string name = ptx::batched_name(source_.entry);
    if (source_.inspection.fusable) {
      const auto counts = fatbin::census(cubin_, source_.entry);
      if (!counts || counts != fatbin::census(batched.cubin, name)) {
        return "its multiplies and adds could be fused differently in a batch, and so round "
               "differently; write them with fmaf or __fmul_rn";
      }
    }
    if (source_.inspection.open_stack &&
        !fatbin::takes_no_more_stack(fatbin::stack_frames(batched.cubin, name),
                                     fatbin::stack_frames(cubin_, source_.entry))) {
      return "it recurses or uses alloca, and its calls could take more stack in a batch";
    }
    return {};
  }

 private:
  const Source& source_;
  std::vector<std::byte> cubin_;
};

}  // namespace

Batched compile_batched(Context& context, const Source& source, const Function& original) {
  const Context::Current current{context};
  ptx::RewriteOptions options{source.inspection.no_runs.empty(), source.addresses};
  const Original reference{context, source};
  Build best = build(context, source, options);
  std::string_view objection = reference.objection_to(best);

  // Arguments now take registers, which can cost occupancy.
  options.max_registers = model::register_ceiling(context.limits().room, original.registers);
  if (best.function.registers > options.max_registers) {
    Build capped = build(context, source, options);
    if (capped.function.local_bytes <= best.function.local_bytes + tolerable_spill_bytes &&
        reference.objection_to(capped).empty()) {
      best = std::move(capped);
      objection = {};
    }
  }

  if (!objection.empty()) return {std::string{objection}};
  return {.function = std::move(best.function), .runs = options.runs};
}

}  // namespace corun::cuda
