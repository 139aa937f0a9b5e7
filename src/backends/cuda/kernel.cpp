#include "backends/cuda/kernel.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "backends/cuda/memory.hpp"
#include "hal/geometry.hpp"
#include "kernel/assembly/compiler.hpp"
#include "kernel/ptx/rewrite.hpp"
#include "kernel/verdict.hpp"
#include "support/warn.hpp"

namespace corun::cuda {
namespace {

// A few spilled registers cost less than a lost block on every multiprocessor.
constexpr std::size_t tolerable_spill_bytes = 16;

constexpr const char* other_layout =
    "its PTX lays out the parameters otherwise than the code that runs";

/// Assembles PTX for this device with the driver's linker. The linker keeps its results in a cache
/// on disk, but takes no options, and so does not make the code that loading the PTX would.
batch::Cubin link(Context& context, std::string ptx) {
  const Driver& driver = context.driver();
  std::array<char, 2048> log{};
  std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values{log.data(), plain_pointer(log.size() - 1)};
  const Context::Current current{context};
  CUlinkState link = nullptr;
  driver.check(driver.cuLinkCreate(options.size(), options.data(), values.data(), &link),
               "start the driver's compiler");
  const Shared<CUlinkState> owner = context.own(link, driver.cuLinkDestroy);

  void* cubin = nullptr;
  std::size_t size = 0;
  CUresult status = driver.cuLinkAddData(link, CU_JIT_INPUT_PTX, ptx.data(), ptx.size() + 1,
                                         "corun", 0, nullptr, nullptr);
  if (status == CUDA_SUCCESS) status = driver.cuLinkComplete(link, &cubin, &size);
  if (status != CUDA_SUCCESS && log[0] != '\0') throw batch::AssemblyError(log.data());
  driver.check(status, "assemble PTX");
  const auto* first = static_cast<const std::byte*>(cubin);
  return {first, first + size};
}

using detail::Argument;
using Counts = detail::Geometry::Counts;

/// Returns the largest block of up to 256 threads that divides `items` exactly.
Dim any_block(const Dim& items, const detail::BlockLimits& limits) {
  std::size_t room = std::min<std::size_t>(256, limits.threads);
  const auto side = [&](std::size_t size, std::size_t most) {
    std::size_t divisor = std::min(room, most);
    while (size % divisor != 0) --divisor;
    room /= divisor;
    return divisor;
  };
  return {side(items.x, limits.sides[0]), side(items.y, limits.sides[1]),
          side(items.z, limits.sides[2])};
}

detail::Geometry in_blocks(detail::Geometry geometry, const detail::BlockLimits& limits) {
  if (geometry.counts == Counts::items_in_any_block) {
    geometry.block = any_block(geometry.extent, limits);
  }
  detail::checked_block(geometry.block, limits);
  geometry.extent = detail::whole_blocks(geometry.extent, geometry.block);
  geometry.counts = Counts::blocks;
  return geometry;
}

std::uint32_t narrow(std::size_t checked) { return static_cast<std::uint32_t>(checked); }

Source judged(std::string entry, fatbin::KernelCode code) {
  ptx::Inspection inspection = batch::judge(code, entry);
  return {std::move(entry), std::move(code), std::move(inspection)};
}

}  // namespace

Function load_batched(Context& context, std::string_view entry, const Function& original,
                      const std::function<batch::Cubin(unsigned)>& compile) {
  const auto build = [&](unsigned max_registers) {
    const batch::Cubin cubin = compile(max_registers);
    const Context::Current current{context};
    return find_function(context, context.load_module(cubin.data()),
                         ptx::batched_name(entry).c_str());
  };
  Function best = build(0);

  // Arguments now take registers, which can cost occupancy.
  const unsigned ceiling = plan::register_ceiling(context.limits().sm, original.registers);
  if (best.registers > ceiling) {
    try {
      Function capped = build(ceiling);
      if (capped.local_bytes <= best.local_bytes + tolerable_spill_bytes) best = std::move(capped);
    } catch (const batch::Refusal&) {  // NOLINT(bugprone-empty-catch): the first build stands
    }
  }
  return best;
}

Batched compile_batched(Context& context, const Source& source, const Function& original) try {
  const batch::Assembler linker{
      [&](const std::string& ptx, const auto& /*options*/) { return link(context, ptx); }};
  const batch::BatchCompiler compiler{source.code, source.entry, batch::Assemblers::installed(),
                                      linker};
  const auto compile = [&](unsigned max_registers) {
    return compiler.compile(source.addresses, max_registers);
  };
  return {.function = load_batched(context, source.entry, original, compile),
          .why_not_coarsened = compiler.why_not_coarsened()};
} catch (const batch::Refusal& refusal) {
  return {refusal.what()};
}

Kernel::Kernel(std::shared_ptr<Context> context, Function function, std::string entry,
               fatbin::KernelCode code, std::size_t parameter_count)
    : Kernel{std::move(context), std::move(function), judged(std::move(entry), std::move(code)),
             parameter_count} {}

Kernel::Kernel(std::shared_ptr<Context> context, Function function, Source source,
               footprint::Program program, std::size_t parameter_count)
    : Kernel{std::move(context), std::move(function), std::move(source), parameter_count} {
  compiles_itself_ = false;
  footprint_.provide(bind(std::move(program)));
}

Kernel::Kernel(std::shared_ptr<Context> context, Function function, Source source,
               std::size_t parameter_count)
    : KernelState{context->domain(), readable_name(source.entry)},
      context_{std::move(context)},
      function_{std::move(function)},
      source_{std::move(source)},
      layout_{context_->limits().grid_sides},
      batched_{context_->compiler_semaphore(),
               [this] { return cuda::compile_batched(*context_, source_, function_); }},
      footprint_{context_->analysis_semaphore(), [this] { return analyze(); },
                 "its analysis failed"} {
  refusal_ = source_.inspection.refusal;
  if (source_.code.ptx) {
    bind_variables();
  } else {
    set_implicit({.accesses = {{detail::symbols_token, 1, graph::Mode::read}},
                  .unknown = source_.code.may_have_variables});
  }
  if (implicit().unknown)
    refusal_ += "; as its variables cannot be listed, each launch is a barrier";
  read_parameters(std::max(parameter_count, source_.inspection.parameters.size()));
}

// The driver knows the layout of the code that really runs.
void Kernel::read_parameters(std::size_t count) {
  const Driver& driver = context_->driver();
  std::vector<ptx::Parameter> parameters(count);
  for (std::size_t i = 0; i < count; ++i) {
    auto& [offset, size, type] = parameters[i];
    if (i < source_.inspection.parameters.size()) type = source_.inspection.parameters[i].type;
    driver.check(driver.cuFuncGetParamInfo(function_.handle, i, &offset, &size),
                 text("read the parameters of ", name()));
    layout_.argument_bytes = offset + size;
    layout_.offsets.push_back(narrow(offset));
  }
  has_ptx_layout_ = parameters == source_.inspection.parameters;
  if (refusal_.empty() && !has_ptx_layout_) refusal_ = other_layout;
  source_.inspection.parameters = std::move(parameters);
}

void Kernel::bind_variables() {
  ImplicitAccesses state{.unknown = source_.inspection.opaque,
                         .has_effects = source_.inspection.has_effects};
  for (const auto& [variable, written] : source_.inspection.variables) {
    CUdeviceptr address = 0;
    std::size_t bytes = 0;
    if (context_->driver().cuModuleGetGlobal(&address, &bytes, module(), variable.c_str()) ==
        CUDA_SUCCESS) {
      source_.addresses[variable] = address;
      const auto mode = written ? graph::Mode::write : graph::Mode::read;
      state.accesses.push_back({address, std::max<std::size_t>(bytes, 1), mode});
      state.names.push_back(text('`', readable_name(variable), '`'));
    } else {
      state.unknown = true;
      if (refusal_.empty()) refusal_ = "the driver does not show where " + variable + " is";
    }
  }
  set_implicit(std::move(state));
}

CUmodule Kernel::module() const {
  CUmodule module = nullptr;
  const Driver& driver = context_->driver();
  driver.check(driver.cuFuncGetModule(&module, function_.handle), "find a kernel's module");
  return module;
}

Kernel::CheckedLaunch Kernel::check(const detail::Geometry& geometry,
                                    std::span<const Argument> arguments) {
  detail::check_argument_count(arguments.size(), source_.inspection.parameters.size());
  const Limits& limits = context_->limits();
  const detail::BlockLimits block_limits{limits.block_sides, function_.max_threads};
  if (geometry.counts != Counts::blocks) {
    return check(in_blocks(geometry, block_limits), arguments);
  }
  detail::BlockShape block = detail::checked_block(geometry.block, block_limits);
  const Dim& grid = geometry.extent;

  const auto& most = limits.grid_sides;
  if (grid.x > most[0] || grid.y > most[1] || grid.z > most[2]) {
    reject("a grid of ", grid, " blocks is too large; the most is ",
           Dim{most[0], most[1], most[2]});
  }
  if ((geometry.offset.x | geometry.offset.y | geometry.offset.z) != 0) {
    reject("CUDA has no global offset; pass it as an argument");
  }
  if (geometry.shared_bytes > limits.shared_bytes_per_block - function_.static_shared_bytes) {
    reject(geometry.shared_bytes, " bytes of dynamic shared memory are too many; the most is ",
           limits.shared_bytes_per_block - function_.static_shared_bytes);
  }
  // A batch gives each block the most that any of its jobs asks for: at most twice its own.
  // Blocks that may wait for one another get just their own, so that as many fit as before.
  block.variant = narrow(source_.inspection.may_wait ? geometry.shared_bytes
                                                     : std::bit_floor(geometry.shared_bytes));

  check_arguments(arguments);
  return {block, grid.x * grid.y * grid.z};
}

[[gnu::always_inline]] inline void Kernel::check_arguments(
    std::span<const Argument> arguments) const {
  const ptx::Parameter* parameter = source_.inspection.parameters.data();
  for (const Argument& argument : arguments) {
    const auto& [offset, size, type] = *parameter++;
    if (argument.kind == Argument::Kind::local) {
      reject("local() is for OpenCL; in CUDA, give the shape .shared(bytes)");
    }
    if (argument.size != size) {
      reject("argument ", &argument - arguments.data() + 1, " has ",
             counted(argument.size, "byte", "bytes"), ", but its parameter has ", size);
    }
    if (type != 'b' &&
        argument.kind == (type == 'f' ? Argument::Kind::integer : Argument::Kind::floating)) {
      reject("argument ", &argument - arguments.data() + 1,
             type == 'f' ? " is an integer" : " is a floating-point number",
             ", but its parameter is not");
    }
    if (type == 'f' && argument.bare && argument.kind == Argument::Kind::pointer) {
      reject("argument ", &argument - arguments.data() + 1,
             " is a pointer, but its parameter is a floating-point number");
    }
  }
}

void Kernel::pack(const detail::Geometry& geometry, const detail::BlockShape& block,
                  std::span<const Argument> arguments, Arena& arena) {
  std::array grid{geometry.extent.x, geometry.extent.y, geometry.extent.z};
  if (geometry.counts != Counts::blocks) {
    for (std::size_t axis = 0; axis < grid.size(); ++axis) grid[axis] /= block.threads[axis];
  }
  std::byte* const to = layout_.add(grid, geometry.shared_bytes, arena);
  const std::uint32_t* offset = layout_.offsets.data();
  for (const Argument& argument : arguments) {
    if (argument.value != nullptr) {
      copy_small(to + *offset++, argument.value, argument.size);
    } else {
      const std::uint64_t address =
          argument.kind == Argument::Kind::null ? 0 : detail::flat_address(argument.uses->base);
      std::memcpy(to + *offset++, &address, sizeof address);
    }
  }
}

void Kernel::describe(const detail::BlockShape& block, bool /*relaxed_math*/,
                      plan::KernelConfig& config) const {
  using Batching = plan::KernelConfig::Batching;
  const auto resident_blocks = [&](const Function& function) {
    return plan::resident_blocks(
        context_->limits().sm,
        {narrow(block.count()), function.registers, function.static_shared_bytes + block.variant});
  };
  config.resident_blocks = std::max<std::uint64_t>(resident_blocks(function_), 1);

  config.fits_graph = cooperative() == Cooperative::no;
  config.may_wait = source_.inspection.may_wait || !source_.code.ptx || implicit().unknown;
  config.is_short = source_.inspection.is_short;

  const Batched* const compiled = batched_.get();
  config.reason = refusal_.empty() && compiled != nullptr ? compiled->refusal : refusal_;
  if (!config.reason.empty()) {
    config.batching = Batching::refused;
  } else if (compiled == nullptr) {
    config.batching = Batching::not_compiled;
  } else if (block.count() > compiled->function.max_threads) {
    config.batching = Batching::refused;
    config.reason = "in a batch it needs too many registers for a block of this size";
  } else if (compiled->function.static_shared_bytes > function_.static_shared_bytes &&
             compiled->function.static_shared_bytes + 2 * std::size_t{block.variant} >
                 context_->limits().shared_bytes_per_block) {
    config.batching = Batching::refused;
    config.reason = "in a batch it needs more shared memory, and there may be none left";
  } else if (source_.inspection.may_wait &&
             resident_blocks(compiled->function) < config.resident_blocks) {
    config.batching = Batching::refused;
    config.reason = "its blocks may wait for one another, and in a batch fewer would fit at once";
  } else {
    config.batching = Batching::ready;
    config.coarsened = compiled->why_not_coarsened.empty();
    config.reason = compiled->why_not_coarsened;
  }
}

void Kernel::compile_batched(bool wait) {
  if (refusal_.empty() && compiles_itself_) batched_.start(wait);
}

void Kernel::note_missed_batch() {
  if (!source_.code.lacks_ptx) return;
  std::call_once(context_->missing_ptx_told(),
                 [&] { warn(text(name(), " is not batched: ", source_.code.missing)); });
}

const detail::FootprintProgram* Kernel::footprint_program(bool wait) {
  footprint_.start(wait);
  return footprint_.get();
}

detail::FootprintProgram Kernel::analyze() const {
  if (!source_.code.ptx) return {source_.code.missing};
  return bind(footprint::analyze(*source_.code.ptx, source_.entry));
}

detail::FootprintProgram Kernel::bind(footprint::Program program) const {
  detail::FootprintProgram result{.program = std::move(program)};
  if (result.program.grade == footprint::Grade::unknown) return result;
  if (implicit().unknown) return {"its variables cannot be listed"};
  if (!has_ptx_layout_) return {other_layout};
  for (const std::string& variable : result.program.variables) {
    const auto found = source_.addresses.find(variable);
    if (found == source_.addresses.end())
      return {"the driver does not show where " + variable + " is"};
    result.variables.push_back(found->second);
  }
  return result;
}

std::shared_ptr<detail::Allocation> Kernel::symbol(std::string_view variable) {
  if (!source_.code.ptx || source_.code.ptx->variable(variable) == nullptr) {
    reject("the source of ", name(), " has no global __device__ or __constant__ ", variable);
  }
  const Context::Current current{*context_};
  CUdeviceptr address = 0;
  std::size_t bytes = 0;
  const Driver& driver = context_->driver();
  driver.check(driver.cuModuleGetGlobal(&address, &bytes, module(), std::string{variable}.c_str()),
               text("find ", variable));
  return view_memory(context_, address, bytes, function_.owner);
}

}  // namespace corun::cuda
