// A kernel is a sequence of patterns, which are PTX with these placeholders:
//
//   $r $l $a $p   an existing register: 32 bits, 64 bits, an address, a predicate
//   $R $L $A $P   the pattern's new register of that kind, which is declared with it
//   $i            $r or a constant            $k   a constant from 1 to 8
//   $1 $2         two $i that stay the same throughout the pattern, as do $3, an $a, and $4 and $5,
//                 two $r
//   $t            s or u, throughout          $c   a comparison, and $o one of order
//   $E            the element size, of which each offset to an address is a multiple
//   $n            the pattern's number, for labels and temporary registers
//   $g            a guard, or nothing         $B   a block of further patterns
//   $M            an access to %t$n           $F   one of far_elements
//   $[a~b~c]      one of the alternatives
#include "ptx_interpreter/random_ptx.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "support/text.hpp"

namespace corun::random_ptx {
namespace {

using Patterns = std::span<const std::string_view>;

// clang-format off
constexpr std::string_view module_start = R"(.version 8.4
.target sm_80
.address_size 64
.global .align 16 .b8 table[256];
.func (.param .b32 out) scale(.param .b32 x) { .reg .b32 v; ld.param.b32 v, [x]; mad.lo.s32 v, v, -3, 5; st.param.b32 [out], v; ret; }
.func (.param .b64 out) poke(.param .b64 to, .param .b32 at) { .reg .pred q; .reg .b64 p; .reg .b32 x; ld.param.b64 p, [to]; ld.param.b32 x, [at]; setp.lt.s32 q, x, 2; @q bra done; mad.wide.s32 p, x, 16, p; st.u8 [p], x; done: st.param.b64 [out], p; ret; }
.func (.param .b64 out) either(.param .b64 a, .param .b32 at) { .reg .pred q; .reg .b64 v; .reg .b32 x; ld.param.b64 v, [a]; ld.param.b32 x, [at]; st.param.b64 [out], v; setp.lt.s32 q, x, 2; @q ret; st.param.b64 [out], 0; ret; }
.visible .entry k(.param .u64 p0, .param .u64 p1, .param .u64 p2, .param .u32 n0, .param .u32 n1, .param .u32 n2, .param .u32 n3, .param .u64 wide, .param .u64 distance, .param .align 8 .b8 s[16]) {
.local .align 8 .b8 spill[16]; .shared .align 16 .b8 tile[16];
)";

constexpr std::string_view inputs[] = {
    "ld.param.u32 $R, [n$[0~1~2~3]];",
    "ld.param.u32 $R, [n$[0~1~2~3]];",
    "ld.param.$[u32 $R, [s+8]~$t16 $R, [s+12]~$t8 $R, [s+14]~u8 $R, [s+15]~u32 $R, [wide+4]];",
    "mov.u32 $R, %$[tid.x~tid.x~tid.y~tid.z~ctaid.x~ctaid.y~ctaid.z~ntid.x~nctaid.x~laneid];",
    ".reg .b32 %b$n, %w$n, %t$n; mov.u32 %b$n, %ctaid.x; mov.u32 %w$n, %ntid.x; mov.u32 %t$n, %tid.x; mad.lo.s32 $R, %b$n, %w$n, %t$n;",
    ".reg .b32 %b$n, %w$n, %t$n; mov.u32 %b$n, %ctaid.y; mov.u32 %w$n, %ntid.y; mov.u32 %t$n, %tid.y; mad.lo.s32 $R, %b$n, %w$n, %t$n;",
    ".reg .b32 %b$n, %w$n; mov.u32 %b$n, %nctaid.x; mov.u32 %w$n, %ntid.x; mul.lo.s32 $R, %b$n, %w$n;"};

constexpr std::string_view pointers[] = {
    "ld.param.u64 $A, [$[p0~p1~p2~s]];",
    ".reg .b64 %t$n; ld.param.u64 %t$n, [$[p0~p1~p2~s]]; cvta.to.global.u64 $A, %t$n;"};

constexpr std::string_view arithmetic[] = {
    "$[add~sub~add~sub~mul.lo].s32 $R, $r, $i;",
    "$[add~sub~mul.lo].s32 $R, $i, $r;",
    "mad.lo.s32 $R, $r, $i, $i;",
    "$[min~max].$t32 $R, $r, $i;",
    ".reg .b32 %t$n; max.$t32 %t$n, $r, $i; min.$t32 $R, %t$n, $i;",
    "$[div~rem].$t32 $R, $r, $i;",
    ".reg .b32 %t$n; div.$t32 %t$n, $1, $2; mul.lo.s32 %t$n, %t$n, $2; sub.s32 $R, $1, %t$n;",
    "$[shl.b32~shr.s32~shr.u32] $R, $r, $[$k~$k~31~$i];",
    "$[and~and~or~xor].b32 $R, $r, $[$i~1~3~7~-4~-2~-2147483648];",
    "$[neg.s32~abs.s32~not.b32] $R, $r;",
    "selp.b32 $R, $i, $i, $p;",
    // A tile of a chessboard finds its neighbour, which wraps around at the edge.
    ".reg .b32 %t$n, %u$n; .reg .pred %q$n; $[and.b32 %t$n, $r, 1~rem.$t32 %t$n, $r, $k]; mad.lo.s32 %t$n, $r, 2, %t$n; setp.$[eq~eq~$c].s32 %q$n, %t$n, $[0~$1]; add.s32 %u$n, %t$n, $[1~-1]; selp.b32 $R, $[0~$1], %u$n, %q$n;",
    "cvt.$t64.$t32 $L, $r;",
    "mul.wide.$[u32 $L, $r, $k~s32 $L, $r, $[$k~-$k]];",
    "$[add~sub~min~max].$t64 $L, $l, $[$l~$k~-$k];",
    "$[cvt.u32.u64 $R, $l~shr.s64 $L, $l, $k~selp.b64 $L, $l, $l, $p~neg.s64 $L, $l];"};

constexpr std::string_view rare_arithmetic[] = {
    "cvt.$t32.$t$[8~16] $R, $r;",
    "cvt.sat.$t$[8~16].s32 $R, $r;",
    ".reg .b16 %h$n; cvt.u16.u32 %h$n, $r; $[add~mul.lo~min~shr].$t16 %h$n, %h$n, $k; $[cvt.$t32.$t16 $R, %h$n~mul.wide.$t16 $R, %h$n, -$k];",
    "$[mul.hi~mul24.lo~mul24.hi].$t32 $R, $r, $[$i~1431655766~-1431655765];",
    "$[add~sub].sat.s32 $R, $r, $i;",
    "add.cc.u32 $R, $r, $i; addc.u32 $R, $R, $i;",
    "bfe.$t32 $R, $r, $[0~$k~30], $[0~$k~32];",
    "bfi.b32 $R, $r, $i, $[0~$k~$k~33], $[$k~24~28~31];",
    "$[shf.l.wrap.b32 $R, $r, $i, $i~prmt.b32 $R, $r, $i, 0x9180~sad.$t32 $R, $r, $i, $i];",
    "$[popc.b32~clz.b32~brev.b32~bfind.$t32~cnot.b32] $R, $r;",
    "set.$c.u32.$t32 $R, $r, $i;",
    ".reg .f32 %f$n; cvt.rn.f32.$t32 %f$n, $r; mul.f32 %f$n, %f$n, $[0f3fc00000~0fbf000000]; cvt.$[rzi~rmi~rpi].$t32.f32 $R, %f$n;",
    "shfl.sync.$[bfly~down~idx].b32 $R, $r, 0, 31, -1;",
    "mov.b64 {$[$R, _~_, $R]}, $l;",
    "$[div~rem].s64 $L, $l, $[$k~$l];",
    "$[and~or~xor].b64 $L, $l, $[$k~4294967295~$l];",
    "st.local.u32 [spill], $r; $g st.local.u$[8~32] [spill], $r; ld.local.u32 $R, [spill];",
    "{ .param .b32 x; .param .b32 y; st.param.b32 [x], $r; call (y), scale, (x); ld.param.b32 $R, [y]; }"};

constexpr std::string_view conditions[] = {
    "setp.$c.$t32 $P, $r, $i;",
    "setp.$o.$t32 $P, $r, $i;",
    "setp.$o.$t32 $P, $i, $r;",
    "setp.$c.$t64 $P, $l, $[$l~$k];",
    "setp.$c.$[and~or~xor].$t32 $P, $r, $i, $[~!]$p;",
    ".reg .pred %t$n; setp.$c.$[and~or].$t32 %t$n|$P, $r, $i, $p;",
    "$[and.pred $P, $p, $p~or.pred $P, $p, $p~xor.pred $P, $p, $p~not.pred $P, $p~setp.$c.u64 $P, $a, $a];"};

constexpr std::string_view assignments[] = {
    "$g mov.b32 $r, $i;",
    ".reg .b32 %t$n; mov.b32 %t$n, $4; $g mov.b32 $4, $5; $g mov.b32 $5, %t$n;",
    "$g $[add~sub~mul.lo~min~max~shr].s32 $4, $4, $[$k~$i];",
    "$g add.s64 $3, $3, $[$E~-$E];",
    "$g mad.wide.$t32 $3, $r, $E, $3;",
    "$g mov.b64 $a, $a;",
    "$g setp.$c.$t32 $p, $r, $i;"};

constexpr std::string_view addresses[] = {
    "mad.wide.$[$t32 $A, $r, $E~s32 $A, $r, -$E], $a;",
    ".reg .b64 %t$n; mul.wide.$t32 %t$n, $r, $E; $[add~add~sub].s64 $A, $a, %t$n;",
    "mad.lo.s64 $A, $l, $E, $a;",
    ".reg .b32 %t$n; mul.lo.s32 %t$n, $r, $E; mad.wide.$t32 $A, %t$n, 1, $a;",
    "selp.b64 $A, $a, $a, $p;"};

// Each of these hides that a value is a pointer, or which one it is.
constexpr std::string_view disguised_addresses[] = {
    ".reg .b32 %x$n, %y$n; mov.b64 {%x$n, %y$n}, $a; mov.b64 $A, {%x$n, %y$n};",
    ".reg .b32 %x$n, %y$n; ld.param.v2.u32 {%x$n, %y$n}, [s]; mov.b64 $A, {%x$n, %y$n};",
    "add.s64 $A, $a, 31; and.b64 $A, $A, -32;",
    "shr.u64 $A, $a, 4; shl.b64 $A, $A, 4;",
    "xor.b64 $A, $a, $3; xor.b64 $A, $A, $3;",
    "$[xor~or].b64 $A, $a, 64;",
    "$[min~max].$t64 $A, $a, $a;",
    "sub.s64 $A, $a, $3; add.s64 $A, $3, $A;",
    "sub.s64 $A, $a, $3; shr.s64 $A, $A, 4; mad.lo.s64 $A, $A, 16, $3;",
    "st.local.u64 [spill+8], $a; ld.local.u64 $A, [spill+8];",
    "st.shared.u64 [tile], $a; ld.shared.u64 $A, [tile];",
    "sub.s64 $A, $a, $3; st.local.u64 [spill+8], $A; ld.local.u64 $A, [spill+8]; add.s64 $A, $3, $A;",
    "ld.global.u64 $A, [table];",
    "{ .param .b64 x; .param .b32 y; .param .b64 z; st.param.b64 [x], $a; st.param.b32 [y], $r; call (z), poke, (x, y); ld.param.b64 $A, [z]; }"};

constexpr std::string_view accesses[] = {
    ".reg .b64 %t$n; mad.wide.$t32 %t$n, $r, $E, $a; $M",
    ".reg .b64 %t$n; mad.wide.s32 %t$n, $r, $[$E~-$E], $a; $M",
    ".reg .b64 %t$n; mad.lo.s64 %t$n, $l, $E, $a; $M",
    ".reg .b64 %t$n; .reg .b32 %x$n; mad.lo.s32 %x$n, $r, $i, $r; mad.wide.$t32 %t$n, %x$n, $E, $a; $M",
    // This is an element of a cube, with one or two rows for each thread.
    ".reg .b64 %t$n; .reg .b32 %x$n; mul.lo.s32 %x$n, $r, $[1~2]; mad.lo.s32 %x$n, $i, $1, %x$n; mad.lo.s32 %x$n, %x$n, $1, $[-1~$i]; mad.wide.s32 %t$n, %x$n, $E, $a; $M",
    ".reg .b64 %t$n; mov.b64 %t$n, $a; $M"};

constexpr std::string_view control[] = {
    "@$[~!]$p $[ret~ret~exit];",
    "setp.$[ge~gt].$t32 $P, $r, $r;\n@$P ret;",
    "setp.$o.$t32 $P, $r, $i;\n@$P ret;",
    "@$[~!]$p bra end$n;\n$B\nend$n:",
    "setp.$c.$t32 $P, $r, $i;\n@$P bra end$n;\n$B\nend$n:",
    "@$p bra else$n;\n$B\nbra end$n;\nelse$n:\n$B\nend$n:",
    "@$p bra in$n;\n@$p bra end$n;\nin$n:\n$B\nend$n:"};

constexpr std::string_view loops[] = {
    "mov.b32 $R, $i;\nloop$n:\nsetp.$[ge~gt].$t32 $P, $R, $1;\n@$P bra end$n;\n$B\nadd.s32 $R, $R, $[1~$k~$2];\nbra loop$n;\nend$n:",
    "mov.b32 $R, $i;\nsetp.ge.$t32 $P, $R, $1;\n@$P bra end$n;\nloop$n:\n$B\nadd.s32 $R, $R, $[1~$k~$2];\nsetp.$[lt~lt~le~ne].$t32 $P, $R, $1;\n@$P bra loop$n;\nend$n:",
    "mov.b32 $R, $i;\n.reg .pred %q$n;\nloop$n:\n$B\n$[add~sub].s32 $R, $R, $[1~$k~$2];\nsetp.$c.$t32 %q$n, $R, $1;\n@%q$n bra loop$n;",
    "mov.b32 $R, $i;\nloop$n:\nsetp.$[le~lt].$t32 $P, $R, $[0~$1];\n@$P bra end$n;\n$B\n$[sub.s32 $R, $R, $k~shr.$t32 $R, $R, 1~add.s32 $R, $R, $2];\nbra loop$n;\nend$n:",
    "mov.b32 $R, $[1~$i];\nloop$n:\nsetp.ge.$t32 $P, $R, $1;\n@$P bra end$n;\n$B\n$[shl.b32 $R, $R, 1~mul.lo.s32 $R, $R, $i];\nbra loop$n;\nend$n:",
    // The compiler counts an unrolled loop down to zero, and steps its pointer.
    "and.b32 $R, $r, $[3~-4~-1];\nmov.b64 $A, $a;\nsetp.eq.s32 $P, $R, 0;\n@$P bra end$n;\nloop$n:\n$B\nmad.wide.s32 $A, $[$k~-$k~$1], $E, $A;\nadd.s32 $R, $R, $[-1~-4];\nsetp.$[ne~gt].s32 $P, $R, 0;\n@$P bra loop$n;\nend$n:",
    "mov.b64 $A, $3;\n.reg .b64 %t$n; mad.wide.$t32 %t$n, $r, $E, $3;\nloop$n:\nsetp.$[ge~eq].u64 $P, $A, %t$n;\n@$P bra end$n;\n$B\nmad.wide.s32 $A, $[1~$k], $E, $A;\nbra loop$n;\nend$n:",
    "mov.b64 $L, $l;\n.reg .b64 %t$n; mov.b64 %t$n, $l;\nloop$n:\nsetp.$o.$t64 $P, $L, %t$n;\n@$P bra end$n;\n$B\nadd.s64 $L, $L, $[1~$k~-$k];\nbra loop$n;\nend$n:",
    "mov.b32 $R, 0;\n.reg .pred %q$n;\nloop$n:\n$B\n@$p bra $[end~next]$n;\n$B\nnext$n:\n$g add.s32 $R, $R, 1;\nsetp.lt.$t32 %q$n, $R, $[$k~$1];\n@%q$n bra loop$n;\nend$n:",
    // A loop of stride 2 is unrolled by 4, after one for the turns left over. Some counts are wrong.
    "mov.b32 $R, $r;\n.reg .pred %q$n; .reg .b32 %x$n, %c$n; .reg .b64 %t$n;\nsetp.ge.$t32 %q$n, $R, $1;\n$[@%q$n bra end$n;~@%q$n bra end$n;~]\nnot.b32 %x$n, $R; add.s32 %x$n, %x$n, $1; $[shr.u32 %c$n, %x$n, 1~shr.$t32 %c$n, %x$n, $[1~1~2]~div.$t32 %c$n, %x$n, 2]; add.s32 %c$n, %c$n, $[1~1~1~$k]; and.b32 %c$n, %c$n, 3;\nsetp.eq.s32 %q$n, %c$n, 0;\n@%q$n bra whole$n;\nrest$n:\nadd.s32 $R, $R, 2; add.s32 %c$n, %c$n, -1; setp.ne.s32 %q$n, %c$n, 0;\n@%q$n bra rest$n;\nwhole$n:\nsetp.lt.u32 %q$n, %x$n, $[6~6~$k];\n@%q$n bra end$n;\nloop$n:\nadd.s32 $R, $R, 6; mad.wide.$t32 %t$n, $R, $E, $a; $M\nadd.s32 $R, $R, 2; setp.lt.$t32 %q$n, $R, $1;\n@%q$n bra loop$n;\nend$n:",
    // This loop has two entries.
    "mov.b32 $R, $i;\n.reg .pred %q$n;\n@$p bra in$n;\nloop$n:\n$B\nin$n:\nadd.s32 $R, $R, 1;\nsetp.lt.s32 %q$n, $R, $1;\n@%q$n bra loop$n;"};

constexpr std::string_view loaded_indices[] = {
    ".reg .b64 %t$n; mad.wide.s32 %t$n, $r, $E, $a; ld.global.$t8 $R, [%t$n];",
    "$[ld.global.u32 $R, [table+8]~atom.global.add.u32 $R, [table+16], 1~ld.shared.u32 $R, [tile+8]];"};

// These may lead to another allocation, so an index from memory is only ever added to them last.
constexpr std::string_view far_offsets[] = {
    "ld.param.u64 $L, [$[wide~distance~distance]];",
    "mul.lo.s64 $L, $l, $l;",
    "mul.wide.$t32 $L, $r, $r;",
    "shl.b64 $L, $l, $[$k~32~52~$r];",
    "mov.b64 $L, {$r, $r};",
    "sub.s64 $L, $a, $a;",
    "$[shr~div~rem].u64 $L, $l, $k;",
    ".reg .b64 %t$n; .reg .b32 %x$n; ld.global.u8 %x$n, [table]; mad.wide.u32 %t$n, %x$n, $E, $a; $M",
    ".reg .b64 %t$n; and.b64 %t$n, $l, -16; add.s64 $A, $a, %t$n;",
    ".reg .b64 %t$n; ld.param.u64 %t$n, [distance]; mad.lo.s64 $A, $l, %t$n, $a;",
    ".reg .b64 %t$n; ld.param.u64 %t$n, [distance]; $g add.s64 $3, $3, %t$n;"};

// Each of these puts in %z$n a number of 16-byte elements that leads to another allocation, or 0.
constexpr std::string_view far_elements[] = {
    "mov.u32 %x$n, %ctaid.$[x~z]; cvt.u64.u32 %z$n, %x$n; mul.lo.s64 %z$n, %z$n, %d$n;",
    "selp.b64 %z$n, %d$n, 0, $p;",
    "ld.global.u32 %x$n, [table]; setp.$c.s32 %q$n, %x$n, 1; selp.b64 %z$n, %d$n, 0, %q$n;",
    "ld.global.u32 %x$n, [table]; cvt.s64.s32 %z$n, %x$n; setp.$c.s32 %q$n, %x$n, 1; $[@%q$n mov.b64 %z$n, %d$n~add.s64 %z$n, %z$n, %d$n; $[min~max].s64 %z$n, %z$n, %d$n];",
    "@$p mov.b64 %z$n, %d$n;",
    "@$p bra skip$n; mov.b64 %z$n, %d$n; skip$n:",
    "ld.param.u32 %x$n, [distance+4]; shr.s32 %x$n, %x$n, 4; mov.b64 %z$n, {0, %x$n};",
    "{ .param .b64 x; .param .b32 y; .param .b64 z; st.param.b64 [x], %d$n; st.param.b32 [y], $r; call (z), either, (x, y); ld.param.b64 %z$n, [z]; }"};

constexpr std::string_view far_access =
    ".reg .b64 %d$n, %z$n, %t$n; .reg .b32 %x$n; .reg .pred %q$n; ld.param.u64 %d$n, [distance]; shr.s64 %d$n, %d$n, 4; $F mad.lo.s64 %t$n, %z$n, 16, $a; $[~ld.global.u32 %x$n, [table]; mad.wide.s32 %t$n, %x$n, $E, %t$n;] $M";

// For each element size, accesses to %t$n that are no wider.
constexpr std::pair<int, std::string_view> memory_instructions[] = {
    {1, ".reg .b32 %v$n; mov.b32 %v$n, 0; $g $[ld.global.nc.u8 %v$n, [%t$n+$k]~ld.u8 %v$n, [%t$n]~st.global.u8 [%t$n+-$k], %v$n~st.u8 [%t$n], %v$n];"},
    {4, ".reg .b32 %v$n; mov.b32 %v$n, 0; $g $[ld.global.u32 %v$n, [%t$n]~ld.u16 %v$n, [%t$n+-2]~st.global.u32 [%t$n+4], %v$n~red.global.add.u32 [%t$n], 1~atom.cas.b32 %v$n, [%t$n], 0, 1];"},
    {16, ".reg .b32 %v$n_<4>; $g $[ld.global.v4.u32 {%v$n_0, %v$n_1, %v$n_2, %v$n_3}, [%t$n]~st.global.v2.u64 [%t$n+-16], {0, 0}~cp.async.cg.shared.global [tile], [%t$n], 16$[~, 3]];"}};
// clang-format on

template <class List>
auto pick(std::mt19937& random, const List& list) {
  return *(std::begin(list) + random() % std::size(list));
}

/// Writes one kernel.
class Generator {
 public:
  explicit Generator(std::mt19937& random)
      : random_(random),
        element_(memory_instructions[pick(random, std::array{0, 1, 1, 2})]),
        loads_indices_(random() % 4 == 0) {}

