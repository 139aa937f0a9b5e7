#include "kernel/ptx/module.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "kernel/ptx/lexer.hpp"
#include "kernel/ptx/words.hpp"

namespace corun::ptx {
namespace {

/// Returns 0 if `word` is not a type.
std::size_t size_of(std::string_view word) {
  if (one_of(word, {".b8", ".u8", ".s8", ".pred"})) return 1;
  if (one_of(word, {".b16", ".u16", ".s16", ".f16", ".bf16"})) return 2;
  if (one_of(word, {".b32", ".u32", ".s32", ".f32", ".f16x2", ".bf16x2"})) return 4;
  if (one_of(word, {".b64", ".u64", ".s64", ".f64", ".texref", ".surfref", ".samplerref"}))
    return 8;
  return word == ".b128" ? 16 : 0;
}

/// Reads all of a declaration that comes before the name.
Declaration parse_type(Lexer& lexer) {
  if (!is_state_space(lexer.peek().text)) lexer.fail();
  Declaration result{.space = lexer.next()};
  const std::string_view first = lexer.peek().text;
  std::size_t components = 1;
  bool pointee = false;  // After .ptr, a space or an alignment describes what is pointed at.
  while (lexer.at(Token::Kind::dotted)) {
    const std::string_view word = lexer.peek().text;
    if (lexer.accept(".align")) {
      const std::size_t alignment = lexer.expect_count();
      if (!pointee) result.alignment = alignment;
    } else if (lexer.accept(".attribute")) {
      lexer.skip_group("(", ")");
    } else if (one_of(word, {".v2", ".v4"})) {
      components = lexer.next() == ".v2" ? 2 : 4;
    } else if (word == ".ptr" || (pointee && is_state_space(word))) {
      pointee = true;
      lexer.next();
    } else if (size_of(word) != 0) {
      result.size = size_of(lexer.next());
    } else {
      lexer.fail();
    }
  }
  if (result.size == 0) lexer.fail();
  result.type = lexer.since(first);
  result.size *= components;
  result.alignment = std::max(result.alignment, result.size);
  return result;
}

void parse_initializer(Lexer& lexer, Declaration& declaration) {
  const std::string_view first = lexer.peek().text;
  for (int depth = 0; !lexer.at(";") && (depth > 0 || !lexer.at(","));) {
    declaration.holds_address |= lexer.at(Token::Kind::name);
    const std::string_view token = lexer.next();
    if (token == "{") ++depth;
    if (token == "}") --depth;
  }
  declaration.initializer = lexer.since(first);
}

Declaration parse_name(Lexer& lexer, const Declaration& type) {
  Declaration result = type;
  result.name = lexer.expect(Token::Kind::name);
  if (lexer.accept("<")) {
    result.name_count = lexer.expect_count();
    lexer.expect(">");
  }
  const std::string_view first = lexer.peek().text;
  while (lexer.accept("[")) {
    // Only parameters need their size, so that of a huge array may saturate.
    const std::size_t length = lexer.at("]") ? 0 : to_count(lexer.next()).value_or(UINT32_MAX);
    result.size = std::min<std::size_t>(result.size * length, UINT32_MAX);
    lexer.expect("]");
  }
  result.dimensions = lexer.since(first);
  if (lexer.accept("=")) parse_initializer(lexer, result);
  return result;
}

std::vector<Declaration> parse_parameters(Lexer& lexer) {
  std::vector<Declaration> result;
  if (!lexer.accept("(") || lexer.accept(")")) return result;
  do {
    result.push_back(parse_name(lexer, parse_type(lexer)));
  } while (lexer.accept(","));
  lexer.expect(")");
  return result;
}

std::string_view parse_directive(Lexer& lexer) {
  const std::string_view first = lexer.next();
  if (first == ".pragma") {
    lexer.skip_past(";");
  } else {
    while (lexer.at(Token::Kind::number) || lexer.at(",")) lexer.next();
  }
  return lexer.since(first);
}

Function parse_function(Lexer& lexer) {
  Function result;
  const std::string_view first = lexer.next();
  result.entry = first == ".entry";
  if (lexer.accept(".attribute")) lexer.skip_group("(", ")");
  result.results = parse_parameters(lexer);
  result.name = lexer.expect(Token::Kind::name);
  result.parameters = parse_parameters(lexer);
  result.signature = lexer.since(first);
  while (lexer.at(Token::Kind::dotted)) result.directives.push_back(parse_directive(lexer));
  if (!lexer.accept(";")) result.body = lexer.skip_group("{", "}");
  return result;
}

}  // namespace

bool is_state_space(std::string_view word) {
  return one_of(word, {".reg", ".param", ".local", ".shared", ".global", ".const"});
}

std::vector<Declaration> parse_declarations(Lexer& lexer) {
  const Declaration type = parse_type(lexer);
  std::vector<Declaration> result;
  do {
    result.push_back(parse_name(lexer, type));
  } while (lexer.accept(","));
  lexer.expect(";");
  return result;
}

Module::Module(std::string text) : text_(std::move(text)) {
  // NVRTC and fatbins both count the terminator as part of the text.
  text_.resize(std::min(text_.find('\0'), text_.size()));
  try {
    parse();
  } catch (const SyntaxError& error) {
    error_ = error.what();
  }
}

void Module::parse() {
  Lexer lexer(text_);
  lexer.expect(".version");
  version_ = lexer.expect(Token::Kind::number);
  lexer.expect(".target");
  target_ = lexer.expect(Token::Kind::name);
  while (lexer.accept(",")) {
    if (lexer.accept("texmode_independent")) continue;  // NVIDIA's OpenCL driver writes this.
    lexer.expect("debug");
    debug_ = true;
  }
  lexer.expect(".address_size");
  lexer.expect("64");

  while (!lexer.at(Token::Kind::end)) {
    const std::string_view first = lexer.peek().text;
    std::string_view linkage;
    if (one_of(lexer.peek().text, {".visible", ".extern", ".weak", ".common"})) {
      linkage = lexer.next();
    }
    if (lexer.at(".entry") || lexer.at(".func")) {
      Function function = parse_function(lexer);
      function.weak = linkage == ".weak";
      function.text = lexer.since(first);
      if (function.entry && !function.body.empty()) kernels_.push_back(function.name);
      Function& known = functions_[function.name];
      if (known.body.empty()) known = std::move(function);
    } else if (lexer.at(".file")) {
      lexer.skip_line();
    } else if (lexer.accept(".metadata_section")) {
      lexer.skip_group("{", "}");
    } else if (lexer.accept(".section")) {
      lexer.next();
      lexer.skip_group("{", "}");
    } else if (lexer.at(".pragma") || lexer.at(".alias")) {
      lexer.skip_past(";");  // An alias stays a function without a body, which is refused.
    } else {
      for (Declaration& variable : parse_declarations(lexer)) {
        variable.external = linkage == ".extern";
        const auto [known, added] = variables_.try_emplace(variable.name, variable);
        if (!added && known->second.external) known->second = variable;
      }
    }
  }
}

const Function* Module::function(std::string_view name) const {
  const auto found = functions_.find(name);
  return found == functions_.end() ? nullptr : &found->second;
}

const Declaration* Module::variable(std::string_view name) const {
  const auto found = variables_.find(name);
  return found == variables_.end() ? nullptr : &found->second;
}

}  // namespace corun::ptx
