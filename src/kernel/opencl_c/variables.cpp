#include "kernel/opencl_c/variables.hpp"

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <utility>
#include <vector>

namespace corun::opencl_c {
namespace {

using Words = std::initializer_list<std::string_view>;
using TokenList = std::vector<Token>;

enum class Variable : std::uint8_t { none, possible, declared };

int nesting_step(const Token& token) {
  return static_cast<int>(token == "(" || token == "[" || token == "{") -
         static_cast<int>(token == ")" || token == "]" || token == "}");
}

bool is_balanced(std::span<const Token> tokens) {
  int nesting = 0;
  return std::ranges::all_of(
             tokens, [&](const Token& token) { return (nesting += nesting_step(token)) >= 0; }) &&
         nesting == 0;
}

bool is_name(const Token& token) { return token.kind == Token::Kind::name; }

std::size_t count_of(std::span<const Token> tokens, Words words) {
  return std::ranges::count_if(
      tokens, [&](const Token& token) { return std::ranges::count(words, token.text) > 0; });
}

/// Returns the tokens without attributes, and with each pair of brackets reduced to its first.
TokenList outermost(std::span<const Token> tokens) {
  TokenList outer;
  int nesting = 0;
  for (const Token& token : tokens) {
    if (nesting == 0 && token == "(" && !outer.empty() &&
        outer.back().text.starts_with("__attribute")) {
      outer.pop_back();
    } else if (nesting == 0) {
      outer.push_back(token);
    }
    nesting += nesting_step(token);
  }
  return outer;
}

/// Judges declarations by their spelling. Only a few forms are known to declare no variable.
class Finder {
 public:
  explicit Finder(const SourceIndex& source) : source_{source} {}

  Variable find() { return std::max({find_hiding_place(), find_at_top(), find_in_functions()}); }

 private:
  [[nodiscard]] bool is_macro(const Token& token) const {
    return source_.macros().contains(token.text);
  }

  /// Returns every token that the name could expand to, by any of its definitions.
  const TokenList& expansion(std::string_view name) {
    const auto [entry, is_new] = expansions_.try_emplace(name);
    if (!is_new) return entry->second;
    for (const std::string_view reached : source_.reach(name)) {
      const auto [first, last] = source_.definitions().equal_range(reached);
      for (auto each = first; each != last; ++each)
        entry->second.insert(entry->second.end(), each->second.begin(), each->second.end());
    }
    return entry->second;
  }

  bool may_expand_to(const Token& token, Words words) {
    return is_macro(token) && count_of(expansion(token.text), words) > 0;
  }

  /// A macro that is nothing but names cannot change the form of a declaration.
  bool has_only_plain_macros(std::span<const Token> tokens) {
    return std::ranges::all_of(tokens, [&](const Token& token) {
      return !is_macro(token) || std::ranges::all_of(expansion(token.text), is_name);
    });
  }

  /// Looks for whatever keeps the source from being split into its declarations.
  Variable find_hiding_place() {
    const auto is_whole = [](const auto& definition) { return is_balanced(definition.second); };
    if (source_.includes_file() || source_.reach_of_unnamed().contains("##") ||
        !std::ranges::all_of(source_.definitions(), is_whole)) {
      return Variable::possible;
    }
    int parentheses = 0;
    for (std::size_t i = 0; i < source_.tokens().size(); ++i) {
      const Token& token = source_.tokens()[i];
      if (token.in_directive) continue;
      if (!source_.at_top(i)) {
        if (may_expand_to(token, {"static", "extern", "##"})) return Variable::possible;
        continue;
      }
      parentheses += static_cast<int>(token == "(") - static_cast<int>(token == ")");
      if (may_expand_to(token, {";", "=", "##"}) ||
          (parentheses != 0 && count_of({&token, 1}, {"{", ";"}) > 0))
        return Variable::possible;
    }
    return Variable::none;
  }

  Variable find_at_top() {
    Variable found = Variable::none;
    const std::span<const Token> tokens = source_.tokens();
    auto function = source_.functions().begin();
    std::size_t first = 0;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      if (function != source_.functions().end() && i == function->close_body) {
        first = i + 1;
        ++function;
      } else if (tokens[i] == ";" && source_.at_top(i)) {
        found = std::max(found, judge(tokens.subspan(first, i - first)));
        first = i + 1;
      }
    }
    return found;
  }

  Variable find_in_functions() {
    Variable found = Variable::none;
    const std::span<const Token> tokens = source_.tokens();
    for (std::size_t i = 1; i < tokens.size(); ++i) {
      if (tokens[i].in_directive || source_.at_top(i) ||
          (tokens[i] != "static" && tokens[i] != "extern"))
        continue;
      std::size_t first = i;
      while (is_name(tokens[first - 1]) && !tokens[first - 1].in_directive) --first;
      for (int nesting = 0; i < tokens.size() && (nesting > 0 || tokens[i] != ";"); ++i)
        nesting += nesting_step(tokens[i]);
      found = std::max(found, judge(tokens.subspan(first, i - first)));
    }
    return found;
  }