  std::string generate() {
    std::string code(module_start);
    for (int i = 0; i < 4; ++i) code += expand(pick(random_, inputs)) + '\n';
    code += expand(pick(random_, pointers)) + '\n';
    code += expand(pick(random_, pointers)) + '\n';
    code += expand("cvt.$t64.$t32 $L, $r;") + '\n';
    code += expand(conditions[0]) + '\n';
    return code + block(static_cast<unsigned>(2 + random_() % 7)) + "\nret;\n}\n";
  }

 private:
  /// The placeholders that keep their value throughout one pattern.
  using Bindings = std::map<char, std::string>;

  Patterns next_patterns() {
    const auto choice = static_cast<unsigned>(random_() % 100);
    if (choice < 32) return arithmetic;
    if (choice < 37) return rare_arithmetic;
    if (choice < 42) return inputs;
    if (choice < 50) return conditions;
    if (choice < 57) return assignments;
    if (choice < 63) return addresses;
    if (choice < 66) return disguised_addresses;
    if (choice < 74 && !loads_indices_) return choice < 71 ? Patterns(far_offsets) : arithmetic;
    if (choice < 74) return choice > 71 ? Patterns(&far_access, 1) : loaded_indices;
    if (depth_ == 2) return assignments;
    return choice < 88 ? Patterns(control) : loops;
  }

