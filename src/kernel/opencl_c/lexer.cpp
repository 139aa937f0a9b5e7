#include "kernel/opencl_c/lexer.hpp"

#include <algorithm>
#include <utility>

namespace corun::opencl_c {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool in_name(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' ||
         static_cast<unsigned char>(c) > 127;
}

/// The length of the line break at the start; 0 if there is none.
std::size_t line_break(std::string_view rest) {
  if (rest.starts_with("\r\n")) return 2;
  return rest.starts_with('\n') || rest.starts_with('\r') ? 1 : 0;
}

/// The length of a backslash and the line break that it hides; 0 if `rest` starts otherwise.
std::size_t splice(std::string_view rest) {
  if (!rest.starts_with('\\')) return 0;
  const std::size_t end = std::min(rest.find_first_not_of(" \t\f\v", 1), rest.size());
  // Clang, on which the drivers' compilers are built, takes these two for one break only here.
  const std::size_t length =
      rest.substr(end).starts_with("\n\r") ? 2 : line_break(rest.substr(end));
  return length == 0 ? 0 : end + length;
}

/// The length of the space or comment at the start. A line break is neither.
std::size_t blank(std::string_view rest) {
  if (std::string_view{" \t\f\v"}.find(rest[0]) != std::string_view::npos) return 1;
  if (rest.starts_with("/*")) return std::min(rest.find("*/", 2), rest.size() - 2) + 2;
  return rest.starts_with("//") ? std::min(rest.find('\n'), rest.size()) : 0;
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
      end += rest[end] == '\\' && !rest.substr(end + 1).starts_with('\n') ? 2 : 1;
    // A lone quote, as in the text of an #error, takes the rest of its line.
    const bool closed = end < rest.size() && rest[end] == rest[0];
    return {rest.substr(0, closed ? end + 1 : end), Token::Kind::literal};
  }
  return {rest.substr(0, rest.starts_with("##") ? 2 : 1), Token::Kind::punctuator};
}

/// Whether a comment of several lines starts in a directive that holds plain text and not tokens.
bool has_comment_in_message(std::string_view text, std::span<const Token> tokens) {
  for (std::size_t i = 1; i < tokens.size(); ++i) {
    const Token& kind = tokens[i];
    if (!tokens[i - 1].starts_directive) continue;
    const bool is_mark = kind == "pragma" && i + 1 < tokens.size() && tokens[i + 1] == "mark";
    if (kind != "warning" && kind != "error" && !is_mark) continue;
    std::string_view line = text.substr(kind.text.data() - text.data());
    line = line.substr(0, line.find('\n'));
    const std::size_t open = line.rfind("/*");
    if (open != std::string_view::npos && line.find("*/", open + 2) == std::string_view::npos) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::string join_lines(std::string_view source) {
  if (source.starts_with("\xEF\xBB\xBF")) source.remove_prefix(3);
  std::string result;
  result.reserve(source.size());
  std::size_t joined = 0;
  while (!source.empty()) {
    std::size_t length = splice(source);
    if (length > 0) {
      ++joined;
    } else if (length = line_break(source); length > 0) {
      result.append(1 + std::exchange(joined, 0), '\n');
    } else {
      length = std::min(source.find_first_of("\\\r\n", 1), source.size());
      result += source.substr(0, length);
    }
    source.remove_prefix(length);
  }
  return result;
}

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

bool is_inclusion(std::span<const Token> tokens, std::size_t index) {
  const std::string_view word = tokens[index].text;
  return index > 0 && tokens[index - 1].starts_directive &&
         (word.starts_with("include") || word == "import" || word == "embed");
}

std::string_view odd_spelling(std::string_view text, std::span<const Token> tokens) {
  // These two can move the end of a comment or a literal, so they count there as well.
  for (const std::string_view trigraph : {"?\?/", "?\?'"}) {
    if (text.find(trigraph) != std::string_view::npos) return "a trigraph";
  }
  for (const Token& token : tokens) {
    if (token.text[0] == '"' || token.text[0] == '\'') continue;
    const std::string_view two = text.substr(token.text.data() - text.data(), 2);
    if (two == "?\?") return "a trigraph";
    if (two == "%:" || two == "<%" || two == "%>" || two == "<:") return "a digraph";
    const auto is_odd = [](unsigned char c) { return c < ' ' || c > '~' || c == '\\'; };
    if (std::ranges::any_of(token.text, is_odd)) return "a character that is not one of C's";
  }
  return has_comment_in_message(text, tokens) ? "a comment that starts in a message" : "";
}

}  // namespace corun::opencl_c
