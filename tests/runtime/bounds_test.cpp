// The bounds on caches that docs/api.md gives. Pools are in pool_test.cpp.

#include <gtest/gtest.h>

#include "plan/tuning.hpp"
#include "runtime/map/lessons.hpp"
#include "support/stock.hpp"

namespace corun::detail {
namespace {

TEST(Bounds, AStockKeeps512UnusedHandles) {
  int alive = 0;
  {
    const auto create = [&] { return &++alive; };
    Stock<int*> stock{create, [](int* handle) { --*handle; }};
    std::vector<Stock<int*>::Loan> loans(600);
    for (auto& loan : loans) loan = stock.take();
    loans.clear();
    EXPECT_EQ(alive, 512);
  }
  EXPECT_EQ(alive, 0);
}

TEST(Bounds, ADeviceKeeps1024TuningsAndThoseInUseStay) {
  const plan::Survey survey;
  plan::Tunings tunings;
  const auto find = [&](unsigned lanes) -> std::weak_ptr<plan::Tuning> {
    return tunings.find({survey, {}, {.lanes = lanes, .waves = true}, false});
  };
  const auto in_use = find(1);
  std::vector<std::weak_ptr<plan::Tuning>> others;
  for (unsigned lanes = 2; lanes < 1500; ++lanes) {
    others.push_back(find(lanes));
    find(1);
  }
  EXPECT_FALSE(in_use.expired());
  const auto kept = std::ranges::count_if(others, [](const auto& one) { return !one.expired(); });
  EXPECT_GE(kept, 511);
  EXPECT_LT(kept, 1024);
}

TEST(Bounds, AKernelKeeps64Lessons) {
  Lessons lessons;
  for (std::uint64_t key = 0; key < 64; ++key) lessons.keep(key, {});
  EXPECT_TRUE(lessons.recall(0));
  lessons.keep(64, {});
  EXPECT_FALSE(lessons.recall(0));
  EXPECT_TRUE(lessons.recall(64));
}

}  // namespace
}  // namespace corun::detail
