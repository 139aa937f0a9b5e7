#include "backends/opencl/function.hpp"

#include <algorithm>
#include <new>
#include <optional>
#include <utility>

#include "backends/opencl/shifted.hpp"
#include "backends/opencl/views.hpp"

namespace corun::opencl {
namespace {

using Counts = detail::Geometry::Counts;
using Given = detail::Argument;

// OpenCL does not tell what a device holds at once. These are about right for GPUs, and on a CPU
// they make "large" mean work that dwarfs the cost of its launch.
constexpr std::uint64_t items_per_unit = 2048;
constexpr std::uint64_t groups_per_unit = 32;
constexpr std::uint64_t nominal_group = 256;

template <class T>
T group_info(const Context& context, cl_kernel kernel, cl_kernel_work_group_info which) {
  return query<T>(context.api().clGetKernelWorkGroupInfo, kernel, context.device(), which);
}

std::size_t product(std::size_t a, std::size_t b) {
  if (b != 0 && a > detail::max_bytes / b) reject("it has too many work-items");
  return a * b;
}

/// Returns whether the kernel touches bytes before the pointer.
bool store_buffer(const detail::Use& use, Argument& stored) {
  stored.spot = spot_of(use.base);
  stored.written = use.mode != detail::Mode::in;
  if (use.bytes == 0 || use.rows == 0) return false;
  const auto extent = static_cast<std::ptrdiff_t>((use.rows - 1) * use.pitch + use.bytes);
  stored.size = std::max<std::ptrdiff_t>(use.first + extent, 0);
  return use.first < 0;
}

}  // namespace

Function::Function(std::shared_ptr<Context> context, Owned<cl_kernel> handle, std::string name,
                   Source source)
    : KernelState{context.get(), std::move(name)},
      context_{std::move(context)},
      source_{std::move(source)},
      parameters_{parameters_of(context_->api(), handle.get())},
      block_limits_{context_->limits().group_sides,
                    group_info<std::size_t>(*context_, handle.get(), CL_KERNEL_WORK_GROUP_SIZE)},
      required_block_{group_info<std::array<std::size_t, 3>>(*context_, handle.get(),
                                                             CL_KERNEL_COMPILE_WORK_GROUP_SIZE)},
      own_local_bytes_{group_info<cl_ulong>(*context_, handle.get(), CL_KERNEL_LOCAL_MEM_SIZE)},
      handle_{std::move(handle)} {}

Function::Encoded Function::check_shape(const detail::Geometry& geometry, Launch& launch) const {
  if (geometry.shared_bytes > 0) reject(".shared() is for CUDA; in OpenCL, pass local<T>(count)");
  const Dim& extent = geometry.extent;
  const Dim required{required_block_[0], required_block_[1], required_block_[2]};
  const bool open = geometry.counts == Counts::items_in_any_block;
  const Dim& block = open && required.x != 0 ? required : geometry.block;
  if (required.x != 0 && std::array{block.x, block.y, block.z} != required_block_) {
    reject("it requires groups of ", required, ", not ", block);
  }
  launch.rank = std::max(extent.rank, geometry.block.rank);
  launch.offset = {geometry.offset.x, geometry.offset.y, geometry.offset.z};
  if (launch.offset[1] != 0 && launch.rank < 2) launch.rank = 2;
  if (launch.offset[2] != 0) launch.rank = 3;

  launch.global = {extent.x, extent.y, extent.z};
  const std::size_t count = product(product(extent.x, extent.y), extent.z);
  if (open && required.x == 0) return {{}, divide_up(count, nominal_group)};

  const detail::BlockShape shape = detail::checked_block(block, block_limits_);
  if (geometry.counts != Counts::blocks) {
    const Dim grid = detail::whole_blocks(extent, block);
    return {shape, grid.x * grid.y * grid.z};
  }
  product(count, shape.count());
  launch.global = {extent.x * block.x, extent.y * block.y, extent.z * block.z};
  return {shape, count};
}

// The answer depends only on kinds and sizes, which seldom change from launch to launch.
void Function::check_arguments(std::span<const Given> arguments) {
  detail::check_argument_count(arguments.size(), parameters_.size());
  std::uint64_t hash = 1;
  std::size_t local_bytes = own_local_bytes_;
  for (const Given& argument : arguments) {
    hash = mix(hash, argument.size << 8 | static_cast<std::size_t>(argument.kind));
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
    if (status != CL_SUCCESS) {
      reject("argument ", i + 1, ", of ", counted(argument.size, "byte", "bytes"),
             ", does not fit its parameter (", status_name(status), ")");
    }
  }
  checked_.store(hash, std::memory_order_relaxed);
}

Function::Encoded Function::encode(const detail::Geometry& geometry,
                                   std::span<const Given> arguments, Arena& arena) {
  Launch header{.argument_count = static_cast<std::uint16_t>(arguments.size())};
  const Encoded encoded = check_shape(geometry, header);
  check_arguments(arguments);

  std::size_t end = sizeof(Launch) + arguments.size() * sizeof(Argument);
  std::size_t size = end;
  for (const Given& given : arguments) size += given.value != nullptr ? given.size : 0;
  std::byte* const record = arena.append(size);
  auto* const launch = new (record) Launch{header};
  auto* next = reinterpret_cast<Argument*>(launch + 1);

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
    }
  }
  launch->shifted = launch->shifted || entangled(launch->arguments());
  if (launch->shifted) build_shifted();
  return encoded;
}

