#include "kernel/opencl_c/declarations.hpp"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

namespace corun::opencl_c {
namespace {

bool has_constant(const Names& words) {
  return words.contains("constant") || words.contains("__constant");
}

bool has_global(const Names& words) {
  return words.contains("global") || words.contains("__global");
}

/// One declarator of a declaration at file scope, with the specifiers that all of them share.
struct Declarator {
  Names specifiers;
  std::size_t names = 0;
  std::optional<Names> qualifiers;  ///< These follow its last `*`, if it has one.
  bool is_function = false;         ///< It is a prototype, or a macro that we cannot see through.
  bool has_braces = false;
  bool ends_in_braces = false;

  /// `words` are those that the token may stand for.
  void add(const Token& token, Names words) {
    ends_in_braces = token == "{";
    has_braces = has_braces || ends_in_braces;
    names += token.kind == Token::Kind::name ? 1 : 0;
    if (token == "*") qualifiers.emplace();
    (qualifiers ? *qualifiers : specifiers).merge(words);
  }

  // Without variables of program scope, a pointer to a constant can only be constant itself.
  [[nodiscard]] bool can_change(bool allows_variables) const {
    const bool only_a_type = names < 2 || ends_in_braces || specifiers.contains("typedef") ||
                             (names == 2 && !has_braces &&
                              (specifiers.contains("struct") || specifiers.contains("union")));
    const Names& own = qualifiers ? *qualifiers : specifiers;
    const bool fixed = has_constant(own) || own.contains("const") ||
                       (!allows_variables && has_constant(specifiers));
    return !is_function && !only_a_type && !fixed;
  }
};

/// Returns the tokens of the initializer that follows an `=`, without the directives among them.
std::vector<Token> initializer_after(std::span<const Token> tokens) {
  std::vector<Token> initializer;
  int depth = 0;
  for (const Token& token : tokens.subspan(1)) {
    if (token.in_directive) continue;
    if (token == ";" && depth <= 0) break;
    depth += static_cast<int>(token == "{") - static_cast<int>(token == "}");
    initializer.push_back(token);
  }
  return initializer;
}

/// Whether an initializer may keep the address of a compound literal that is not `constant`. Clang
/// lets kernels write that under any options. Any mention of `global` counts, whatever its shape.
bool points_to_literal(const SourceIndex& source, std::span<const Token> tokens, bool is_pointer) {
  Names type;  // These words have come since the last `(` or `*`.
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const Token& token = tokens[i];
    if (token.kind == Token::Kind::name && has_global(source.reach(token.text))) return true;
    if (token == "." && i > 0 && tokens[i - 1] == "}") return true;  // The member may be an array.
    is_pointer = is_pointer || token == "&";
    if (token == "(" || token == "*") type.clear();
    type.insert(token.text);
    if (token != ")" || i + 1 == tokens.size() || has_constant(type)) continue;
    if ((is_pointer || type.contains("]")) && source.reach(tokens[i + 1].text).contains("{"))
      return true;
  }
  return false;
}

}  // namespace

bool declares_variable(const SourceIndex& source, std::span<const std::size_t> statement) {
  const std::span<const Token> tokens = source.tokens();
  const bool allows_variables = source.options().allows_variables;
  Declarator declarator;
  int nesting = 0;
  bool is_in_value = false;
  for (const std::size_t i : statement) {
    const Token& token = tokens[i];
    const bool is_in_declarator = nesting == 0 && !is_in_value;
    if (token == "(" && is_in_declarator) {
      if (tokens[i + 1] == "*") continue;  // These parentheses belong to a pointer to an array.
      declarator.is_function = declarator.is_function || i == 0 || tokens[i - 1] != "__attribute__";
    }
    if (token == "(" || token == "[") {
      ++nesting;
    } else if (token == ")" || token == "]") {
      nesting = std::max(nesting - 1, 0);
    } else if (token == "," && nesting == 0) {
      if (declarator.can_change(allows_variables)) return true;
      declarator = {std::move(declarator.specifiers), declarator.names};
      is_in_value = false;
    } else if (token == "=" && is_in_declarator) {
      const bool is_pointer = declarator.qualifiers.has_value();
      if (points_to_literal(source, initializer_after(tokens.subspan(i)), is_pointer)) return true;
      is_in_value = true;
    } else if (is_in_declarator && token != "__attribute__") {
      declarator.add(token, token.kind == Token::Kind::name ? source.reach(token.text) : Names{});
    }
  }
  return declarator.can_change(allows_variables);
}

}  // namespace corun::opencl_c
