#include "bench/run/programs.hpp"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "bench/cliffs/cliffs.hpp"
#include "bench/run/compare.hpp"
#include "tools/cli/json.hpp"
#include "tools/cli/program.hpp"

namespace corun::bench {
namespace {

/// A program that prints as those of plain.hpp do.
struct PlainProgram {
  enum class Timing { printed, whole_process, printed_once };

  std::string_view name;
  std::string_view file;  ///< From the folder of corun-bench.
  /// Whether it takes the last part of `name` as its argument.
  bool has_cases = true;
  Timing timing = Timing::printed;
};

constexpr PlainProgram plain_programs[] = {
    {"run/cuda/images-8-streams", "bench/plain_cuda"},
    {"run/cuda/images-1-stream", "bench/plain_cuda"},
    {"run/cuda/images-slices", "bench/plain_cuda"},
    {"run/cuda/images-new-streams", "bench/plain_cuda"},
    {"run/cuda/chains", "bench/plain_cuda"},
    {"run/cuda/one-burst", "bench/plain_cuda"},
    {"run/cuda/solvers", "bench/plain_cuda"},
    {"run/cuda/transform", "bench/plain_thrust"},
    {"run/cuda/reduce", "bench/plain_thrust"},
    {"run/cuda/dependent", "bench/plain_cuda"},
    {"run/cuda/upload", "bench/plain_cuda"},
    {"run/cuda/download", "bench/plain_cuda"},
    {"run/cuda/images-large", "bench/plain_cuda"},
    {"run/cuda/wait-each", "bench/plain_cuda"},
    {"run/cuda/start-up", "bench/plain_cuda", true, PlainProgram::Timing::whole_process},
    {"run/opencl/chains-short", "bench/plain_opencl"},
    {"run/opencl/events", "bench/plain_opencl"},
    {"run/opencl/read-each", "bench/plain_opencl"},
    {"run/opencl/wait-each", "bench/plain_opencl"},
    {"run/opencl/chains", "bench/plain_opencl"},
    {"run/opencl/dependent", "bench/plain_opencl"},
    {"run/opencl/images-small", "bench/plain_opencl"},
    {"run/opencl/images-large", "bench/plain_opencl"},
    {"run/opencl/start-up", "bench/plain_opencl", true, PlainProgram::Timing::whole_process},
    {"run/causes/single_queue", "examples/causes/single_queue", false},
    {"run/causes/default_stream", "examples/causes/default_stream", false},
    {"run/causes/launch_bound", "examples/causes/launch_bound", false},
    {"run/long/ten-million", "bench/plain_cuda", true, PlainProgram::Timing::printed_once},
};

/// One line of the results. Without a comparison, it says why there is none.
struct ProgramRow {
  const PlainProgram* program;
  std::optional<RunComparison> comparison;
  std::string why_skipped;
  std::string error;

