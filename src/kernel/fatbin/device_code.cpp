#include "kernel/fatbin/device_code.hpp"

#include <algorithm>
#include <list>
#include <mutex>
#include <optional>
#include <sstream>
#include <unordered_map>
#include <utility>
#include <vector>

#include "kernel/fatbin/container.hpp"
#include "kernel/fatbin/elf.hpp"
#include "kernel/fatbin/machine_code.hpp"
#include "kernel/fatbin/mapped_file.hpp"
#include "kernel/ptx/inspect.hpp"
#include "kernel/ptx/words.hpp"
#include "support/text.hpp"

namespace corun::fatbin {
namespace {

using ptx::one_of;
using ptx::starts_with_any;

/// Writes each option as `-name` or `-name=value`.
std::vector<std::string> split(std::string_view options) {
  std::vector<std::string> result;
  std::istringstream words{std::string(options.substr(0, options.find('\0')))};
  for (std::string word; words >> word;) {
    if (word[0] == '-' || result.empty()) {
      result.push_back(word.substr(word.starts_with("--") ? 1 : 0));
    } else {
      result.back() += '=' + word;
    }
  }
  return result;
}

bool is_harmless(std::string_view option, bool fusable, bool has_cubin) {
  if (one_of(option, {"-O3", "-O=3", "-opt-level=3", "-fmad=true", "-m64"})) return true;
  const std::string_view name = option.substr(0, option.find('='));
  // Machine code shows what was fused, but what the driver makes of this option is not known.
  if (name == "-fmad") return has_cubin || !fusable;
  // Optimization changes a result only by what it fuses or folds.
  if (one_of(name, {"-opt-level", "-O", "-O0", "-O1", "-O2"})) return !fusable;
  return one_of(name, {"-v", "-verbose", "-lineinfo", "-generate-line-info", "-c", "-compile-only",
                       "-maxrregcount", "-split-compile", "-w", "-disable-warnings", "-Werror"}) ||
         starts_with_any(name, {"-warn", "-suppress-"});
}

using Kind = Image::Kind;

/// PTX from which the running code may have been made.
struct PtxCandidate {
  std::shared_ptr<const ptx::Module> module;
  Fatbin* fatbin;
  const Image* ptx;
  const Image* cubin;  ///< Made of it; null if that is left to the driver.
};

constexpr std::string_view add_gencode = "; add -gencode arch=compute_";

std::string advice(int architecture, std::string_view variant = "") {
  return text(add_gencode, architecture, variant, ",code=compute_", architecture, variant,
              " to nvcc's options");
}

/// Adds the fatbin's candidates to `candidates`, or says why it has none.
std::string add_candidates(Fatbin& fatbin, int ptx_version, int binary_version,
                           std::vector<PtxCandidate>& candidates) {
  auto usable = fatbin.images(Kind::ptx, ptx_version);
  std::erase_if(usable, [&](const Image* image) { return !image->runs_on(binary_version); });
  if (usable.empty()) {
    const auto others = fatbin.images(Kind::ptx);
    if (others.empty()) return "the program holds no PTX for it" + advice(ptx_version);
    return text("its PTX is for compute_", others.back()->architecture, others.back()->variant,
                ", but the code that runs was compiled for compute_", ptx_version,
                advice(ptx_version));
  }
  // The driver takes machine code if it can.
  const Image* const best = fatbin.best_for(Kind::cubin, binary_version);
  const auto cubins = best == nullptr ? std::vector<const Image*>{}
                                      : fatbin.images(Kind::cubin, best->architecture);
  // compute_90 and compute_90a report the same versions, yet the source can tell them apart.
  for (const Image* cubin : cubins) {
    if (std::ranges::count(usable, cubin->variant, &Image::variant) == 0) {
      const int source = cubin->variant == "a" ? cubin->architecture : ptx_version;
      return text("the program holds no PTX for sm_", cubin->architecture, cubin->variant,
                  advice(source, cubin->variant));
    }
  }
  for (const Image* image : usable) {
    if (cubins.empty()) candidates.push_back({fatbin.module(*image), &fatbin, image, nullptr});
    for (const Image* cubin : cubins) {
      if (cubin->variant != image->variant) continue;
      candidates.push_back({fatbin.module(*image), &fatbin, image, cubin});
    }
  }
  return {};
}

/// Says how the kernel differs between two candidates, if it does.
std::string compare(const PtxCandidate& a, const PtxCandidate& b, std::string_view kernel) {
  if (a.module == b.module) return {};
  if (a.fatbin == b.fatbin) {
    if (ptx::compiled_alike(*a.module, *b.module, kernel)) return {};
    return text("it is built for both ", a.module->target(), " and ", b.module->target(),
                ", and corun cannot tell which runs or that they are the same; build it for one");
  }
  if (ptx::interchangeable(*a.module, *b.module, kernel)) return {};
  return "the program holds several kernels of that name, with different code or with variables of "
         "their own; rename one, or compile it in one file only";
}

/// Says why `candidates` cannot be trusted to be what runs, if they cannot.
std::string find_candidates(const std::vector<Fatbin*>& fatbins, std::string_view kernel,
                            int ptx_version, int binary_version,
                            std::vector<PtxCandidate>& candidates) {
  if (fatbins.empty()) return "its device code was not found in the program's file";
  // Before all else, since what that linker makes looks like a plain build without PTX.
  if (std::ranges::any_of(fatbins,
                          [](Fatbin* one) { return !one->images(Kind::link_time_code).empty(); })) {
    return "it was optimized at link time, which leaves no PTX of what runs; build without -dlto";
  }
  const bool linked = std::ranges::any_of(fatbins, &Fatbin::relocatable);
  for (Fatbin* fatbin : fatbins) {
    if (linked && fatbin->made_by_linker()) continue;
    std::string missing = add_candidates(*fatbin, ptx_version, binary_version, candidates);
    if (!missing.empty()) return missing;
  }
  // The first is the one to batch, so it must suit every GPU that any of them runs on.
  std::ranges::stable_sort(candidates, {}, [](const PtxCandidate& source) {
    return std::pair{source.ptx->variant == "a", source.ptx->variant == "f"};
  });
  for (const PtxCandidate& source : candidates) {
    if (!source.module->error().empty()) return "its PTX cannot be read: " + source.module->error();
    std::string difference = compare(candidates[0], source, kernel);
    if (!difference.empty()) return difference;
  }
  return {};
}

std::optional<bool> shows_grid_sync(const std::vector<Fatbin*>& fatbins, std::string_view kernel,
                                    int architecture) {
  const bool linked = std::ranges::any_of(fatbins, &Fatbin::made_by_linker);
  bool known = !fatbins.empty();
  for (const Fatbin* fatbin : fatbins) {
    if (linked && fatbin->relocatable())
      continue;  // It does not run, and may hold no machine code.
    const Image* const cubin = fatbin->best_for(Kind::cubin, architecture);
    const auto shown = cubin == nullptr ? std::nullopt : synchronizes_grid(cubin->unpack(), kernel);
    if (shown == true) return true;
    known = known && shown.has_value();
  }
  return known ? std::optional{false} : std::nullopt;
}

/// Whether two fatbins hold the same PTX for a kernel, whichever architecture runs.
bool hold_same_ptx(Fatbin& a, Fatbin& b, std::string_view kernel) {
  const auto ours = a.images(Kind::ptx);
  return !ours.empty() &&
         std::ranges::equal(ours, b.images(Kind::ptx), [&](const Image* x, const Image* y) {
           return x->options == y->options &&
                  ptx::interchangeable(*a.module(*x), *b.module(*y), kernel);
         });
}

}  // namespace

std::string first_risky_option(std::string_view options, bool fusable, bool has_cubin) {
  const auto all = split(options);
  const auto risky = std::ranges::find_if(
      all, [&](const auto& option) { return !is_harmless(option, fusable, has_cubin); });
  return risky == all.end() ? "" : *risky;
}

std::vector<std::string> codegen_options(std::string_view options) {
  std::vector<std::string> result;
  for (const std::string& option : split(options)) {
    if (one_of(option, {"-c", "-compile-only"})) result.emplace_back("-c");
    if (starts_with_any(option, {"-maxrregcount=", "-fmad="})) result.push_back(option);
  }
  return result;
}

std::string build_target(std::string_view ptx_target, int architecture) {
  const bool is_specific = ptx_target.ends_with('a') || ptx_target.ends_with('f');
  return text("sm_", architecture, is_specific ? ptx_target.substr(ptx_target.size() - 1) : "");
}

struct DeviceCode::Contents {
  explicit Contents(const std::string& path) : mapping(path), file(mapping->bytes()) {}
  explicit Contents(Bytes bytes) : file(bytes) {}

