// Turns a kernel's accesses into the formulas of its footprint program.

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "kernel/footprint/bounds.hpp"
#include "kernel/footprint/execution.hpp"
#include "kernel/footprint/footprint.hpp"
#include "kernel/footprint/pointers.hpp"
#include "kernel/ptx/lexer.hpp"
#include "kernel/ptx/parameters.hpp"
#include "kernel/ptx/variables.hpp"
#include "kernel/ptx/words.hpp"
#include "support/text.hpp"

namespace corun::footprint {
namespace {

/// The parser's memory grows with the text, so that is limited too.
constexpr std::size_t max_kernel_bytes = 4 << 20;
/// Each use of a variable searches them all.
constexpr std::size_t max_variables = 1024;
constexpr int max_pointer_choices = 8;
/// A smaller constant stride is taken for that of a struct or a vector, not for an image's pitch.
constexpr std::int64_t min_constant_pitch = 256;

/// Upper bounds on the negated first column, the last column, the negated first row and the last
/// row.
using Box = std::array<Bound, 4>;

/// What accesses must share to be covered by one region.
struct GroupKey {
  AtomId base = 0;
  bool written = false;
  Use::Shape shape = Use::Shape::range;
  Polynomial pitch;
  Polynomial distance;  ///< From the base, as far as it could lead to another allocation.
  Polynomial overhang;  ///< See overhang_of.

  bool operator<(const GroupKey& other) const {
    return std::tie(base, written, shape, pitch, distance, overhang) <
           std::tie(other.base, other.written, other.shape, other.pitch, other.distance,
                    other.overhang);
  }
};

class Analysis {
 public:
  Analysis(const ptx::Kernel& kernel, const TypicalLaunch* typical)
      : kernel_(kernel),
        parameters_(ptx::pack_parameters(kernel.entry().function)),
        values_(budget_, typical),
        execution_(execute(kernel, values_, budget_)) {}

  /// Returns the program without its code, and the routine.
  std::pair<Program, Routine> finish() {
    for (const Access& access : execution_.accesses) add(access, access.address, access.path, 0);
    Program program{.grade = reason_.empty() ? Grade::ranges : Grade::allocations,
                    .reason = reason_};
    std::vector<Formula> formulas;
    formulas.reserve(groups_.size());
    for (const auto& [key, boxes] : groups_) add_formulas(key, boxes, formulas);
    Routine routine = builder_.finish(std::move(formulas));
    number_variables(program, routine);
    return {std::move(program), std::move(routine)};
  }

 private:
  // Accesses.

  void add(const Access& access, const Polynomial& address, const Path& path, int choices) {
    budget_.spend(100);
    for (const AtomId id : summands_of(address)) {
      const Atom& atom = values_[id];
      if (atom.kind == Atom::Kind::on_chip || atom.kind == Atom::Kind::parameters) {
        if (pointers_.is_index(address - Polynomial::of(id), path) &&
            (atom.kind == Atom::Kind::on_chip || !access.written))
          return;
        throw Unknown("it computes a pointer in a way that is not understood");
      }
      if (atom.kind != Atom::Kind::choice || choices == max_pointer_choices ||
          !pointers_.may_be_pointer(id)) {
        continue;
      }
      for (std::size_t i = 0; i < atom.operands.size(); ++i) {
        Path longer = path;
        for (const AtomId condition : atom.paths[i])
          values_.assume(longer, Polynomial::of(condition));
        add(access, substitute(address, id, atom.operands[i]), longer, choices + 1);
      }
      return;
    }
    const AtomId base = pointers_.find_base(address);
    if (base == 0) pointers_.refuse(address);
    const Polynomial offset = address - Polynomial::of(base);
    if (!access.written && is_constant_table(values_[base]) && pointers_.is_index(offset, path))
      return;
    if (!add_bounded(access, base, offset, path)) add_allocation(access, base, offset, path);
  }

  /// Whether a base is data that the compiler made and nothing can change, such as a table for
  /// `sinf`.
  bool is_constant_table(const Atom& base) {
    if (base.kind != Atom::Kind::variable) return false;
    const auto [entry, is_new] = constant_tables_.try_emplace(base.number);
    if (is_new) {
      for (const ptx::Body& body : kernel_.bodies) budget_.spend(10 * body.statements.size());
      entry->second =
          ptx::use_of(kernel_, *kernel_.variables[base.number]) == ptx::VariableUse::copied;
    }
    return entry->second;
  }

