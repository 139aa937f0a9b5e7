// From the C API's plain structs to the library's descriptions, with the checks that the C++
// headers make at compile time.
#pragma once

#include <corun/corun.h>

#include <array>
#include <cstring>
#include <span>
#include <vector>

#include <corun/detail/arguments.hpp>
#include <corun/detail/native.hpp>
#include <corun/shape.hpp>

namespace corun::c {

/// C lets an enum hold any int, but C++ may not even load one that is out of its range.
template <class Enum>
int number_of(const Enum& field) {
  int number = 0;
  std::memcpy(&number, &field, sizeof number);
  return number;
}

inline bool is_access(const corun_argument& argument) {
  return number_of(argument.kind) >= CORUN_IN && number_of(argument.kind) <= CORUN_ACCUMULATE;
}

/// The argument must be an access.
inline detail::Mode mode_of(const corun_argument& argument) {
  using detail::Mode;
  static constexpr std::array modes{Mode::in, Mode::out, Mode::inout, Mode::accumulate};
  return modes[argument.kind - CORUN_IN];
}

detail::Geometry geometry_of(const corun_shape& shape);
detail::Span span_of(const corun_range& range);

/// Each result is good until the next call.
class Arguments {
 public:
  detail::List<detail::Argument> of_launch(const corun_argument* given, std::size_t count);
  detail::List<detail::Use> of_call(const corun_argument* given, std::size_t count);

 private:
  void add(const corun_argument& argument);
  void add_bare(const corun_argument& argument);

  std::vector<detail::Argument> arguments_;
  std::vector<detail::Use> uses_;
};

}  // namespace corun::c
