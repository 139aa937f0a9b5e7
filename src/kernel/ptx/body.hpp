// The statements of a PTX function, with the names in their operands resolved.
#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <span>
#include <string_view>
#include <vector>

#include "kernel/ptx/module.hpp"
#include "kernel/ptx/opcodes.hpp"

namespace corun::ptx {

/// Where a name is declared.
enum class Scope {
  local,
  parameter,  ///< It is a parameter or a result of the function.
  module,
  builtin,  ///< It is declared nowhere, like a special register.
};

/// A name in an operand, resolved: inline assembly may give a register the name of a variable.
struct Name {
  std::string_view text;
  std::string_view component;  ///< ".x"
  Scope scope = Scope::builtin;
  const Declaration* declaration = nullptr;  ///< Null for a function or a builtin.
  std::size_t id = 0;                        ///< Within a body, two names of one thing have one id.

  [[nodiscard]] bool in(std::string_view space) const {
    return declaration != nullptr && declaration->space == space;
  }
};

/// One operand of an instruction.
struct Operand {
  std::string_view text;
  std::vector<Name> names;  ///< Labels are left out.

  [[nodiscard]] bool is_address() const { return text.starts_with('['); }
};

/// One instruction, declaration, directive, label or brace of a function.
struct Statement {
  enum class Kind { instruction, declaration, directive, label, brace };

  Kind kind = Kind::instruction;
  std::string_view text;
  Operand guard;            ///< "@!%p1"
  std::string_view opcode;  ///< For a directive, this is its name.
  Effect effect = Effect::unknown;
  std::vector<std::string_view> modifiers;
  std::vector<Operand> operands;

  [[nodiscard]] bool is_instruction() const { return kind == Kind::instruction; }

  /// ".shared" also matches ".shared::cta".
  [[nodiscard]] bool has(std::string_view modifier) const {
    return std::ranges::any_of(modifiers, [&](std::string_view own) {
      const std::size_t size = modifier.size();
      return (own.size() == size || (own.size() > size && own[size] == ':')) &&
             own.starts_with(modifier);
    });
  }

  /// Whether the first operand receives a value from a computation, a load or an atomic.
  [[nodiscard]] bool has_result() const {
    return (effect == Effect::compute || effect == Effect::load || effect == Effect::atomic) &&
           !operands.empty() && !operands[0].is_address();
  }

  [[nodiscard]] std::span<const Operand> sources() const {
    return std::span(operands).subspan(has_result() ? 1 : 0);
  }

  /// Returns the function that a call calls, or null for any other statement.
  [[nodiscard]] const Name* callee() const;

  /// Returns the name that a label gives to its place.
  [[nodiscard]] std::string_view label_name() const;
};

/// A function's statements, without its outer braces and its line information.
struct Body {
  /// Throws SyntaxError.
  Body(const Module& module, const Function& source);

  // Names point at the declarations.
  Body(const Body&) = delete;
  Body& operator=(const Body&) = delete;

  const Function& function;
  std::vector<Statement> statements;
  std::list<Declaration> declarations;
  std::size_t name_count = 0;
};

/// Calls `visit(statement, name)` for every name in every operand.
template <class Visit>
void for_each_name(const Body& body, Visit visit) {
  for (const Statement& statement : body.statements) {
    for (const Operand& operand : statement.operands) {
      for (const Name& name : operand.names) visit(statement, name);
    }
  }
}

}  // namespace corun::ptx
