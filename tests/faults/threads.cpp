// The threading contract of docs/api.md.

#include <barrier>
#include <chrono>
#include <future>
#include <stdexcept>
#include <thread>

#include "faults/stage.hpp"
#include "faults/sweep.hpp"

namespace corun::faults {
namespace {

constexpr std::array strategies{Strategy::automatic, Strategy::automatic, Strategy::batch,
                                Strategy::streams, Strategy::graph};
constexpr std::uint32_t laps = 4;
constexpr std::uint32_t legs = laps * strategies.size();
constexpr std::uint32_t piece = 64;

template <class Error>
bool throws(const std::function<void()>& action) {
  try {
    action();
    return false;
  } catch (const Error&) {
    return true;
  }
}

/// What the threads have in common.
struct Common {
  Device device;
  Kernel kernel = compile_step(device);
  Words values = counting(1 << 16);
  Buffer<std::uint32_t> table = device.alloc<std::uint32_t>(values.size());  ///< Only read.
  Buffer<std::uint32_t> baton = device.alloc<std::uint32_t>(piece);
  Ticket uploaded;
  Ticket failed;
  std::array<std::promise<Ticket>, legs + 1> handed;
  std::atomic<bool> abandoned = false;  ///< A thread has failed, so the baton may never come.
  std::barrier<> start{strategies.size()};
};

void require_stepped(std::span<const std::uint32_t> results, std::uint32_t salt) {
  for (std::uint32_t i = 0; i < results.size(); ++i) {
    require(results[i] == stepped(i, salt), "a thread's results are wrong");
  }
}

// The buffer's last owner is the queue, and it is another thread that waits and so frees it.
void use_shared_input(Common& common, Queue& queue, const Kernel& kernel, std::uint32_t salt) {
  Words results(8 * piece);
  {
    const auto x = common.device.alloc<std::uint32_t>(results.size());
    for (std::size_t at = 0; at < results.size(); at += piece) {
      queue.launch(kernel, one_each(piece), in(common.table.slice(at, piece)),
                   out(x.slice(at, piece)), piece, salt);
    }
    queue.copy(results, x);
  }
  auto waiter = std::async(std::launch::async, [ticket = queue.flush()] { ticket.wait(); });
  queue.keep(PinnedVector<char>(salt + 1, common.device));
  queue.flush();
  waiter.get();
  require_stepped(results, salt);
}

// The plans have one shape, so they share one tuning.
void run_a_plan(Common& common, Queue& queue, std::uint32_t salt) {
  Words results(4 * piece);
  const auto x = common.device.alloc<std::uint32_t>(results.size());
  const Plan plan = queue.record([&] {
    for (std::size_t at = 0; at < results.size(); at += piece) {
      queue.launch(common.kernel, one_each(piece), in(common.table.slice(at, piece)),
                   out(x.slice(at, piece)), piece, salt);
    }
  });
  for (int run = 0; run < 6; ++run) queue.run(plan);
  queue.copy(results, x);
  queue.finish();
  require_stepped(results, salt);
}

// All threads map one input. Where that is used in place, each map registers it for a while.
void map_on_both_sides(Common& common, Queue& queue, bool may_use_host) {
  constexpr std::uint32_t salt = 9;
  Words results(common.values.size());
  const MapDomain over = elements(results.size()).shape(one_each);
  const auto on_host = [&](std::size_t first, std::size_t count) {
    for (std::size_t i = first; i < first + count; ++i)
      results[i] = stepped(common.values[i], salt);
  };
  queue.map(common.kernel, may_use_host ? over.on_host(on_host) : over, in(common.values),
            out(results), chunk_length<std::uint32_t>, salt);
  require_stepped(results, salt);
}

void pass_the_baton(Common& common, Queue& queue, std::uint32_t leg) {
  auto before = common.handed[leg].get_future();
  while (before.wait_for(std::chrono::milliseconds{50}) != std::future_status::ready) {
    if (common.abandoned) return;
  }
  queue.after(before.get());
  queue.launch(common.kernel, one_each(piece), in(common.baton), out(common.baton), piece, leg);
  common.handed[leg + 1].set_value(queue.flush());
}

void take_part(Common& common, std::uint32_t thread) try {
  common.start.arrive_and_wait();
  const Kernel own = compile_step(common.device);
  Queue queue{common.device, {.strategy = strategies[thread], .staging_bytes = 1 << 20}};
  queue.after(common.uploaded);
  require(throws<std::out_of_range>([&] { common.failed.wait(); }), "a ticket hid its failure");
  for (std::uint32_t lap = 0; lap < laps; ++lap) {
    use_shared_input(common, queue, lap == 1 ? own : common.kernel, thread + lap);
    if (lap == 0) common.device.prepare(common.kernel);
    run_a_plan(common, queue, thread + lap);
    map_on_both_sides(common, queue, lap == 1);
    pass_the_baton(common, queue, lap * std::uint32_t{strategies.size()} + thread);
  }
  // A queue may change threads.
  std::async(std::launch::async, [moved = std::move(queue)]() mutable { moved.finish(); }).get();
} catch (...) {
  common.abandoned = true;
  throw;
}

}  // namespace

void use_from_threads(const std::string& device) {
  Common common{Device::open(device)};
  Queue queue{common.device};
  queue.copy(common.table, common.values);
  queue.fill(common.baton, 1);
  common.uploaded = queue.flush();
  common.handed[0].set_value(common.uploaded);
  queue.call([] { throw std::out_of_range{"for every thread to see"}; });
  common.failed = queue.flush();

  std::vector<std::future<void>> threads(strategies.size());
  for (std::uint32_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::async(std::launch::async, take_part, std::ref(common), i);
  }
  for (auto& thread : threads) thread.get();

  std::uint32_t expected = 1;
  for (std::uint32_t leg = 0; leg < legs; ++leg) expected = stepped(expected, leg);
  Words baton(piece);
  queue.after(common.handed[legs].get_future().get());
  queue.copy(baton, common.baton);
  throws<std::out_of_range>([&] { queue.finish(); });
  require(baton == Words(piece, expected), "the baton did not go round in order");
}

}  // namespace corun::faults
