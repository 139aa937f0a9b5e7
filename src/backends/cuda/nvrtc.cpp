#include "backends/cuda/nvrtc.hpp"

#include <nvrtc.h>

#include <algorithm>
#include <filesystem>
#include <iomanip>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "kernel/assembly/assembler.hpp"
#include "support/nvidia_wheels.hpp"

namespace corun::cuda {
namespace {

/// The functions of NVRTC, which is loaded when one of these is made.
struct Nvrtc {
  std::string file = text("libnvrtc.so.", CUDA_VERSION / 1000);
  SharedLibrary library{"NVRTC",
                        {file, CORUN_CUDA_LIBRARY_DIR "/" + file, "/usr/local/cuda/lib64/" + file},
                        Error::Code::compile};

  CORUN_IMPORT(nvrtcAddNameExpression);
  CORUN_IMPORT(nvrtcCompileProgram);
  CORUN_IMPORT(nvrtcCreateProgram);
  CORUN_IMPORT(nvrtcDestroyProgram);
  CORUN_IMPORT(nvrtcGetCUBIN);
  CORUN_IMPORT(nvrtcGetCUBINSize);
  CORUN_IMPORT(nvrtcGetErrorString);
  CORUN_IMPORT(nvrtcGetLoweredName);
  CORUN_IMPORT(nvrtcGetNumSupportedArchs);
  CORUN_IMPORT(nvrtcGetPTX);
  CORUN_IMPORT(nvrtcGetPTXSize);
  CORUN_IMPORT(nvrtcGetProgramLog);
  CORUN_IMPORT(nvrtcGetProgramLogSize);
  CORUN_IMPORT(nvrtcGetSupportedArchs);
};

/// One compilation by NVRTC.
class Program {
 public:
  Program(std::string_view source, std::string_view name) : name_{name} {
    check(api_.nvrtcCreateProgram(&program_, std::string{source}.c_str(), "source.cu", 0, nullptr,
                                  nullptr));
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() { api_.nvrtcDestroyProgram(&program_); }

  /// The best that this NVRTC can make for a GPU, which may be newer than it is.
  [[nodiscard]] std::string target_for(int architecture) const {
    int count = 0;
    check(api_.nvrtcGetNumSupportedArchs(&count));
    std::vector<int> supported(count);
    check(api_.nvrtcGetSupportedArchs(supported.data()));
    return nvrtc_target(supported, architecture);
  }

  /// Returns the kernel's mangled name.
  std::string compile(const std::vector<std::string>& options) {
    std::vector<const char*> pointers(options.size());
    std::ranges::transform(options, pointers.begin(), &std::string::c_str);
    check(api_.nvrtcAddNameExpression(program_, name_.c_str()));
    const nvrtcResult status =
        api_.nvrtcCompileProgram(program_, static_cast<int>(pointers.size()), pointers.data());
    if (status != NVRTC_SUCCESS) {
      std::string log;
      despite_failure([&] { log = fetch(api_.nvrtcGetProgramLogSize, api_.nvrtcGetProgramLog); });
      fail(Error::Code::compile, "cannot compile ", name_, " (", api_.nvrtcGetErrorString(status),
           "):\n", log.c_str());
    }
    const char* entry = nullptr;
    check(api_.nvrtcGetLoweredName(program_, name_.c_str(), &entry));
    return entry;
  }

  [[nodiscard]] std::string cubin() const {
    return fetch(api_.nvrtcGetCUBINSize, api_.nvrtcGetCUBIN);
  }

  [[nodiscard]] std::string ptx() const {
    std::string terminated = fetch(api_.nvrtcGetPTXSize, api_.nvrtcGetPTX);
    if (terminated.ends_with('\0')) terminated.pop_back();
    return terminated;
  }

 private:
  void check(nvrtcResult status) const {
    if (status == NVRTC_SUCCESS) return;
    fail(Error::Code::compile, "cannot compile ", name_, ": ", api_.nvrtcGetErrorString(status));
  }

  std::string fetch(nvrtcResult (*size_of)(nvrtcProgram, std::size_t*),
                    nvrtcResult (*get)(nvrtcProgram, char*)) const {
    std::size_t size = 0;
    check(size_of(program_, &size));
    std::string bytes(size, '\0');
    if (size > 0) check(get(program_, bytes.data()));
    return bytes;
  }

  Nvrtc api_;
  std::string name_;
  nvrtcProgram program_ = nullptr;
};

bool any_starts_with(const std::vector<std::string>& words,
                     std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(words, [&](const std::string& word) {
    return std::ranges::any_of(prefixes, [&](auto prefix) { return word.starts_with(prefix); });
  });
}

std::vector<std::string> complete_options(std::string_view given, const std::string& target) {
  std::vector<std::string> options;
  std::istringstream words{std::string{given}};
  for (std::string word; words >> std::quoted(word);) options.push_back(word);
  if (!any_starts_with(options, {"-arch", "--gpu-architecture"})) {
    options.push_back("-arch=" + target);
  }
  // So that cuda_fp16.h and libcu++ are found where NVIDIA's wheels or a toolkit are installed.
  for (const std::string headers : nvidia_wheel_folders("include")) {
    const bool is_of_this_version = headers.ends_with(text("/cu", CUDA_VERSION / 1000, "/include"));
    if (is_of_this_version)
      options.insert(options.end(), {"-I" + headers, "-I" + headers + "/cccl"});
  }
  for (const std::string headers : {CORUN_CUDA_INCLUDE_DIR, "/usr/local/cuda/include"}) {
    std::error_code ignored;
    if (!std::filesystem::is_directory(headers, ignored)) continue;
    options.insert(options.end(), {"-I" + headers, "-I" + headers + "/cccl"});
    break;
  }
  return options;
}

/// To be batched, a fusable kernel must be assembled again to the same machine code. NVRTC cannot
/// do that, and may be of another version than any ptxas here, so the driver's compiler makes both.
void assemble_repeatably(fatbin::KernelCode& code, const std::vector<std::string>& words) {
  const std::optional<batch::Assembler> jit = batch::Assemblers::installed().jit;
  if (!jit || any_starts_with(words, {"-maxrregcount", "--maxrregcount", "-G", "--device-debug",
                                      "-fmad", "--fmad", "-Ofc", "--Ofast-compile"})) {
    return;
  }
  try {
    code.cubin = fatbin::SharedBytes{jit->assemble(code.ptx->text(), {"-arch=" + code.target})};
  } catch (const batch::AssemblyError&) {  // NOLINT(bugprone-empty-catch): NVRTC's code stands
  }
}

}  // namespace

std::string nvrtc_target(std::span<const int> supported, int architecture) {
  int best = 0;
  for (const int known : supported) {
    if (known <= architecture) best = std::max(best, known);
  }
  // With none, NVRTC's own error says that the GPU is too old for it.
  return best == architecture || best == 0 ? text("sm_", architecture) : text("compute_", best);
}

std::shared_ptr<Kernel> compile(const std::shared_ptr<Context>& context, std::string_view source,
                                std::string_view name, std::string_view options) {
  Program program{source, name};
  const int architecture = context->limits().architecture;
  const auto words = complete_options(options, program.target_for(architecture));
  std::string entry = program.compile(words);

  fatbin::KernelCode code{.ptx = std::make_shared<ptx::Module>(program.ptx())};
  const std::string cubin = program.cubin();
  code.cubin = fatbin::SharedBytes{std::as_bytes(std::span{cubin})};
  // There is no machine code for a virtual architecture, and the driver then compiles the PTX.
  code.target = cubin.empty() ? fatbin::build_target(code.ptx->target(), architecture)
                              : std::string{code.ptx->target()};
  const ptx::Inspection& inspection = code.inspection.emplace(ptx::inspect(*code.ptx, entry));
  if (inspection.grid_sync_is_uncertain) code.grid_sync.reset();
  if (any_starts_with(words, {"-Xptxas", "--ptxas-options"})) {
    code.refusal = "it was compiled with options for ptxas, which may change its results";
  } else if (!cubin.empty() && inspection.fusable) {
    assemble_repeatably(code, words);
  }

  const Context::Current current{*context};
  const auto module = context->load_module(
      cubin.empty() ? static_cast<const void*>(code.ptx->text().c_str()) : code.cubin.begin());
  Function function = find_function(*context, module, entry.c_str());
  return std::make_shared<Kernel>(context, std::move(function), std::move(entry), std::move(code),
                                  0);
}

}  // namespace corun::cuda
