#include "kernel/verdict.hpp"

namespace corun::batch {
namespace {

using opencl_c::Function;
using opencl_c::SourceIndex;

bool is_handle_type(std::string_view word) {
  return word == "sampler_t" || word == "pipe" ||
         (word.starts_with("image") && word.ends_with("_t") && word[6] == 'd');
}

bool takes_handle(const SourceIndex& source, std::string_view kernel) {
  for (const Function& function : source.functions()) {
    if (source.name_of(function) != kernel) continue;
    for (std::size_t i = function.name + 1; i < function.close_parameters; ++i) {
      if (is_handle_type(source.tokens()[i].text)) return true;
    }
  }
  return false;
}

}  // namespace

ptx::Inspection judge(const fatbin::KernelCode& code, std::string_view entry) {
  if (!code.ptx) return {.refusal = code.missing};
  ptx::Inspection inspection = code.inspection ? *code.inspection : ptx::inspect(*code.ptx, entry);
  if (inspection.refusal.empty()) inspection.refusal = code.refusal;
  if (code.ptx->debug() && !code.grid_sync.has_value()) inspection.grid_sync = false;
  return inspection;
}

opencl_c::Inspection judge(const SourceIndex* source, std::string_view kernel,
                           std::span<const std::string> kernels, bool driver_sees_variables) {
  if (source == nullptr) {
    return {"its program was loaded as a binary, so there is no source to rewrite"};
  }
  if (driver_sees_variables || source->has_variables()) return {opencl_c::has_variables_refusal};
  return opencl_c::inspect(*source, kernel, kernels);
}

std::vector<std::string> kernels_of(const SourceIndex& source) {
  std::vector<std::string> kernels;
  const auto tokens = source.tokens();
  for (const Function& function : source.functions()) {
    for (std::size_t i = function.name; i-- > 0 && tokens[i] != ";" && tokens[i] != "}";) {
      if (tokens[i] == "kernel" || tokens[i] == "__kernel") {
        kernels.emplace_back(source.name_of(function));
        break;
      }
    }
  }
  return kernels;
}

std::string refusal_without_driver(const SourceIndex* source, const std::string& options,
                                   std::string_view kernel) {
  const auto kernels = source == nullptr ? std::vector<std::string>{} : kernels_of(*source);
  std::string refusal = judge(source, kernel, kernels, false).refusal;
  if (refusal.empty()) refusal = opencl_c::relaxed_math_in(options);
  if (refusal.empty() && source != nullptr && takes_handle(*source, kernel)) {
    return takes_handle_refusal;
  }
  return refusal;
}

}  // namespace corun::batch
