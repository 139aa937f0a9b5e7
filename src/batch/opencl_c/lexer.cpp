#include "batch/opencl_c/lexer.hpp"

#include <algorithm>

namespace corun::opencl_c {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool in_name(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' ||
         static_cast<unsigned char>(c) > 127;
}

/// The length of a backslash and the line break that it hides; 0 if `rest` starts otherwise.
std::size_t splice(std::string_view rest) {
  if (!rest.starts_with('\\')) return 0;
  const std::size_t end = rest.find_first_not_of(" \t\r", 1);
  return end != std::string_view::npos && rest[end] == '\n' ? end + 1 : 0;
}

/// The length of the space, comment or splice at the start. A line break is none of these.
std::size_t blank(std::string_view rest) {
  if (std::string_view{" \t\r\f\v"}.find(rest[0]) != std::string_view::npos) return 1;
  if (rest.starts_with("/*")) return std::min(rest.find("*/", 2), rest.size() - 2) + 2;
  if (!rest.starts_with("//")) return splice(rest);
  std::size_t end = 2;
  while (end < rest.size() && rest[end] != '\n')
    end += std::max<std::size_t>(splice(rest.substr(end)), 1);
  return end;
}

Token first_token(std::string_view rest) {
  std::size_t end = 1;
  if (in_name(rest[0])) {
    const bool number = is_digit(rest[0]);
    while (end < rest.size() && (in_name(rest[end]) || (number && rest[end] == '.'))) ++end;
    return {rest.substr(0, end), number ? Token::Kind::literal : Token::Kind::name};
  }
  if (rest[0] == '"' || rest[0] == '\'') {
    while (end < rest.size() && rest[end] != rest[0] && rest[end] != '\n')
      end += rest[end] == '\\' ? 2 : 1;
    // A lone quote, as in the text of an #error, is only a mark.
    if (end < rest.size() && rest[end] == rest[0])
      return {rest.substr(0, end + 1), Token::Kind::literal};
  }
  return {rest.substr(0, rest.starts_with("##") ? 2 : 1), Token::Kind::mark};
}

}  // namespace

std::vector<Token> tokenize(std::string_view text) {
  std::vector<Token> tokens;
  bool line_start = true;
  bool in_directive = false;
  while (!text.empty()) {
    if (text[0] == '\n') {
      line_start = true;
      in_directive = false;
      text.remove_prefix(1);
    } else if (const std::size_t skipped = blank(text); skipped > 0) {
      text.remove_prefix(skipped);
    } else {
      Token& token = tokens.emplace_back(first_token(text));
      token.starts_directive = line_start && token == "#";
      token.in_directive = in_directive = in_directive || token.starts_directive;
      line_start = false;
      text.remove_prefix(token.text.size());
    }
  }
  return tokens;
}

}  // namespace corun::opencl_c
