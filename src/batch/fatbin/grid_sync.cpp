#include "batch/fatbin/grid_sync.hpp"

#include <cstdint>

#include "batch/fatbin/machine_code.hpp"

namespace corun::fatbin {
namespace {

/// Where constant bank 0 holds %envreg1. With %envreg2, which follows it, that is the address of
/// the barrier that a cooperative launch sets up.
std::uint64_t workspace_offset(int architecture) {
  if (architecture < 90) return 0x8c;
  return architecture < 100 ? 0x44 : 0x254;
}

/// The bank and offset of the constant that an instruction reads, as one number; 0 if none.
std::uint64_t constant_operand(std::uint64_t low_half) {
  constexpr std::uint64_t uniform_load = 0x7ac;  // From sm_100, with one more bit of offset.
  if ((low_half & 0xfff) == uniform_load) return low_half >> 37 & 0x3f'ffff;
  const std::uint64_t form = low_half >> 9 & 7;
  return form == 3 || form == 5 ? low_half >> 38 & 0x1f'ffff : 0;
}

/// MEMBAR with the scope GPU. Debug builds end every kernel with one of another scope.
bool fences_device(std::uint64_t low_half, std::uint64_t high_half) {
  return (low_half & 0xfff) == 0x992 && (high_half >> 12 & 7) == 2;
}

}  // namespace

// Unoptimized code reads the address even to ask for a thread's rank; only waiting needs a fence.
bool synchronizes_grid(std::span<const std::byte> cubin, std::string_view kernel) {
  const Elf elf(cubin);
  if (!has_known_encoding(elf)) return false;
  const std::uint64_t workspace = workspace_offset(elf.cuda_architecture());
  bool high = false;
  bool low = false;
  bool fenced = false;
  for (const std::string& section : code_sections(elf, kernel)) {
    const Bytes code = elf.section(section);
    for (std::size_t at = 0; at < code.size(); at += instruction_size) {
      const auto half = read<std::uint64_t>(code, at);
      high |= constant_operand(half) == workspace;
      low |= constant_operand(half) == workspace + 4;
      fenced |= fences_device(half, read<std::uint64_t>(code, at + 8));
    }
  }
  return high && low && fenced;
}

}  // namespace corun::fatbin