  std::optional<Box> box_of(const Polynomial& column, std::int64_t bytes, const Polynomial& row,
                            const Path& path) {
    Box box;
    for (std::size_t i = 0; const Polynomial& end : {-column, column + (bytes - 1), -row, row}) {
      const std::optional<Bound> bound = bounds_.upper(end, path);
      if (!bound) return std::nullopt;
      box[i++] = *bound;
    }
    // A region needs all its ends, so one of them can carry the requirements of all.
    for (std::size_t i = 1; i < box.size(); ++i) {
      bounds_.add_requirements(box[0].requirements, std::exchange(box[i].requirements, {}));
    }
    return box;
  }

  /// The least stride that splits an offset into rows and columns that are not related, or 0.
  Polynomial find_pitch(const Polynomial& offset, const Path& path) {
    std::vector<Polynomial> strides = uniform_coefficients(offset, values_);
    std::erase_if(strides, [&](const Polynomial& stride) {
      if (const auto bytes = stride.as_constant()) return *bytes < min_constant_pitch;
      return std::ranges::any_of(stride.atoms(), [&](AtomId id) {
        return values_[id].kind == Atom::Kind::block_size ||
               values_[id].kind == Atom::Kind::grid_size;
      });
    });
    const auto size = [](const Polynomial& stride) {
      const std::size_t degree = stride.terms()[0].atoms().size();
      return std::tuple{degree == 0, degree, stride.content()};
    };
    std::ranges::stable_sort(strides, {}, size);
    for (const Polynomial& stride : strides) {
      const auto [row, column] = divide(offset, stride);
      if (!bounds_.are_related(row, column, path)) return stride;
    }
    return 0;
  }

  /// What takes a column out of its row, or 0. Rows and columns have separate hulls, so an access
  /// with such a column would widen every row of the others, and is given another region.
  [[nodiscard]] Polynomial overhang_of(const Polynomial& column, const Polynomial& pitch) const {
    if (pitch == 0) return 0;
    const Polynomial shift =
        column.filter([&](const Term& term) { return values_.is_uniform(term); });
    const std::int64_t constant = shift.as_constant().value_or(0);
    const Polynomial width = pitch.as_constant() ? pitch : divide(pitch, pitch.content()).quotient;
    // The end of a row, `y * w + w - 1`, appears as column -1 of the next.
    if (constant < 0 && divide(column, width).remainder == constant) return -1;
    if (const auto bytes = pitch.as_constant()) return constant >= *bytes ? 1 : 0;
    // If each thread takes two rows, a plane of `h * w` is no multiple of the pitch of `2 * w`.
    return divide(shift, width).quotient.filter([](const Term& term) {
      return !term.atoms().empty();
    });
  }

  bool add_bounded(const Access& access, AtomId base, const Polynomial& offset, const Path& path) {
    try {
      Requirements requirements;
      const Polynomial plain = bounds_.unwrap(offset, path, requirements);
      const Polynomial pitch = find_pitch(plain, path);
      const auto [row, column] = divide(plain, pitch);
      std::optional<Box> box = box_of(column, access.bytes, row, path);
      if (!box) return false;
      bounds_.add_requirements((*box)[0].requirements, requirements);
      const Polynomial distance = pointers_.distance_in(
          column.filter([&](const Term& term) { return values_.is_uniform(term); }), path);
      const Use::Shape shape = pitch == 0 ? Use::Shape::range : Use::Shape::rectangle;
      add_box({base, access.written, shape, pitch, distance, overhang_of(column, pitch)}, *box,
              path);
      return true;
    } catch (const TooComplex&) {
      return false;
    }
  }

