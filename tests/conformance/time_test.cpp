// When work runs: windows, tickets, calls and plans.

#include <stdexcept>
#include <thread>

#include "conformance/fixture.hpp"
#include "support/gate.hpp"

namespace corun::testing {
namespace {

TEST_P(Conformance, WorkIsHeldUntilTheWindowFills) {
  const auto x = device().alloc<std::uint32_t>(1);
  Queue queue{device(), {.window = 3}};
  queue.fill(x, 1);
  queue.fill(x, 2);
  EXPECT_EQ(queue.stats().submissions, 0);
  queue.fill(x, 3);
  EXPECT_EQ(queue.stats().submissions, 1);
  EXPECT_EQ(download(queue, x), Words{3});
}

TEST_P(Conformance, TheDestructorFinishesTheWork) {
  const auto x = upload(counting(3));
  Words result(3);
  Queue{device()}.copy(result, x);
  EXPECT_EQ(result, counting(3));
}

TEST_P(Conformance, OneFrameCanBeAwaitedWhileTheNextIsStillRunning) {
  Gate gate;
  const auto x = device().alloc<std::uint32_t>(4);
  std::array<Words, 2> frames{Words(4), Words(4)};
  Queue queue{device()};
  queue.fill(x, 1);
  queue.copy(frames[0], x);
  const Ticket first = queue.flush();
  queue.call([&] { gate.pass(); });
  queue.fill(x, 2);
  const Ticket second = queue.flush();

  first.wait();
  EXPECT_TRUE(first.ready());
  EXPECT_FALSE(second.ready());
  EXPECT_EQ(frames[0], Words(4, 1));
  gate.open();
  queue.copy(frames[1], x);
  std::thread{[ticket = queue.flush()] { ticket.wait(); }}.join();
  EXPECT_EQ(frames[1], Words(4, 2));
}

TEST_P(Conformance, AfterOrdersOneQueueBehindAnother) {
  Gate gate;
  const auto x = upload(Words{0});
  const auto y = upload(Words{0});
  Queue producer{device()};
  Queue consumer{device()};
  producer.call([&] { gate.pass(); });
  producer.fill(x, 5);
  consumer.after(producer.flush());
  consumer.after(Ticket{});
  consumer.copy(y, x);
  EXPECT_FALSE(consumer.flush().ready());
  gate.open();
  EXPECT_EQ(download(consumer, y), Words{5});
}

TEST_P(Conformance, CallsKeepTheirOrderUnlessToldOtherwise) {
  std::vector<int> order;
  std::array<int, 20> separate{};
  Queue queue{device(), Strategy::streams};
  for (int i = 0; i < 20; ++i)
    queue.call([&order, i] { order.push_back(i); }, out(&separate[i], 1));
  queue.finish();
  EXPECT_EQ(Words(order.begin(), order.end()), counting(20));

  const Plan free = queue.record([&] {
    for (int& slot : separate)
      queue.call(
          unordered, [&slot] { slot = 1; }, out(&slot, 1));
  });
  EXPECT_THAT(free.report(), ::testing::HasSubstr("in 1 level"));
}

TEST_P(Conformance, AFailureReachesItsOwnTicketAndIsReportedOnce) {
  const auto x = device().alloc<std::uint32_t>(1);
  Queue queue{device()};
  const Ticket before = queue.flush();
  queue.call([] { throw std::out_of_range{"from the host function"}; });
  const Ticket failed = queue.flush();
  queue.fill(x, 4);
  const Ticket later = queue.flush();

  before.wait();
  EXPECT_THROW(later.wait(), std::out_of_range);  // Nobody had seen it yet.
  EXPECT_THROW(failed.wait(), std::out_of_range);
  later.wait();
  EXPECT_EQ(download(queue, x), Words{4});
}

TEST_P(Conformance, FinishReportsAFailureWhoseTicketWasDropped) {
  Queue queue{device()};
  queue.call([] { throw std::out_of_range{"from the host function"}; });
  queue.flush();
  EXPECT_THROW(queue.finish(), std::out_of_range);
  queue.finish();
  queue.flush().wait();
}

TEST_P(Conformance, EachRunOfAPlanHasItsOwnFailure) {
  Gate gate;
  int runs = 0;
  Queue queue{device()};
  const Plan plan = queue.record([&] {
    queue.call([&] {
      if (++runs > 1) throw std::out_of_range{"from all but the first run"};
    });
  });
  queue.call([&] { gate.pass(); });
  std::array<Ticket, 3> tickets;
  for (Ticket& ticket : tickets) {
    queue.run(plan);
    ticket = queue.flush();
  }
  gate.open();
  while (!tickets[2].ready()) std::this_thread::yield();
  tickets[0].wait();
  EXPECT_THROW(tickets[1].wait(), std::out_of_range);
  EXPECT_THROW(tickets[2].wait(), std::out_of_range);
}

TEST_P(Conformance, APlanRunsExactlyWhenAskedWhileItTunes) {
  const Kernel ripple = kernel("ripple");
  const auto x = upload(Words(40, 0));
  Queue queue{device()};
  const Plan plan = queue.record([&] {
    for (int i = 0; i < 40; ++i)
      queue.launch(ripple, items(1), in(x.slice(i, 1)), out(x.slice(i, 1)), 1U);
  });
  EXPECT_EQ(download(queue, x), Words(40, 0));
  device().prepare(ripple);
  for (int run = 0; run < 100; ++run) {
    queue.run(plan);
    queue.finish();
  }
  EXPECT_EQ(download(queue, x), Words(40, 100));
  EXPECT_THAT(plan.report(), ::testing::ContainsRegex("Why: (the fastest of those|no other way)"));
}

TEST_P(Conformance, APlanReadsHostMemoryAnewOnEachRun) {
  Words host{1};
  const auto x = device().alloc<std::uint32_t>(1);
  Queue queue{device()};
  const Plan plan = queue.record([&] { queue.copy(x, host); });
  for (const std::uint32_t value : {2U, 3U}) {
    host[0] = value;
    queue.run(plan);
    EXPECT_EQ(download(queue, x), Words{value});
  }
}

TEST_P(Conformance, UpdateChangesLaterRunsOnly) {
  const Kernel advance = kernel("advance");
  for (const Strategy strategy : all_strategies) {
    const auto x = upload(Words(4, 0));
    Queue queue{device(), strategy};
    std::uint32_t salt = 1;
    int count = 3;
    const auto submit = [&] {
      for (int i = 0; i < count; ++i)
        queue.launch(advance, items(1), inout(x.slice(i, 1)), 1U, salt);
    };
    Plan plan = queue.record(submit);
    queue.run(plan);
    salt = 2;
    plan.update(submit);
    queue.run(plan);
    count = 4;
    plan.update(submit);
    EXPECT_THROW(plan.update([] { throw std::out_of_range{"no"}; }), std::out_of_range);
    queue.run(plan);
    EXPECT_EQ(download(queue, x), (Words{1025, 1025, 1025, 2}));
  }
}

TEST_P(Conformance, HeldWorkComesBeforeAPlanAndIsNotPartOfIt) {
  const Kernel advance = kernel("advance");
  const auto x = upload(Words{0});
  Queue queue{device()};
  queue.launch(advance, items(1), inout(x), 1U, 1U);
  const Plan plan = queue.record([&] { queue.launch(advance, items(1), inout(x), 1U, 2U); });
  queue.launch(advance, items(1), inout(x), 1U, 3U);
  queue.run(plan);
  EXPECT_EQ(download(queue, x), Words{(31 + 3) * 31 + 2});
}

TEST_P(Conformance, ALongLoopDoesNotPileUpWork) {
  const auto x = device().alloc<std::uint32_t>(1);
  const auto owner = std::make_shared<int>();
  Queue queue{device()};
  long most_held = 0;
  for (int i = 0; i < 3000; ++i) {
    queue.fill(x, i);
    queue.keep(owner);
    queue.flush();
    most_held = std::max(most_held, owner.use_count());
  }
  EXPECT_LE(most_held, 260);
  EXPECT_EQ(download(queue, x), Words{2999});
}

TEST_P(Conformance, EachThreadMayHaveAQueue) {
  const Kernel ripple = kernel("ripple");
  std::vector<Words> results(4);
  std::vector<std::thread> threads;
  threads.reserve(results.size());
  for (Words& result : results) {
    threads.emplace_back([&] {
      const auto x = upload(Words(16, 0));
      Queue queue{device(), {.window = 32}};
      for (int i = 0; i < 800; ++i) {
        queue.launch(ripple, items(1), in(x.slice(i % 16, 1)), out(x.slice(i % 16, 1)), 1U);
      }
      result = download(queue, x);
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_THAT(results, ::testing::Each(Words(16, 50)));
}

}  // namespace
}  // namespace corun::testing
