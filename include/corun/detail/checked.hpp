// Nothing in corun::detail is part of the API.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <corun/error.hpp>

namespace corun::detail {

template <class... T>
using IfIntegers = std::enable_if_t<(std::is_integral_v<T> && ...), int>;

[[noreturn]] CORUN_API void throw_negative(const char* what, long long value);
[[noreturn]] CORUN_API void throw_too_large(const char* what, std::size_t count, std::size_t each);

/// A count given in any integer type. A negative one is an error, never a huge size.
template <class Integer>
std::size_t to_size(Integer value, const char* what) {
  static_assert(std::is_integral_v<Integer> && sizeof(Integer) <= sizeof(std::size_t),
                "corun: sizes and counts are integers");
  if constexpr (std::is_signed_v<Integer>) {
    if (value < 0) throw_negative(what, value);
  }
  return static_cast<std::size_t>(value);
}

/// Larger than any memory, and small enough that a few such sizes add up without wrapping.
inline constexpr std::size_t max_bytes = std::size_t{1} << 56;

/// A void pointer counts in bytes.
template <class T>
inline constexpr std::size_t element_size = sizeof(std::conditional_t<std::is_void_v<T>, char, T>);

template <class T>
std::size_t to_bytes(std::size_t count, const char* what) {
  if (count > max_bytes / element_size<T>) throw_too_large(what, count, element_size<T>);
  return count * element_size<T>;
}

}  // namespace corun::detail