  void make_index() {
    if (std::exchange(indexed, true)) return;
    const Elf elf(file);
    const bool is_bare = !as_text(file).starts_with("\177ELF");
    const Bytes section = is_bare ? file : elf.section(".nv_fatbin");
    const std::vector<std::uint64_t> linked = linked_containers(elf);
    for (Container& container : read_containers(section)) {
      const std::uint64_t offset = container.bytes.data() - section.data();
      const bool is_linked = std::ranges::count(linked, offset) > 0;
      add(std::move(container), is_linked ? Fatbin::Origin::linker : Fatbin::Origin::compiler);
    }
    for (Container& container : read_containers(elf.section("__nv_relfatbin"))) {
      add(std::move(container), Fatbin::Origin::relocatable);
    }
  }

  void add(Container container, Fatbin::Origin origin) {
    Fatbin& fatbin = fatbins.emplace_back(std::move(container), origin);
    for (const std::string& name : fatbin.kernel_names()) {
      auto& holders = index[name];
      if (holders.empty()) names.push_back(name);
      if (holders.empty() || holders.back() != &fatbin) holders.push_back(&fatbin);
    }
  }

  std::vector<Fatbin*> fatbins_with(std::string_view kernel) {
    make_index();
    const auto found = index.find(std::string(kernel));
    return found == index.end() ? std::vector<Fatbin*>{} : found->second;
  }