void Function::build_shifted() {
  const std::scoped_lock lock{mutex_};
  if (shifted_) return;
  constexpr const char* need =
      "its slices overlap, or it reaches before the start of one, so it has to be wrapped";
  if (source_.text.empty()) reject(need, ", and a binary-only program cannot be");
  try {
    const bool known = parameters_.front().space != Parameter::Space::unknown;
    const auto parameters =
        known ? parameters_
              : parameters_of(context_->api(), build_kernel(*context_, source_, name()).get());
    const Source wrapped{source_.text + shifted_source(name(), parameters), source_.options};
    shifted_ = build_kernel(*context_, wrapped, shifted_name);
  } catch (const Error& error) {
    reject(need, ", which failed: ", error.what());
  }
}

void Function::enqueue(cl_command_queue queue, const Launch& launch,
                       const detail::BlockShape& block) {
  const Api& api = context_->api();
  std::optional<Views> views;
  if (!launch.shifted) views.emplace(*context_, queue, launch.arguments());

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
      cl_mem buffer = views ? views->of(argument) : argument.spot.buffer;
      const cl_ulong offset = argument.spot.offset;
      set(index++, sizeof(cl_mem), static_cast<const void*>(&buffer));
      if (!views) set(next_offset++, sizeof offset, &offset);
    } else {
      const bool local = argument.kind == Argument::Kind::local;
      set(index++, argument.size, local ? nullptr : launch.bytes_of(argument));
    }
  }

  const std::array<std::size_t, 3> local{block.threads[0], block.threads[1], block.threads[2]};
  const cl_int status = api.clEnqueueNDRangeKernel(
      queue, kernel, launch.rank, launch.offset.data(), launch.global.data(),
      block.count() == 0 ? nullptr : local.data(), 0, nullptr, nullptr);
  if (status != CL_SUCCESS) raise(status, "launch " + name());
  if (views) views->write_back();
}

void Function::describe(const detail::BlockShape& block, plan::Family& family) const {
  const std::uint64_t items = block.count() == 0 ? nominal_group : block.count();
  family.resident_blocks = context_->info().compute_units *
                           std::clamp<std::uint64_t>(items_per_unit / items, 1, groups_per_unit);
  family.batching = plan::Family::Batching::refused;
  family.reason = "corun does not batch OpenCL kernels";
}

void Function::compile_batched(bool /*wait*/) {}

std::shared_ptr<detail::Allocation> Function::symbol(std::string_view /*variable*/) {
  reject("the host cannot reach an OpenCL program's variables; pass a buffer to ", name());
}

}  // namespace corun::opencl
