// CORUN_CHECK on a private MTLBuffer, which can be copied only in whole words.

#include <corun/metal.hpp>

#include "backends/metal/api.hpp"
#include "conformance/fixture.hpp"
#include "support/environment.hpp"

namespace corun::testing {
namespace {

TEST_P(Conformance, CheckSaysWhatItCannotReadAndRunsItOnce) {
  const Kernel advance = kernel("advance");
  const auto buffer =
      NS::TransferPtr(metal::device(device())->newBuffer(8, MTL::ResourceStorageModePrivate));
  const auto x = metal::borrow<std::uint32_t>(device(), buffer.get());
  Queue queue = checked_queue(device());
  queue.fill(x, 1);
  queue.launch(advance, items(2), inout(x, 1), 2U, 0U);
  expect_finding(queue, {"launch 1 (advance) writes byte 4 of argument 1"});

  queue.launch(advance, items(2), inout(x), 2U, 0U);
  queue.launch(advance, items(1), inout(metal::borrow<char>(device(), buffer.get()), 5), 1U, 1U);
  ::testing::internal::CaptureStderr();
  queue.finish();
  EXPECT_EQ(download(queue, x), (Words{961 * 31 + 1, 961}));
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              ::testing::ContainsRegex("could not check.*private MTLBuffer"));
}

}  // namespace
}  // namespace corun::testing