  /// `spelt` is a declaration up to its semicolon, with any directives before and within it.
  Variable judge(std::span<const Token> spelt) {
    TokenList declaration;
    bool has_branches = false;
    int braces = 0;
    for (const Token& token : spelt) {
      has_branches = has_branches || (token.in_directive && braces == 0 && !declaration.empty());
      if (token.in_directive) continue;
      braces += static_cast<int>(token == "{") - static_cast<int>(token == "}");
      declaration.push_back(token);
    }
    if (declaration.empty()) return Variable::none;
    const TokenList outer = outermost(declaration);
    if (!has_branches && is_balanced(declaration) && is_no_variable(declaration, outer))
      return Variable::none;
    return looks_like_variable(outer) ? Variable::declared : Variable::possible;
  }

  bool is_no_variable(std::span<const Token> declaration, std::span<const Token> outer) {
    if (outer.empty() || (outer[0] == "typedef" && !is_macro(outer[0]))) return true;
    return is_constant(outer) ||
           (has_only_plain_macros(outer) && (is_type(outer) || is_prototype(declaration, outer)));
  }

  [[nodiscard]] bool is_type(std::span<const Token> outer) const {
    if (outer.back() == "{") outer = outer.first(outer.size() - 1);
    return !outer.empty() && outer.size() <= 2 &&
           count_of(outer.first(1), {"struct", "union", "enum"}) > 0 &&
           std::ranges::all_of(
               outer, [&](const Token& token) { return is_name(token) && !is_macro(token); });
  }

  // A pointer to constants is a variable itself, and parentheses may hold one.
  bool is_constant(std::span<const Token> outer) {
    TokenList declarators;
    bool is_value = false;
    for (std::size_t i = 0; i < outer.size(); ++i) {
      const Token& token = outer[i];
      is_value = token == "=" || (is_value && token != ",");
      const bool takes_arguments = is_macro(token) && i + 1 < outer.size() && outer[i + 1] == "(";
      if (takes_arguments || may_expand_to(token, {","})) return false;
      if (!is_value) declarators.push_back(token);
    }
    const auto makes_constant = [&](const Token& token) {
      return !is_macro(token) && count_of({&token, 1}, {"const", "constant", "__constant"}) > 0;
    };
    return std::ranges::any_of(declarators, makes_constant) &&
           count_of(declarators, {"*", "("}) == 0 && has_only_plain_macros(declarators);
  }

  // The parentheses of `int (x);` hold a variable's name, and not parameters.
  bool is_prototype(std::span<const Token> declaration, std::span<const Token> outer) {
    if (outer.back() != "(" || count_of(outer, {"(", "[", "{", "=", ","}) != 1) return false;
    const auto is_opening = [&](const Token& token) {
      return token.text.data() == outer.back().text.data();
    };
    TokenList parameters =
        outermost({std::ranges::find_if(declaration, is_opening) + 1, declaration.end()});
    if (!has_only_plain_macros(parameters)) return false;
    std::erase_if(parameters, [&](const Token& token) { return is_macro(token); });
    // The closing parenthesis is the last of these.
    return parameters[0] == "void" || parameters[0] == ")" || count_of(parameters, {","}) > 0 ||
           (is_name(parameters[0]) && (is_name(parameters[1]) || parameters[1] == "*"));
  }

  bool looks_like_variable(std::span<const Token> outer) {
    const auto is_end = [](const Token& token) { return token == "=" || token == "["; };
    outer = {outer.begin(), std::ranges::find_if(outer, is_end)};
    const auto has = [&](Words words) {
      return count_of(outer, words) > 0 || std::ranges::any_of(outer, [&](const Token& token) {
               return may_expand_to(token, words);
             });
    };
    const std::size_t names = std::ranges::count_if(outer, is_name);
    return names >= (has({"struct", "union"}) ? 3U : 2U) && outer.back() != "{" &&
           count_of(outer, {"("}) == 0 && !has({"typedef", "constant", "__constant"}) &&
           (!has({"const"}) || count_of(outer, {"*"}) > 0);
  }

  const SourceIndex& source_;
  std::map<std::string_view, TokenList> expansions_;
};

}  // namespace

// With an unknown option no kernel is batched or held, whatever its source hides.
bool may_have_variables(const SourceIndex& source) {
  const Options& options = source.options();
  const bool is_strict = options.allows_variables && options.unknown.empty();
  return Finder{source}.find() >= (is_strict ? Variable::possible : Variable::declared);
}

}  // namespace corun::opencl_c
