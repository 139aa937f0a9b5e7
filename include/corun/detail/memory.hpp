// How the headers describe memory to the library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <type_traits>
#include <utility>

#include <corun/detail/checked.hpp>

namespace corun::detail {

class Allocation;

/// A byte of memory: an offset into an allocation or, with no allocation, an address.
struct Place {
  Allocation* allocation = nullptr;
  std::uintptr_t at = 0;
};

inline Place place_of(const volatile void* pointer) {
  return {nullptr, reinterpret_cast<std::uintptr_t>(pointer)};
}

enum class Mode : std::uint8_t { in, out, inout, accumulate };

/// `rows` runs of `bytes` bytes, `pitch` apart, the first of them `first` bytes past `base`.
struct Use {
  Place base;
  std::ptrdiff_t first = 0;
  std::size_t bytes = 0;
  std::size_t rows = 1;
  std::size_t pitch = 0;
  Mode mode = Mode::inout;
};

/// Asks the caller's own CUDA runtime about a kernel or a variable; no other runtime knows it.
/// Returns that runtime's status.
using Resolver = int (*)(const void* host_address, void** result);

/// One end of a copy, or the target of a fill.
struct Span {
  Place place;
  std::size_t bytes = 0;
  Resolver symbol = nullptr;  ///< Set when `place` is the host's name for a device variable.
};

template <class R>
using RangeElement = std::remove_pointer_t<decltype(std::data(std::declval<R&>()))>;

template <class R, class = void>
inline constexpr bool is_range = false;

template <class R>
inline constexpr bool
    is_range<R, std::void_t<RangeElement<R>, decltype(std::size(std::declval<R&>()))>> =
        std::is_pointer_v<decltype(std::data(std::declval<R&>()))>;

/// Whether the elements outlive the expression that names `R`: true of any lvalue, and of views
/// such as `std::span`, which own nothing and whose constness does not reach their elements.
template <class R, class Plain = std::remove_cv_t<std::remove_reference_t<R>>>
inline constexpr bool outlives_call =
    std::is_lvalue_reference_v<R> ||
    (std::is_trivially_destructible_v<Plain> && !std::is_aggregate_v<Plain> &&
     std::is_same_v<RangeElement<Plain>, RangeElement<const Plain>>);

template <class R>
constexpr void require_lasting() {
  static_assert(outlives_call<R>,
                "corun: a temporary container is gone before the work runs; give it a name");
}

CORUN_API void check_slice(std::size_t first, std::size_t count, std::size_t size);
CORUN_API void* device_address(const Place& place);
CORUN_API std::shared_ptr<void> map_to_host(const Place& place, std::size_t bytes);

}  // namespace corun::detail
