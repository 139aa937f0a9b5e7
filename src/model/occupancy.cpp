#include "model/occupancy.hpp"

#include <algorithm>

#include "support/numbers.hpp"

namespace corun::model {
namespace {

constexpr unsigned warp_size = 32;
constexpr unsigned register_files = 4;  // A warp's registers all come from one of them.
constexpr unsigned register_granule = 8;
constexpr unsigned shared_granule = 128;
constexpr unsigned most_registers = 255;

std::uint64_t resident_warps(const Room& room, unsigned registers_per_thread) {
  const std::uint64_t by_threads = room.threads / warp_size;
  if (registers_per_thread == 0) return by_threads;
  const std::uint64_t per_warp = round_up(registers_per_thread, register_granule) * warp_size;
  return std::min(by_threads, room.registers / register_files / per_warp * register_files);
}

}  // namespace

std::uint64_t resident_blocks(const Room& room, const Footprint& block) {
  const std::uint64_t warps = divide_up(std::max(block.threads, 1U), warp_size);
  std::uint64_t blocks = resident_warps(room, block.registers_per_thread) / warps;
  blocks = std::min<std::uint64_t>(blocks, room.blocks);
  const auto shared = round_up(block.shared_bytes + room.reserved_shared_bytes, shared_granule);
  if (shared > 0) blocks = std::min(blocks, room.shared_bytes / shared);
  return blocks * room.units;
}

unsigned register_ceiling(const Room& room, unsigned registers) {
  const std::uint64_t warps = resident_warps(room, registers);
  while (registers < most_registers && resident_warps(room, registers + 1) == warps) ++registers;
  return registers;
}

}  // namespace corun::model
