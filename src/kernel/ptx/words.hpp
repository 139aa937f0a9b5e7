// Tests of a word against lists of words.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

namespace corun::ptx {

using Words = std::initializer_list<std::string_view>;

inline bool one_of(std::string_view word, Words words) {
  // The last letter tells most words of one length apart, and saves a call.
  return std::ranges::any_of(words, [&](std::string_view other) {
    return other.size() == word.size() && (word.empty() || other.back() == word.back()) &&
           other == word;
  });
}

inline bool starts_with_any(std::string_view word, Words prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return word.starts_with(prefix); });
}

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace corun::ptx
