#include "tools/run/opencl/repeated_launch.hpp"

#include <new>
#include <span>

#include "backends/opencl/function.hpp"
#include "backends/opencl/launch.hpp"

// Without the [[unlikely]] marks, GCC takes the code behind so many returns for cold, and makes it
// small and slow.

namespace corun::run::opencl {
namespace {

using PackedKind = backend::Argument::Kind;

std::array<std::size_t, 3> sides_of(const Dim& dim) { return {dim.x, dim.y, dim.z}; }

const backend::Launch& packed_form(const detail::Work& work, std::size_t task) {
  return *reinterpret_cast<const backend::Launch*>(work.details.at(work.tasks[task].detail));
}

/// Returns the number of work-groups, or 0 if the launch does not have the earlier one's kernel
/// config.
std::uint64_t count_groups(const detail::Geometry& geometry,
                           const detail::ConfiguredKernel& earlier) {
  detail::KernelState::CheckedLaunch checked{};
  despite_failure([&] {
    checked = static_cast<const backend::Function&>(*earlier.kernel).check_shape(geometry);
  });
  return checked.block == earlier.block ? checked.blocks : 0;
}

/// Whether the arguments have the kinds and the sizes of the earlier launch's, and may be held.
bool are_like(const backend::Launch& earlier, std::span<const KernelArgument> arguments,
              const Interposer& state, const Queue& queue, const PreparedKernel& kernel) {
  using Kind = KernelArgument::Kind;
  bool are_alike = arguments.size() == earlier.argument_count;
  for (std::size_t i = 0; are_alike && i < earlier.argument_count; ++i) {
    const KernelArgument& given = arguments[i];
    const backend::Argument& like = earlier.arguments()[i];
    if (like.kind != PackedKind::buffer) {
      are_alike = given.kind == (like.kind == PackedKind::local ? Kind::null : Kind::bytes) &&
                  given.size == like.size;
    } else if (like.location.buffer == nullptr) {
      are_alike = is_null_pointer(given);
    } else {
      are_alike =
          state.find_obstacle(given.buffer, queue).empty() && fits(*given.buffer, queue, kernel, i);
    }
  }
  return are_alike;
}

/// Appends a launch to the window, with the layout that `Function::pack` gave the earlier one.
/// Every pointer is the start of a buffer of its own, so neither launch is `shifted`.
void append(Window& window, detail::WorkBuilder& builder, const PreparedKernel& kernel,
            const detail::Geometry& geometry, std::uint64_t groups,
            std::span<const KernelArgument> arguments) {
  const std::size_t task = kernel.last_held.task;
  builder.repeat_launch(
      task, packed_form(builder.work(), task).bytes, groups, [&](std::byte* room, auto add_access) {
        const backend::Launch& earlier = packed_form(builder.work(), task);
        auto* const launch = new (room) backend::Launch{.global = sides_of(geometry.extent),
                                                        .offset = sides_of(geometry.offset),
                                                        .bytes = earlier.bytes,
                                                        .rank = earlier.rank,
                                                        .argument_count = earlier.argument_count};
        auto* const packed = reinterpret_cast<backend::Argument*>(launch + 1);
        for (std::size_t i = 0; i < earlier.argument_count; ++i) {
          const backend::Argument& like = earlier.arguments()[i];
          if (like.location.buffer == nullptr) {
            new (packed + i) backend::Argument{like};
            if (like.kind == PackedKind::value)
              copy_small(room + like.location.offset, arguments[i].bytes.data(), like.size);
            continue;
          }
          MemObject& buffer = *arguments[i].buffer;
          const bool is_written = mode_of(buffer, kernel, i) != detail::Mode::in;
          new (packed + i) backend::Argument{
              PackedKind::buffer, is_written, buffer.extent.bytes, {buffer.handle}};
          add_access({buffer.extent.begin, buffer.extent.bytes,
                      is_written ? graph::Mode::write : graph::Mode::read});
          window.use(buffer);
        }
      });
}

}  // namespace

// No callback can run before the last use of a record, so this takes no references to them.
[[gnu::hot]] bool hold_repeated(cl_command_queue queue_handle, cl_kernel kernel_handle,
                                const Range& range) {
  const Locked state;
  const Command command{CL_COMMAND_NDRANGE_KERNEL, queue_handle};
  const std::shared_ptr<Queue>& queue = state->queues.find(queue_handle);
  Kernel* const kernel = state->kernels.find(kernel_handle).get();
  const PreparedKernel* const prepared = kernel != nullptr ? kernel->last_prepared.get() : nullptr;
  // CORUN_CHECK needs each argument's declaration, which this path does not keep.
  if (prepared == nullptr || kernel->has_execution_info || !state->has_room_in(prepared->window) ||
      !state->find_obstacle(command, queue.get()).empty() ||
      queue->device != &state->window()->device() || queue->device->queue().is_checked())
      [[unlikely]] {
    return false;
  }

  const auto& [task, shape] = prepared->last_held;
  const std::optional<detail::Geometry> geometry = geometry_of(range);
  if (!geometry || shape_of(range, *geometry, shape.back()) != shape) [[unlikely]]
    return false;
  const detail::Work& work = queue->device->queue().window();
  const backend::Launch& earlier = packed_form(work, task);
  const std::uint64_t groups = sides_of(geometry->extent) == earlier.global
                                   ? work.tasks[task].size
                                   : count_groups(*geometry, work.kernels[work.tasks[task].config]);
  const std::span arguments{state->arguments_of(*kernel)};
  if (groups == 0 || !are_like(earlier, arguments, *state, *queue, *prepared)) [[unlikely]]
    return false;

  const auto add = [&](Window& window) {
    window.device().queue().add([&](detail::WorkBuilder& builder) {
      append(window, builder, *prepared, *geometry, groups, arguments);
    });
  };
  return state->hold(command, queue, key_of(*kernel, shape), add).empty();
}

}  // namespace corun::run::opencl
