#include "kernel/ptx/body.hpp"

#include <map>
#include <unordered_map>
#include <utility>

#include "kernel/ptx/lexer.hpp"
#include "kernel/ptx/module.hpp"
#include "kernel/ptx/words.hpp"

namespace corun::ptx {
namespace {

/// The names declared between one pair of braces.
class LexicalBlock {
 public:
  void declare(const Declaration& declaration) {
    (declaration.name_count > 0 ? numbered_ : singles_)[declaration.name] = &declaration;
  }

  const Declaration* find(std::string_view name) const {
    if (const auto single = singles_.find(name); single != singles_.end()) return single->second;
    const std::size_t digits = name.find_last_not_of("0123456789") + 1;
    const auto numbered = numbered_.find(name.substr(0, digits));
    if (numbered == numbered_.end()) return nullptr;
    const auto number = to_count(name.substr(digits));
    return number && *number < numbered->second->name_count ? numbered->second : nullptr;
  }

 private:
  std::unordered_map<std::string_view, const Declaration*> singles_;
  std::unordered_map<std::string_view, const Declaration*> numbered_;
};

class Parser {
 public:
  Parser(const Module& module, Body& body)
      : module_(module), body_(body), lexer_(body.function.body) {
    for (const Declaration& result : body.function.results) blocks_[0].declare(result);
    for (const Declaration& parameter : body.function.parameters) blocks_[0].declare(parameter);
  }

  void parse() {
    lexer_.expect("{");
    while (blocks_.size() > outermost || !lexer_.at("}")) {
      if (lexer_.at(".loc")) {
        lexer_.skip_line();
        continue;
      }
      const std::string_view first = lexer_.peek().text;
      Statement statement = parse_statement();
      statement.text = lexer_.since(first);
      body_.statements.push_back(std::move(statement));
    }
    body_.name_count = ids_.size();
  }

 private:
  static constexpr std::size_t outermost = 2;  // The parameters, then the body's own names.
  static constexpr std::size_t max_depth = 256;

  Statement parse_statement() {
    if (lexer_.accept("{")) {
      if (blocks_.size() == max_depth) throw SyntaxError("braces nest too deeply");
      blocks_.emplace_back();
      return {.kind = Statement::Kind::brace};
    }
    if (lexer_.accept("}")) {
      blocks_.pop_back();
      return {.kind = Statement::Kind::brace};
    }
    if (is_state_space(lexer_.peek().text)) {
      for (const Declaration& declaration : parse_declarations(lexer_)) {
        blocks_.back().declare(body_.declarations.emplace_back(declaration));
      }
      return {.kind = Statement::Kind::declaration};
    }
    if (lexer_.at(Token::Kind::dotted) || lexer_.at(";")) {
      const std::string_view directive = lexer_.peek().text;
      lexer_.skip_past(";");
      return {.kind = Statement::Kind::directive, .opcode = directive};
    }
    return parse_instruction_or_label();
  }

  Statement parse_instruction_or_label() {
    Statement result;
    if (lexer_.at("@")) {
      const std::string_view first = lexer_.next();
      lexer_.accept("!");
      result.guard.names.push_back(resolve(lexer_.expect(Token::Kind::name)));
      result.guard.text = lexer_.since(first);
    }
    result.opcode = lexer_.expect(Token::Kind::name);
    if (result.guard.text.empty() && lexer_.accept(":")) return {.kind = Statement::Kind::label};

    result.effect = effect_of(result.opcode);
    while (lexer_.at(Token::Kind::dotted)) result.modifiers.push_back(lexer_.next());
    if (lexer_.accept(";")) return result;
    do {
      result.operands.push_back(parse_operand());
    } while (lexer_.accept(","));
    lexer_.expect(";");
    if (one_of(result.opcode, {"bra", "brx"})) result.operands.back().names.clear();
    return result;
  }

  Operand parse_operand() {
    Operand result;
    const std::string_view first = lexer_.peek().text;
    for (int depth = 0; depth > 0 || !(lexer_.at(",") || lexer_.at(";"));) {
      if (lexer_.at(Token::Kind::name)) {
        result.names.push_back(resolve(lexer_.next()));
        if (lexer_.at(Token::Kind::dotted)) result.names.back().component = lexer_.next();
        continue;
      }
      if (one_of(lexer_.peek().text, {"{", "[", "("})) ++depth;
      if (one_of(lexer_.peek().text, {"}", "]", ")"})) --depth;
      if (depth < 0 || lexer_.at(";")) lexer_.fail();
      lexer_.next();
    }
    result.text = lexer_.since(first);
    if (result.text.empty()) lexer_.fail();
    return result;
  }

  Name resolve(std::string_view text) {
    Name name{.text = text};
    for (std::size_t depth = blocks_.size(); depth-- > 0 && name.declaration == nullptr;) {
      name.declaration = blocks_[depth].find(text);
      name.scope = depth == 0 ? Scope::parameter : Scope::local;
    }
    if (name.declaration == nullptr) {
      name.declaration = module_.variable(text);
      const bool declared = name.declaration != nullptr || module_.function(text) != nullptr;
      name.scope = declared ? Scope::module : Scope::builtin;
    }
    name.id = ids_.try_emplace({name.declaration, text}, ids_.size()).first->second;
    return name;
  }

  const Module& module_;
  Body& body_;
  Lexer lexer_;
  std::vector<LexicalBlock> blocks_{outermost};
  std::map<std::pair<const Declaration*, std::string_view>, std::size_t> ids_;
};

}  // namespace

std::string_view Statement::label_name() const { return Lexer{text}.peek().text; }

const Name* Statement::callee() const {
  if (opcode != "call") return nullptr;
  for (const Operand& operand : operands) {
    if (!operand.text.starts_with('(') && !operand.names.empty()) return operand.names.data();
  }
  return nullptr;
}

Body::Body(const Module& module, const Function& source) : function(source) {
  Parser(module, *this).parse();
}

}  // namespace corun::ptx
