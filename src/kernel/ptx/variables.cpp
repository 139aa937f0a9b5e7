#include "kernel/ptx/variables.hpp"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <unordered_set>

#include "kernel/ptx/taint.hpp"
#include "kernel/ptx/words.hpp"

namespace corun::ptx {
namespace {

/// Whether the name is that of a string literal, a table of the math library, or the initial value
/// of a local array.
bool is_compiler_made(std::string_view name) {
  return starts_with_any(name, {"$str", "__unnamed_", "__cudart_", "__const_$", "__func__",
                                "__FUNCTION__", "__PRETTY_FUNCTION__"});
}

// The OpenCL compiler calls its string literals _$_str, and C reserves every name of file scope
// that starts with an underscore. Constant samplers are global references, which no kernel can
// change.
bool is_own_global(const Declaration& variable) {
  const std::string_view name = variable.name;
  const bool is_made =
      name.starts_with("_$_str") || (name.starts_with('_') && is_compiler_made(name));
  return variable.space == ".global" && !variable.type.ends_with(".samplerref") && !is_made;
}

bool passes_argument(const Statement& statement) {
  return statement.opcode == "st" && statement.has(".param") && !statement.operands.empty() &&
         std::ranges::all_of(statement.operands[0].names, [](const Name& name) {
           return name.scope == Scope::local && name.in(".param");
         });
}

bool derives_address(const Statement& statement) {
  return (statement.effect == Effect::compute && statement.opcode != "setp") ||
         passes_argument(statement);
}

bool is_print(const Statement& statement) {
  return statement.callee() != nullptr && only_prints(statement.callee()->text);
}

/// Whether every use of the addresses that `is_origin` picks is arithmetic, printing or `allowed`.
template <class IsOrigin, class Allowed>
bool all_uses(const Body& body, IsOrigin is_origin, Allowed allowed) {
  TaintSet tainted(body);
  bool used = false;
  for_each_name(body, [&](const Statement&, const Name& name) {
    if (!is_origin(name)) return;
    tainted.mark(name);
    used = true;
  });
  if (!used) return true;
  tainted.propagate(derives_address);

  // A result that is a register leaves the function without a store.
  bool returned = false;
  for_each_name(body, [&](const Statement&, const Name& name) {
    returned |= name.scope == Scope::parameter && tainted.reaches(name);
  });
  return !returned && std::ranges::all_of(body.statements, [&](const Statement& statement) {
    return !tainted.reaches_source(statement) || statement.effect == Effect::compute ||
           passes_argument(statement) || is_print(statement) || allowed(statement, tainted);
  });
}

bool is_store(const Statement& statement) {
  return statement.opcode == "st" && statement.operands.size() >= 2;
}

/// printf's arguments travel in local memory. If nothing else reads that, they go nowhere else.
bool locals_are_only_printed(const Body& body) {
  return all_uses(
      body, [](const Name& name) { return name.in(".local"); },
      [](const Statement& statement, const TaintSet& tainted) {
        return is_store(statement) && !tainted.reaches(statement.operands[1]);
      });
}

bool only_reads(const Body& body, const Declaration& variable) {
  return all_uses(
      body, [&](const Name& name) { return name.declaration == &variable; },
      [&](const Statement& statement, const TaintSet& tainted) {
        if (statement.effect == Effect::load) return !statement.has(".param");
        if (statement.opcode == "cp") return !tainted.reaches(statement.operands[0]);
        return is_store(statement) && statement.has(".local") && body.function.entry &&
               locals_are_only_printed(body);
      });
}

/// A pointer is moved as a 64-bit integer or, within a struct, in a vector of integers.
bool moves_only_numbers(const Statement& statement) {
  if (!one_of(statement.opcode, {"ld", "st", "atom", "red"}) || statement.has(".param"))
    return false;
  if (statement.has(".f32") || statement.has(".f64")) return true;
  return std::ranges::none_of(statement.modifiers, [](std::string_view modifier) {
    return modifier.ends_with("64") || one_of(modifier, {".b128", ".v2", ".v4", ".v8"});
  });
}

using Variables = std::unordered_set<const Declaration*>;

/// Whether the body declares a global variable, as inline assembly can. Anywhere else in a body,
/// `.global` is joined to an instruction's name.
bool declares_global(const Function& function) {
  const std::string_view body = function.body;
  for (auto at = body.find(".global"); at != body.npos; at = body.find(".global", at + 1)) {
    if (std::isalnum(static_cast<unsigned char>(body[at - 1])) == 0) return true;
  }
  return false;
}

bool may_have_unlisted_variables(const Module& module) {
  return !module.error().empty() ||
         std::ranges::any_of(module.functions() | std::views::values, declares_global);
}

/// Adds the variables whose addresses are in the variable's initializer, and then theirs.
void add_pointees(const Module& module, const Declaration& variable, Variables& found) {
  if (!variable.holds_address) return;
  for (Lexer lexer{variable.initializer}; !lexer.at(Token::Kind::end);) {
    const Declaration* const pointee = module.variable(lexer.next());
    if (pointee != nullptr && found.insert(pointee).second) add_pointees(module, *pointee, found);
  }
}

// A kernel that loads a variable's address from another one can write it without naming it.
Variables changing_variables(const Module& module) {
  Variables pointees;
  std::vector<const Declaration*> own;
  for (const Declaration& variable : module.variables() | std::views::values) {
    add_pointees(module, variable, pointees);
    if (is_own_global(variable)) own.push_back(&variable);
  }
  Variables changing;
  for (const std::string_view name : module.kernels()) {
    if (changing.size() == own.size()) break;
    const Kernel kernel{module, name};
    for (const Declaration* variable : own) {
      if (pointees.contains(variable) || kernel.calls_unknown_code ||
          use_of(kernel, *variable) == VariableUse::written) {
        changing.insert(variable);
      }
    }
  }
  return changing;
}

}  // namespace

bool may_have_changing_variable(const Module& module) {
  return may_have_unlisted_variables(module) || !changing_variables(module).empty();
}

bool may_use_changing_variable(const Module& module, std::string_view entry) {
  if (may_have_unlisted_variables(module)) return true;
  const Kernel kernel{module, entry};
  Variables used{kernel.variables.begin(), kernel.variables.end()};
  for (const Declaration* variable : kernel.variables) add_pointees(module, *variable, used);
  return std::ranges::any_of(changing_variables(module), [&](const Declaration* variable) {
    return kernel.calls_unknown_code || used.contains(variable);
  });
}

bool yields_no_address(const Kernel& kernel, const Declaration& variable) {
  return std::ranges::all_of(kernel.bodies, [&](const Body& body) {
    return all_uses(
        body, [&](const Name& name) { return name.declaration == &variable; },
        [](const Statement& statement, const TaintSet&) { return moves_only_numbers(statement); });
  });
}

VariableUse use_of(const Kernel& kernel, const Declaration& variable) {
  if (variable.space == ".shared") return VariableUse::copied;
  const bool read_only = std::ranges::all_of(
      kernel.bodies, [&](const Body& body) { return only_reads(body, variable); });
  if (read_only && is_compiler_made(variable.name)) return VariableUse::copied;
  return read_only || variable.space == ".const" ? VariableUse::read : VariableUse::written;
}

}  // namespace corun::ptx
