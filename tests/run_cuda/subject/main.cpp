// The subject: a plain program of the driver API, which the tests run with and without corun.
//
//   subject list                 prints each scenario's name, what it shows and whether it is alone
//   subject SCENARIO...          runs each twice, or once if it is alone; "shared" names the others
//   subject generated FIRST END  runs the generated programs of those seeds, and prints hashes
//   subject exit STATUS          ends with that status, with work pending
//   subject raise SIGNAL         ends by that signal, with work pending
//   subject count                runs independent launches, and prints how many the driver got
//   subject chain                repeats a chain of launches until the driver gets graphs for it
//   subject unlike               runs chains that never recur until the driver gets graphs for them
//   subject memsets              prints whether memsets that begin a burst were held
//   subject stray                stores outside an allocation, by an index that it loads

#include <array>
#include <atomic>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <random>

#include "run_cuda/subject/generator.hpp"
#include "run_cuda/subject/scenario.hpp"

namespace corun::subject {
namespace {

constexpr int no_device_status = 77;

std::vector<Scenario> all_scenarios() {
  std::vector<Scenario> all;
  for (const auto& some : {launch_scenarios(), stream_scenarios(), waiting_scenarios(),
                           memory_scenarios(), process_scenarios(), failure_scenarios()}) {
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

void list_scenarios() {
  constexpr std::array shows{"batches", "graphs", "holding", "staging", "pooling"};
  for (const Scenario& scenario : all_scenarios()) {
    std::printf("%s %s %s\n", scenario.name, shows.at(static_cast<std::size_t>(scenario.shows)),
                scenario.process == Scenario::Process::alone ? "alone" : "shared");
  }
}

void run_scenarios(const std::string& name) {
  bool found = false;
  for (const Scenario& scenario : all_scenarios()) {
    const bool shared = scenario.process == Scenario::Process::shared;
    if (name != scenario.name && !(shared && name == "shared")) continue;
    found = true;
    std::printf("%s: ", scenario.name);
    std::fflush(stdout);
    try {
      for (int round = 0; round < (shared ? 2 : 1); ++round) scenario.run();
      std::puts("passed");
    } catch (const Skipped& reason) {
      std::printf("skipped, because %s\n", reason.what());
    }
    allow_misuse("");
  }
  expect(found, "there is a scenario " + name);
}

void count_launches() {
  static std::atomic<unsigned> count = 0;
  watch_calls([](std::string_view function) {
    if (function.starts_with("cuLaunchKernel") || function == "cuGraphLaunch") ++count;
    return CUDA_SUCCESS;
  });
  Workload work;
  for (unsigned pass = 0; pass < 20; ++pass) work.launch();
  work.finish();
  std::printf("%u\n", count.load());
}

// The deadline may cut any pass into pieces that are too short for a graph, so their number is
// open.
void repeat_chain() {
  static std::atomic<unsigned> graph_launches = 0;
  watch_calls([](std::string_view function) {
    if (function == "cuGraphLaunch") ++graph_launches;
    return CUDA_SUCCESS;
  });
  // A pass has four segments, of which two pairs share a graph. No two launches have the same salt.
  constexpr unsigned steps = 96;
  const Buffer words{16};
  CUfunction advance = kernels().function("advance");
  unsigned first = 0;
  poll("the chain runs as graphs", [&] {
    for (unsigned salt = first; salt < first + steps; ++salt) {
      CUdeviceptr address = words.address;
      unsigned count = 1 + salt % 13;
      void* arguments[] = {&address, &count, &salt};
      cuLaunchKernel(advance, (count + 7) / 8, 1, 1, 8, 1, 1, 0, nullptr, arguments, nullptr);
    }
    for (const unsigned end = first + steps; first < end; ++first) {
      expect_advance(words.part(0, 1 + first % 13), first);
    }
    words.check(nullptr);
    return graph_launches >= 8;
  });
  words.free();
}

// No order of these kernels comes twice, so only a spare graph can take them.
void run_unlike_chains() {
  static std::atomic<unsigned> graph_launches = 0;
  if (on_stand_in()) {
    watch_calls([](std::string_view function) {
      if (function == "cuGraphLaunch") ++graph_launches;
      return CUDA_SUCCESS;
    });
  }
  const Buffer words{32};
  std::mt19937 random{1};
  unsigned passes = 0;
  poll("the chains run as graphs", [&] {
    for (unsigned step = 0; step < 120; ++step) {
      const Slice part = words.part(0, 1 + random() % 16);
      switch (random() % 6) {
        case 0:
          kernels().advance(nullptr, part, step);
          break;
        case 1:
          kernels().blend(nullptr, part, part, words.part(16, 16));
          break;
        case 2:
          kernels().reverse(nullptr, part);
          break;
        case 3:
          kernels().add_up(nullptr, words.part(16 + step % 16, 1), part);
          break;
        case 4:
          kernels().advance_displaced(nullptr, part, words.address);
          break;
        default:
          kernels().advance_slowly(nullptr, part.part(0, 1), 2);
      }
    }
    words.check(nullptr);
    return on_stand_in() ? graph_launches >= 8 : ++passes == 100;
  });
  words.free();
}

void report_leading_memsets() {
  static thread_local unsigned commands = 0;
  watch_calls([](std::string_view function) {
    if (function.starts_with("cuMemset") || function.starts_with("cuLaunchKernel")) ++commands;
    return CUDA_SUCCESS;
  });
  Workload work;
  // Returns whether the driver got nothing before the wait.
  const auto is_held = [&](bool launches) {
    commands = 0;
    for (unsigned i = 0; i < 3; ++i) {
      fill(work.streams[i], work.slice(i).part(i, 2), i);
      if (launches) work.launch();
    }
    const bool result = commands == 0;
    work.check();
    return result;
  };
  bool before_launches = false;
  for (unsigned pass = 0; pass < 6; ++pass) before_launches |= is_held(true);
  is_held(false);
  std::printf("before launches: %s\n", before_launches ? "held" : "passed");
  std::printf("by themselves: %s\n", is_held(false) ? "held" : "passed");
  work.finish();
}

void stray() {
  const Buffer base{4};
  const Buffer victim{4};
  const Buffer index{2};
  const long long distance = static_cast<long long>(victim.address - base.address) / 4;
  cuMemcpyHtoD(index.address, &distance, sizeof distance);
  for (unsigned i = 0; i < 4; ++i) {
    kernels().advance(nullptr, victim, i);
    kernels().launch("store_at", nullptr, {}, base.address, index.address, i);
  }
  cuCtxSynchronize();
}

int run(const std::vector<std::string>& words) {
  if (words.at(0) == "list") {
    list_scenarios();
    return 0;
  }
  // The environment must not grow once the driver's threads read it.
  allow_misuse("");
  if (!find_driver() || cuInit.unchecked(0) != CUDA_SUCCESS) {
    std::puts("skipped, because there is no CUDA device");
    return no_device_status;
  }
  CUcontext context = nullptr;
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);

  if (words[0] == "generated") {
    for (int seed = std::stoi(words.at(1)); seed < std::stoi(words.at(2)); ++seed) {
      std::printf("%d: ", seed);
      std::fflush(stdout);
      std::printf("%016" PRIx64 "\n", run_generated(seed));
    }
  } else if (words[0] == "exit" || words[0] == "raise") {
    Workload work;
    work.launch();
    work.check();
    work.launch();
    if (words[0] == "raise") std::raise(std::stoi(words.at(1)));
    return std::stoi(words.at(1));
  } else if (words[0] == "count") {
    count_launches();
  } else if (words[0] == "chain") {
    repeat_chain();
  } else if (words[0] == "unlike") {
    run_unlike_chains();
  } else if (words[0] == "memsets") {
    report_leading_memsets();
  } else if (words[0] == "stray") {
    stray();
  } else {
    for (const std::string& name : words) run_scenarios(name);
  }
  return 0;
}

}  // namespace
}  // namespace corun::subject

int main(int argc, char** argv) try {
  return corun::subject::run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::printf("failed: %s\n", error.what());
  return 1;
}
