// Splits OpenCL C into tokens, without preprocessing it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace corun::opencl_c {

/// A token of source that has not been preprocessed. It points into the text.
struct Token {
  enum class Kind : std::uint8_t { name, literal, punctuator };

  std::string_view text;
  Kind kind;
  bool in_directive = false;
  bool starts_directive = false;  ///< It is the `#`.

  bool operator==(std::string_view other) const { return text == other; }
};

/// Does what a compiler does first: every line break becomes "\n", and a line that ends in a
/// backslash is joined to the next. Empty lines follow it, so that later ones keep their numbers.
std::string join_lines(std::string_view source);

/// Leaves out spaces and comments. `text` comes from `join_lines`. Any text has tokens, so this
/// never fails.
std::vector<Token> tokenize(std::string_view text);

/// Whether the token at that index names a directive that reads a file, such as #include.
bool is_inclusion(std::span<const Token> tokens, std::size_t index);

/// Names something in the text that a compiler might read differently from `tokenize`. The result
/// is empty if there is nothing.
std::string_view odd_spelling(std::string_view text, std::span<const Token> tokens);

}  // namespace corun::opencl_c