  /// Covers an access by the assumption that an index from memory stays inside its base's
  /// allocation.
  void add_allocation(const Access& access, AtomId base, const Polynomial& offset,
                      const Path& path) {
    for (const AtomId id : summands_of(offset)) {
      if (!values_[id].uniform && pointers_.may_be_pointer(id))
        pointers_.refuse(Polynomial::of(id));
    }
    const Origin origin = origin_of(values_[base]);
    const std::string index = origin.is_variable
                                  ? text("an index into ", kernel_.variables[origin.index]->name)
                                  : text("an index into parameter ", origin.index);
    if (!pointers_.is_from_memory(offset)) throw Unknown("no bound was found for " + index);
    if (reason_.empty()) reason_ = index + " depends on values in memory";

    // A pointer that is counted down from may be the end of its allocation, and so lie in the next.
    const bool descends = std::ranges::any_of(offset.terms(), [](const Term& term) {
      return term.coefficient < 0 && !term.atoms().empty();
    });
    const std::int64_t before = descends ? 1 : 0;
    GroupKey key{base, access.written, Use::Shape::allocation};
    add_box(key, {Bound{{0, before}}}, path);
    key.distance = pointers_.distance_in(offset, path);
    if (key.distance == 0) return;
    const std::optional<Box> box = box_of(key.distance - before, 1 + before, 0, path);
    if (!box) throw Unknown("no bound was found for " + index);
    add_box(key, *box, path);
  }

  void add_box(const GroupKey& key, const Box& box, const Path& path) {
    const Operand condition = builder_.holds(path);
    const auto [entry, is_new] = groups_[key].try_emplace(condition, box);
    for (std::size_t i = 0; i < box.size() && !is_new; ++i) {
      entry->second[i] = bounds_.either(entry->second[i], box[i]);
    }
  }

  // Formulas.

  [[nodiscard]] Origin origin_of(const Atom& base) const {
    const auto number = static_cast<std::uint32_t>(base.number);
    if (base.kind == Atom::Kind::variable) return {true, number};
    const auto parameter =
        std::ranges::upper_bound(parameters_, number, {}, &ptx::Parameter::offset) - 1;
    return {false, static_cast<std::uint32_t>(parameter - parameters_.begin()),
            number - static_cast<std::uint32_t>(parameter->offset)};
  }

  /// In `to + (cursor - begin)`, the code does not show which of the added arguments is the
  /// pointer. So each that could be is given the region, and a declaration of one cannot hide it.
  void add_formulas(const GroupKey& key, const std::map<Operand, Box>& boxes,
                    std::vector<Formula>& formulas) {
    const Formula formula = formulas.emplace_back(formula_of(key, boxes));
    if (formula.use.origin.is_variable) return;
    const auto argument_in = [&](const Term& term, std::int64_t coefficient) -> AtomId {
      const bool is_plain = term.coefficient == coefficient && term.atoms().size() == 1;
      return is_plain && values_[term.factors[0]].kind == Atom::Kind::argument ? term.factors[0]
                                                                               : 0;
    };
    const bool is_in_doubt = !execution_.pointers.contains(key.base) ||
                             std::ranges::any_of(key.distance.terms(), [&](const Term& term) {
                               return argument_in(term, -1) != 0;
                             });
    for (const Term& term : key.distance.terms()) {
      const AtomId other = argument_in(term, 1);
      if (other == 0 || !(is_in_doubt || execution_.pointers.contains(other))) continue;
      const Origin origin = origin_of(values_[other]);
      if (origin.index != formula.use.origin.index)
        formulas.emplace_back(formula).use.origin = origin;
    }
  }

  Formula formula_of(const GroupKey& key, const std::map<Operand, Box>& boxes) {
    std::array<Operand, 4> ends;
    for (std::size_t i = 0; i < (key.shape == Use::Shape::rectangle ? 4U : 2U); ++i) {
      std::optional<Operand> end;
      for (const auto& [condition, box] : boxes) {
        const Operand own = builder_.when(condition, bounds_.checked(box[i]));
        end = end ? builder_.max(*end, own) : own;
      }
      ends[i] = *end;
    }
    return {.use = {origin_of(values_[key.base]), key.written, key.shape},
            .base = builder_.integer(Polynomial::of(key.base)),
            .pitch = builder_.integer(key.pitch),
            .rows = {ends[2], ends[3]},
            .columns = {ends[0], ends[1]}};
  }