  [[nodiscard]] double us(const ProgramTimes& times) const {
    return program->timing == PlainProgram::Timing::whole_process ? times.process_us : times.us;
  }
  [[nodiscard]] double ratio(const ProgramTimes& times) const {
    return us(comparison->native) / us(times);
  }
};

std::vector<const PlainProgram*> programs_named(const std::vector<std::string>& names) {
  std::vector<const PlainProgram*> chosen;
  for (const std::string& name : names) {
    const std::size_t before = chosen.size();
    std::string known;
    for (const PlainProgram& program : plain_programs) {
      if (is_within(program.name, name)) chosen.push_back(&program);
      known += fmt::format("\n  {}", program.name);
    }
    if (chosen.size() == before) {
      throw cli::BadInput{fmt::format(
          "no program \"{}\"; programs do not mix with other workloads\nPrograms:{}", name, known)};
    }
  }
  return chosen;
}

ProgramRow measure_program(const PlainProgram& program, const Options& options) {
  const std::filesystem::path folder = std::filesystem::canonical("/proc/self/exe").parent_path();
  std::vector<std::string> command{folder / program.file};
  ProgramRow row{&program};
  if (!std::filesystem::exists(command[0])) {
    row.why_skipped = command[0] + " has not been built";
    return row;
  }
  if (program.has_cases) command.emplace_back(program.name.substr(program.name.rfind('/') + 1));
  const bool once = options.quick || program.timing == PlainProgram::Timing::printed_once;
  try {
    row.comparison = compare_runs(folder / "corun", command, once ? 1 : 3, !options.verbose);
    if (!row.comparison) row.why_skipped = "it found no device";
  } catch (const std::runtime_error& error) {
    row.error = error.what();
  }
  return row;
}

void print_programs_heading(std::FILE* to) {
  fmt::print(to, "{:<29}{:>12}{:>12}{:>12}{:>8}{:>10}{:>10}{:>10}{:>10}\n", "program (times in us)",
             "by itself", "cold", "warm", "ratio", "launches", "to driver", "batched", "graphed");
}

void print_program(std::FILE* to, const ProgramRow& row) {
  fmt::print(to, "{:<29}", row.program->name);
  if (!row.comparison) {
    fmt::print(to, "{}: {}{}\n", row.error.empty() ? "skipped" : "FAILED", row.why_skipped,
               row.error);
    return;
  }
  const auto& [native, cold, warm, cold_counts, counts] = *row.comparison;
  fmt::print(to, "{:>12.1f}{:>12.1f}{:>12.1f}{:>7.2f}x{:>10}{:>10}{:>10}{:>10}\n", row.us(native),
             row.us(cold), row.us(warm), row.ratio(warm), counts.launches, counts.device_launches,
             counts.batched_launches, counts.graphed_launches);
  if (native.growth_mib && cold.growth_mib && warm.growth_mib) {
    fmt::print(to, "{:<29}{:>12.1f}{:>12.1f}{:>12.1f}\n", "  growth of memory, MiB",
               *native.growth_mib, *cold.growth_mib, *warm.growth_mib);
  }
}

void add_program_members(cli::Json& json, const ProgramRow& row) {
  json.member("name", row.program->name);
  if (!row.why_skipped.empty()) return json.member("skipped", row.why_skipped);
  if (!row.comparison) return json.member("error", row.error);
  const auto add = [&](const char* key, const ProgramTimes& times, const LaunchCounts* counts) {
    json.member(key, [&] {
      json.member("us", row.us(times));
      json.member("process_us", times.process_us);
      if (times.growth_mib) json.member("rss_growth_mib", *times.growth_mib);
      if (counts == nullptr) return;
      json.member("ratio", row.ratio(times));
      json.member("launches", counts->launches);
      json.member("device_launches", counts->device_launches);
      json.member("batched_launches", counts->batched_launches);
      json.member("graphed_launches", counts->graphed_launches);
    });
  };
  add("native", row.comparison->native, nullptr);
  add("cold", row.comparison->cold, &row.comparison->cold_counts);
  add("warm", row.comparison->warm, &row.comparison->warm_counts);
}

}  // namespace

void run_programs(const Options& options) {
  const std::vector<const PlainProgram*> chosen = programs_named(options.workloads);
  if (!options.device.empty()) {
    throw cli::BadInput{"--device does not apply to programs, which choose their own"};
  }
  if (!std::filesystem::exists("/proc/self/exe")) throw cli::BadInput{"corun run needs Linux"};

  std::FILE* const table = options.json ? stderr : stdout;
  print_programs_heading(table);
  std::vector<ProgramRow> rows;
  for (const PlainProgram* program : chosen) {
    print_program(table, rows.emplace_back(measure_program(*program, options)));
  }
  if (options.json) {
    cli::Json::print([&](cli::Json& json) {
      json.member("schema", 1);
      json.objects("programs", rows,
                   [&](const ProgramRow& row) { add_program_members(json, row); });
    });
  }
  if (std::ranges::any_of(rows, [](const ProgramRow& row) { return !row.error.empty(); })) {
    throw std::runtime_error{"a program failed"};
  }
  if (std::ranges::none_of(rows, [](const ProgramRow& row) { return row.why_skipped.empty(); })) {
    throw std::runtime_error{"every program was skipped"};
  }
}

}  // namespace corun::bench
