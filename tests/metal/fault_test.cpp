// The scenarios of tests/faults on the stand-in, where objects are nil and command buffers fail.

#include <gtest/gtest.h>

#include "faults/stage.hpp"
#include "faults/sweep.hpp"
#include "metal/stand_in/stand_in.hpp"

namespace corun::faults {
namespace {

bool refuses(const std::string& selector) {
  const bool makes = selector.starts_with("new") || selector == "commandBuffer" ||
                     selector.find("CommandEncoder") != std::string::npos;
  if (!makes && selector != "commit") return false;
  if (consult(selector, Role::ordinary).error == Verdict::Error::none) return false;
  if (!makes) stand_in::fail_next_command_buffer();
  return makes;
}

Problems audit() {
  stand_in::wait_until_idle();
  stand_in::check_for_leaks();
  return stand_in::take_violations();
}

TEST(MetalFaults, EachObjectMayBeNilAndEachCommandBufferMayFail) {
  stand_in::set_censor(refuses);
  EXPECT_TRUE(run({.device = "metal", .every_call = true, .audit = audit}));
  stand_in::set_censor(nullptr);
}

TEST(MetalThreads, ShareOneDevice) { EXPECT_NO_THROW(use_from_threads("metal")); }

TEST(MetalBounds, OldLibrariesAreForgotten) {
  const Device device = Device::open("metal");
  const auto compile = [&](std::size_t variant) {
    const char* source = "kernel void idle() {}";
    static_cast<void>(device.compile(source, "idle", std::string(variant, ' ')));
    return stand_in::counts().libraries;
  };
  for (std::size_t i = 0; i < 256; ++i) compile(i);
  EXPECT_EQ(compile(0), 256);
  compile(256);
  EXPECT_EQ(compile(0), 258);
}

}  // namespace
}  // namespace corun::faults
