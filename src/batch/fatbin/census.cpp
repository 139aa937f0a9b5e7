#include "batch/fatbin/census.hpp"

#include <cstdint>
#include <string>

#include "batch/fatbin/machine_code.hpp"

namespace corun::fatbin {
namespace {

enum Opcode : std::uint16_t {
  fmul = 0x20,
  fadd = 0x21,
  ffma = 0x23,
  dmul = 0x28,
  dadd = 0x29,
  dfma = 0x2b,
  hadd2 = 0x30,
  hfma2 = 0x31,
  hmul2 = 0x32,
  hfma2_mma = 0x35,
  ffma2 = 0x49,
  fmul2 = 0x4a,
  fadd2 = 0x4b,  // From sm_100.
  ufadd = 0x54,
  uffma = 0x55,
  ufmul = 0x56,  // From sm_120.
};

/// d = a * b + c, or the part of it that the opcode uses.
struct Instruction {
  std::uint64_t low, high;

  static constexpr std::uint64_t zero_register = 0xff;

  [[nodiscard]] std::uint64_t opcode() const { return low & 0x1ff; }
  /// Where b and c come from: 1 for two registers, 4 for an immediate b, 5 and 6 for a constant or
  /// uniform b. In the other forms it is c that is not a register.
  [[nodiscard]] std::uint64_t form() const { return low >> 9 & 7; }
  [[nodiscard]] bool a_is_zero() const { return (low >> 24 & 0xff) == zero_register; }
  [[nodiscard]] bool b_is_zero() const {
    return form() == 1 && (low >> 32 & 0xff) == zero_register;
  }
  [[nodiscard]] bool b_is_half_one() const {
    return form() == 4 && (low >> 32 == 0x3c003c00 || low >> 32 == 0x3f803f80);
  }
  [[nodiscard]] bool c_is_zero() const {
    return (form() == 1 || (form() >= 4 && form() <= 6)) && (high & 0xff) == zero_register;
  }
};

std::size_t* counter_for(const Instruction& instruction, ArithmeticCensus& census) {
  // With a zero operand these only move, negate or convert, which other instructions can do too.
  if (instruction.a_is_zero() || instruction.b_is_zero()) return nullptr;
  switch (instruction.opcode()) {
    case ffma:
    case ffma2:
    case uffma:
      return &census.f32.fused;
    case fmul:
    case fmul2:
    case ufmul:
      return &census.f32.multiplies;
    case fadd:
    case fadd2:
    case ufadd:
      return &census.f32.adds;
    case dfma:
      return &census.f64.fused;
    case dmul:
      return &census.f64.multiplies;
    case dadd:
      return &census.f64.adds;
    case hmul2:
      return &census.f16.multiplies;
    case hadd2:
      return &census.f16.adds;
    case hfma2:
    case hfma2_mma:
      // To balance its pipes, ptxas writes some multiplies as a * b - 0 and adds as a * 1 + c.
      if (instruction.c_is_zero()) return &census.f16.multiplies;
      return instruction.b_is_half_one() ? &census.f16.adds : &census.f16.fused;
    default:
      return nullptr;
  }
}

}  // namespace

std::optional<ArithmeticCensus> census(std::span<const std::byte> cubin, std::string_view kernel) {
  const Elf elf(cubin);
  if (!has_known_encoding(elf)) return std::nullopt;

  ArithmeticCensus result;
  for (const std::string& section : code_sections(elf, kernel)) {
    const Bytes code = elf.section(section);
    if (code.empty() || code.size() % sizeof(Instruction) != 0) return std::nullopt;
    for (std::size_t at = 0; at < code.size(); at += sizeof(Instruction)) {
      if (std::size_t* counter = counter_for(read<Instruction>(code, at), result)) ++*counter;
    }
  }
  return result;
}

}  // namespace corun::fatbin