  /// Lists the variables whose addresses the code needs, and refers to them by their place there.
  void number_variables(Program& program, Routine& routine) const {
    std::map<std::int64_t, std::uint32_t> numbers;
    for (Instruction& instruction : routine.instructions) {
      if (instruction.operation != Operation::variable) continue;
      const auto number = static_cast<std::uint32_t>(program.variables.size());
      program.variables.emplace_back(kernel_.variables[instruction.b.offset]->name);
      numbers[std::exchange(instruction.b.offset, number)] = number;
    }
    for (Formula& formula : routine.formulas) {
      Origin& origin = formula.use.origin;
      if (origin.is_variable) origin.index = numbers.at(origin.index);
      program.uses.push_back(formula.use);
    }
  }

  const ptx::Kernel& kernel_;
  const std::vector<ptx::Parameter> parameters_;
  Budget budget_;
  Values values_;
  const Execution execution_;
  Builder builder_{values_, budget_};
  Bounds bounds_{values_, builder_, budget_};
  Pointers pointers_{values_, bounds_, budget_, execution_.pointers};
  /// The hull of each group's accesses, for each uniform condition under which some happen.
  std::map<GroupKey, std::map<Operand, Box>> groups_;
  std::map<std::int64_t, bool> constant_tables_;
  std::string reason_;
};

/// The block size that `.reqntid` gives, which a driver may use in place of the launch's. Throws
/// Unknown for any directive that could change the grid in another way.
std::optional<std::array<std::uint32_t, 3>> required_block_of(const ptx::Function& entry) {
  std::optional<std::array<std::uint32_t, 3>> block;
  for (const std::string_view directive : entry.directives) {
    ptx::Lexer lexer{directive};
    const std::string_view name = lexer.next();
    if (name == ".reqntid") {
      for (std::size_t axis = 0; std::uint32_t & size : block.emplace()) {
        const bool is_given = axis++ == 0 || lexer.accept(",");
        size = is_given ? static_cast<std::uint32_t>(lexer.expect_count()) : 1;
      }
    } else if (!ptx::one_of(name, {".maxntid", ".maxnreg", ".minnctapersm", ".maxnctapersm"}) &&
               !ptx::one_of(name, {".explicitcluster", ".reqnctapercluster", ".maxclusterrank",
                                   ".pragma"})) {
      throw Unknown(text("it has a directive that is not understood, ", name));
    }
  }
  return block;
}

/// Analyses the kernel again for launches whose sizes and strides are positive and not huge.
void add_shorter_routine(const ptx::Kernel& kernel, const Program& program, Code& code) try {
  for (const Instruction& instruction : code.general.instructions) {
    if (instruction.operation == Operation::argument_32)
      code.typical.arguments.push_back(instruction.b.offset);
  }
  auto [other, routine] = Analysis{kernel, &code.typical}.finish();
  if (other.grade <= program.grade && other.variables == program.variables &&
      other.uses.size() <= program.uses.size() &&
      routine.instructions.size() < code.general.instructions.size()) {
    code.shorter = std::move(routine);
  }
} catch (const Unknown&) {
  code.shorter.reset();
} catch (const TooComplex&) {
  code.shorter.reset();
}

}  // namespace

Program analyze(const ptx::Module& module, std::string_view entry) {
  try {
    const ptx::Function* function = module.function(entry);
    if (function != nullptr && function->body.size() > max_kernel_bytes) {
      throw Unknown("it is too large to analyse");
    }
    const ptx::Kernel kernel{module, entry};
    if (!kernel.why_opaque.empty()) throw Unknown(kernel.why_opaque);
    if (kernel.variables.size() > max_variables) throw Unknown("it is too large to analyse");
    const auto required_block = required_block_of(kernel.entry().function);
    auto [program, routine] = Analysis{kernel, nullptr}.finish();
    Code code{.required_block = required_block, .general = std::move(routine)};
    for (const ptx::Parameter& parameter : ptx::pack_parameters(kernel.entry().function))
      code.argument_bytes = parameter.offset + parameter.size;
    add_shorter_routine(kernel, program, code);
    program.code = std::make_shared<const Code>(std::move(code));
    return std::move(program);
  } catch (const Unknown& unknown) {
    return {.reason = unknown.what()};
  } catch (const TooComplex&) {
    return {.reason = "its arithmetic is too complex to analyse"};
  } catch (const ptx::SyntaxError& error) {
    return {.reason = std::string{"its PTX cannot be read: "} + error.what()};
  }
}

}  // namespace corun::footprint
