// What spares bare launches the evaluation of their footprints and the search for their memory.

#include "runtime/footprint_memo.hpp"

#include <random>

#include <gtest/gtest.h>

#include "hal/kernel.hpp"
#include "runtime/allocation_cache.hpp"

namespace corun::detail {
namespace {

// Each thread writes the byte at p + a + b + its block's number. The value of `salt` is only
// stored.
constexpr std::string_view kernel_text = R"(.version 8.4
.target sm_75
.address_size 64
.visible .entry k(.param .u64 p, .param .u32 salt, .param .u16 a, .param .u8 b) {
  .reg .b32 %r<2>; .reg .b64 %rd<4>; .reg .b16 %h<2>;
  ld.param.u64 %rd0, [p];
  ld.param.u32 %r0, [salt];
  ld.param.u16 %h0, [a];
  ld.param.u8 %h1, [b];
  mov.u32 %r1, %ctaid.x;
  cvt.u64.u16 %rd1, %h0;
  cvt.u64.u16 %rd2, %h1;
  cvt.u64.u32 %rd3, %r1;
  add.s64 %rd0, %rd0, %rd1;
  add.s64 %rd0, %rd0, %rd2;
  add.s64 %rd0, %rd0, %rd3;
  st.global.u8 [%rd0], %r0;
  ret;
})";

class Memo : public ::testing::Test {
 protected:
  static constexpr std::size_t arguments_at = sizeof(LaunchHeader);
  static constexpr std::size_t argument_bytes = 15;

  /// Returns the number under which `launch` is known, or adds it under `number` and returns 0.
  std::uint64_t find_or_add(std::uint64_t number, std::uint64_t kernel = 1,
                            std::uint32_t block_z = 1) {
    const auto& layout = memo.layout_of(kernel, {8, 1, block_z}, program, argument_bytes);
    if (const auto found = memo.find(layout, launch.data())) return found->front().access.begin;
    memo.add(std::array{InferredAccess{.access = {number, 1, graph::Mode::write}}});
    return 0;
  }

  std::uint64_t find_or_add_pointer(std::uint64_t pointer) {
    std::memcpy(&launch[arguments_at], &pointer, sizeof pointer);
    return find_or_add(pointer);
  }

  footprint::Program program = footprint::analyze(ptx::Module{std::string{kernel_text}}, "k");
  FootprintMemo memo;
  std::vector<std::byte> launch{arguments_at + argument_bytes};
};

TEST_F(Memo, EachByteThatTheProgramReadsCountsAndNoOther) {
  ASSERT_EQ(program.grade, footprint::Grade::ranges) << program.reason;
  ASSERT_EQ(find_or_add(1), 0);
  for (std::size_t i = 0; i < launch.size(); ++i) {
    const bool is_salt = i >= arguments_at + 8 && i < arguments_at + 12;
    const bool is_shared_bytes = i >= offsetof(LaunchHeader, shared_bytes) && i < arguments_at;
    const bool counts = !is_salt && !is_shared_bytes;
    launch[i] = std::byte{0x80};
    EXPECT_EQ(find_or_add(2 + i), counts ? 0 : 1) << "byte " << i;
    EXPECT_EQ(find_or_add(99), counts ? 2 + i : 1) << "byte " << i;
    launch[i] = {};
  }
}

TEST_F(Memo, KernelsAndBlocksAreToldApart) {
  EXPECT_EQ(find_or_add(1), 0);
  EXPECT_EQ(find_or_add(2, 2), 0);
  EXPECT_EQ(find_or_add(3, 1, 2), 0);
  EXPECT_EQ(find_or_add(99), 1);
  EXPECT_EQ(find_or_add(99, 2), 2);
  EXPECT_EQ(find_or_add(99, 1, 2), 3);
}

// The words are as small as the ids of layouts and the counts of accesses, so that a comparison
// which began inside a key, or went on past its end, would often match.
TEST_F(Memo, KeysOfMixedLengthsAreToldApartInAnyOrder) {
  using Words = std::array<std::uint64_t, 4>;
  std::vector<FootprintMemo::KeyLayout> layouts;
  memo.layout_of(1, {}, program, argument_bytes);  // This makes room for keys of four words.
  for (std::uint64_t id = 0; id < 10; ++id) {
    layouts.push_back({.id = id});
    for (std::size_t i = 0; i < id % 5; ++i) layouts.back().words.push_back({8 * i, UINT64_MAX});
  }

  std::mt19937 random{1};
  std::vector<std::pair<std::size_t, Words>> known;
  std::size_t next = 0;
  for (int turn = 0; turn < 5000; ++turn) {
    std::pair key{random() % layouts.size(), Words{}};
    for (std::size_t i = 0; i < layouts[key.first].words.size(); ++i) key.second[i] = random() % 4;
    if (next < known.size() && random() % 2 == 0) key = known[next];
    const std::size_t number = std::ranges::find(known, key) - known.begin();
    const auto found = memo.find(layouts[key.first], std::as_bytes(std::span{key.second}).data());
    ASSERT_EQ(found.has_value(), number < known.size()) << "turn " << turn;
    if (found) {
      ASSERT_EQ(found->size(), number % 3) << "turn " << turn;
      for (const InferredAccess& each : *found) ASSERT_EQ(each.access.begin, number);
      next = number + 1;
    } else {
      memo.add(std::vector(number % 3, InferredAccess{.access = {number, 1, graph::Mode::write}}));
      known.push_back(key);
    }
  }
}

// Among this many launches, about 2,000 pairs have the same hash.
TEST_F(Memo, AFullMemoTellsItsLaunchesApartAndThenStartsAgain) {
  constexpr std::uint64_t most = FootprintMemo::max_launches;
  for (std::uint64_t i = 1; i <= most + 1; ++i) ASSERT_EQ(find_or_add_pointer(i), 0);
  for (std::uint64_t i = 1; i <= most; ++i) ASSERT_EQ(find_or_add_pointer(i), i);
  EXPECT_EQ(find_or_add_pointer(most + 1), 0);
  memo.make_room();
  EXPECT_EQ(find_or_add_pointer(1), 0);
  memo.make_room();
  EXPECT_EQ(find_or_add_pointer(1), 1);
}

TEST_F(Memo, ItPausesAfterFillingWithLaunchesThatDidNotRecur) {
  for (std::uint64_t i = 1; i <= FootprintMemo::max_launches; ++i) find_or_add_pointer(i);
  memo.make_room();
  for (std::size_t i = 0; i <= FootprintMemo::pause_launches; ++i) ASSERT_EQ(find_or_add(7), 0);
  EXPECT_EQ(find_or_add(99), 7);
}

class Allocations : public ::testing::Test {
 protected:
  std::uint64_t end_of(std::uint64_t address) {
    const Allocation::Extent found = cache.at(address);
    return found.begin + found.bytes;
  }

