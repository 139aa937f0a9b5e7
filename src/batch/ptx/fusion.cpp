#include "batch/ptx/fusion.hpp"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "batch/ptx/flow.hpp"
#include "batch/ptx/words.hpp"

namespace corun::ptx {
namespace {

bool is_float_type(std::string_view modifier) {
  return starts_with_any(modifier, {".f16", ".bf16", ".f32", ".f64"});
}

bool is_loosely_rounded(const Statement& statement) {
  return std::ranges::any_of(statement.modifiers, is_float_type) &&
         std::ranges::none_of(statement.modifiers, [](std::string_view modifier) {
           return one_of(modifier, {".rn", ".rz", ".rm", ".rp"});
         });
}

bool is_loose_product(const Statement& statement) {
  if (!statement.has_result() || !is_loosely_rounded(statement)) return false;
  // Approximate division is a multiply by the reciprocal. The other approximations end in one
  // too, unless they flush subnormals and so need no scaling.
  return one_of(statement.opcode, {"mul", "div"}) ||
         (one_of(statement.opcode, {"rcp", "sqrt", "rsqrt", "lg2", "ex2"}) &&
          !statement.has(".ftz"));
}

bool is_loose_sum(const Statement& statement) {
  return one_of(statement.opcode, {"add", "sub"}) && is_loosely_rounded(statement);
}

/// Instructions that ptxas may fold away, or into a sign on an operand.
bool is_transparent(const Statement& statement) {
  if (statement.opcode == "cvt") {
    const auto& types = statement.modifiers;
    return types.size() >= 2 && types.back() == types[types.size() - 2];
  }
  return one_of(statement.opcode,
                {"mov", "neg", "abs", "selp", "slct", "copysign", "prmt", "and", "or", "xor"});
}

/// ptxas can inline a call and keep local memory in registers, so these hide nothing from it.
bool hands_on(const Statement& statement) {
  return statement.opcode == "call" ||
         (statement.opcode == "st" && (statement.has(".param") || statement.has(".local")));
}

/// The loose products among the statements that `counts`, and their copies.
Flow loose_products(const Body& body, const std::function<bool(const Statement&)>& counts) {
  Flow products(body);
  for (const Statement& statement : body.statements) {
    if (is_loose_product(statement) && counts(statement)) products.mark(statement.operands[0]);
  }
  products.spread(
      [&](const Statement& statement) { return is_transparent(statement) && counts(statement); });
  return products;
}

/// Names that always hold a product. One that depends on a choice has to be rounded first.
Flow certain_products(const Body& body) {
  std::vector<int> assignments(body.name_count);
  for (const Statement& statement : body.statements) {
    if (!statement.has_result()) continue;
    for (const Name& name : statement.operands[0].names) ++assignments[name.id];
  }
  return loose_products(body, [&](const Statement& statement) {
    return statement.has_result() && !one_of(statement.opcode, {"selp", "slct"}) &&
           std::ranges::all_of(statement.operands[0].names,
                               [&](const Name& name) { return assignments[name.id] == 1; });
  });
}

/// Those of `values` that appear in more than one basic block.
Flow crossing_branches(const Body& body, const Flow& values) {
  Flow result(body);
  std::vector<std::size_t> home(body.name_count, SIZE_MAX);
  std::size_t block = 0;
  for (const Statement& statement : body.statements) {
    const bool guarded = !statement.guard.text.empty();
    if (guarded || statement.kind == Statement::Kind::label) ++block;
    for (const Operand& operand : statement.operands) {
      for (const Name& name : operand.names) {
        if (home[name.id] == SIZE_MAX) home[name.id] = block;
        if (home[name.id] != block && values.reaches(name)) result.mark(name);
      }
    }
    if (guarded) ++block;
  }
  return result;
}

}  // namespace

bool has_unverifiable_fusion(const Body& body) {
  const Flow products = certain_products(body);
  Flow crossing = crossing_branches(body, products);
  crossing.spread(is_transparent);
  return std::ranges::any_of(body.statements, [&](const Statement& statement) {
    return is_loose_sum(statement) && crossing.reaches_source(statement) &&
           std::ranges::all_of(statement.sources(),
                               [&](const Operand& term) { return products.reaches(term); });
  });
}

bool is_fusable(const Kernel& kernel) {
  bool any_sum = false;
  bool handed_on = false;
  for (const Body& body : kernel.bodies) {
    const Flow products = loose_products(body, [](const Statement&) { return true; });
    for (const Statement& statement : body.statements) {
      if (is_loose_sum(statement) && products.reaches_source(statement)) return true;
      any_sum |= is_loose_sum(statement);
      handed_on |= hands_on(statement) && products.reaches_source(statement);
    }
    for_each_name(body, [&](const Statement&, const Name& name) {
      handed_on |= name.scope == Scope::parameter && products.reaches(name);
    });
  }
  return handed_on && any_sum;
}

std::array<std::size_t, 3> count_arithmetic(const Kernel& kernel) {
  std::array<std::size_t, 3> counts{};
  for (const Body& body : kernel.bodies) {
    for (const Statement& statement : body.statements) {
      if (std::ranges::none_of(statement.modifiers, is_float_type)) continue;
      if (one_of(statement.opcode, {"fma", "mad"})) ++counts[0];
      if (statement.opcode == "mul") ++counts[1];
      if (one_of(statement.opcode, {"add", "sub"})) ++counts[2];
    }
  }
  return counts;
}

}  // namespace corun::ptx
