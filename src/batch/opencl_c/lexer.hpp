#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace corun::opencl_c {

/// A token of source that has not been preprocessed. It points into the text.
struct Token {
  enum class Kind : std::uint8_t { name, literal, mark };

  std::string_view text;
  Kind kind;
  bool in_directive = false;
  bool starts_directive = false;  ///< It is the `#`.

  bool operator==(std::string_view other) const { return text == other; }
};

/// Leaves out spaces and comments. Any text has tokens, so this never fails.
std::vector<Token> tokenize(std::string_view text);

}  // namespace corun::opencl_c