  std::vector<Allocation::Extent> live{{100, 50}, {150, 50}};
  int questions = 0;
  AllocationCache cache{[this](std::uint64_t address) {
    ++questions;
    for (const Allocation::Extent& extent : live) {
      if (address - extent.begin < extent.bytes) return extent;
    }
    return Allocation::Extent{};
  }};
};

TEST_F(Allocations, EachIsLookedUpOnceUntilItMayHaveBeenFreed) {
  for (const int expected : {2, 4}) {
    for (std::uint64_t at = 100; at < 200; ++at) EXPECT_EQ(end_of(at), at < 150 ? 150 : 200);
    EXPECT_EQ(questions, expected);
    cache.expire();
  }
}

TEST_F(Allocations, MemoryThatIsFreedOrMappedAgainIsNoticed) {
  EXPECT_EQ(end_of(140), 150);
  EXPECT_EQ(end_of(160), 200);
  live = {{100, 20}};
  cache.expire();
  EXPECT_EQ(end_of(160), 0);
  EXPECT_EQ(end_of(160), 0);
  EXPECT_EQ(end_of(110), 120);
  EXPECT_EQ(end_of(140), 0);
  live = {{90, 200}};
  cache.expire();
  EXPECT_EQ(end_of(250), 290);
  EXPECT_EQ(end_of(110), 290);
}

TEST_F(Allocations, RenewalAsksOnceForEachUnlessThereAreTooMany) {
  EXPECT_EQ(end_of(140), 150);
  EXPECT_EQ(end_of(160), 200);
  const std::uint64_t epoch = cache.epoch();
  cache.renew(2);
  EXPECT_EQ(end_of(100), 150);
  EXPECT_EQ(cache.epoch(), epoch);
  EXPECT_EQ(questions, 4);
  cache.renew(1);
  EXPECT_NE(cache.epoch(), epoch);
  EXPECT_EQ(questions, 4);
}

TEST_F(Allocations, AnEpochLastsOnlyWhileAllItsAnswersAreRight) {
  using Pair = std::pair<std::uint64_t, std::uint64_t>;
  std::mt19937 random{1};
  const auto live_at = [&](std::uint64_t address) {
    const Allocation::Extent& extent = live[address / 16];
    const bool is_inside = address - extent.begin < extent.bytes;
    return is_inside ? Pair{extent.begin, extent.bytes} : Pair{};
  };
  live.assign(8, {});
  std::map<std::uint64_t, Allocation::Extent> answers;
  int kept = 0;
  for (int window = 0; window < 5000; ++window) {
    // An allocation may vanish, or change its start, its size or both.
    const std::uint64_t place = random() % 16;
    if (place < 8) live[place] = {16 * place + 4 * (random() % 2), 4 * (random() % 4)};
    const std::uint64_t epoch = cache.epoch();
    cache.renew(random() % 10);
    if (cache.epoch() != epoch) answers.clear();
    kept += answers.empty() ? 0 : 1;
    for (int i = 0; i < 3; ++i) {
      const std::uint64_t address = random() % 128;
      const Allocation::Extent found = cache.at(address);
      ASSERT_EQ(found.bytes, live_at(address).second) << "window " << window;
      if (found.bytes > 0) answers.emplace(address, found);
    }
    for (const auto& [address, extent] : answers) {
      ASSERT_EQ(Pair(extent.begin, extent.bytes), live_at(address)) << "window " << window;
    }
  }
  EXPECT_GT(kept, 1000);
}

}  // namespace
}  // namespace corun::detail
