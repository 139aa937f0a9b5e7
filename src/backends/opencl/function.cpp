#include "backends/opencl/function.hpp"

#include <algorithm>
#include <new>
#include <optional>
#include <utility>

#include "backends/opencl/batched.hpp"
#include "backends/opencl/views.hpp"
#include "kernel/ptx/opencl.hpp"
#include "kernel/ptx/variables.hpp"
#include "kernel/verdict.hpp"

namespace corun::opencl {
namespace {

using Counts = detail::Geometry::Counts;
using Given = detail::Argument;

// OpenCL does not tell what a device holds at once. These are about right for GPUs, and on a CPU
// they make "large" mean work that dwarfs the cost of its launch.
constexpr std::uint64_t items_per_unit = 2048;
constexpr std::uint64_t groups_per_unit = 32;

// These are the bits of BlockShape::variant.
constexpr std::uint32_t flat = 1;  // The group is left open, and the launch has one dimension.
constexpr std::uint32_t too_tall = 2;

template <class T>
T group_info(const Context& context, cl_kernel kernel, cl_kernel_work_group_info which) {
  return query<T>(context.api().clGetKernelWorkGroupInfo, kernel, context.device(), which);
}

std::size_t product(std::size_t a, std::size_t b) {
  std::size_t result = 0;
  if (__builtin_mul_overflow(a, b, &result) || result > detail::max_bytes)
    reject("it has too many work-items");
  return result;
}

/// Returns whether the kernel touches bytes before the pointer.
bool store_buffer(const detail::Use& use, Argument& stored) {
  stored.location = location_of(use.base);
  stored.written = use.mode != detail::Mode::in;
  if (use.bytes == 0 || use.rows == 0) return false;
  const auto extent = static_cast<std::ptrdiff_t>((use.rows - 1) * use.pitch + use.bytes);
  stored.size = std::max<std::ptrdiff_t>(use.first + extent, 0);
  return use.first < 0;
}

}  // namespace

std::array<std::size_t, 3> batch_group(const detail::BlockShape& block) {
  if (block.count() > 0) return {block.threads[0], block.threads[1], block.threads[2]};
  if ((block.variant & flat) != 0) return {64, 1, 1};
  return {16, 8, 1};
}

Function::Function(std::shared_ptr<Context> context, Owned<cl_kernel> handle, std::string name,
                   Source source, std::vector<Parameter> parameters)
    : KernelState{context.get(), std::move(name)},
      context_{std::move(context)},
      source_{std::move(source)},
      inspection_{
          batch::judge(source_.index.get(), this->name(), source_.kernels, source_.has_variables)},
      relaxed_options_{opencl_c::relaxed_math_in(source_.options)},
      parameters_{std::move(parameters)},
      block_limits_{context_->limits().group_sides, group_limit(*context_, handle.get())},
      required_block_{group_info<std::array<std::size_t, 3>>(*context_, handle.get(),
                                                             CL_KERNEL_COMPILE_WORK_GROUP_SIZE)},
      own_local_bytes_{group_info<cl_ulong>(*context_, handle.get(), CL_KERNEL_LOCAL_MEM_SIZE)},
      handle_{std::move(handle)},
      batched_{context_->compiler_semaphore(), [this] {
                 return opencl::compile_batched(*context_, source_, handle_.get(), this->name(),
                                                parameters_);
               }} {
  if (source_.may_hide_variables && inspection_.refusal.empty()) {
    inspection_.refusal =
        "its program may have variables that outlive a launch, which the driver does not report";
  }
  if (source_.has_variables || source_.may_hide_variables) {
    set_implicit({{{detail::symbols_token, 1, graph::Mode::write}}, {"its program's variables"}});
  }
}

// A kernel can cast `const` away, but it cannot leave the constant address space.
bool Function::only_reads(std::size_t argument, const detail::Allocation& buffer) const {
  if (argument < parameters_.size() && parameters_[argument].space == Parameter::Space::constant)
    return true;
  cl_mem handle = static_cast<const Memory&>(buffer).handle();
  return (query<cl_mem_flags>(context_->api().clGetMemObjectInfo, handle, CL_MEM_FLAGS) &
          CL_MEM_READ_ONLY) != 0;
}

Function::CheckedLaunch Function::check_shape(const detail::Geometry& geometry) const {
  if (geometry.shared_bytes > 0) reject(".shared() is for CUDA; in OpenCL, pass local<T>(count)");
  const Dim& extent = geometry.extent;
  const Dim required{required_block_[0], required_block_[1], required_block_[2]};
  const bool open = geometry.counts == Counts::items_in_any_block;
  const Dim& block = open && required.x != 0 ? required : geometry.block;
  if (required.x != 0 && std::array{block.x, block.y, block.z} != required_block_) {
    reject("it requires groups of ", required, ", not ", block);
  }

  const std::size_t count = product(product(extent.x, extent.y), extent.z);
  detail::BlockShape shape;
  Dim grid = extent;
  if (open && required.x == 0) {
    shape.variant = extent.y == 1 && extent.z == 1 ? flat : 0;
    const auto [x, y, z] = batch_group(shape);
    grid = {divide_up(extent.x, x), divide_up(extent.y, y), divide_up(extent.z, z)};
  } else if (geometry.counts == Counts::blocks) {
    shape = detail::checked_block(block, block_limits_);
    product(count, shape.count());

  } else {
    shape = detail::checked_block(block, block_limits_);
    grid = detail::whole_blocks(extent, block);
  }
  if (std::max(grid.y, grid.z) > UINT16_MAX) shape.variant |= too_tall;
  return {shape, grid.x * grid.y * grid.z};
}

// The answer depends only on kinds and sizes, which seldom change from launch to launch.
void Function::check_arguments(std::span<const Given> arguments) {
  detail::check_argument_count(arguments.size(), parameters_.size());
  std::uint64_t hash = 1;
  std::size_t local_bytes = own_local_bytes_;
  for (const Given& argument : arguments) {
    hash = mix(hash, argument.size << 9 | (argument.bare ? 1U << 8 : 0) |
                         static_cast<std::size_t>(argument.kind));
    if (argument.kind == Given::Kind::local) local_bytes += argument.size;
  }
  if (hash == checked_.load(std::memory_order_relaxed)) return;

  if (local_bytes > context_->limits().local_bytes) {
    reject("it needs ", local_bytes, " bytes of local memory, but the device has ",
           context_->limits().local_bytes);
  }
  const std::scoped_lock lock{mutex_};
  for (cl_uint i = 0; i < arguments.size(); ++i) {
    const Given& argument = arguments[i];
    try {
      check_argument(parameters_[i], argument);
    } catch (const Error& error) {
      reject("argument ", i + 1, ' ', error.what());
    }
    const cl_int status =
        context_->api().clSetKernelArg(handle_.get(), i, argument.size, argument.value);
    if (is_invalid(status)) {
      reject("argument ", i + 1, " has ", counted(argument.size, "byte", "bytes"),
             ", which does not fit its parameter (", status_name(status), ")");
    }
    opencl::check(status, "set an argument");
  }
  checked_.store(hash, std::memory_order_relaxed);
}

Function::CheckedLaunch Function::check(const detail::Geometry& geometry,
                                        std::span<const Given> arguments) {
  const CheckedLaunch checked = check_shape(geometry);
  check_arguments(arguments);
  return checked;
}

void Function::pack(const detail::Geometry& geometry, const detail::BlockShape& block,
                    std::span<const Given> arguments, Arena& arena) {
  std::size_t end = sizeof(Launch) + arguments.size() * sizeof(Argument);
  std::size_t size = end;
  for (const Given& given : arguments) size += given.value != nullptr ? given.size : 0;
  std::byte* const record = arena.append(size);

  const Dim& extent = geometry.extent;
  auto* const launch =
      new (record) Launch{.global = {extent.x, extent.y, extent.z},
                          .offset = {geometry.offset.x, geometry.offset.y, geometry.offset.z},
                          .bytes = size,
                          .rank = std::max(extent.rank, geometry.block.rank),
                          .argument_count = static_cast<std::uint16_t>(arguments.size())};
  for (cl_uint axis = 0; axis < 3; ++axis) {
    if (launch->offset[axis] != 0) launch->rank = std::max(launch->rank, axis + 1);
    if (geometry.counts == Counts::blocks) launch->global[axis] *= block.threads[axis];
  }

  auto* next = reinterpret_cast<Argument*>(launch + 1);
  std::size_t buffers = 0;
  for (const Given& given : arguments) {
    Argument& stored = *new (next++) Argument{Argument::Kind::buffer};
    if (given.value != nullptr) {
      stored = {Argument::Kind::value, false, given.size, {nullptr, end}};
      copy_small(record + end, given.value, given.size);
      end += given.size;
    } else if (given.kind == Given::Kind::local) {
      stored = {Argument::Kind::local, false, given.size};
    } else if (given.kind == Given::Kind::pointer) {
      launch->shifted |= store_buffer(*given.uses, stored);
      ++buffers;
    }
  }
  launch->shifted = launch->shifted || (buffers > 1 && may_alias(launch->arguments()));
  if (launch->shifted) build_shifted();
}

void Function::build_shifted() {
  const std::scoped_lock lock{mutex_};
  if (shifted_) return;
  constexpr const char* need =
      "its slices overlap, or it reaches before the start of one, so it has to be wrapped";
  if (!source_.index) reject(need, ", and a binary-only program cannot be");
  if (source_.has_variables ||
      (source_.ptx && ptx::may_use_changing_variable(*source_.ptx, name())))
    reject(need, ", and a program that may have variables of its own cannot be");
  // Where there is no PTX, or its rounding cannot be kept, the wrapper is compiled from source.
  despite_failure([&] {
    if (!source_.ptx) return;
    shifted_ = rebuild_from_ptx(*context_, source_, name(),
                                [&](const auto& ptx) { return ptx::shift_opencl(ptx, name()); });
  });
  if (shifted_) return;
  try {
    const auto parameters = describe_parameters(*context_, source_, handle_.get(), name());
    const std::string& code = inspection_.needs_own_text ? source_.code : source_.index->text();
    const auto program = build_program(*context_, code + shifted_source(name(), parameters),
                                       source_.options, name());
    shifted_ = create_kernel(*context_, program.get(), shifted_name);
  } catch (const Error& error) {
    fail(error.code(), need, ", which failed: ", error.what());
  }
}

void Function::enqueue(Queues& queues, std::uint32_t stream, const Launch& launch,
                       const detail::BlockShape& block) {
  const Api& api = context_->api();
  std::optional<Views> views;
  if (!launch.shifted)
    views.emplace(*context_, queues[stream], launch.arguments(), queues.may_make_sub_buffers());

  const std::scoped_lock lock{mutex_};
  cl_kernel kernel = views ? handle_.get() : shifted_.get();
  const auto set = [&](cl_uint index, std::size_t size, const void* value) {
    const cl_int status = api.clSetKernelArg(kernel, index, size, value);
    if (status != CL_SUCCESS) raise(status, text("set argument ", index + 1, " of ", name()));
  };
  cl_uint index = 0;
  cl_uint next_offset = launch.argument_count;
  for (const Argument& argument : launch.arguments()) {
    if (argument.kind == Argument::Kind::buffer) {
      cl_mem buffer = views ? views->of(argument) : argument.location.buffer;
      const cl_ulong offset = argument.location.offset;
      set(index++, sizeof(cl_mem), static_cast<const void*>(&buffer));
      if (!views) set(next_offset++, sizeof offset, &offset);
    } else {
      const bool local = argument.kind == Argument::Kind::local;
      set(index++, argument.size, local ? nullptr : launch.bytes_of(argument));
    }
  }

  NdRange range{launch.rank, launch.offset, launch.global};
  if (block.count() != 0) range.local = {block.threads[0], block.threads[1], block.threads[2]};
  const cl_int status = queues.launch(stream, kernel, range, views ? history_ : shifted_history_);
  if (status != CL_SUCCESS) raise(status, "launch " + name());
  if (views) views->write_back();
}

std::string_view Function::refusal(const detail::BlockShape& block, bool relaxed_math,
                                   const Batched* compiled) const {
  if (!inspection_.refusal.empty()) return inspection_.refusal;
  if (!relaxed_math && !relaxed_options_.empty()) return relaxed_options_;
  if ((block.variant & too_tall) != 0) return "it has more than 65,535 work-groups in y or z";
  if (block.count() == 0 && inspection_.sees_groups) {
    return "its group size is left open, and it may depend on the driver's choice; give it a size";
  }
  if (compiled == nullptr) return {};
  if (!compiled->refusal.empty()) return compiled->refusal;
  if (!relaxed_math && !compiled->rounding.empty()) return compiled->rounding;
  const auto [x, y, z] = batch_group(block);
  return x * y * z <= compiled->max_threads ? ""
                                            : "in a batch it takes smaller work-groups than these";
}

void Function::describe(const detail::BlockShape& block, bool relaxed_math,
                        plan::KernelConfig& config) const {
  using Batching = plan::KernelConfig::Batching;
  const auto [x, y, z] = batch_group(block);
  config.resident_blocks =
      context_->info().compute_units *
      std::clamp<std::uint64_t>(items_per_unit / (x * y * z), 1, groups_per_unit);
  const Batched* const compiled = batched_.get();
  config.reason = refusal(block, relaxed_math, compiled);
  if (!config.reason.empty()) {
    config.batching = Batching::refused;
  } else if (compiled == nullptr) {
    config.batching = Batching::not_compiled;
  } else {
    config.batching = Batching::ready;
    config.max_allocations = compiled->slots;
  }
}

void Function::compile_batched(bool wait) {
  if (inspection_.refusal.empty()) batched_.start(wait || context_->limits().single_threaded);
}

std::shared_ptr<detail::Allocation> Function::symbol(std::string_view /*variable*/) {
  reject("the host cannot reach an OpenCL program's variables; pass a buffer to ", name());
}

}  // namespace corun::opencl
