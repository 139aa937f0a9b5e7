// The C API's way into the fast path. It decides at run time what the C++ headers know from types.
#pragma once

#include <corun/corun.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include <corun/detail/fast_path.hpp>

#include "api/c/arguments.hpp"
#include "support/arena.hpp"

namespace corun::c {

/// A launch's arguments, if they are only numbers and raw pointers, bare or with plain ranges.
class PlainArguments {
 public:
  /// A form has room for 15 arguments. With more, the form so far is replaced by its index here.
  using Prefixes = std::vector<std::uint64_t>;

  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only the ranges that are set are read
  PlainArguments(const corun_argument* arguments, std::size_t count, Prefixes& prefixes) {
    if (arguments == nullptr || count > max_arguments) return;
    arguments_ = {arguments, count};
    std::uint64_t form = 1;
    for (const corun_argument& argument : arguments_) {
      const unsigned code = argument.is_reached == 0 ? take(argument) : not_plain;
      if (code == not_plain) return;
      if (form >> (64 - code_bits) != 0 && !shorten(form, prefixes)) return;
      form = form << code_bits | code;
    }
    // A launch without any pointer is a barrier.
    if (has_pointer_) form_ = form;
  }

  /// This is 0 unless they are plain. Two lists have one form only if their kinds and sizes agree.
  [[nodiscard]] std::uint64_t form() const { return form_; }
  [[nodiscard]] std::span<const detail::PlainRange> ranges() const {
    return {ranges_.data(), range_count_};
  }

  void write(detail::ArgumentSlot slot) const {
    for (const corun_argument& argument : arguments_) {
      std::byte* const to = slot.base + *slot.offsets++;
      if (is_number(argument)) {
        copy_small(to, argument.value, argument.bytes);
      } else {
        std::memcpy(to, &argument.range.start, sizeof argument.range.start);
      }
    }
  }

 private:
  static constexpr unsigned code_bits = 4;
  static constexpr std::size_t max_arguments = 64;
  // Each of the three kinds of number has a code for each of four sizes, from `first_number` on.
  static constexpr unsigned not_plain = 0;
  static constexpr unsigned declared_pointer = 1;
  static constexpr unsigned bare_pointer = 2;
  static constexpr unsigned first_number = 3;

  /// A form's first digit is 1 if codes follow it, and 2 if an index of two digits comes first.
  static bool shorten(std::uint64_t& form, Prefixes& prefixes) {
    constexpr std::size_t max_prefixes = 1U << 2 * code_bits;
    const std::size_t index = std::ranges::find(prefixes, form) - prefixes.begin();
    if (index == max_prefixes) return false;
    if (index == prefixes.size()) prefixes.push_back(form);
    form = 2 * max_prefixes + index;
    return true;
  }

  static bool is_number(const corun_argument& argument) {
    const int kind = number_of(argument.kind);
    return kind == CORUN_VALUE || kind == CORUN_INTEGER || kind == CORUN_FLOAT;
  }

  unsigned take(const corun_argument& argument) {
    const int kind = number_of(argument.kind);
    if (is_number(argument)) {
      const std::size_t bytes = argument.bytes;
      if (argument.value == nullptr || (bytes != 4 && bytes != 8 && bytes != 2 && bytes != 1))
        return not_plain;
      const unsigned kind_index = kind == CORUN_VALUE ? 0 : kind == CORUN_INTEGER ? 1 : 2;
      return first_number + 4 * kind_index + std::countr_zero(bytes);
    }

    const corun_range& range = argument.range;
    if (range.buffer != nullptr || range.bytes >= detail::max_bytes) return not_plain;
    has_pointer_ = true;
    if (kind == CORUN_BARE) return argument.value == nullptr ? bare_pointer : not_plain;
    const std::uint64_t begin = range.start + static_cast<std::uint64_t>(argument.first);
    if (!is_access(argument) || range.start == 0 || range.bytes == 0 || argument.rows > 1 ||
        begin >= detail::max_bytes) {
      return not_plain;
    }
    ranges_[range_count_++] = {begin, range.bytes, mode_of(argument)};
    return declared_pointer;
  }

  std::span<const corun_argument> arguments_;
  std::uint64_t form_ = 0;
  bool has_pointer_ = false;
  std::size_t range_count_ = 0;
  std::array<detail::PlainRange, max_arguments> ranges_;
};

}  // namespace corun::c
