#include "kernel/footprint/bounds.hpp"

#include <algorithm>
#include <utility>

namespace corun::footprint {
namespace {

constexpr int max_bound_depth = 64;

bool intersect(const std::set<AtomId>& a, const std::set<AtomId>& b) {
  return std::ranges::any_of(a, [&](AtomId atom) { return b.contains(atom); });
}

/// The coefficient of a term's varying atoms: the sum of all uniform multiples of them.
Polynomial uniform_coefficient(const Polynomial& value, const Term& term, const Values& values) {
  Term varying{.coefficient = 1};
  std::ranges::copy_if(term.atoms(), varying.factors.begin(),
                       [&](AtomId id) { return !values[id].uniform; });
  return divide(value, Polynomial{varying}).quotient.filter([&](const Term& multiple) {
    return values.is_uniform(multiple);
  });
}

}  // namespace

std::vector<Polynomial> uniform_coefficients(const Polynomial& value, const Values& values) {
  std::vector<Polynomial> result;
  for (const Term& term : value.terms()) {
    if (values.is_uniform(term)) continue;
    Polynomial coefficient = uniform_coefficient(value, term, values);
    if (std::ranges::count(result, coefficient) == 0) result.push_back(std::move(coefficient));
  }
  return result;
}

Bounds::Bounds(Values& values, Builder& builder, Budget& budget)
    : values_(values), builder_(builder), budget_(budget) {
  for (AtomId id = 1; id < values.next_id(); ++id) {
    if (values[id].kind != Atom::Kind::counter) continue;
    for (const AtomId condition : values[id].paths.at(0)) {
      if (static_cast<Relation>(values[condition].number) != Relation::not_equal) continue;
      for (const AtomId atom : values[condition].sources) {
        if (values[atom].kind == Atom::Kind::low_bits) loop_remainders_.insert(atom);
      }
    }
  }
}

Polynomial Bounds::uniform_part(const Polynomial& value) const {
  return value.filter([&](const Term& term) { return values_.is_uniform(term); });
}

AtomId Bounds::latest_varying(const Polynomial& value) const {
  for (const AtomId id : value.atoms()) {
    if (!values_[id].uniform) return id;
  }
  return 0;
}

/// A guess, which only a requirement makes safe. It takes sizes and strides to be positive.
int Bounds::likely_sign(const Polynomial& value) const {
  const Interval range = values_.range(value);
  if (range.low >= 0) return 1;
  if (range.high <= 0) return -1;
  const auto degree = [](const Term& term) { return term.atoms().size(); };
  return std::ranges::max(value.terms(), {}, degree).coefficient > 0 ? 1 : -1;
}

Polynomial Bounds::as_polynomial(Operand operand) {
  if (operand.index == 0) return operand.offset;
  return values_.computed(operand.index, builder_.range({operand.index})) + operand.offset;
}

// Requirements.

void Bounds::add_requirements(Requirements& to, const Requirements& more) const {
  for (const Operand excess : more) {
    if (std::ranges::any_of(to, [&](Operand old) { return builder_.at_most(excess, old); }))
      continue;
    std::erase_if(to, [&](Operand old) { return builder_.at_most(old, excess); });
    to.insert(std::ranges::upper_bound(to, excess), excess);
  }
}

Operand Bounds::checked(const Bound& bound) {
  Operand value = bound.value;
  for (const Operand excess : bound.requirements) value = builder_.require(value, excess);
  return value;
}

bool Bounds::require(const Polynomial& value, std::int64_t limit, Context& context,
                     Requirements& requirements) {
  if (values_.range(value).high <= limit) return true;
  const Result bound = upper(value, context);
  if (!bound) return false;
  // The limit of a 64-bit type only asks that there is a bound, so it leaves room for offsets.
  const Operand excess = builder_.add(bound->value, {0, -std::min(limit, INT64_MAX / 2)});
  const Interval range = builder_.range(excess);
  if (range.low > 0 || (bound->vague && range.high > 0)) return false;
  add_requirements(requirements, bound->requirements);
  if (range.high > 0) add_requirements(requirements, {excess});
  return true;
}

bool Bounds::require_max(const Polynomial& value, Type type, Context& context,
                         Requirements& requirements) {
  return values_.fits(value, type) || values_.fits(value, {type.bits, true}) ||
         require(value, std::min(type.range().high, INT64_MAX - 1), context, requirements);
}

bool Bounds::require_min(const Polynomial& value, Type type, Context& context,
                         Requirements& requirements) {
  return values_.fits(value, type) || values_.fits(value, {type.bits, false}) ||
         require(-value, -std::max(type.range().low, INT64_MIN + 2), context, requirements);
}

Polynomial Bounds::unwrap(const Polynomial& value, Context& context, Requirements& requirements) {
  Polynomial result = value;
  for (const AtomId id : value.atoms()) {
    const Atom& atom = values_[id];
    if (atom.kind != Atom::Kind::wrap) continue;
    Requirements needs;
    if (!require_max(atom.operands[0], atom.type, context, needs) ||
        !require_min(atom.operands[0], atom.type, context, needs)) {
      continue;
    }
    result = substitute(result, id, unwrap(atom.operands[0], context, needs));
    add_requirements(requirements, needs);
  }
  return result;
}

Polynomial Bounds::unwrap(const Polynomial& value, const Path& path, Requirements& requirements) {
  return unwrap(value, context_of(path), requirements);
}

// Relations among atoms.

/// The varying atoms that eliminating an atom may bring in, and itself.
const std::set<AtomId>& Bounds::reach_of(AtomId atom, Context& context) {
  const auto [entry, is_new] = context.reach.try_emplace(atom, std::set{atom});
  const Atom::Kind kind = values_[atom].kind;
  const bool is_remainder = kind == Atom::Kind::remainder || kind == Atom::Kind::low_bits;
  if (!is_new || depth_ >= max_bound_depth) return entry->second;
  ++depth_;
  std::set<AtomId> reach;
  // A remainder says little about its dividend, so only guards relate it to other atoms.
  const bool only_guards = is_remainder && !loop_remainders_.contains(atom);
  for (const Fact& fact : only_guards ? context.path_facts[atom] : facts_of(atom, context)) {
    reach.merge(reach_of(fact.value, context));
  }
  if (kind == Atom::Kind::choice) {
    for (const Polynomial& value : values_[atom].operands) reach.merge(reach_of(value, context));
  }
  --depth_;
  entry->second.merge(reach);
  return entry->second;
}

std::set<AtomId> Bounds::reach_of(const Polynomial& value, Context& context) {
  std::set<AtomId> result;
  for (const AtomId id : value.atoms()) {
    if (values_[id].uniform) continue;
    const std::set<AtomId>& reach = reach_of(id, context);
    budget_.spend(4 * reach.size());
    result.insert(reach.begin(), reach.end());
  }
  return result;
}

bool Bounds::are_related(const Polynomial& a, const Polynomial& b, const Path& path) {
  Context& context = context_of(path);
  return intersect(reach_of(a, context), reach_of(b, context));
}

// Combining bounds.

Bounds::Result Bounds::sum(const Result& a, const Result& b) {
  if (!a || !b) return std::nullopt;
  Bound result{builder_.add(a->value, b->value), a->requirements, a->vague || b->vague};
  add_requirements(result.requirements, b->requirements);
  return result;
}

Bound Bounds::either(const Bound& a, const Bound& b) {
  Bound result{builder_.max(a.value, b.value), a.requirements, a.vague || b.vague};
  add_requirements(result.requirements, b.requirements);
  return result;
}

/// The lesser of two bounds on one value. A launch that fails the requirements of only one still
/// gets the other.
Bounds::Result Bounds::tighter(const Result& a, const Result& b) {
  if (!a || (b && a->vague && !b->vague)) return b;
  if (!b || (b->vague && !a->vague)) return a;
  Bound result{.vague = a->vague};
  const auto own_part = [&](const Bound& own, const Bound& other) {
    Bound part{own.value};
    for (const Operand excess : own.requirements) {
      const bool is_shared = std::ranges::any_of(
          other.requirements, [&](Operand stronger) { return builder_.at_most(excess, stronger); });
      add_requirements(is_shared ? result.requirements : part.requirements, {excess});
    }
    return checked(part);
  };
  const Operand first = own_part(*a, *b);
  result.value = builder_.min(first, own_part(*b, *a));
  return result;
}

// Elimination.

std::optional<Bound> Bounds::upper(const Polynomial& value, const Path& path) {
  Result bound = upper(value, context_of(path));
  return bound && !bound->vague ? bound : std::nullopt;
}

Bounds::Result Bounds::upper(const Polynomial& value, Context& context) {
  budget_.spend(20 + 10 * value.terms().size());
  const int depth = depth_;
  if (depth >= max_bound_depth) return std::nullopt;
  Result result;
  try {
    ++depth_;
    const Polynomial uniform = uniform_part(value);
    const Polynomial varying = value - uniform;
    result = Bound{builder_.integer(uniform)};
    if (varying != 0) {
      // The entry is empty while it is being worked out, which ends any cycle.
      const auto [entry, is_new] = context.bounds.try_emplace(varying);
      if (is_new) entry->second = upper_of_varying(varying, context);
      result = sum(result, entry->second);
    }
  } catch (const TooComplex&) {
    result.reset();
  }
  depth_ = depth;
  return result;
}

/// The value has no uniform term.
Bounds::Result Bounds::upper_of_varying(const Polynomial& value, Context& context) {
  budget_.spend(200 + (50 + 4 * value.terms().size()) * value.terms().size());
  const std::int64_t high = values_.range(value).high;
  const Result by_types = high == INT64_MAX ? Result{} : Bound{{0, high}, {}, is_vague(high)};

  Requirements needs;
  if (const Polynomial plain = unwrap(value, context, needs); plain != value) {
    return tighter(sum(upper(plain, context), Bound{{}, needs}), by_types);
  }

  // The terms that are related to the first are bounded apart from the others.
  Polynomial part{value.terms()[0]};
  for (Polynomial earlier; part != earlier;) {
    const std::set<AtomId> reach = reach_of(earlier = part, context);
    part = value.filter(
        [&](const Term& term) { return intersect(reach_of(Polynomial{term}, context), reach); });
  }
  if (part != value) {
    const Result first = upper(part, context);
    return first ? sum(first, upper(value - part, context)) : first;
  }

  if (const std::int64_t unit = value.content(); unit > 1) {
    return upper_of_multiple(unit, divide(value, unit).quotient, context);
  }
  for (const Polynomial& coefficient : uniform_coefficients(value, values_)) {
    if (coefficient.as_constant()) break;
    const Polynomial factor =
        divide(coefficient, coefficient.content() * likely_sign(coefficient)).quotient;
    if (const auto rest = divide_exactly(value, factor)) {
      return upper_of_multiple(factor, *rest, context);
    }
  }
  return tighter(eliminate(value, context), by_types);
}

/// The factor is uniform.
Bounds::Result Bounds::upper_of_multiple(const Polynomial& factor, const Polynomial& value,
                                         Context& context) {
  const auto scaled = [&](int sign) {
    Result bound = upper(value * sign, context);
    if (!bound) return bound;
    bound->value =
        builder_.multiply(builder_.multiply(builder_.integer(factor), {0, sign}), bound->value);
    return bound;
  };
  Result forward = scaled(1);
  if (!forward || values_.range(factor).low >= 0) return forward;
  if (const Result backward = scaled(-1); backward && (forward->vague || !backward->vague)) {
    return either(*forward, *backward);
  }
  return require(-factor, 0, context, forward->requirements) ? forward : std::nullopt;
}

/// The greatest of the four products of the factors' ends.
Bounds::Result Bounds::upper_of_product(const Polynomial& a, const Polynomial& b,
                                        Context& context) {
  Result result;
  for (const int a_sign : {1, -1}) {
    for (const int b_sign : {1, -1}) {
      const Result x = upper(a * a_sign, context);
      const Result y = upper(b * b_sign, context);
      Result corner = sum(x, y);
      if (!corner) return corner;
      corner->value =
          builder_.multiply(builder_.multiply(x->value, y->value), {0, a_sign * b_sign});
      result = result ? either(*result, *corner) : corner;
    }
  }
  return result;
}

/// The atom is equal to one of its operands.
Bounds::Result Bounds::upper_of_cases(const Polynomial& value, AtomId id, Context& context) {
  const Atom& atom = values_[id];
  Result result;
  for (std::size_t i = 0; i < atom.operands.size(); ++i) {
    const Path& conditions = atom.paths.empty() ? Path{} : atom.paths[i];
    Path path = context.path;
    for (const AtomId condition : conditions) {
      if (std::ranges::count(path, condition) == 0) path.push_back(condition);
    }
    Result bound = upper(substitute(value, id, atom.operands[i]), context_of(path));
    if (!bound) return bound;
    if (const Operand applies = builder_.holds(conditions); applies.index != 0 && !bound->vague) {
      bound = Bound{builder_.when(applies, checked(*bound))};
    }
    result = result ? either(*result, *bound) : bound;
  }
  return result;
}

/// Bounds `coefficient * atom + rest`, whose coefficient should have the given sign, by one fact.
Bounds::Result Bounds::apply(const Fact& fact, AtomId id, const Division& linear, int sign,
                             Context& context) {
  const auto& [coefficient, rest] = linear;
  const Polynomial atom = Polynomial::of(id);
  const auto [slope, limit] = divide(fact.value, atom);
  if (slope == 0 || divide(slope, atom).quotient != 0 || likely_sign(slope) == sign) return {};

  // The fact says that sign * atom * divisor <= limit.
  const Polynomial divisor = slope * -sign;
  const Polynomial weight = coefficient * sign;
  Bound premises{{}, fact.requirements, fact.vague};
  const auto multiple = divide_exactly(weight, divisor);
  const bool rounds = divisor != 1 && values_.is_uniform(limit) && values_.is_uniform(divisor);
  const bool cancels = multiple && !rounds;
  if (!require(cancels ? -*multiple : -weight, 0, context, premises.requirements)) return {};

  Result result;
  if (cancels) {
    result = upper(rest + *multiple * limit, context);
  } else if (!rounds && divisor.as_constant() > 0) {
    result = upper(rest * divisor + weight * limit, context);
    if (result) result->value = builder_.floor(result->value, builder_.integer(divisor));
  } else if (Result most = values_.is_uniform(divisor) ? upper(limit, context) : std::nullopt) {
    const Operand quotient =
        builder_.floor(std::exchange(most->value, {}), builder_.integer(divisor));
    result = sum(upper(rest + weight * as_polynomial(quotient), context), most);
  }
  result = sum(result, premises);
  if (!result || !fact.after_first_turn) return result;
  const Result first_turn = upper(rest, context);
  return first_turn ? Result{either(*result, *first_turn)} : std::nullopt;
}

Bounds::Result Bounds::eliminate(const Polynomial& value, Context& context) {
  const AtomId id = latest_varying(value);
  const Polynomial atom = Polynomial::of(id);
  const Division linear = divide(value, atom);
  const bool is_linear = divide(linear.quotient, atom).quotient == 0;
  const int sign = likely_sign(linear.quotient);
  const Atom::Kind kind = values_[id].kind;

  Result best;
  if (kind == Atom::Kind::choice ||
      kind == (sign > 0 ? Atom::Kind::maximum : Atom::Kind::minimum)) {
    best = upper_of_cases(value, id, context);
  }

  for (const Fact& fact : is_linear ? facts_of(id, context) : std::vector<Fact>{}) {
    if (fact.vague && best && !best->vague) continue;
    try {
      best = tighter(best, apply(fact, id, linear, sign, context));
    } catch (const TooComplex&) {
      continue;
    }
  }
  const bool is_sign_certain = values_.range(linear.quotient * sign).low >= 0;
  if (!is_linear || (!is_sign_certain && !values_.is_uniform(linear.quotient))) {
    best = tighter(best, sum(upper_of_product(linear.quotient, atom, context),
                             upper(linear.remainder, context)));
  }
  // A shift or a mask can make a small number of any value.
  if (best && best->value.index == 0 && kind == Atom::Kind::floor) {
    best->vague &= is_vague(best->value.offset);
  }
  return best;
}

}  // namespace corun::footprint
