// Turns the sizes and the buffers of a program's launch into the library's terms.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "support/numbers.hpp"
#include "tools/run/opencl/interposer.hpp"

namespace corun::run::opencl {

/// The sizes of a launch, as the program gave them.
struct Range {
  cl_uint rank;
  const std::size_t* offset;
  const std::size_t* global;
  const std::size_t* local;
};

/// It is empty if the driver has to judge the sizes.
inline std::optional<detail::Geometry> geometry_of(const Range& range) {
  using Counts = detail::Geometry::Counts;
  if (range.rank < 1 || range.rank > 3 || range.global == nullptr) return {};
  using Sides = std::array<std::size_t, 3>;
  const auto sides_of = [&](const std::size_t* given, std::size_t absent) -> Sides {
    if (given == nullptr) return {absent, absent, absent};
    return {given[0], range.rank > 1 ? given[1] : absent, range.rank > 2 ? given[2] : absent};
  };
  const auto is_too_large = [](const Sides& sides) {
    return (sides[0] | sides[1] | sides[2]) > INT32_MAX;
  };
  const auto has_zero = [](const Sides& sides) {
    return sides[0] == 0 || sides[1] == 0 || sides[2] == 0;
  };
  const Sides offset = sides_of(range.offset, 0);
  const Sides global = sides_of(range.global, 1);
  const Sides local = sides_of(range.local, 1);
  if (has_zero(global) || has_zero(local)) return {};
  if (is_too_large(offset) || is_too_large(global) || is_too_large(local)) return {};
  detail::Geometry geometry{range.local != nullptr ? Counts::items : Counts::items_in_any_block,
                            {global[0], global[1], global[2]},
                            {local[0], local[1], local[2]},
                            {offset[0], offset[1], offset[2]}};
  geometry.extent.rank = geometry.block.rank = range.rank;
  return geometry;
}

/// A first side of 0 stands for an open work-group, since `geometry_of` takes no such side.
inline PreparedKernel::Shape shape_of(const Range& range, const detail::Geometry& geometry,
                                      std::size_t local_bytes) {
  const Dim& block = geometry.block;
  return {range.rank, range.local != nullptr ? block.x : 0, block.y, block.z, local_bytes};
}

/// Returns the kind of a launch, for `Interposer::hold`.
inline std::uint64_t key_of(const Kernel& kernel, const PreparedKernel::Shape& shape) {
  return mix(kernel.code->key, mix(shape[1], shape[2]));
}

inline bool is_null_pointer(const KernelArgument& argument) {
  using Kind = KernelArgument::Kind;
  return argument.kind == Kind::null ||
         (argument.kind == Kind::bytes &&
          argument.bytes.find_first_not_of('\0') == std::string::npos);
}

/// Whether a buffer is small enough for a kernel's parameter.
inline bool fits(const MemObject& buffer, const Queue& queue, const PreparedKernel& kernel,
                 std::size_t parameter) {
  return buffer.extent.bytes <= queue.device->max_constant_bytes() ||
         kernel.parameters[parameter].space != opencl_c::Parameter::Space::constant;
}

/// Returns what a kernel may do with a buffer that it takes as that parameter.
inline detail::Mode mode_of(const MemObject& buffer, const PreparedKernel& kernel,
                            std::size_t parameter) {
  return (buffer.flags & CL_MEM_READ_ONLY) != 0 ? detail::Mode::in : kernel.modes[parameter];
}

}  // namespace corun::run::opencl
