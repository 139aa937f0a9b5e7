#include "tools/run/opencl/registry.hpp"

#include <array>
#include <memory>
#include <random>

#include <gtest/gtest.h>

namespace corun::run::opencl {
namespace {

// A kernel's record that outlives its release keeps the program from being built again.
TEST(Registry, ALaunchKeepsNoRecordOfAnotherObject) {
  Registry<const char*, int> registry;
  const std::array<char, 1000> objects{};
  for (const char& object : objects) registry.add(&object, std::make_shared<int>());
  for (int round = 0; round < 2; ++round) {
    for (const char& object : objects) {
      std::shared_ptr<int> record = registry.borrow(&object);
      EXPECT_EQ(record, registry.find(&object));
      registry.give_back(&object, record);
    }
  }
  for (const char& object : objects) {
    const std::weak_ptr<int> watched = registry.release(&object);
    EXPECT_TRUE(watched.expired());
  }
}

TEST(Registry, APublishedRecordIsFoundOnlyByItsOwnHandleAndOnlyWhileItLasts) {
  const std::array<char, 100> objects{};
  Registry<const char*, int> registry;
  for (const char& object : objects) {
    registry.add(&object, std::make_shared<int>());
    EXPECT_EQ(registry.find_published(&object), nullptr);
    registry.publish(&object);
    EXPECT_EQ(registry.find_published(&object), registry.find(&object).get());
  }
  for (std::size_t i = 0; i < objects.size(); ++i) {
    const char* const handle = &objects[i];
    const int* const found = registry.find_published(handle);
    EXPECT_TRUE(found == nullptr || found == registry.find(handle).get());
    registry.publish(handle);
    if (i % 2 == 0) {
      registry.release(handle);
    } else {
      registry.add(handle, std::make_shared<int>());
    }
    EXPECT_EQ(registry.find_published(handle), nullptr);
  }
}

TEST(Registry, AReusedHandleFindsOnlyItsLatestRecord) {
  constexpr std::size_t count = 100;
  const std::array<char, count> objects{};
  std::array<std::shared_ptr<int>, count> expected;
  Registry<const char*, int> registry;
  std::minstd_rand random{1};
  for (int step = 0; step < 2000; ++step) {
    const std::size_t chosen = random() % count;
    const char* const handle = &objects[chosen];
    std::shared_ptr<int> borrowed = registry.borrow(handle);
    const bool is_back_first = random() % 2 == 0;
    if (is_back_first) registry.give_back(handle, borrowed);
    ASSERT_EQ(registry.release(handle), std::exchange(expected[chosen], nullptr));
    if (random() % 3 != 0) registry.add(handle, expected[chosen] = std::make_shared<int>(step));
    if (!is_back_first) registry.give_back(handle, borrowed);
    for (std::size_t i = 0; i < count; ++i) ASSERT_EQ(registry.borrow(&objects[i]), expected[i]);
  }
}

}  // namespace
}  // namespace corun::run::opencl
