// Runs a footprint program for one launch.

#include <algorithm>
#include <cstring>

#include "kernel/footprint/code.hpp"
#include "kernel/footprint/footprint.hpp"
#include "kernel/footprint/interval.hpp"

namespace corun::footprint {
namespace {

using Registers = std::array<std::int64_t, max_registers>;

std::int64_t add_bounds(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  return a == no_bound || __builtin_add_overflow(a, b, &sum) ? no_bound : sum;
}

std::int64_t multiply_bounds(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  const bool fails = a == no_bound || b == no_bound || __builtin_mul_overflow(a, b, &product);
  return fails ? no_bound : product;
}

template <class Integer>
std::int64_t load_argument(const Launch& launch, std::int64_t offset) {
  Integer value = 0;
  std::memcpy(&value, launch.arguments.data() + offset, sizeof value);
  return value;
}

/// Carries out an operation that repeats the GPU's, and clears `defined` if it has no result.
std::int64_t compute_exactly(Operation operation, std::int64_t a, std::int64_t b, bool& defined) {
  const auto bits = [](std::int64_t value) { return static_cast<std::uint64_t>(value); };
  switch (operation) {
    case Operation::wrapping_add:
      return static_cast<std::int64_t>(bits(a) + bits(b));
    case Operation::wrapping_multiply:
      return static_cast<std::int64_t>(bits(a) * bits(b));
    case Operation::sign_extend:
      return Type{static_cast<int>(b), true}.wrap(a);
    case Operation::natural:
      defined &= a >= 0;
      return a;
    case Operation::quotient:
    case Operation::remainder:
      defined &= b != 0 && (b != -1 || (a != INT32_MIN && a != INT64_MIN));
      if (!defined) return 0;
      return operation == Operation::quotient ? a / b : a % b;
    case Operation::exact_floor:
      defined &= b > 0;
      return defined ? floor_divide(a, b) : 0;
    case Operation::power_of_two:
      defined &= bits(std::min(a, b)) < 63;
      return defined ? std::int64_t{1} << std::min(a, b) : 0;
    case Operation::bit_and:
      return a & b;
    case Operation::bit_or:
      return a | b;
    case Operation::bit_xor:
      return a ^ b;
    case Operation::less:
      return a < b ? 1 : 0;
    default:
      return bits(a) < bits(b) ? 1 : 0;
  }
}

/// Returns false if some result is not defined.
bool run_instructions(const Routine& routine, const Launch& launch, Registers& registers) {
  bool defined = true;
  std::int64_t* result = &registers[first_result];
  for (const auto& [operation, first, second] : routine.instructions) {
    const std::int64_t a = registers[first];
    const std::int64_t b = add_bounds(registers[second.index], second.offset);
    switch (operation) {
      case Operation::argument_8:
        *result = load_argument<std::int8_t>(launch, b);
        break;
      case Operation::argument_16:
        *result = load_argument<std::int16_t>(launch, b);
        break;
      case Operation::argument_32:
        *result = load_argument<std::int32_t>(launch, b);
        break;
      case Operation::argument_64:
        *result = load_argument<std::int64_t>(launch, b);
        break;
      case Operation::variable:
        *result = static_cast<std::int64_t>(launch.variables[b]);
        break;
      case Operation::add:
        *result = b == no_bound ? no_bound : add_bounds(a, b);
        break;
      case Operation::multiply:
        *result = multiply_bounds(a, b);
        break;
      case Operation::min:
        *result = std::min(a, b);
        break;
      case Operation::max:
        *result = std::max(a, b);
        break;
      case Operation::floor:
        *result = a == no_bound || b == no_bound || b <= 0 ? no_bound : floor_divide(a, b);
        break;
      case Operation::require:
        *result = registers[second.index] <= second.offset ? a : no_bound;
        break;
      case Operation::when:
        *result = a != 0 ? b : unreached;
        break;
      default:
        *result = compute_exactly(operation, a, b, defined);
    }
    ++result;
  }
  return defined;
}

bool is_typical(const Launch& launch, const TypicalLaunch& typical) {
  return launch.grid[0] <= max_typical_grid_x &&
         std::ranges::all_of(typical.arguments, [&](std::int64_t offset) {
           const std::int64_t value = load_argument<std::int32_t>(launch, offset);
           return value >= 1 && value <= max_typical_argument;
         });
}

/// Checked arithmetic on the ends of a region, which remembers whether anything overflowed.
struct Checked {
  bool overflowed = false;

