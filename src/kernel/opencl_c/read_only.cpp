#include "kernel/opencl_c/read_only.hpp"

#include <algorithm>
#include <array>

namespace corun::opencl_c {
namespace {

using Tokens = std::span<const Token>;

/// A struct or a typedef could hold an array, whose name is an address. A vector's components are
/// not relied on to be constant in every compiler.
bool points_to_scalars(std::string_view type) {
  constexpr std::array<std::string_view, 11> pointers{"char*", "uchar*", "short*", "ushort*",
                                                      "int*",  "uint*",  "long*",  "ulong*",
                                                      "half*", "float*", "double*"};
  return std::ranges::count(pointers, type) > 0;
}

/// Whether a directive could bring in a use of the name or an `&`, or move the end of a function.
bool may_hide_use(Tokens tokens, std::string_view name) {
  for (std::size_t i = 1; i < tokens.size(); ++i) {
    const Token& token = tokens[i];
    if (!token.in_directive) continue;
    const bool masks = i + 1 < tokens.size() && tokens[i + 1].in_directive &&
                       tokens[i + 1].kind == Token::Kind::literal;
    if (is_inclusion(tokens, i) || token == name || token == "##" || token == "{" || token == "}" ||
        (token == "&" && !masks)) {
      return true;
    }
  }
  return false;
}

/// Whether an element's address could be taken without an `&`, as `__builtin_addressof` does.
bool has_builtin_or_assembly(Tokens tokens) {
  return std::ranges::any_of(tokens, [](const Token& token) {
    return token.text.starts_with("__builtin") || token == "asm" || token.text.starts_with("__asm");
  });
}

/// Some drivers also call `float* const p` constant.
bool declares_const_target(Tokens parameters, std::string_view name) {
  bool is_const = false;
  bool is_past_star = false;
  for (const Token& token : parameters) {
    if (token == name) return is_const && is_past_star;
    if (token == ",") is_const = is_past_star = false;
    if (token == "*") is_past_star = true;
    if (token == "const" && !is_past_star) is_const = true;
  }
  return false;
}

/// Whether the token is the whole last argument of a call such as `vload4(i, p)`.
bool is_loaded_from(const SourceIndex& source, Tokens body, std::size_t at) {
  if (body[at - 1] != "," || body[at + 1] != ")") return false;
  int depth = 1;
  while (depth > 0 && --at > 0) {
    if (source.macros().contains(body[at].text)) return false;  // It could hold a parenthesis.
    depth += (body[at] == ")" ? 1 : 0) - (body[at] == "(" ? 1 : 0);
  }
  if (depth > 0) return false;
  constexpr std::array<std::string_view, 5> loads{"vload2", "vload3", "vload4", "vload8",
                                                  "vload16"};
  const std::string_view callee = body[at - 1].text;
  return std::ranges::count(loads, callee) > 0 && !source.defines(callee) &&
         !source.macros().contains(callee);
}

/// Whether what follows an `&` could be an element of the pointer. Words of the compiler's own,
/// such as `_Generic` and `__extension__`, can pass an element on as it is. An `&` that ends a
/// macro's argument may be put before anything.
bool may_start_element(const SourceIndex& source, Tokens rest, std::string_view name) {
  const Token& first = *std::ranges::find_if(rest, [](const Token& token) { return token != "("; });
  return first == name || first == ")" || first == "," || first.in_directive ||
         first.text.starts_with('_') || source.macros().contains(first.text);
}

/// `body` includes its braces.
bool only_indexes(const SourceIndex& source, Tokens body, std::string_view name) {
  for (std::size_t i = 1; i + 1 < body.size(); ++i) {
    if (body[i] == name && body[i + 1] != "[" && !is_loaded_from(source, body, i)) return false;
    if (body[i] != "&") continue;
    if (body[i + 1] == "&" && body[i + 1].text.data() == body[i].text.data() + 1) {
      ++i;  // The two are one operator.
    } else if (may_start_element(source, body.subspan(i + 1), name)) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool is_only_read(const SourceIndex& source, std::string_view kernel, const Parameter& parameter) {
  const std::string_view name = parameter.name;
  const auto is_kernel = [&](const Function& function) {
    return source.name_of(function) == kernel;
  };
  if (!parameter.is_const || !points_to_scalars(parameter.type) ||
      std::ranges::count_if(source.functions(), is_kernel) != 1) {
    return false;
  }
  const Function& function = *std::ranges::find_if(source.functions(), is_kernel);
  const Tokens tokens = source.tokens();
  if (source.conditional(function.name) || source.macros().contains(kernel) ||
      source.macros().contains("const") || may_hide_use(tokens, name) ||
      may_hide_use(source.option_tokens(), name)) {
    return false;
  }
  // An unknown option may choose C++, which can cast an element to a reference.
  if (!source.options().unknown.empty() || has_builtin_or_assembly(tokens) ||
      has_builtin_or_assembly(source.option_tokens())) {
    return false;
  }
  for (std::size_t i = function.name; i < function.close_body; ++i) {
    if (tokens[i].starts_directive && tokens[i + 1] != "pragma") return false;
  }
  const Tokens parameters =
      tokens.subspan(function.name, function.close_parameters - function.name);
  const Tokens body =
      tokens.subspan(function.open_body, function.close_body + 1 - function.open_body);
  return body.back() == "}" && std::ranges::count(parameters, name, &Token::text) == 1 &&
         declares_const_target(parameters, name) && only_indexes(source, body, name);
}

}  // namespace corun::opencl_c
