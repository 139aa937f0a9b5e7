#include "graph/analyser.hpp"

#include <gtest/gtest.h>

#include <bitset>
#include <initializer_list>

#include "support/random_accesses.hpp"
#include "support/seeds.hpp"

namespace corun::graph {
namespace {

using testing::Mixture;
using Tasks = std::bitset<512>;

Accesses one_each(std::initializer_list<Access> list) {
  Accesses accesses;
  for (const Access& access : list) {
    accesses.add(access);
    accesses.end_task();
  }
  return accesses;
}

std::uint32_t levels_of(const Accesses& accesses) { return Analyser{}.analyse(accesses).levels(); }

/// For each task, all the tasks that it waits for, directly or not.
std::vector<Tasks> ancestors_in(const Graph& graph) {
  std::vector<Tasks> before(graph.tasks());
  std::vector<Tasks> joined;
  const auto through = [&](Node node) {
    return graph.is_join(node) ? joined[node - graph.tasks()] : Tasks{before[node]}.set(node);
  };
  for (Node task = 0; task < graph.tasks(); ++task) {
    for (const Node node : graph.predecessors(task)) {
      while (graph.tasks() + joined.size() <= node) {
        const auto [a, b] = graph.parts(static_cast<Node>(graph.tasks() + joined.size()));
        joined.push_back(through(a) | through(b));
      }
      before[task] |= through(node);
    }
  }
  return before;
}

void check_against_oracle(const Mixture& mixture, bool exact) {
  Analyser analyser;  // One for all seeds, since it keeps state from call to call.
  for (unsigned seed = 0; seed < testing::seeds(150); ++seed) {
    const Accesses accesses = testing::random_accesses(seed, mixture);
    const testing::Oracle oracle{accesses};
    const Graph& graph = analyser.analyse(accesses);
    const std::vector<Tasks> found = ancestors_in(graph);
    std::vector<Tasks> needed(graph.tasks());
    for (Node task = 0; task < graph.tasks(); ++task) {
      for (Node earlier = 0; earlier < task; ++earlier) {
        if (!oracle.conflict(earlier, task)) continue;
        needed[task] |= Tasks{needed[earlier]}.set(earlier);
        ASSERT_LT(graph.level(earlier), graph.level(task)) << "seed " << seed;
      }
      ASSERT_TRUE((needed[task] & ~found[task]).none()) << "order is missing; seed " << seed;
      ASSERT_TRUE((found[task] >> task).none()) << "it waits for a later task; seed " << seed;
      ASSERT_TRUE(!exact || needed[task] == found[task]) << "order is needless; seed " << seed;
    }
  }
}

TEST(Analyser, OrdersTheThreeHazardsAndNothingElse) {
  const auto levels = [](Mode first, Mode second) {
    return levels_of(one_each({{100, 8, first}, {104, 8, second}}));
  };
  EXPECT_EQ(levels(Mode::write, Mode::read), 2);
  EXPECT_EQ(levels(Mode::read, Mode::write), 2);
  EXPECT_EQ(levels(Mode::write, Mode::write), 2);
  EXPECT_EQ(levels(Mode::accumulate, Mode::read), 2);
  EXPECT_EQ(levels(Mode::read, Mode::accumulate), 2);
  EXPECT_EQ(levels(Mode::read, Mode::read), 1);
  EXPECT_EQ(levels(Mode::accumulate, Mode::accumulate), 1);
}

TEST(Analyser, RangesThatOnlyTouchAreIndependent) {
  EXPECT_EQ(levels_of(one_each({{100, 8, Mode::write}, {108, 8, Mode::write}})), 1);
  EXPECT_EQ(levels_of(one_each({{100, 9, Mode::write}, {108, 8, Mode::write}})), 2);
}

TEST(Analyser, TilesOfOneImageAreIndependent) {
  constexpr std::uint64_t pitch = 16384;
  Accesses accesses = one_each({{0, 4096 * pitch, Mode::write}});
  for (std::uint64_t tile = 0; tile < 4096; ++tile) {
    accesses.add({tile / 64 * 64 * pitch + tile % 64 * 256, 256, Mode::write, 64, pitch});
    accesses.end_task();
  }
  EXPECT_EQ(levels_of(accesses), 2);
}

TEST(Analyser, IsExactOnRanges) { check_against_oracle({.tasks = 30, .longest = 150}, true); }

TEST(Analyser, IsExactOnRectanglesOfOnePitch) {
  check_against_oracle({.tasks = 12, .longest = 60, .pitches = {48}}, true);
}

TEST(Analyser, IsExactWithBarriers) { check_against_oracle({.barrier_percent = 10}, true); }

TEST(Analyser, IsSafeOnWideReadsAndMixedPitches) {
  check_against_oracle({.tasks = 200, .longest = 2000, .pitches = {32, 100}}, false);
  check_against_oracle({.tasks = 200, .longest = 600, .pitches = {64}}, false);
}

TEST(Analyser, ManyWritersThenManyReadersTakeLinearEdges) {
  constexpr std::uint32_t each = 20000;
  Accesses accesses;
  for (std::uint64_t i = 0; i < 3 * std::uint64_t{each}; ++i) {
    const bool reader = i / each == 1;
    accesses.add(reader ? Access{0, 16 * std::uint64_t{each}, Mode::read}
                        : Access{16 * (i % each), 16, Mode::write});
    accesses.end_task();
  }
  Analyser analyser;
  const Graph& graph = analyser.analyse(accesses);
  std::size_t edges = 0;
  for (Node task = 0; task < graph.tasks(); ++task) edges += graph.predecessors(task).size();
  EXPECT_EQ(graph.levels(), 3);
  EXPECT_LT(edges, 3 * each);
}

TEST(Analyser, TakesAddressesThatDifferInEveryBit) {
  std::mt19937_64 random{1};
  std::vector<std::uint64_t> addresses(500);
  for (std::uint64_t& address : addresses) address = random() & ~std::uint64_t{0xff};
  Accesses accesses;
  for (std::size_t i = 0; i < 2 * addresses.size(); ++i) {
    accesses.add({addresses[i % addresses.size()], 1, Mode::write});
    accesses.end_task();
  }
  Analyser analyser;
  const Graph& graph = analyser.analyse(accesses);
  for (Node task = 0; task < 500; ++task) {
    ASSERT_EQ(graph.predecessors(500 + task).size(), 1);
    EXPECT_EQ(graph.predecessors(500 + task)[0], task);
  }
}

}  // namespace
}  // namespace corun::graph
