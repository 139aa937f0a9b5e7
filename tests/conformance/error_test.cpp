#include "conformance/fixture.hpp"

namespace corun::testing {
namespace {

using Code = Error::Code;

TEST_P(Conformance, ACompileErrorCarriesTheLog) {
  expect_error(Code::compile, {"broken", "no_such_name"}, [&] {
    static_cast<void>(compile("KERNEL broken() { no_such_name = 1; }", "broken"));
  });
  expect_error(Code::compile, {"absent"}, [&] { static_cast<void>(kernel("absent")); });
}

TEST_P(Conformance, ARejectedLaunchNamesTheKernelAndLeavesTheQueueAsItWas) {
  const Kernel advance = kernel("advance");
  const auto x = upload(Words(64, 0));
  Queue queue{device()};
  queue.launch(advance, items(64), inout(x), 64U, 1U);

  const auto rejects = [&](const char* cause, const Shape& shape, const auto&... arguments) {
    expect_invalid({"advance", cause}, [&] { queue.launch(advance, shape, arguments...); });
  };
  rejects("takes 3 arguments, but got 2", items(64), inout(x), 64U);
  rejects("argument 2 has 8 bytes", items(64), inout(x), x.size(), 1U);
  rejects("argument 1", items(64), 1U, 64U, 1U);
  rejects("too large", blocks(1, 1 << 20), inout(x), 64U, 1U);
  rejects("too large", blocks(1, {128, 128}), inout(x), 64U, 1U);
  rejects("no threads", blocks(1, 0), inout(x), 64U, 1U);
  rejects("not a whole number", items(65, 32), inout(x), 64U, 1U);
  rejects("out of range", items(64), inout(x, 65), 64U, 1U);
  rejects("out of range", items(64), inout(x, range(-1, 2)), 64U, 1U);
  rejects("pitch is in bytes", items(64), inout(x, rect(8, 8, 8)), 64U, 1U);
  rejects("shared", blocks(1, 64).shared(1 << 30), inout(x), 64U, 1U);
  const std::size_t huge = std::size_t{1} << 40;
  rejects("too", blocks({huge, huge}, 1), inout(x), 64U, 1U);

  queue.launch(advance, items(64), inout(x), 64U, 2U);
  EXPECT_EQ(download(queue, x), Words(64, 33));
  EXPECT_EQ(queue.stats().launches, 2);
}

TEST_P(Conformance, AFloatIsNotTakenForAnInteger) {
  const Kernel set = compile("KERNEL set(GLOBAL uint* x, VALUE(uint) n PLACE) { *x = n; }", "set");
  const auto x = upload(counting(1));
  Queue queue{device()};
  expect_invalid({"argument 2", "floating-point"},
                 [&] { queue.launch(set, items(1), out(x), 1.0F); });
}

TEST_P(Conformance, BadSizesAreErrorsAndNeverWrap) {
  const auto x = device().alloc<float>(10);
  expect_invalid({"out of range", "10"}, [&] { static_cast<void>(x.slice(8, 3)); });
  expect_invalid({"out of range"}, [&] { static_cast<void>(x.slice(2, SIZE_MAX)); });
  expect_invalid({"negative"}, [&] { static_cast<void>(x.slice(-1, 3)); });
  expect_invalid({"negative"}, [] { blocks({4, -1}, 32); });
  expect_invalid({"negative"}, [&] { in(x, -5); });
  expect_invalid({"larger than any memory"},
                 [&] { static_cast<void>(device().alloc<double>(SIZE_MAX / 4)); });
  expect_invalid({"window"}, [&] { const Queue queue{device(), {.window = 0}}; });
}

TEST_P(Conformance, ABadCopyIsRejected) {
  const auto x = upload(counting(10));
  Words host(9);
  Queue queue{device()};
  expect_invalid({"40 bytes", "36"}, [&] { queue.copy(host, x); });
  expect_invalid({"out of range"}, [&] { queue.copy(host, x, 10); });
  expect_invalid({"overlap"}, [&] { queue.copy(x.slice(0, 5), x.slice(4, 5)); });
  expect_invalid({"null"}, [&] { queue.copy(x, static_cast<std::uint32_t*>(nullptr), 10); });
  EXPECT_EQ(download(queue, x), counting(10));
}

TEST_P(Conformance, RunningOutOfMemoryLeavesTheDeviceUsable) {
  expect_error(Code::out_of_memory, {"out of memory", device().info().id.c_str()},
               [&] { static_cast<void>(device().alloc<char>(2 * device().info().memory_bytes)); });
  Queue queue{device()};
  EXPECT_EQ(download(queue, upload(counting(5))), counting(5));
}

TEST_P(Conformance, PlansAreCheckedForMisuse) {
  Queue queue{device()};
  Plan orphan;
  expect_invalid({"empty"}, [&] { queue.run(orphan); });
  {
    Queue other{device()};
    orphan = other.record([] {});
    expect_invalid({"only on the queue that recorded it"}, [&] { queue.run(orphan); });
    other.run(orphan);
  }
  expect_invalid({"is gone"}, [&] { orphan.update([] {}); });
  expect_invalid({"while it records"},
                 [&] { static_cast<void>(queue.record([&] { queue.finish(); })); });
  queue.finish();
}

}  // namespace
}  // namespace corun::testing
