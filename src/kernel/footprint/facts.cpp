// The inequalities that paths and the definitions of atoms give to Bounds.

#include <algorithm>
#include <bit>
#include <utility>

#include "kernel/footprint/bounds.hpp"

namespace corun::footprint {

Bounds::Context& Bounds::context_of(const Path& path) {
  budget_.spend(1 + path.size());
  if (const auto known = context_of_.find(path); known != context_of_.end()) return *known->second;
  if (path.empty()) return *(context_of_[path] = &contexts_.emplace_back());

  // The requirements of a fact rest only on earlier facts, so no reasoning is circular.
  Context& earlier = context_of({path.begin(), path.end() - 1});
  std::vector<Fact> facts;
  try {
    if (!values_[path.back()].uniform) facts = comparison_facts(values_[path.back()], earlier);
    for (std::size_t i = 0, count = facts.size(); i < count; ++i) {
      normalize(facts[i], earlier);
      if (auto implied = project(facts[i], earlier)) facts.push_back(std::move(*implied));
    }
  } catch (const TooComplex&) {
    facts.clear();
  }
  if (facts.empty()) return *(context_of_[path] = &earlier);
  budget_.spend(200 * path.size());
  Context& context = contexts_.emplace_back(Context{earlier.path, earlier.path_facts});
  context.path.push_back(path.back());
  for (Fact& fact : facts)
    context.path_facts[latest_varying(fact.value)].push_back(std::move(fact));
  return *(context_of_[path] = &context);
}

/// A fact is only used for its latest atom. This gives what it implies for the earlier ones, where
/// an address is likely to lack that atom.
std::optional<Bounds::Fact> Bounds::project(const Fact& fact, Context& context) {
  const AtomId id = latest_varying(fact.value);
  if (id == 0) return {};
  const Atom& atom = values_[id];
  const auto [slope, rest] = divide(fact.value, Polynomial::of(id));
  Fact result{{}, fact.requirements};
  if (slope == 1 && loop_remainders_.contains(id)) {
    if (!require(-atom.operands[0], 0, context, result.requirements)) return {};
    result.value = atom.operands[0] + rest;
  } else if (atom.kind == Atom::Kind::choice && !values_.is_uniform(rest)) {
    const Result most = upper(fact.value - rest, context);
    if (!most || most->vague) return {};
    add_requirements(result.requirements, most->requirements);
    result.value = as_polynomial(most->value) + rest;
  } else {
    return {};
  }
  normalize(result, context);
  return result;
}

const std::vector<Bounds::Fact>& Bounds::facts_of(AtomId atom, Context& context) {
  const auto [entry, is_new] = context.all_facts.try_emplace(atom);
  if (!is_new) return entry->second;
  std::vector<Fact> facts;
  try {
    facts = definition_facts(atom, context);
    for (Fact& fact : facts) normalize(fact, context);
  } catch (const TooComplex&) {
    facts.clear();
  }
  const std::vector<Fact>& guards = context.path_facts[atom];
  facts.insert(facts.begin(), guards.begin(), guards.end());
  budget_.spend(50 * facts.size());
  return entry->second = std::move(facts);
}

/// A value that is at most the integer that the bits are. Wrapping lowers only what is too large.
Polynomial Bounds::below(const Polynomial& bits, Type type, Context& context,
                         Requirements& requirements) {
  const bool is_plain = !bits.as_constant() && require_max(bits, type, context, requirements);
  return is_plain ? bits : values_.wrap(bits, type);
}

/// A value that is at least the integer that the bits are.
Polynomial Bounds::above(const Polynomial& bits, Type type, Context& context,
                         Requirements& requirements) {
  const bool is_plain = !bits.as_constant() && require_min(bits, type, context, requirements);
  return is_plain ? bits : values_.wrap(bits, type);
}

void Bounds::add_if(std::vector<Fact>& facts, const Polynomial& value,
                    const std::vector<Polynomial>& nonnegative, Context& context) {
  Fact fact{value};
  for (const Polynomial& condition : nonnegative) {
    if (!require(-condition, 0, context, fact.requirements)) return;
  }
  facts.push_back(std::move(fact));
}

std::vector<Bounds::Fact> Bounds::comparison_facts(const Atom& comparison, Context& context) {
  const auto relation = static_cast<Relation>(comparison.number);
  const Type type = comparison.type;
  const Polynomial& a = comparison.operands[0];
  const Polynomial& b = comparison.operands[1];
  std::vector<Fact> facts;
  if (relation >= Relation::equal) {
    for (const Polynomial& difference : {a - b, b - a}) {
      // The difference is a multiple of 2^bits, or it is not 0.
      Fact fact{relation == Relation::equal ? -difference : difference - 1};
      if (relation == Relation::equal
              ? require_max(difference, {type.bits, false}, context, fact.requirements)
              : require(-difference, 0, context, fact.requirements)) {
        facts.push_back(std::move(fact));
      }
    }
    return facts;
  }

  Fact fact;
  fact.value = above(b, type, context, fact.requirements) -
               below(a, type, context, fact.requirements) - (relation == Relation::less ? 1 : 0);
  facts.push_back(std::move(fact));
  // Compilers test 0 <= a && a < b by one unsigned comparison, in which a negative a is huge.
  const Type as_signed{type.bits, true};
  Fact sign{a};
  if (!type.is_signed && values_.range(a).low < 0 &&
      require_min(a, as_signed, context, sign.requirements) &&
      require_min(b, type, context, sign.requirements) &&
      require_max(b, as_signed, context, sign.requirements)) {
    facts.push_back(std::move(sign));
  }
  return facts;
}

/// A loop that goes on while `start + counter * step` is not 0 ends, at the latest, when it is.
std::optional<Bounds::Fact> Bounds::counted_limit(AtomId counter, const Atom& comparison,
                                                  Context& context) {
  const Polynomial turns = Polynomial::of(counter);
  const auto [step, start] = divide(comparison.operands[0] - comparison.operands[1], turns);
  if (step == 0 || !values_.precedes(step, counter) || !values_.precedes(start, counter)) return {};
  Fact fact;
  if (const auto count = divide_exactly(-start, step)) {
    fact.value = *count - turns;
    return require(-*count, 0, context, fact.requirements) ? std::optional{fact} : std::nullopt;
  }
  const std::int64_t size = step.content();
  if (step != size && step != -size) return {};
  const Polynomial distance = step == size ? -start : start;
  fact.value = distance - turns * size;
  if (!require(-distance, 0, context, fact.requirements)) return {};
  const auto bits = static_cast<std::uint64_t>(size);
  if (std::has_single_bit(bits) && values_.truncate(distance, std::countr_zero(bits)) == 0)
    return fact;
  if (!values_.is_uniform(distance)) return {};
  const Polynomial whole_steps =
      as_polynomial(builder_.floor(builder_.integer(distance), {0, size}));
  return require(distance - whole_steps * size, 0, context, fact.requirements) ? std::optional{fact}
                                                                               : std::nullopt;
}

/// A loop went on because `start + turn * step` was below a limit in each earlier turn. That holds
/// without wrapping too, by induction, if the start and the limit plus one step do not overflow.
/// The same goes for a value that must stay above a limit.
std::optional<Bounds::Fact> Bounds::ordered_limit(AtomId counter, const Atom& comparison,
                                                  Context& context) {
  const bool rises = values_.precedes(comparison.operands[1], counter);
  const Polynomial& bits = comparison.operands[rises ? 1 : 0];
  Polynomial moving = comparison.operands[rises ? 0 : 1];
  Type type = comparison.type;
  if (const Atom* narrow = values_.match(moving, Atom::Kind::wrap);
      narrow != nullptr && rises && narrow->type.bits < type.bits) {
    type = narrow->type;
    moving = narrow->operands[0];
  }
  const Polynomial turns = Polynomial::of(counter);
  const auto [step, start] = divide(moving, turns);
  if (step == 0 || !values_.precedes(step, counter) || !values_.precedes(start, counter) ||
      !values_.precedes(bits, counter)) {
    return {};
  }
  const int gap = static_cast<Relation>(comparison.number) == Relation::less ? 1 : 0;
  Fact fact{.after_first_turn = true};
  Requirements& needs = fact.requirements;
  const Polynomial limit = rises ? above(bits, comparison.type, context, needs) - gap
                                 : below(bits, comparison.type, context, needs) + gap;
  const auto fits = rises ? &Bounds::require_max : &Bounds::require_min;
  if (!(this->*fits)(start, type, context, needs) ||
      !(this->*fits)(limit + step, type, context, needs)) {
    return {};
  }
  fact.value = (limit - (moving - step)) * (rises ? 1 : -1);
  return fact;
}

std::vector<Bounds::Fact> Bounds::division_facts(AtomId id, Context& context) {
  using enum Atom::Kind;
  const Atom& atom = values_[id];
  const Polynomial self = Polynomial::of(id);
  const Polynomial& x = atom.operands[0];
  const Polynomial divisor =
      atom.kind == low_bits ? Polynomial{std::int64_t{1} << atom.number} : atom.operands[1];
  const Polynomial positive = divisor - 1;
  std::vector<Fact> facts;
  if (atom.kind == quotient || atom.kind == floor) {
    add_if(facts, self * divisor + positive - x, {positive}, context);
    add_if(facts, x - self * divisor, {positive, atom.kind == floor ? 0 : x}, context);
    if (atom.kind == quotient && divisor.as_constant() && values_.range(x).low < 0) {
      add_if(facts, x + positive - self * divisor, {positive}, context);
    }
    if (!values_.is_uniform(divisor)) add_if(facts, x - self, {positive, x}, context);
    if (!divisor.as_constant()) add_if(facts, self, {positive, x}, context);
    return facts;
  }
  if (atom.kind == remainder) {
    add_if(facts, positive - self, {positive}, context);
    add_if(facts, self, {positive, x}, context);
    if (values_.range(x).low < 0) add_if(facts, self + positive, {positive}, context);
  }
  // A remainder is the dividend less all the whole divisors that are certainly in it.
  const Result negated_low = loop_remainders_.contains(id) ? upper(-x, context) : std::nullopt;
  if (negated_low && !negated_low->vague) {
    const Operand low = builder_.multiply(negated_low->value, {0, -1});
    const Polynomial wholes = as_polynomial(builder_.floor(low, builder_.integer(divisor)));
    facts.push_back({x - self - wholes * divisor, negated_low->requirements});
  } else {
    add_if(facts, x - self, {positive, x}, context);
  }
  return facts;
}

std::vector<Bounds::Fact> Bounds::bitwise_facts(AtomId id, Context& context) {
  const Atom& atom = values_[id];
  const Polynomial self = Polynomial::of(id);
  const Polynomial& a = atom.operands[0];
  const Polynomial& b = atom.operands[1];
  std::vector<Fact> facts;
  if (atom.kind == Atom::Kind::bit_and) {
    for (const Polynomial& operand : atom.operands) {
      add_if(facts, self, {operand}, context);
      add_if(facts, operand - self, {operand}, context);
    }
    return facts;
  }
  add_if(facts, self, {a, b}, context);
  add_if(facts, a + b - self, {a, b}, context);
  if (atom.kind == Atom::Kind::bit_or) {
    for (const Polynomial& operand : atom.operands) add_if(facts, self - operand, {a, b}, context);
  }
  return facts;
}

std::vector<Bounds::Fact> Bounds::definition_facts(AtomId id, Context& context) {
  using enum Atom::Kind;
  const Atom& atom = values_[id];
  const Polynomial self = Polynomial::of(id);
  std::vector<Fact> facts;
  switch (atom.kind) {
    case thread_index:
      return {{self}, {values_.make(block_size, atom.number) - 1 - self}};
    case block_index:
      return {{self}, {values_.make(grid_size, atom.number) - 1 - self}};
    case minimum:
    case maximum:
      for (const Polynomial& operand : atom.operands) {
        facts.push_back({atom.kind == minimum ? operand - self : self - operand});
      }
      break;
    case quotient:
    case remainder:
    case floor:
    case low_bits:
      facts = division_facts(id, context);
      break;
    case bit_and:
    case bit_or:
    case bit_xor:
      facts = bitwise_facts(id, context);
      break;
    case counter:
      for (const AtomId condition : atom.paths.at(0)) {
        const auto relation = static_cast<Relation>(values_[condition].number);
        if (relation == Relation::equal) continue;
        const auto limit = relation == Relation::not_equal
                               ? counted_limit(id, values_[condition], context)
                               : ordered_limit(id, values_[condition], context);
        if (limit) facts.push_back(*limit);
      }
      break;
    default:
      break;
  }
  if (atom.range.low != INT64_MIN)
    facts.push_back({self - atom.range.low, {}, is_vague(atom.range.low)});
  if (atom.range.high != INT64_MAX) {
    facts.push_back({atom.range.high - self, {}, is_vague(atom.range.high)});
  }
  return facts;
}

/// An unrolled loop counts its turns as q = x / stride, by a division or a shift. Then
/// `x + stride * w >= 0` gives `q + w >= 0`, which can be rounded to the unrolling's multiple.
void Bounds::divide_by_stride(Fact& fact, Context& context) {
  for (const AtomId id : fact.value.atoms()) {
    if (!loop_remainders_.contains(id)) continue;
    for (const AtomId count : values_[id].operands[0].atoms()) {
      const bool rounds_down = values_[count].kind == Atom::Kind::floor;
      if (!rounds_down && values_[count].kind != Atom::Kind::quotient) continue;
      Requirements needs = fact.requirements;
      const Polynomial x = unwrap(values_[count].operands[0], context, needs);
      const Polynomial stride = unwrap(values_[count].operands[1], context, needs);
      const auto rest = divide_exactly(fact.value - x, stride);
      if (rest && (rounds_down || require(-x, 0, context, needs)) &&
          require(-stride, -1, context, needs)) {
        fact.value = Polynomial::of(count) + *rest;
        fact.requirements = std::move(needs);
        return;
      }
    }
  }
}

/// Removes wraps from a fact, and tightens it by what integers must be multiples of.
void Bounds::normalize(Fact& fact, Context& context) {
  fact.value = unwrap(fact.value, context, fact.requirements);
  divide_by_stride(fact, context);
  for (const AtomId id : fact.value.atoms()) {
    if (values_[id].kind != Atom::Kind::low_bits) continue;
    const Type low{static_cast<int>(values_[id].number), false};
    if (const auto residue = values_.truncate(fact.value, low.bits).as_constant()) {
      fact.value = fact.value - low.wrap(*residue);
    }
  }
  const Polynomial uniform = uniform_part(fact.value);
  const Polynomial varying = fact.value - uniform;
  if (const std::int64_t unit = varying.content(); unit > 1) {
    fact.value = divide(varying, unit).quotient +
                 as_polynomial(builder_.floor(builder_.integer(uniform), {0, unit}));
  }
}

}  // namespace corun::footprint
