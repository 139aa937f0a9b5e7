// Batched against native launches, bit for bit: PROGRAM BUILD [KERNEL...]
// BUILD is the name that CMakeLists.txt gave the options with which the program was built.

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <iostream>

#include "trial.hpp"

namespace corun::differential {
namespace {

constexpr unsigned seconds_until_hung = 30;
constexpr std::string_view failing_assertion = "failing_assertion";

std::vector<Case> select(const std::vector<std::string_view>& names) {
  std::vector<Case> result;
  for (const auto some :
       {language_cases, function_cases, waiting_cases, group_cases, library_cases}) {
    for (const Case& test : some()) result.push_back(test);
  }
  const Kernel asserts =
      std::ranges::find(result, std::string_view{"asserts"}, &Case::name)->kernel;
  result.push_back({failing_assertion.data(), asserts});  // Last, as it costs the device.
  std::erase_if(result, [&](const Case& test) {
    return !names.empty() && std::ranges::count(names, test.name) == 0;
  });
  return result;
}

struct Progress {
  std::size_t next = 0;
  int failures = 0;
};

/// Goes on for as long as the device works.
void work(std::string_view build, const std::vector<Case>& cases, Progress& progress) {
  alarm(seconds_until_hung);
  Trial trial;
  for (bool usable = true; usable && progress.next < cases.size(); ++progress.next) {
    const Case& test = cases[progress.next];
    alarm(seconds_until_hung);
    try {
      if (test.name == failing_assertion) {
        trial.fail_an_assertion(test);
        std::cerr << "ok\t" << test.name << "\treported\n";
      } else {
        const std::string verdict = trial.compare(test, expected(build, test.name));
        std::cerr << "ok\t" << test.name << '\t' << verdict;
      }
    } catch (const std::exception& error) {
      std::cerr << "FAILED\t" << test.name << '\t' << error.what() << '\n';
      ++progress.failures;
      usable = cudaDeviceSynchronize() == cudaSuccess;
    }
  }
}

/// A fault or a hang ends only a child, and the next child takes the next case.
int supervise(std::string_view build, const std::vector<Case>& cases) {
  void* const shared =
      mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  Progress& progress = *new (shared) Progress;
  while (progress.next < cases.size()) {
    const pid_t child = fork();
    if (child == 0) {
      try {
        work(build, cases, progress);
        _exit(0);
      } catch (const std::exception& error) {
        std::cerr << "FAILED\tto start\t" << error.what() << '\n';
        _exit(1);
      }
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) return 1;
    if (WIFEXITED(status) && WEXITSTATUS(status) != 0) return 1;
    if (!WIFSIGNALED(status)) continue;
    ++progress.failures;
    if (progress.next == cases.size()) break;
    std::cerr << "FAILED\t" << cases[progress.next++].name << '\t'
              << (WTERMSIG(status) == SIGALRM ? "hung" : strsignal(WTERMSIG(status))) << '\n';
  }
  return progress.failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace corun::differential

int main(int count, char** arguments) {
  const auto cases =
      corun::differential::select({arguments + std::min(count, 2), arguments + count});
  if (count < 2 || cases.empty()) {
    std::cerr << "usage: PROGRAM BUILD [KERNEL...]\n";
    return 2;
  }
  return corun::differential::supervise(arguments[1], cases);
}
