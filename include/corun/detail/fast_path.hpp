// A launch mostly has the kernel and the block of one just before it, and takes raw pointers, bare
// or with plain ranges. Little is then left to check, and its arguments can be written straight
// into the queue. The fast path rejects nothing: whatever is in doubt goes the long way.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include <corun/detail/arguments.hpp>
#include <corun/shape.hpp>

namespace corun::detail {

/// A contiguous range of memory behind a raw pointer.
struct PlainRange {
  std::uint64_t begin;
  std::uint64_t bytes;
  Mode mode;
};

/// A launch, but for its arguments' values.
struct LaunchKey {
  const void* kernel;  ///< This is a `__global__` function, or else the state of a Kernel.
  std::uint64_t form;  ///< This is equal for arguments of the same kinds and sizes, and never 0.
  std::array<std::size_t, 3> grid;
  std::array<std::size_t, 3> block;
  std::size_t shared_bytes;
};

inline LaunchKey key_of(const void* kernel, std::uint64_t form, const Geometry& geometry) {
  const auto sides = [](const Dim& dim) { return std::array{dim.x, dim.y, dim.z}; };
  return {kernel, form, sides(geometry.extent), sides(geometry.block), geometry.shared_bytes};
}

/// Whether the shape is one that the fast path takes.
inline bool is_plain(const Geometry& geometry) {
  return geometry.counts == Geometry::Counts::blocks &&
         (geometry.offset.x | geometry.offset.y | geometry.offset.z) == 0;
}

/// Where each argument goes. `base` is null if the launch has to go the long way.
struct ArgumentSlot {
  std::byte* base = nullptr;
  const std::uint32_t* offsets = nullptr;
};

/// How an argument takes the fast path. One that cannot has no bytes.
template <class T>
struct Plain {
  static constexpr std::size_t bytes = is_scalar<T> ? sizeof(T) : 0;
  static constexpr std::size_t ranges = 0;

  static const void* value(const T& scalar) { return &scalar; }
  static const Use* uses(const T& /*scalar*/) { return nullptr; }
};

/// A pointer argument has one range.
template <class T>
struct Plain<Pointer<T>> {
  static constexpr std::size_t bytes = sizeof(void*);
  static constexpr std::size_t ranges = 1;

  static const void* value(const Pointer<T>& pointer) { return &pointer.base.at; }
  static const Use* uses(const Pointer<T>& pointer) { return &pointer; }
};

/// A struct argument has a range for each pointer that it declares.
template <class T, std::size_t count>
struct Plain<Value<T, count>> {
  static constexpr std::size_t bytes = sizeof(T);
  static constexpr std::size_t ranges = count;

  static const void* value(const Value<T, count>& holder) { return &object_of(holder.value); }
  static const Use* uses(const Value<T, count>& holder) { return holder.uses.data(); }
};

/// A bare pointer's ranges come from the footprint, when the launch is submitted.
template <class T>
struct Plain<BarePointer<T>> {
  static constexpr std::size_t bytes = sizeof(void*);
  static constexpr std::size_t ranges = 0;

  static const void* value(const BarePointer<T>& pointer) { return &pointer.base.at; }
  static const Use* uses(const BarePointer<T>& /*pointer*/) { return nullptr; }
};

template <class T>
struct Plain<BareValue<T>> {
  static constexpr std::size_t bytes = sizeof(T);
  static constexpr std::size_t ranges = 0;

  static const void* value(const BareValue<T>& bare) { return &object_of(bare.value); }
  static const Use* uses(const BareValue<T>& /*bare*/) { return nullptr; }
};

template <class T>
inline constexpr bool is_bare = false;
template <class T>
inline constexpr bool is_bare<BarePointer<T>> = true;
template <class T>
inline constexpr bool is_bare<BareValue<T>> = true;

/// Decides whether a launch with these arguments can take the fast path, and writes them if so.
template <class... Arguments>
struct FastPath {
  using Ranges = std::array<PlainRange, (Plain<Arguments>::ranges + ... + 0)>;

  static constexpr bool exists = ((Plain<Arguments>::bytes > 0) && ...) &&
                                 (std::tuple_size_v<Ranges> != 0 || (is_bare<Arguments> || ...));

  template <class T>
  static constexpr std::uint64_t code = 8 * Plain<T>::bytes + (Plain<T>::ranges > 0 ? 4 : 0) +
                                        (is_bare<T> ? 2 : 0) +
                                        (std::is_floating_point_v<T> ? 1 : 0);

  static constexpr std::uint64_t form = [] {
    constexpr std::uint64_t prime = 0x100000001B3;
    std::uint64_t hash = 0;
    ((hash = (hash + code<Arguments>)*prime), ...);
    return 2 * hash + 1;
  }();

  /// Whether the launch is plain, and if so, its ranges.
  CORUN_INLINE static bool fits(const Geometry& geometry, Ranges& ranges,
                                const Arguments&... arguments) {
    PlainRange* next = ranges.data();
    return is_plain(geometry) && (take_ranges(arguments, next) && ...);
  }

  CORUN_INLINE static void write(ArgumentSlot slot, const Arguments&... arguments) {
    (std::memcpy(slot.base + *slot.offsets++, Plain<Arguments>::value(arguments),
                 Plain<Arguments>::bytes),
     ...);
  }

 private:
  /// A buffer goes the long way, which keeps it alive.
  template <class T>
  CORUN_INLINE static bool take_ranges(const BarePointer<T>& pointer, PlainRange*& /*next*/) {
    return pointer.base.allocation == nullptr;
  }

  template <class T>
  CORUN_INLINE static bool take_ranges(const T& argument, PlainRange*& next) {
    const Use* const uses = Plain<T>::uses(argument);
    for (std::size_t i = 0; i != Plain<T>::ranges; ++i) {
      const Use& use = uses[i];
      const std::uint64_t begin = use.base.at + static_cast<std::uint64_t>(use.first);
      if (use.base.allocation != nullptr || use.base.at == 0 || use.rows != 1 || use.bytes == 0 ||
          begin >= max_bytes) {
        return false;
      }
      *next++ = {begin, use.bytes, use.mode};
    }
    return true;
  }
};

}  // namespace corun::detail
