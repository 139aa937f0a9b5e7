// corun run

#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <map>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include "intercept/child.hpp"
#include "support/demangle.hpp"
#include "support/text.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/json.hpp"
#include "tools/cli/ranks.hpp"
#include "tools/run/session/session.hpp"

#ifdef __linux__
#include "tools/record/sites/site_finder.hpp"
#endif

namespace corun::cli {
namespace {

struct RunOptions {
  run::Request request;
  std::string report;
  bool quiet = false;
};

// A failure here, as with a closed stderr, must not change the program's exit status.
void tell(const std::string& sentence) { std::fprintf(stderr, "corun: %s\n", sentence.c_str()); }

std::string what_was_done(const run::Report& report) {
  const std::uint64_t rest = report.launches - report.batched_launches - report.graphed_launches;
  std::string sentence =
      fmt::format("{} went to the driver as {}: {} in batches, {} in graphs and {} unchanged.",
                  counted(report.launches, "launch", "launches"), report.device_launches,
                  report.batched_launches, report.graphed_launches, rest);
  if (report.staged_bytes > 0) {
    sentence += fmt::format(" {} MiB of pageable copies were staged.", report.staged_bytes >> 20);
  }
  if (report.pooled_streams > 0) {
    sentence += fmt::format(" {} from a pool.",
                            counted(report.pooled_streams, "stream came", "streams came"));
  }
  return sentence;
}

/// A library's template arguments, or Numba's ABI tags, can fill a screen.
std::string short_name(const std::string& entry) {
  const std::string name = readable_name(entry);
  return name.substr(0, name.find_first_of("<["));
}

void tell_commonest_reason(const run::Report& report) {
  struct Tally {
    std::uint64_t launches = 0;
    std::string kernel;
  };
  std::map<std::string, Tally> by_reason;
  for (const run::KernelReport& kernel : report.kernels) {
    if (kernel.why_not.empty()) continue;
    Tally& tally = by_reason[kernel.why_not];
    if (tally.kernel.empty()) tally.kernel = short_name(kernel.name);
    tally.launches += kernel.launches - kernel.batched_launches;
  }
  if (by_reason.empty()) return;
  const auto& [reason, tally] = *std::ranges::max_element(
      by_reason, {}, [](const auto& entry) { return entry.second.launches; });
  const std::size_t semicolon = reason.find("; ");
  tell(fmt::format("The commonest reason for no batch, as with {}, is that {} ({}).", tally.kernel,
                   reason.substr(0, semicolon), counted(tally.launches, "launch", "launches")));
  tell(semicolon != std::string::npos
           ? fmt::format("To mend that, {}.", reason.substr(semicolon + 2))
           : "`corun explain -- PROGRAM` shows what a change to the program would gain.");
}

std::string as_json(const run::Report& report) {
  return Json::text_of([&](Json& json) {
    json.member("schema", 1);
    json.member("launches", report.launches);
    json.member("device_launches", report.device_launches);
    json.member("batched_launches", report.batched_launches);
    json.member("graphed_launches", report.graphed_launches);
    json.objects("kernels", report.kernels, [&](const run::KernelReport& kernel) {
      json.member("name", kernel.name);
      json.member("launches", kernel.launches);
      json.member("batched_launches", kernel.batched_launches);
      if (kernel.why_not.empty()) return json.member("why_not", nullptr);
      json.member("why_not", kernel.why_not);
    });
  });
}

/// Ends this process by the signal that ended the program, so that its parent sees the same.
void end_by(int signal) {
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  throw Exit{128 + signal};
}

#ifdef __linux__
/// Returns the user's own line in one of an Overtaking's stacks.
std::string line_in(record::SiteFinder& finder, std::string_view stack_text) {
  std::istringstream lines{std::string{stack_text}};
  std::vector<record::Address> stack;
  for (record::Address frame;
       lines >> frame.offset && std::getline(lines.ignore(), frame.module);) {
    stack.push_back(frame);
  }
  const std::optional<trace::Site> site = finder.find(stack, {});
  if (!site) return "at an unknown line";
  if (site->line != 0) return text("at ", site->file, ':', site->line);
  return text("in ", site->function.empty() ? site->file : site->function,
              " (build with -g for the line)");
}

void add_overtakings_to_findings(run::Report& report) {
  record::SiteFinder finder;
  for (const run::Overtaking& found : report.overtakings) {
    report.findings.push_back(text(found.call.get(), ' ', line_in(finder, found.call_stack.get()),
                                   ' ', found.harm.get(), ", which a queue was given ",
                                   line_in(finder, found.held_stack.get()),
                                   " and still holds. Flush or finish the queue first."));
  }
}
#endif

run::Report run_interposed([[maybe_unused]] const run::Request& request) {
#ifdef __linux__
  try {
    run::Report report = run::run(request);
    add_overtakings_to_findings(report);
    return report;
  } catch (const intercept::CannotStart& error) {
    throw Exit{error.status, error.what()};
  }
#else
  throw BadInput{"corun run needs Linux; here, a program gains by using libcorun"};
#endif
}

void run_and_report(const RunOptions& options) {
  const std::string path =
      options.report.empty() ? "" : file_for_this_rank(options.report).string();
  // A path that is wrong should be found before a long run, and not after it.
  if (!path.empty() && !std::ofstream{path, std::ios::app}) throw BadInput{"cannot write " + path};
  const run::Report report = run_interposed(options.request);

  for (const std::string& finding : report.findings) tell(finding);
  if (!options.quiet) {
    for (const std::string& problem : report.problems) tell(problem);
    if (report.launches > 0 || report.staged_bytes > 0 || report.problems.empty()) {
      tell(what_was_done(report));
    }
    tell_commonest_reason(report);
  }
  const bool is_written = path.empty() || std::ofstream{path} << as_json(report) << '\n'
                                                              << std::flush;
  if (!is_written) tell("cannot write " + path);

  int status = report.wait_status;  // The macros of macOS take its address.
  if (WIFSIGNALED(status)) end_by(WTERMSIG(status));
  if (WEXITSTATUS(status) != 0) throw Exit{WEXITSTATUS(status)};
  if (!is_written || !report.findings.empty()) throw Exit{1};
}

}  // namespace

void add_run_command(CLI::App& app, const std::vector<std::string>& program) {
  CLI::App* command =
      app.add_subcommand("run", "Run an unmodified program faster, with the same results");
  const auto options = std::make_shared<RunOptions>();
  command
      ->add_option("--report", options->report, "Write counts as JSON; under mpirun, to a folder")
      ->type_name("FILE");
  command->add_flag("--quiet", options->quiet, "Print no summary at the end");
  command->add_flag("--check", options->request.check,
                    "Run slowly, and verify footprints and batches on the device");
  command->allow_extras();
  command->footer(
      R"(The program and its arguments come last, after "--". Its exit status is returned.

Examples:
  corun run -- ./program --size 4096
  corun run --report counts.json -- python3 train.py
  mpirun -n 4 corun run --report ranks -- ./solver)");
  command->callback([command, options, &program] {
    const std::vector<std::string> stray = command->remaining();
    if (!stray.empty() && stray.front().starts_with('-')) throw CLI::ExtrasError{stray};
    if (program.empty() || !stray.empty()) {
      throw BadInput{"usage: corun run [--report FILE] [--quiet] [--check] -- PROGRAM [ARG...]"};
    }
    options->request.command = program;
    run_and_report(*options);
  });
}

}  // namespace corun::cli
