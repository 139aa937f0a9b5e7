// corun looks for a driver's function in the program before it looks in the driver. So this program
// exports one for each that a back end imports, and the library is tested just as it is shipped.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

#include "faults/ledger.hpp"
#include "support/shared_library.hpp"

namespace corun::faults {

/// Any argument or result of a driver.
using Word = std::uintptr_t;

struct Call {
  std::string_view name;
  std::span<const Word> arguments;
  bool returns_handle;
  Word result = 0;
  Verdict verdict;

  template <class T>
  [[nodiscard]] T* pointer(std::size_t index) const {
    return reinterpret_cast<T*>(arguments[index]);
  }

  [[nodiscard]] bool is_any(std::initializer_list<std::string_view> parts) const {
    for (const std::string_view part : parts) {
      if (name.find(part) != std::string_view::npos) return true;
    }
    return false;
  }
};

/// A driver may call its own exports, and so come back here.
inline thread_local bool inside_driver = false;

/// `Driver` has `library(name)`; `before(call)`, which says whether the call goes on to the real
/// driver; and `after(call)`.
template <class Driver, const char* name, class Function>
struct Interposer;

template <class Driver, const char* name, class Result, class... Arguments>
struct Interposer<Driver, name, Result(Arguments...)> {
  static Result function(Arguments... arguments) {
    static auto* const real = Driver::library(name).template find<Result(Arguments...)>(name);
    if (inside_driver) return real(arguments...);
    inside_driver = true;
    const Word words[] = {(Word)arguments..., 0};  // NOLINT(modernize-avoid-c-style-cast)
    Call call{name, {words, sizeof...(Arguments)}, std::is_pointer_v<Result>};
    // NOLINTNEXTLINE(modernize-avoid-c-style-cast)
    if (Driver::before(call)) call.result = (Word)real(arguments...);
    Driver::after(call);
    inside_driver = false;
    return (Result)call.result;  // NOLINT(modernize-avoid-c-style-cast)
  }
};

}  // namespace corun::faults

// An indirect function is the one way to define a function whose parameters are not spelt out.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define CORUN_INTERPOSE(Driver, name)                                                   \
  constexpr char name_of_##name[] = CORUN_QUOTE(name);                                  \
  extern "C" decltype(name)* pick_##name() {                                            \
    return corun::faults::Interposer<Driver, name_of_##name, decltype(name)>::function; \
  }                                                                                     \
  extern "C" [[gnu::ifunc("pick_" #name)]] decltype(name) name;
// NOLINTEND(bugprone-macro-parentheses)