  /// A kernel has few accesses, because the range of one could hide that another's is too small.
  std::string block(unsigned length) {
    const auto outer = registers_;
    std::string code;
    for (unsigned i = 0; i < length; ++i) code += expand(pick(random_, next_patterns())) + '\n';
    if (depth_ == 0 ? accesses_ == 0 || random_() % 3 == 0 : random_() % 3 != 0) {
      ++accesses_;
      code += expand(pick(random_, accesses));
    }
    registers_ = outer;
    return code;
  }

  /// Prefers recent registers, so that values build on one another.
  std::string existing(char kind) {
    const std::vector<std::string>& names = registers_.at(kind);
    const std::size_t recent = std::min<std::size_t>(names.size(), random_() % 2 == 0 ? 2 : 99);
    return names[names.size() - 1 - random_() % recent];
  }

  /// Makes the pattern's new registers available to later patterns.
  void publish(const Bindings& bindings) {
    for (const char kind : {'r', 'l', 'a', 'p'}) {
      const auto found = bindings.find(static_cast<char>(kind - 'a' + 'A'));
      if (found != bindings.end()) registers_[kind].push_back(found->second);
    }
  }

  std::string expand(std::string_view pattern) {
    Bindings bindings{{'n', text(++patterns_)}, {'t', random_() % 3 == 0 ? "u" : "s"}};
    std::string code;
    substitute(pattern, bindings, code);
    publish(bindings);
    return code;
  }

