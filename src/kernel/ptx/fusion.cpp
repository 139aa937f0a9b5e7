#include "kernel/ptx/fusion.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "kernel/ptx/body.hpp"
#include "kernel/ptx/taint.hpp"
#include "kernel/ptx/words.hpp"

namespace corun::ptx {
namespace {

/// The values of a body that ptxas might work out for itself, on some path or in some turn of a
/// loop that it unrolls. It errs by including too many.
class PossibleConstants {
 public:
  explicit PossibleConstants(const Body& body);

  [[nodiscard]] bool includes(const Operand& operand) const;
  [[nodiscard]] bool includes_sources(const Statement& statement) const;

  /// Whether a floating-point instruction could turn out to multiply by one or to add zero.
  [[nodiscard]] bool may_be_identity(const Statement& statement) const;

 private:
  [[nodiscard]] bool yields_constant(const Body& body, const Statement& statement) const;
  [[nodiscard]] bool yields_literal_sum(const Statement& statement) const;
  [[nodiscard]] bool is_literal_term(const Statement& statement, const Operand& source) const;
  [[nodiscard]] bool reads_literal_sum(const Statement& statement) const;

  std::vector<bool> included_;  ///< For each name.
  std::vector<bool> literal_;   ///< The name's only definition is a `mov` of a literal.
  /// The name may hold an integer sum with such a name. That is no constant, but an integer
  /// instruction can make one of it, as in `(x + 1) - x`.
  std::vector<bool> literal_sum_;
};

/// Whether a literal may be 0 or 1, of either sign. Compilers write them all in hexadecimal.
bool may_be_zero_or_one(std::string_view literal) {
  if (!starts_with_any(literal, {"0f", "0d"})) return true;
  return one_of(literal.substr(2), {"00000000", "80000000", "3F800000", "BF800000"}) ||
         one_of(literal.substr(2),
                {"0000000000000000", "8000000000000000", "3FF0000000000000", "BFF0000000000000"});
}

PossibleConstants::PossibleConstants(const Body& body)
    : included_(body.name_count), literal_(body.name_count), literal_sum_(body.name_count) {
  std::vector<bool> defined(body.name_count);
  for (const Statement& statement : body.statements) {
    const auto& operands = statement.operands;
    if (operands.empty()) continue;
    const bool moves_literal = statement.opcode == "mov" && statement.guard.text.empty() &&
                               operands.size() == 2 && operands[1].names.empty();
    for (const Name& name : operands[0].names) {
      literal_[name.id] = moves_literal && !defined[name.id];
      defined[name.id] = true;
    }
  }

  std::vector<std::vector<const Statement*>> readers(body.name_count);
  std::vector<const Statement*> pending;
  for_each_name(body, [&](const Statement& statement, const Name& name) {
    readers[name.id].push_back(&statement);
    // A caller may pass a constant, and a function may return one.
    if (name.scope == Scope::parameter && !body.function.entry) included_[name.id] = true;
    if (name.scope == Scope::local && name.in(".param")) included_[name.id] = true;
  });
  pending.reserve(body.statements.size());
  for (const Statement& statement : body.statements) pending.push_back(&statement);

  while (!pending.empty()) {
    const Statement& statement = *pending.back();
    pending.pop_back();
    if (statement.operands.empty()) continue;
    const bool is_constant = yields_constant(body, statement);
    if (!is_constant && !yields_literal_sum(statement)) continue;
    std::vector<bool>& marks = is_constant ? included_ : literal_sum_;
    for (const Name& name : statement.operands[0].names) {
      if (marks[name.id]) continue;
      marks[name.id] = true;
      pending.insert(pending.end(), readers[name.id].begin(), readers[name.id].end());
    }
  }
}

bool PossibleConstants::includes(const Operand& operand) const {
  return std::ranges::all_of(operand.names, [&](const Name& name) { return included_[name.id]; });
}

bool PossibleConstants::includes_sources(const Statement& statement) const {
  return std::ranges::all_of(statement.sources(),
                             [&](const Operand& source) { return includes(source); });
}

bool PossibleConstants::may_be_identity(const Statement& statement) const {
  return std::ranges::any_of(statement.sources(), [&](const Operand& source) {
    return source.names.empty() ? may_be_zero_or_one(source.text) : includes(source);
  });
}

bool PossibleConstants::yields_constant(const Body& body, const Statement& statement) const {
  const auto& operands = statement.operands;
  if (statement.opcode == "call") return operands[0].text.starts_with('(');
  if (statement.opcode == "shfl") return operands.size() > 1 && includes(operands[1]);
  if (statement.opcode == "ld") {
    // ptxas can keep a local array in registers.
    const bool is_argument = !body.function.entry || includes_sources(statement);
    return statement.has(".local") || (statement.has(".param") && is_argument);
  }
  if (statement.effect != Effect::compute || !statement.has_result()) return false;
  if (one_of(statement.opcode, {"selp", "slct"}) && operands.size() > 2) {
    return includes(operands[1]) || includes(operands[2]);
  }
  if (includes_sources(statement)) return true;
  // Integers obey algebra, so that `k * i` is a constant in the turn where `k` is zero.
  if (precision_of(statement)) return false;
  return (statement.opcode != "mov" && reads_literal_sum(statement)) ||
         std::ranges::any_of(statement.sources(), [&](const Operand& s) {
           return !s.names.empty() && includes(s) && !is_literal_term(statement, s);
         });
}

bool PossibleConstants::yields_literal_sum(const Statement& statement) const {
  if (one_of(statement.opcode, {"mov", "selp", "slct", "shfl"}))
    return reads_literal_sum(statement);
  return !precision_of(statement) &&
         std::ranges::any_of(statement.sources(),
                             [&](const Operand& s) { return is_literal_term(statement, s); });
}

bool PossibleConstants::is_literal_term(const Statement& statement, const Operand& source) const {
  return one_of(statement.opcode, {"add", "sub"}) && source.names.size() == 1 &&
         literal_[source.names[0].id];
}

bool PossibleConstants::reads_literal_sum(const Statement& statement) const {
  return std::ranges::any_of(statement.sources(), [&](const Operand& source) {
    return std::ranges::any_of(source.names,
                               [&](const Name& name) { return literal_sum_[name.id]; });
  });
}

constexpr std::array precisions{Precision::f16, Precision::f32, Precision::f64};

std::optional<RoundingSite::Kind> site_kind(const Statement& statement) {
  const auto is_mode = [](std::string_view word) {
    return one_of(word, {".rn", ".rz", ".rm", ".rp"});
  };
  if (!statement.has_result() || !precision_of(statement) ||
      std::ranges::any_of(statement.modifiers, is_mode)) {
    return std::nullopt;
  }
  const bool binary = statement.operands.size() == 3;
  if (binary && one_of(statement.opcode, {"add", "sub"})) return RoundingSite::Kind::sum;
  if (binary && statement.opcode == "mul") return RoundingSite::Kind::multiply;
  // Approximate division is a multiply by the reciprocal. The other approximations end in one
  // too, unless they flush subnormals and so need no scaling.
  const bool scales = one_of(statement.opcode, {"rcp", "sqrt", "rsqrt", "lg2", "ex2"});
  if (statement.opcode == "div" || (scales && !statement.has(".ftz"))) {
    return RoundingSite::Kind::approximation;
  }
  if (statement.has(".approx")) return RoundingSite::Kind::special;
  return std::nullopt;
}

/// Picks the instructions that make a product, or those that may take one into themselves.
using InstructionTest = bool (*)(const Statement&, const PossibleConstants&);

bool is_product(const Statement& statement, const PossibleConstants& /*constants*/) {
  const auto kind = site_kind(statement);
  return kind == RoundingSite::Kind::multiply || kind == RoundingSite::Kind::approximation;
}

bool is_sum(const Statement& statement, const PossibleConstants& /*constants*/) {
  return site_kind(statement) == RoundingSite::Kind::sum;
}

/// Any factor or divisor may turn out to be a power of two, whichever rounding mode it names.
bool may_scale(const Statement& statement, const PossibleConstants& /*constants*/) {
  return one_of(statement.opcode, {"mul", "div"});
}

bool is_packed_fma(const Statement& statement) {
  return statement.opcode == "fma" && statement.has(".f32x2") && statement.operands.size() == 4;
}

/// ptxas makes a multiply of `a * b + -0`.
bool is_packed_product(const Statement& statement, const PossibleConstants& constants) {
  if (is_packed_fma(statement)) return constants.includes(statement.operands[3]);
  return statement.opcode == "mul" && statement.has(".f32x2") && statement.has_result();
}

/// ptxas makes a sum of `a * 1 + c`.
bool is_packed_sum_or_product(const Statement& statement, const PossibleConstants& constants) {
  if (!is_packed_fma(statement)) {
    return one_of(statement.opcode, {"add", "sub", "mul"}) && statement.has(".f32x2");
  }
  return constants.includes(statement.operands[1]) || constants.includes(statement.operands[2]) ||
         constants.includes(statement.operands[3]);
}

/// Whether ptxas might find that the instruction only passes a value on, or changes its sign. It
/// drops a multiply by one whatever its rounding mode, and a shuffle of what all threads hold.
bool may_pass_on(const Statement& statement, const PossibleConstants& constants) {
  if (statement.opcode == "shfl") return true;
  if (statement.effect != Effect::compute || one_of(statement.opcode, {"setp", "set", "testp"})) {
    return false;
  }
  if (!precision_of(statement)) return true;
  // ptxas has many ways to learn that a register holds 1, such as from the branch that leads here.
  const auto is_register = [](const Operand& source) { return !source.names.empty(); };
  if (statement.opcode == "mul" && std::ranges::all_of(statement.sources(), is_register))
    return true;
  if (one_of(statement.opcode, {"mul", "div", "add", "sub"})) {
    return constants.may_be_identity(statement);
  }
  return one_of(statement.opcode,
                {"mov", "neg", "abs", "cvt", "selp", "slct", "copysign", "min", "max"});
}

/// A division needs only a constant divisor to become a multiply by the exact reciprocal.
bool may_be_folded(const Statement& statement, const PossibleConstants& constants) {
  return statement.opcode == "div" ? constants.includes(statement.operands.back())
                                   : constants.includes_sources(statement);
}

/// ptxas can inline a call and keep local memory in registers, so these hide nothing from it.
bool hands_on(const Statement& statement) {
  return statement.opcode == "call" ||
         (statement.opcode == "st" && !statement.has(".global") && !statement.has(".shared"));
}

/// The names that may hold a product that is not yet rounded.
TaintSet products_in(const Body& body, const PossibleConstants& constants, Precision precision,
                     InstructionTest makes = is_product) {
  TaintSet products(body);
  for (const Statement& statement : body.statements) {
    if (precision_of(statement) == precision && makes(statement, constants)) {
      products.mark(statement.operands[0]);
    }
  }
  products.propagate([&](const Statement& statement) { return may_pass_on(statement, constants); });
  return products;
}

bool product_reaches(const Kernel& kernel, Precision precision, InstructionTest takes,
                     InstructionTest makes = is_product) {
  bool any_taker = false;
  bool handed_on = false;
  for (const Body& body : kernel.bodies) {
    const PossibleConstants constants(body);
    const TaintSet products = products_in(body, constants, precision, makes);
    for (const Statement& statement : body.statements) {
      const bool is_taker = precision_of(statement) == precision && takes(statement, constants);
      if (is_taker && products.reaches_source(statement)) return true;
      any_taker |= is_taker;
      handed_on |= hands_on(statement) && products.reaches_source(statement);
    }
    for_each_name(body, [&](const Statement&, const Name& name) {
      handed_on |= name.scope == Scope::parameter && products.reaches(name);
    });
  }
  return handed_on && any_taker;
}

/// The register that an operand consists of; null for anything else.
const Name* register_of(const Operand& operand) {
  if (operand.names.size() != 1) return nullptr;
  const Name& name = operand.names[0];
  return name.scope == Scope::local && name.in(".reg") && name.text == operand.text ? &name
                                                                                    : nullptr;
}

bool is_copy(const Statement& statement) {
  return one_of(statement.opcode, {"mov", "neg", "abs"}) && statement.operands.size() == 2 &&
         register_of(statement.operands[0]) != nullptr &&
         register_of(statement.operands[1]) != nullptr;
}

/// Whether two instructions have one type and treat subnormals alike.
bool computes_alike(const Statement& a, const Statement& b) {
  return !a.modifiers.empty() && !b.modifiers.empty() && a.modifiers.back() == b.modifiers.back() &&
         a.has(".ftz") == b.has(".ftz");
}

/// Follows the operands of one body's sites back to their products.
class TermTracer {
 public:
  TermTracer(const Body& body, const PossibleConstants& constants,
             const std::vector<RoundingSite>& sites, std::size_t first_site)
      : sites_(sites), definitions_(body.name_count) {
    for (std::size_t i = first_site; i < sites.size(); ++i) site_of_[sites[i].statement] = i;
    // Whatever names a register first may write it, whether or not its effect is known.
    for (const Statement& statement : body.statements) {
      if (statement.kind == Statement::Kind::label) labels_.push_back(&statement);
      if (statement.operands.empty()) continue;
      for (const Name& name : statement.operands[0].names) {
        definitions_[name.id].push_back(&statement);
      }
    }
    for (const Precision precision : precisions)
      products_.push_back(products_in(body, constants, precision));
  }

