#include "kernel/ptx/inspect.hpp"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "kernel/ptx/calls.hpp"
#include "kernel/ptx/coarsening.hpp"
#include "kernel/ptx/fusion.hpp"
#include "kernel/ptx/kernel.hpp"
#include "kernel/ptx/lexer.hpp"
#include "kernel/ptx/parameters.hpp"
#include "kernel/ptx/refusal.hpp"
#include "kernel/ptx/variables.hpp"
#include "kernel/ptx/words.hpp"

namespace corun::ptx {
namespace {

/// The kernel's tokens, with the names that a compiler makes up numbered in order of appearance.
/// Returns nothing for a kernel that is opaque, or that has variables which are not allowed.
std::optional<std::string> fingerprint(const Module& module, std::string_view entry,
                                       bool allow_variables) {
  const Kernel kernel(module, entry);
  if (!kernel.why_opaque.empty()) return std::nullopt;

  // Code that is the same for sm_90 and sm_90a uses nothing that only the latter has.
  std::string result(module.target().substr(0, module.target().find_last_of("0123456789") + 1));
  std::unordered_map<std::string_view, std::size_t> numbers;
  const auto add = [&](std::string_view text) {
    for (Lexer lexer(text); !lexer.at(Token::Kind::end);) {
      const std::string_view token = lexer.next();
      result += ' ';
      if (starts_with_any(token, {"$", "_Z", "__local_depot", "__unnamed_"})) {
        result += '#' + std::to_string(numbers.try_emplace(token, numbers.size()).first->second);
      } else {
        result += token;
      }
    }
  };

  for (const Body& body : kernel.bodies) {
    add(body.function.signature);
    std::ranges::for_each(body.function.directives, add);
    for (const Statement& statement : body.statements) add(statement.text);
  }
  for (const Declaration* variable : kernel.variables) {
    if (use_of(kernel, *variable) != VariableUse::copied) {
      if (!allow_variables) return std::nullopt;
      result += variable->name;
    }
    for (auto part :
         {variable->name, variable->type, variable->dimensions, variable->initializer}) {
      add(part);
    }
  }
  return result;
}

// A loop needs a branch to a label that has come before it.
bool is_short(const Kernel& kernel) {
  constexpr std::size_t max_instructions = 128;
  std::size_t instructions = 0;
  std::vector<std::string_view> labels;
  for (const Statement& statement : kernel.entry().statements) {
    if (statement.kind == Statement::Kind::label) labels.push_back(statement.label_name());
    if (!statement.is_instruction()) continue;
    const auto is_target = [&](std::string_view label) {
      return std::ranges::count(statement.operands, label, &Operand::text) > 0;
    };
    if (++instructions > max_instructions ||
        one_of(statement.opcode, {"brx", "call", "nanosleep"}) ||
        (statement.opcode == "bra" && std::ranges::any_of(labels, is_target))) {
      return false;
    }
  }
  return true;
}

}  // namespace

Inspection inspect(const Module& module, std::string_view entry) {
  const Kernel kernel(module, entry);
  Inspection result{.opaque = !kernel.why_opaque.empty(), .refusal = find_refusal(kernel)};
  // CUDA gives no cooperative launch to a kernel that launches others.
  result.may_hide_grid_sync = kernel.calls_unknown_code && !kernel.launches_kernels;
  if (kernel.bodies.empty()) {
    result.why_not_coarsened = result.refusal;
    return result;
  }
  for (const Declaration* variable : kernel.variables) {
    const VariableUse use = use_of(kernel, *variable);
    if (use == VariableUse::copied) continue;
    result.variables.push_back({std::string(variable->name), use == VariableUse::written});
  }
  result.why_not_coarsened = find_coarsening_obstacle(kernel);
  result.fusable = is_fusable(kernel);
  result.grid_sync = synchronizes_grid(kernel);
  result.grid_sync_is_uncertain =
      (result.may_hide_grid_sync && contains(module.text(), "%envreg")) ||
      (result.grid_sync && module.debug());
  result.may_wait = may_poll(kernel);
  result.has_effects = std::ranges::any_of(
      kernel.system_calls, [](const Function* call) { return call->name != "__assertfail"; });
  result.is_short = is_short(kernel);
  result.dynamic_stack = has_dynamic_stack(kernel);
  result.parameters = pack_parameters(kernel.entry().function);
  return result;
}

bool interchangeable(const Module& a, const Module& b, std::string_view entry) {
  const auto first = fingerprint(a, entry, false);
  return first && first == fingerprint(b, entry, false);
}

bool compiled_alike(const Module& a, const Module& b, std::string_view entry) {
  const auto first = fingerprint(a, entry, true);
  return first && first == fingerprint(b, entry, true);
}

}  // namespace corun::ptx
