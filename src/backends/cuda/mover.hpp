// The kernel that carries many small pieces between a pinned slot and their places on the device.
#pragma once

#include <cstdint>

namespace corun::cuda {

/// One block's share. Both ends are aligned alike, modulo 16.
struct Move {
  std::uint64_t device;
  std::uint32_t offset;  ///< In the slot.
  std::uint32_t bytes;
};

struct MoverArguments {
  std::uint64_t moves;
  std::uint64_t slot;
  std::uint32_t upload;
};

inline constexpr std::uint32_t mover_threads = 256;
inline constexpr std::uint32_t most_move_bytes = 32768;
inline constexpr const char* mover_name = "corun_move";

// As PTX, so that building the library needs no nvcc. Up to 15 bytes at either end go one by one,
// and the rest 16 at a time.
inline constexpr const char* mover_ptx = R"(
.version 7.0
.target sm_52
.address_size 64

.visible .entry corun_move(.param .u64 moves, .param .u64 slot, .param .u32 upload) {
  .reg .pred %p;
  .reg .b32 %t, %thread, %offset, %bytes, %head, %tail, %at, %a, %b, %c, %d;
  .reg .b64 %move, %device, %pinned, %to, %from, %wide, %source, %target;
  ld.param.u64 %move, [moves];
  mov.u32 %t, %ctaid.x;
  mad.wide.u32 %move, %t, 16, %move;
  ld.global.v4.u32 {%a, %b, %offset, %bytes}, [%move];
  mov.b64 %device, {%a, %b};
  ld.param.u64 %pinned, [slot];
  mad.wide.u32 %pinned, %offset, 1, %pinned;
  ld.param.u32 %t, [upload];
  setp.ne.u32 %p, %t, 0;
  selp.b64 %to, %device, %pinned, %p;
  selp.b64 %from, %pinned, %device, %p;

  neg.s32 %head, %offset;
  and.b32 %head, %head, 15;
  min.u32 %head, %head, %bytes;
  sub.u32 %tail, %bytes, %head;
  and.b32 %tail, %tail, 0xfffffff0;
  add.u32 %tail, %tail, %head;

  mov.u32 %thread, %tid.x;
  mad.lo.u32 %at, %thread, 16, %head;
middle:
  setp.ge.u32 %p, %at, %tail;
  @%p bra ends;
  cvt.u64.u32 %wide, %at;
  add.u64 %source, %from, %wide;
  add.u64 %target, %to, %wide;
  ld.global.v4.u32 {%a, %b, %c, %d}, [%source];
  st.global.v4.u32 [%target], {%a, %b, %c, %d};
  add.u32 %at, %at, 4096;
  bra middle;

ends:
  sub.u32 %at, %thread, %head;
  add.u32 %at, %at, %tail;
  setp.lt.u32 %p, %thread, %head;
  selp.b32 %at, %thread, %at, %p;
  setp.ge.u32 %p, %at, %bytes;
  @%p ret;
  cvt.u64.u32 %wide, %at;
  add.u64 %source, %from, %wide;
  add.u64 %target, %to, %wide;
  ld.global.u8 %a, [%source];
  st.global.u8 [%target], %a;
  ret;
}
)";

static_assert(mover_threads * 16 == 4096 && sizeof(Move) == 16);

}  // namespace corun::cuda