  /// Takes a list of alternatives, up to its closing bracket, off the front of the pattern.
  std::string_view take_alternative(std::string_view& pattern) {
    std::vector<std::string_view> alternatives;
    std::size_t start = 0;
    for (std::size_t at = 0, depth = 1; depth > 0; ++at) {
      if (pattern[at] == '[') ++depth;
      if (pattern[at] == ']') --depth;
      if (depth > 1 || (depth == 1 && pattern[at] != '~')) continue;
      alternatives.push_back(pattern.substr(start, at - start));
      start = at + 1;
    }
    pattern.remove_prefix(start);
    return pick(random_, alternatives);
  }

  void substitute(std::string_view pattern, Bindings& bindings, std::string& code) {
    for (std::size_t at = pattern.find('$'); at != std::string_view::npos; at = pattern.find('$')) {
      code += pattern.substr(0, at);
      const char letter = pattern[at + 1];
      pattern.remove_prefix(at + 2);
      if (letter == '[') {
        substitute(take_alternative(pattern), bindings, code);
      } else if (letter == 'M') {
        substitute(element_.second, bindings, code);
      } else if (letter == 'F') {
        substitute(pick(random_, far_elements), bindings, code);
      } else if (bindings.contains(letter)) {
        code += bindings[letter];
      } else if (std::string_view("RLAP").find(letter) != std::string_view::npos) {
        const char* type = letter == 'P' ? ".pred" : letter == 'R' ? ".b32" : ".b64";
        bindings[letter] = text('%', letter, bindings['n']);
        code.insert(code.rfind('\n') + 1, text(".reg ", type, ' ', bindings[letter], "; "));
        code += bindings[letter];
      } else {
        code += value_of(letter, bindings);
      }
    }
    code += pattern;
  }

