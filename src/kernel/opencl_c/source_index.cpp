#include "kernel/opencl_c/source_index.hpp"

#include <algorithm>
#include <utility>

#include "kernel/opencl_c/declarations.hpp"

namespace corun::opencl_c {

namespace {

/// The tokens of the directive that starts at `hash`, without that one.
std::span<const Token> directive_at(std::span<const Token> tokens, std::size_t hash) {
  std::size_t end = hash + 1;
  while (end < tokens.size() && tokens[end].in_directive && !tokens[end].starts_directive) ++end;
  return tokens.subspan(hash + 1, end - hash - 1);
}

/// Whether the tokens close a brace that was opened before them.
bool closes_outer_brace(std::span<const Token> tokens) {
  int depth = 0;
  return std::ranges::any_of(tokens, [&](const Token& token) {
    depth += static_cast<int>(token == "{") - static_cast<int>(token == "}");
    return depth < 0;
  });
}

}  // namespace

SourceIndex::SourceIndex(std::string_view text, std::string_view options)
    : text_{join_lines(text)},
      options_{read_options(options)},
      option_tokens_{tokenize(options_.directives)},
      tokens_{tokenize(text_)},
      at_top_(tokens_.size()),
      conditional_(tokens_.size()) {
  for (std::size_t i = 0; i < option_tokens_.size(); ++i) {
    if (!option_tokens_[i].starts_directive) continue;
    const auto words = directive_at(option_tokens_, i);
    read_macro(words);
    if (words.size() > 1) option_macros_.insert(words[1].text);
  }

  std::vector<std::size_t> statement;  // At the top level, without what is inside braces.
  std::vector<Conditional> conditionals;
  int depth = 0;
  bool in_function = false;
  for (std::size_t i = 0; i < tokens_.size(); ++i) {
    const Token& token = tokens_[i];
    if (token.starts_directive) {
      const auto words = directive_at(tokens_, i);
      read_macro(words);
      read_conditional(words, depth, conditionals);
      for (const std::size_t end = i + 1 + words.size(); i < end; ++i)
        conditional_[i] = !conditionals.empty();
      --i;
      continue;
    }
    conditional_[i] = !conditionals.empty();
    at_top_[i] = depth == 0;
    if (token == "{" && depth++ == 0) {
      in_function = add_function(statement, i);
      statement.push_back(i);
    } else if (token == "}" && depth == 0) {
      lose_track_of_braces();  // A macro opened it.
    } else if (token == "}") {
      if (--depth > 0 || !in_function) continue;
      close_function(statement, i);
      statement.clear();
    } else if (token == ";" && depth == 0) {
      has_variables_ = has_variables_ || declares_variable(*this, statement);
      statement.clear();
    } else if (depth == 0) {
      statement.push_back(i);
    }
  }

  std::erase_if(functions_, [](const Function& function) { return function.close_body == 0; });
  for (const Function& function : functions_) check_for_statics(function);
  note_unnamed_code();
}

// Once the braces cannot be matched, any code may belong to any function, just as if the source
// pasted tokens.
void SourceIndex::lose_track_of_braces() { mentions_[{}].insert("##"); }

void SourceIndex::close_function(std::span<const std::size_t> statement, std::size_t close_body) {
  // Each branch of an #if may give this body its own signature. Only the last can be rewritten, but
  // all of them count.
  for (auto head = functions_.rbegin(); head != functions_.rend() && head->close_body == 0; ++head)
    note_mentions(name_of(*head), tokens().subspan(head->name + 1, close_body - head->name));
  functions_.back().close_body = close_body;

  // One signature may also have branches, and what was taken for its name may be an attribute.
  int nesting = 0;
  for (const std::size_t i : statement) {
    const Token& token = tokens_[i];
    nesting += static_cast<int>(token == "(") - static_cast<int>(token == ")");
    const bool may_be_name = token.kind == Token::Kind::name && tokens_[i + 1] == "(" &&
                             token != "__attribute__" && !macros_.contains(token.text);
    if (may_be_name && i < functions_.back().name && (nesting == 0 || conditional_[i])) {
      note_mentions(token.text, tokens().subspan(i + 1, close_body - i));
    }
  }
}

void SourceIndex::note_unnamed_code() {
  std::vector<bool> named(tokens_.size());
  for (const Function& function : functions_) {
    if (macros_.contains(name_of(function))) continue;  // It is called by another name.
    for (std::size_t i = function.name; i <= function.close_body; ++i) named[i] = true;
  }
  const auto writes_body = [&](std::size_t i) {
    return at_top_[i] && macros_.contains(tokens_[i].text) && reach(tokens_[i].text).contains("{");
  };
  int nesting = 0;  // This counts parentheses after a macro that holds a function's body.
  for (std::size_t i = 0; i < tokens_.size(); ++i) {
    const Token& token = tokens_[i];
    if (named[i] || token.in_directive) continue;
    if (writes_body(i) || nesting > 0 || !at_top_[i]) note_mentions({}, {&token, 1});
    if (token == "(" && (nesting > 0 || (i > 0 && writes_body(i - 1)))) ++nesting;
    if (token == ")" && nesting > 0) --nesting;
  }
  note_declarations(named);
}

void SourceIndex::note_declarations(const std::vector<bool>& named) {
  Names functions;
  for (const Function& function : functions_) functions.insert(name_of(function));
  for (std::size_t i = 0; i < tokens_.size(); ++i) {
    if (!named[i] && at_top_[i] && !functions.contains(tokens_[i].text))
      note_mentions(declarations, {&tokens_[i], 1});
  }
}

void SourceIndex::read_macro(std::span<const Token> words) {
  if (words.size() < 2) return;
  if (words[0] == "undef") tested_.insert(words[1].text);
  if (words[0] != "define") return;
  const auto body = words.subspan(2);
  macros_.insert(words[1].text);
  note_mentions(words[1].text, body);
  if (closes_outer_brace(body)) lose_track_of_braces();
  if (std::ranges::count(body, "defined", &Token::text) > 0) {
    for (const Token& word : body) tested_.insert(word.text);
  }
}

void SourceIndex::read_conditional(std::span<const Token> words, int& depth,
                                   std::vector<Conditional>& open) {
  const std::string_view kind = words.empty() ? "" : words[0].text;
  if (kind.starts_with("if") || kind.starts_with("el")) {
    for (const Token& word : words.subspan(1)) tested_.insert(word.text);
    if (kind == "if" || kind == "elif") note_mentions(declarations, words.subspan(1));
  }
  if (kind.starts_with("if")) open.push_back({depth});
  if (open.empty() || (!kind.starts_with("el") && kind != "endif")) return;

  // Branches may each open the same brace, so each starts at the depth of its #if.
  Conditional& conditional = open.back();
  if (conditional.depth_after.value_or(depth) != depth) lose_track_of_braces();
  conditional.depth_after = depth;
  conditional.has_else = conditional.has_else || kind == "else";
  if (kind != "endif") {
    depth = conditional.depth;
    return;
  }
  if (!conditional.has_else && depth != conditional.depth) lose_track_of_braces();
  open.pop_back();
}

bool SourceIndex::add_function(std::span<const std::size_t> head, std::size_t open_body) {
  if (std::ranges::any_of(head, [&](std::size_t i) { return tokens_[i] == "="; })) return false;
  // The parameters are the last parentheses that are not an attribute's.
  for (std::size_t end = head.size(); end > 0 && tokens_[head[end - 1]] == ")";) {
    std::size_t open = end - 1;
    for (int nesting = 1; nesting > 0 && open > 0;) {
      const Token& token = tokens_[head[--open]];
      nesting += static_cast<int>(token == ")") - static_cast<int>(token == "(");
    }
    if (open == 0 || tokens_[head[open - 1]].kind != Token::Kind::name) return false;
    if (tokens_[head[open - 1]] != "__attribute__") {
      functions_.push_back({head[open - 1], head[end - 1], open_body, 0});
      return true;
    }
    end = open - 1;
  }
  return false;
}

void SourceIndex::check_for_statics(const Function& function) {
  for (std::size_t i = function.open_body; i < function.close_body; ++i) {
    if (tokens_[i] != "static" || tokens_[i].in_directive) continue;
    std::vector<std::size_t> statement;
    std::size_t first = i;
    while (tokens_[first - 1].kind == Token::Kind::name && !tokens_[first - 1].in_directive)
      --first;
    int depth = 0;
    for (i = first; i < function.close_body && (depth > 0 || tokens_[i] != ";"); ++i) {
      if (depth == 0) statement.push_back(i);
      depth += static_cast<int>(tokens_[i] == "{") - static_cast<int>(tokens_[i] == "}");
    }
    has_variables_ = has_variables_ || declares_variable(*this, statement);
  }
}

void SourceIndex::note_mentions(std::string_view owner, std::span<const Token> tokens) {
  Names& mentioned = mentions_[owner];
  int pragma_nesting = 0;
  for (const Token& token : tokens) {
    // What goes into a pragma makes no code, though it is often made a string on the way.
    if (pragma_nesting > 0 ||
        (token == "(" && &token != tokens.data() && (&token)[-1] == "_Pragma")) {
      pragma_nesting += static_cast<int>(token == "(") - static_cast<int>(token == ")");
    } else if (token.kind == Token::Kind::name || token == "##" || token == "{" ||
               (token == "#" && !token.starts_directive)) {
      mentioned.insert(token.text);
    }
  }
}

Names SourceIndex::reach_of_all() const {
  Names all;
  for (const auto& [owner, mentioned] : mentions_) all.insert(mentioned.begin(), mentioned.end());
  for (const Token& token : tokens_) {
    if (token.kind == Token::Kind::name) all.insert(token.text);
  }
  return all;
}

Names SourceIndex::reach(std::string_view name) const {
  Names reached{name};
  for (std::vector<std::string_view> pending{name}; !pending.empty();) {
    const auto found = mentions_.find(pending.back());
    pending.pop_back();
    if (found == mentions_.end()) continue;
    for (const std::string_view next : found->second) {
      if (reached.insert(next).second) pending.push_back(next);
    }
  }
  return reached;
}

}  // namespace corun::opencl_c