  [[nodiscard]] RoundingSite::Term trace(const RoundingSite& sum, const Operand& operand) const {
    RoundingSite::Term term{products_[static_cast<std::size_t>(sum.precision)].reaches(operand)};
    if (term.may_be_product && !collect(*sum.statement, operand, term)) return {true};
    return term;
  }

 private:
  /// The statements whose value of a register `reader` may see: the last one before it in its basic
  /// block, or else all.
  [[nodiscard]] std::span<const Statement* const> reaching(const Name& name,
                                                           const Statement* reader) const {
    const std::vector<const Statement*>& all = definitions_[name.id];
    const auto next = std::ranges::lower_bound(all, reader);
    if (next == all.begin()) return all;
    const Statement* const last = *std::prev(next);
    const bool same_block =
        std::ranges::lower_bound(labels_, last) == std::ranges::lower_bound(labels_, reader);
    if (!same_block || !last->guard.text.empty()) return all;
    return {std::prev(next), next};
  }

  bool collect(const Statement& sum, const Operand& operand, RoundingSite::Term& term) const {
    std::vector pending{std::pair{&sum, register_of(operand)}};
    std::set<const Statement*> seen;
    while (!pending.empty()) {
      const auto [reader, name] = pending.back();
      pending.pop_back();
      if (name == nullptr) return false;
      for (const Statement* definition : reaching(*name, reader)) {
        if (!seen.insert(definition).second) continue;
        const auto site = site_of_.find(definition);
        if (is_copy(*definition) &&
            (definition->opcode == "mov" || computes_alike(*definition, sum))) {
          term.copies.push_back(definition);
          pending.emplace_back(definition, register_of(definition->operands[1]));
        } else if (site != site_of_.end() && can_join(sites_[site->second], sum, term)) {
          term.products.push_back(site->second);
        } else {
          return false;
        }
      }
    }
    return true;
  }