  std::mutex mutex;  ///< The index and each fatbin unpack and parse what they hold on demand.
  std::optional<MappedFile> mapping;
  Bytes file;
  bool indexed = false;
  std::list<Fatbin> fatbins;
  std::vector<std::string> names;
  std::unordered_map<std::string, std::vector<Fatbin*>> index;
};

DeviceCode::DeviceCode(std::unique_ptr<Contents> contents) : contents_(std::move(contents)) {}
DeviceCode::DeviceCode(DeviceCode&&) noexcept = default;
DeviceCode& DeviceCode::operator=(DeviceCode&&) noexcept = default;
DeviceCode::~DeviceCode() = default;

DeviceCode DeviceCode::from_file(const std::string& path) {
  return DeviceCode(std::make_unique<Contents>(path));
}

DeviceCode DeviceCode::from_bytes(Bytes file) {
  return DeviceCode(std::make_unique<Contents>(file));
}

bool DeviceCode::has(std::string_view kernel) { return !contents_->fatbins_with(kernel).empty(); }

const std::vector<std::string>& DeviceCode::kernels() {
  contents_->make_index();
  return contents_->names;
}

int DeviceCode::latest_architecture() {
  contents_->make_index();
  int latest = 0;
  for (const Fatbin& fatbin : contents_->fatbins) {
    for (const Kind kind : {Kind::cubin, Kind::ptx, Kind::link_time_code}) {
      for (const Image* image : fatbin.images(kind)) latest = std::max(latest, image->architecture);
    }
  }
  return latest;
}

KernelCode DeviceCode::find_for(std::string_view kernel, int gpu) {
  const std::vector<Fatbin*> fatbins = contents_->fatbins_with(kernel);
  for (const Fatbin* fatbin : fatbins) {
    if (const Image* cubin = fatbin->best_for(Kind::cubin, gpu)) {
      const int source = Elf(cubin->unpack()).ptx_architecture();
      return find(kernel, source != 0 ? source : cubin->architecture, cubin->architecture);
    }
  }
  for (const Fatbin* fatbin : fatbins) {
    if (const Image* ptx = fatbin->best_for(Kind::ptx, gpu))
      return find(kernel, ptx->architecture, gpu);
  }
  if (fatbins.empty()) return find(kernel, gpu, gpu);
  return {.missing = text("it is not built for sm_", gpu, ", and cannot run there; add -arch=sm_",
                          gpu, " to nvcc's options")};
}

KernelCode DeviceCode::find(std::string_view kernel, int ptx_version, int binary_version) {
  std::unique_lock lock{contents_->mutex};
  const std::vector<Fatbin*> fatbins = contents_->fatbins_with(kernel);
  std::vector<PtxCandidate> candidates;
  KernelCode result{.missing =
                        find_candidates(fatbins, kernel, ptx_version, binary_version, candidates)};
  if (!result.missing.empty()) {
    result.lacks_ptx = ptx::contains(result.missing, add_gencode);
    result.grid_sync = shows_grid_sync(fatbins, kernel, binary_version);
    const auto shows_variables = [&](Fatbin* fatbin) {
      return fatbin->may_have_variables(binary_version);
    };
    result.may_have_variables = fatbins.empty() || std::ranges::any_of(fatbins, shows_variables);
    return result;
  }

  result.ptx = candidates[0].module;
  lock.unlock();
  const ptx::Inspection& inspection = result.inspection.emplace(ptx::inspect(*result.ptx, kernel));
  lock.lock();
  for (const PtxCandidate& source : candidates) {
    const std::string option =
        first_risky_option(source.ptx->options, inspection.fusable, source.cubin != nullptr);
    if (option.empty()) continue;
    result.refusal = option == "-g" ? "it is a debug build (-G)"
                                    : text("it was assembled with the ptxas option ", option,
                                           ", and might give other results without it");
  }
  const Image* const cubin = candidates[0].cubin;
  // Without a linker, a pointer can lead only to a function of the same module.
  if (inspection.may_hide_grid_sync &&
      (std::ranges::any_of(fatbins, &Fatbin::relocatable) || inspection.grid_sync_is_uncertain)) {
    result.grid_sync = shows_grid_sync(fatbins, kernel, binary_version);
  }
  if (inspection.grid_sync && inspection.grid_sync_is_uncertain) result.grid_sync.reset();
  result.target =
      build_target(result.ptx->target(), cubin != nullptr ? cubin->architecture : binary_version);
  if (!inspection.fusable && !inspection.dynamic_stack) return result;

  if (cubin != nullptr) result.cubin = candidates[0].fatbin->machine_code(*cubin);
  result.cubin_options = codegen_options(candidates[0].ptx->options);
  const auto differs = [&](const PtxCandidate& other) {
    if (other.cubin == nullptr) return cubin != nullptr;
    return !same_code(other.fatbin->machine_code(*other.cubin), result.cubin, kernel);
  };
  if (result.refusal.empty() && std::ranges::any_of(candidates, differs)) {
    result.refusal =
        "the program holds copies of it with different machine code, and corun cannot tell which "
        "runs; compile it in one file only, and once for each architecture";
  }
  return result;
}

std::span<const std::byte> DeviceCode::container_of(std::string_view kernel) {
  std::vector<Fatbin*> fatbins = contents_->fatbins_with(kernel);
  std::erase_if(fatbins, [](const Fatbin* fatbin) { return fatbin->relocatable(); });
  if (fatbins.empty()) return {};
  const bool unambiguous = std::all_of(fatbins.begin() + 1, fatbins.end(), [&](Fatbin* fatbin) {
    return hold_same_ptx(*fatbins[0], *fatbin, kernel);
  });
  return unambiguous ? fatbins[0]->bytes() : Bytes{};
}

std::string DeviceCode::kernel_at(std::uint64_t address) {
  for (const Elf::Symbol& symbol : Elf(contents_->file).symbols()) {
    if (symbol.address == address && !contents_->fatbins_with(symbol.name).empty()) {
      return std::string(symbol.name);
    }
  }
  return {};
}

}  // namespace corun::fatbin