  std::string value_of(char letter, Bindings& bindings) {
    switch (letter) {
      case 'i':
        return random_() % 3 == 0 ? text(number(random_)) : existing('r');
      case 'k':
        return text(1 + random_() % 8);
      case '1':
      case '2':
        return bindings[letter] = value_of('i', bindings);
      case '3':
        return bindings[letter] = existing('a');
      case '4':
      case '5':
        return bindings[letter] = existing('r');
      case 'c':
        return pick(random_, std::array{"eq", "ne", "lt", "le", "gt", "ge"});
      case 'o':
        return pick(random_, std::array{"lt", "le", "gt", "ge"});
      case 'E':
        return text(element_.first);
      case 'g':
        return random_() % 3 != 0 ? "" : (random_() % 2 == 0 ? "@" : "@!") + existing('p');
      case 'B': {
        publish(bindings);
        ++depth_;
        std::string code = block(random_() % 4);
        --depth_;
        return code;
      }
      default:
        return existing(letter);
    }
  }

  std::mt19937& random_;
  std::pair<int, std::string_view> element_;  ///< One of memory_instructions.
  bool loads_indices_;
  std::map<char, std::vector<std::string>> registers_;
  int patterns_ = 0;
  int accesses_ = 0;
  int depth_ = 0;
};

}  // namespace

std::string kernel(std::mt19937& random) { return Generator(random).generate(); }

std::uint64_t pointer(std::mt19937& random) {
  const std::uint64_t middle = allocation_start(random() % allocation_count) + allocation_bytes / 2;
  return middle + 16 * (random() % 4096);
}

std::int32_t number(std::mt19937& random) {
  const unsigned kind = random() % 16;
  const auto small = static_cast<std::uint32_t>(random() % (kind % 2 == 0 ? 5 : 24));
  if (kind < 11) return static_cast<std::int32_t>(small);
  if (kind < 14) return -static_cast<std::int32_t>(small);
  const std::uint32_t power = 1U << pick(random, std::array{7, 8, 15, 16, 24, 30, 31, 31, 31});
  return static_cast<std::int32_t>(power + small % 5 - 3);
}

Launch launch(std::mt19937& random) {
  Launch result;
  result.grid = pick(random, std::to_array<std::array<std::uint32_t, 3>>(
                                 {{1, 1, 1}, {2, 1, 1}, {3, 1, 1}, {2, 2, 1}, {1, 2, 3}}));
  result.block = pick(random, std::to_array<std::array<std::uint32_t, 3>>(
                                  {{1, 1, 1}, {4, 1, 1}, {7, 1, 1}, {2, 3, 1}, {2, 1, 2}}));
  if (random() % 4 == 0) {
    result.grid[0] = pick(random, std::array{1000U, 1U << 22, 1U << 30, (1U << 31) - 1});
    result.grid[1 + random() % 2] = pick(random, std::array{1U, 300U, 65535U});
  }
  if (random() % 32 == 0) result.block = {32, 1U << random() % 4, 1};
  Arguments& arguments = result.arguments;
  for (std::uint64_t& address : arguments.pointers) address = pointer(random);
  for (std::int32_t& value : arguments.numbers) value = number(random);
  const std::uint64_t high = random() % 4 == 0 ? static_cast<std::uint64_t>(number(random)) : 0;
  arguments.wide_number = static_cast<std::int64_t>((high << 32) + number(random));
  arguments.distance =
      pick(random, std::array{1, 1, -1, 2}) * static_cast<std::int64_t>(allocation_distance);
  arguments.structure = {pointer(random), number(random), static_cast<std::int16_t>(number(random)),
                         static_cast<std::int8_t>(number(random)),
                         static_cast<std::uint8_t>(random() % 2)};
  return result;
}

}  // namespace corun::random_ptx