  [[nodiscard]] bool can_join(const RoundingSite& site, const Statement& sum,
                              const RoundingSite::Term& term) const {
    const Statement& product = *site.statement;
    return site.kind != RoundingSite::Kind::sum && site.kind != RoundingSite::Kind::special &&
           computes_alike(product, sum) && !product.has(".sat") &&
           register_of(product.operands[0]) != nullptr &&
           (term.products.empty() || sites_[term.products[0]].kind == site.kind);
  }

  const std::vector<RoundingSite>& sites_;
  std::vector<std::vector<const Statement*>> definitions_;
  std::vector<const Statement*> labels_;
  std::unordered_map<const Statement*, std::size_t> site_of_;
  std::vector<TaintSet> products_;
};

/// The names that a body reads, directly or through copies, other than in the operands `fused`.
std::vector<bool> names_in_use(const Body& body, const std::set<const Operand*>& fused) {
  std::vector<std::vector<std::size_t>> copied_from(body.name_count);
  std::vector<std::size_t> pending;
  for (const Statement& statement : body.statements) {
    if (is_copy(statement)) {
      copied_from[statement.operands[0].names[0].id].push_back(statement.operands[1].names[0].id);
      continue;
    }
    for (const Operand& source : statement.sources()) {
      if (fused.contains(&source)) continue;
      for (const Name& name : source.names) pending.push_back(name.id);
    }
  }
  std::vector<bool> used(body.name_count);
  while (!pending.empty()) {
    const std::size_t id = pending.back();
    pending.pop_back();
    if (!used[id]) pending.insert(pending.end(), copied_from[id].begin(), copied_from[id].end());
    used[id] = true;
  }
  return used;
}

}  // namespace

std::optional<Precision> precision_of(const Statement& statement) {
  for (const std::string_view modifier : statement.modifiers) {
    if (starts_with_any(modifier, {".f16", ".bf16"})) return Precision::f16;
    if (modifier.starts_with(".f32")) return Precision::f32;
    if (modifier.starts_with(".f64")) return Precision::f64;
  }
  return std::nullopt;
}

bool needs_line_table(const Kernel& kernel) {
  const auto may_fold = [](const RoundingSite& site) {
    return site.is_approximate() && site.may_be_constant;
  };
  return std::ranges::any_of(
             precisions,
             [&](Precision precision) { return product_reaches(kernel, precision, is_sum); }) ||
         std::ranges::any_of(find_sites(kernel), may_fold);
}

bool is_fusable(const Kernel& kernel) {
  return needs_line_table(kernel) || product_reaches(kernel, Precision::f32, may_scale);
}

bool may_fuse_packed_floats(const Kernel& kernel) {
  const bool has_packed = std::ranges::any_of(kernel.bodies, [](const Body& body) {
    return std::ranges::any_of(body.statements, [](const Statement& s) { return s.has(".f32x2"); });
  });
  const auto reaches = [&](InstructionTest makes, InstructionTest takes) {
    return product_reaches(kernel, Precision::f32, takes, makes);
  };
  return has_packed &&
         (reaches(is_packed_product, is_packed_sum_or_product) ||
          reaches(is_packed_product, is_sum) || reaches(is_packed_product, may_scale) ||
          reaches(is_product, is_packed_sum_or_product));
}

std::vector<RoundingSite> find_sites(const Kernel& kernel) {
  std::vector<RoundingSite> sites;
  for (const Body& body : kernel.bodies) {
    const std::size_t first = sites.size();
    for (const Statement& statement : body.statements) {
      const auto kind = site_kind(statement);
      if (kind) sites.push_back({*kind, *precision_of(statement), &body, &statement});
    }
    if (sites.size() == first) continue;
    const PossibleConstants constants(body);
    const TermTracer tracer(body, constants, sites, first);
    for (RoundingSite& site : std::span(sites).subspan(first)) {
      site.may_be_constant = may_be_folded(*site.statement, constants);
      if (site.is_approximate()) continue;
      site.may_be_identity = constants.may_be_identity(*site.statement);
      const auto operands = site.statement->sources();
      site.terms = {tracer.trace(site, operands[0]), tracer.trace(site, operands[1])};
    }
  }
  return sites;
}

std::vector<bool> results_in_use(std::span<const RoundingSite> sites,
                                 std::span<const Rounding> roundings) {
  std::set<const Operand*> fused;
  for (std::size_t i = 0; i < sites.size(); ++i) {
    if (const auto term = roundings[i].fused_term)
      fused.insert(&sites[i].statement->sources()[*term]);
  }
  std::map<const Body*, std::vector<bool>> used;
  std::vector<bool> result;
  for (const RoundingSite& site : sites) {
    if (!used.contains(site.body)) used[site.body] = names_in_use(*site.body, fused);
    const Name* const name = register_of(site.statement->operands[0]);
    result.push_back(name == nullptr || used[site.body][name->id]);
  }
  return result;
}

}  // namespace corun::ptx