  std::int64_t add(std::int64_t a, std::int64_t b) {
    overflowed |= __builtin_add_overflow(a, b, &a);
    return a;
  }
  std::int64_t multiply(std::int64_t a, std::int64_t b) {
    overflowed |= __builtin_mul_overflow(a, b, &a);
    return a;
  }
  std::int64_t read(const Registers& registers, Operand operand) {
    overflowed |= registers[operand.index] == no_bound;
    return add(registers[operand.index], operand.offset);
  }
};

enum class Outcome { empty, region, overflow };

Outcome apply_formula(const Formula& formula, const Registers& registers, Region& region) {
  Checked checked;
  const std::int64_t low =
      checked.multiply(checked.read(registers, formula.columns.negated_low), -1);
  const std::int64_t high = checked.read(registers, formula.columns.high);
  if (!checked.overflowed && high < low) return Outcome::empty;
  std::int64_t start = checked.add(checked.read(registers, formula.base), low);
  std::int64_t width = checked.add(checked.add(high, checked.multiply(low, -1)), 1);
  std::int64_t span = width;
  std::int64_t height = 1;
  std::int64_t pitch = 0;

  if (formula.use.shape == Use::Shape::rectangle) {
    const std::int64_t above = checked.read(registers, formula.rows.negated_low);
    const std::int64_t last = checked.read(registers, formula.rows.high);
    const std::int64_t gaps = checked.add(last, above);
    if (!checked.overflowed && gaps < 0) return Outcome::empty;
    const std::int64_t step = checked.read(registers, formula.pitch);
    const std::int64_t distance = checked.multiply(step, step < 0 ? -1 : 1);
    start =
        checked.add(start, checked.multiply(step, step < 0 ? last : checked.multiply(above, -1)));
    span = checked.add(width, checked.multiply(gaps, distance));
    if (gaps > 0 && width < distance) {
      height = checked.add(gaps, 1);
      pitch = distance;
    } else {
      width = span;
    }
  }
  checked.add(start, span);
  if (checked.overflowed || start < 0) return Outcome::overflow;
  region = {static_cast<std::uint64_t>(start),
            static_cast<std::uint64_t>(width),
            static_cast<std::uint64_t>(height),
            static_cast<std::uint64_t>(pitch),
            formula.use.origin,
            formula.use.written,
            formula.use.shape == Use::Shape::allocation};
  return Outcome::region;
}

}  // namespace

std::string_view name_of(Grade grade) {
  constexpr std::array<std::string_view, 3> names{"ranges", "allocations", "unknown"};
  return names[static_cast<std::size_t>(grade)];
}

Footprint Program::evaluate(const Launch& launch, std::span<Region> storage) const noexcept {
  if (!code) return {.reason = reason};
  if (launch.arguments.size() < code->argument_bytes) {
    return {.reason = "the launch has fewer bytes of arguments than the kernel takes"};
  }
  if (launch.variables.size() < variables.size()) {
    return {.reason = "the address of one of its variables is missing"};
  }
  if (storage.size() < uses.size()) return {.reason = "its regions have too little room"};
  if (code->required_block && *code->required_block != launch.block) {
    return {.reason = "its block is not the one that the kernel requires"};
  }

  Registers registers;  // Each is set before it is read, and clearing all would take too long.
  registers[0] = 0;
  for (std::uint32_t axis = 0; axis < 3; ++axis) {
    const std::int64_t threads = registers[first_block_size + axis] = launch.block[axis];
    const std::int64_t blocks = registers[first_grid_size + axis] = launch.grid[axis];
    if (threads < 1 || threads > max_block_size || blocks < 1 || blocks > max_grid_size[axis]) {
      return {.reason = "its grid or its block is outside CUDA's limits"};
    }
  }
  constexpr std::string_view overflow =
      "an index could overflow or be undefined with these arguments";
  const Routine& routine =
      code->shorter && is_typical(launch, code->typical) ? *code->shorter : code->general;
  if (!run_instructions(routine, launch, registers)) return {.reason = overflow};

  Footprint result{.grade = Grade::ranges};
  std::size_t count = 0;
  for (const Formula& formula : routine.formulas) {
    const Outcome outcome = apply_formula(formula, registers, storage[count]);
    if (outcome == Outcome::overflow) return {.reason = overflow};
    if (outcome == Outcome::region && storage[count++].whole_allocation) {
      result = {.grade = Grade::allocations, .reason = reason};
    }
  }
  result.regions = storage.first(count);
  return result;
}

void Program::mark_arguments_read(std::span<std::byte> mask) const {
  if (!code || mask.size() < code->argument_bytes) return;
  const auto mark = [&](std::size_t offset, std::size_t bytes) {
    std::ranges::fill(mask.subspan(offset, bytes), std::byte{0xFF});
  };
  const auto mark_loads = [&](const Routine& routine) {
    for (const auto& [operation, first, second] : routine.instructions) {
      if (operation > Operation::argument_64) continue;
      // A load at an offset that is computed could read any byte.
      if (second.index != 0) return mark(0, mask.size());
      mark(second.offset, std::size_t{1} << static_cast<int>(operation));
    }
  };
  mark_loads(code->general);
  if (!code->shorter) return;
  mark_loads(*code->shorter);
  for (const std::int64_t offset : code->typical.arguments) mark(offset, sizeof(std::int32_t));
}

}  // namespace corun::footprint
