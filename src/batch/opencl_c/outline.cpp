#include "batch/opencl_c/outline.hpp"

#include <algorithm>
#include <utility>

namespace corun::opencl_c {

Outline::Outline(std::string text, std::string options)
    : text_{std::move(text)},
      options_{std::move(options)},
      tokens_{tokenize(text_)},
      at_top_(tokens_.size()),
      conditional_(tokens_.size()) {
  // Where one option's value ends is not worth knowing: each name may stand for all that follow it
  // up to the next dash.
  const std::vector<Token> words = tokenize(options_);
  for (auto word = words.begin(); word != words.end() && word + 1 != words.end(); ++word) {
    if (word[1] != "=") continue;
    const auto end = std::find_if(word + 1, words.end(), [](const Token& t) {
      return t == "-" && t.text.data()[-1] == ' ' && t.text.data()[1] == 'D';
    });
    const bool glued = word != words.begin() && word[-1] == "-" && word->text.starts_with('D');
    const std::string_view macro = word->text.substr(glued ? 1 : 0);
    macros_.insert(macro);
    note_mentions(macro, {word + 2, end});
  }

  std::vector<std::size_t> statement;  // At the top level, without what is inside braces.
  std::vector<int> branch_depths;
  int depth = 0;
  bool in_function = false;
  for (std::size_t i = 0; i < tokens_.size(); ++i) {
    const Token& token = tokens_[i];
    if (token.starts_directive) {
      const std::size_t end = read_directive(i, depth, branch_depths);
      for (; i < end; ++i) conditional_[i] = !branch_depths.empty();
      --i;
      continue;
    }
    conditional_[i] = !branch_depths.empty();
    at_top_[i] = depth == 0;
    if (token == "{" && depth++ == 0) {
      in_function = add_function(statement, i);
      statement.push_back(i);
    } else if (token == "}" && depth == 0) {
      mentions_[{}].insert("##");  // A macro opened it, so any code may be any function's.
    } else if (token == "}") {
      if (--depth > 0 || !in_function) continue;
      close_function(i);
      statement.clear();
    } else if (token == ";" && depth == 0) {
      check_for_variable(std::exchange(statement, {}));
    } else if (depth == 0) {
      statement.push_back(i);
    }
  }

  std::erase_if(functions_, [](const Function& function) { return function.close_body == 0; });
  for (const Function& function : functions_) check_for_statics(function);
  note_unnamed_code();
}

void Outline::close_function(std::size_t close_body) {
  // Branches may each have a head for this body. Only the last can be rewritten, but all count.
  for (auto head = functions_.rbegin(); head != functions_.rend() && head->close_body == 0; ++head)
    note_mentions(name_of(*head), tokens().subspan(head->name + 1, close_body - head->name));
  functions_.back().close_body = close_body;
}

void Outline::note_unnamed_code() {
  std::vector<bool> named(tokens_.size());
  for (const Function& function : functions_) {
    if (macros_.contains(name_of(function))) continue;  // It is called by another name.
    for (std::size_t i = function.name; i <= function.close_body; ++i) named[i] = true;
  }
  const auto writes_body = [&](std::size_t i) {
    return at_top_[i] && macros_.contains(tokens_[i].text) && reach(tokens_[i].text).contains("{");
  };
  int nesting = 0;  // Of the parentheses after a macro that has a body in it.
  for (std::size_t i = 0; i < tokens_.size(); ++i) {
    const Token& token = tokens_[i];
    if (named[i] || token.in_directive) continue;
    if (writes_body(i) || nesting > 0 || !at_top_[i]) note_mentions({}, {&token, 1});
    if (token == "(" && (nesting > 0 || (i > 0 && writes_body(i - 1)))) ++nesting;
    if (token == ")" && nesting > 0) --nesting;
  }
}

std::size_t Outline::read_directive(std::size_t hash, int& depth, std::vector<int>& branch_depths) {
  std::size_t end = hash + 1;
  while (end < tokens_.size() && tokens_[end].in_directive && !tokens_[end].starts_directive) ++end;
  const auto words = tokens().subspan(hash + 1, end - hash - 1);
  if (words.empty()) return end;

  // Branches may each open the same brace, so each starts at the depth of its #if.
  const std::string_view kind = words[0].text;
  if (kind.starts_with("if")) branch_depths.push_back(depth);
  if (kind.starts_with("el") && !branch_depths.empty()) depth = branch_depths.back();
  if (kind == "endif" && !branch_depths.empty()) branch_depths.pop_back();
  if (kind.starts_with("if") || kind.starts_with("el") || kind == "undef") {
    for (const Token& word : words.subspan(1)) tested_.insert(word.text);
  }
  if (kind == "define" && words.size() > 1) {
    macros_.insert(words[1].text);
    note_mentions(words[1].text, words.subspan(2));
  }
  return end;
}

bool Outline::add_function(std::span<const std::size_t> head, std::size_t open_body) {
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

void Outline::check_for_variable(std::span<const std::size_t> statement) {
  Names words;
  std::size_t names = 0;
  bool pointer = false;
  const Token* last = nullptr;
  int nesting = 0;  // Of an attribute's parentheses.
  for (const std::size_t i : statement) {
    const Token& token = tokens_[i];
    if (token == "__attribute__") continue;
    if (nesting > 0 || (token == "(" && i > 0 && tokens_[i - 1] == "__attribute__")) {
      nesting += static_cast<int>(token == "(") - static_cast<int>(token == ")");
      continue;
    }
    if (token == "=" || token == "[") break;
    if (token == "(") return;  // A prototype, or a macro that we cannot see through.
    last = &token;
    pointer = pointer || token == "*";
    if (token.kind != Token::Kind::name) continue;
    ++names;
    words.merge(reach(token.text));
  }
  const auto has = [&](std::string_view word) { return words.contains(word); };
  const bool only_a_type =
      names < 2 || *last == "{" || (names == 2 && (has("struct") || has("union")));
  const bool fixed = has("constant") || has("__constant") || (has("const") && !pointer);
  has_variables_ = has_variables_ || !(only_a_type || fixed || has("typedef"));
}

void Outline::check_for_statics(const Function& function) {
  for (std::size_t i = function.open_body; i < function.close_body; ++i) {
    if (tokens_[i] != "static" || tokens_[i].in_directive) continue;
    std::vector<std::size_t> statement;
    std::size_t first = i;
    while (tokens_[first - 1].kind == Token::Kind::name && !tokens_[first - 1].in_directive)
      --first;
    for (i = first; i < function.close_body && tokens_[i] != ";"; ++i) statement.push_back(i);
    check_for_variable(statement);
  }
}

void Outline::note_mentions(std::string_view owner, std::span<const Token> tokens) {
  Names& mentioned = mentions_[owner];
  for (const Token& token : tokens) {
    if (token.kind == Token::Kind::name || token == "##" || token == "{")
      mentioned.insert(token.text);
  }
}

Names Outline::reach(std::string_view name) const {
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
