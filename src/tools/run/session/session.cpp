#include "tools/run/session/session.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <span>
#include <sstream>
#include <system_error>

#include "intercept/child.hpp"
#include "kernel/fatbin/mapped_file.hpp"
#include "support/scratch.hpp"
#include "support/text.hpp"
#include "support/variable.hpp"
#include "tools/run/counts.hpp"
#include "tools/run/session/compile_server.hpp"
#include "tools/run/session/disk_cache.hpp"
#include "tools/run/session/injection.hpp"

namespace corun::run {
namespace {

namespace fs = std::filesystem;

/// Returns the file that execvp would start.
fs::path program_file(const std::string& name) {
  if (name.find('/') != std::string::npos) return fs::absolute(name);
  std::istringstream folders{environment_variable("PATH")};
  for (std::string folder; std::getline(folders, folder, ':');) {
    fs::path file = fs::path{folder} / name;
    if (access(file.c_str(), X_OK) == 0) return file;
  }
  return name;
}

bool changes_user(const fs::path& program) {
  struct stat status {};
  return stat(program.c_str(), &status) == 0 &&
         (((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
          ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid()));
}

/// A program's histories belong to its whole command line, because its arguments set its sizes.
std::string key_of_histories(const fs::path& program, std::span<const std::string> command) {
  std::string key = "histories of " + program.string();
  for (const std::string& word : command.subspan(1)) key += '\0' + word;
  return key;
}

/// Adds up the files of counts that the program's processes have left.
class Totals {
 public:
  void add(const Counts& counts) {
    report_.device_launches += counts.device_launches.get();
    report_.graphed_launches += counts.graphed_launches.get();
    report_.staged_bytes += counts.staged_bytes.get();
    report_.pooled_streams += counts.pooled_streams.get();
    if (!counts.problem.get().empty()) problems_.emplace(counts.problem.get());
    if (!counts.finding.get().empty()) report_.findings.emplace_back(counts.finding.get());
    if (!counts.overtaking.call.get().empty()) report_.overtakings.push_back(counts.overtaking);

    std::uint64_t launches = 0;
    const std::size_t used = std::min<std::size_t>(counts.kernel_count, counts.kernels.size());
    for (const KernelCounts& kernel : std::span{counts.kernels}.first(used)) {
      if (kernel.launches.get() == 0) continue;
      KernelReport& total = kernels_[std::string{kernel.name.get()}];
      total.launches += kernel.launches.get();
      total.batched_launches += kernel.batched_launches.get();
      if (total.why_not.empty()) total.why_not = kernel.why_not.get();
      launches += kernel.launches.get();
    }
    if (launches <= most_launches_) return;
    most_launches_ = launches;
    histories_.clear();
    for (const History& history : counts.histories.entries) {
      if (history.key != 0)
        histories_.append(reinterpret_cast<const char*>(&history), sizeof history);
    }
  }

  /// These are the histories of the process that launched most. They are empty if none launched.
  [[nodiscard]] const std::string& histories() const { return histories_; }

  [[nodiscard]] Report report() const {
    Report whole = report_;
    whole.problems.assign(problems_.begin(), problems_.end());
    for (const auto& [name, total] : kernels_) {
      KernelReport& kernel = whole.kernels.emplace_back(total);
      kernel.name = name;
      if (kernel.batched_launches == kernel.launches) kernel.why_not.clear();
      whole.launches += kernel.launches;
      whole.batched_launches += kernel.batched_launches;
    }
    std::ranges::stable_sort(whole.kernels, std::greater{}, &KernelReport::launches);
    return whole;
  }

 private:
  Report report_;
  std::map<std::string, KernelReport> kernels_;
  std::set<std::string> problems_;
  std::uint64_t most_launches_ = 0;
  std::string histories_;
};

int wait_for(intercept::Child& child, const intercept::BlockedSignals& signals) {
  for (;;) {
    if (const std::optional<int> status = child.poll()) return *status;
    if (const auto signal = signals.take(std::chrono::seconds{1})) child.forward(*signal);
  }
}

}  // namespace

Report run(const Request& request) {
  const intercept::BlockedSignals signals;
  const fs::path program = program_file(request.command.front());
  const DiskCache cache = DiskCache::of_user();
  const std::string histories_key = key_of_histories(program, request.command);

  intercept::Environment environment;
  std::vector<std::string> problems;
  std::optional<std::string> histories;
  std::optional<Scratch> folder;
  std::optional<CompileServer> compiler;
  try {
    if (changes_user(program)) {
      problems.push_back(text(program.string(), " is setuid or setgid, so Linux loads no hooks ",
                              "into it, and it ran as it is."));
    } else {
      folder.emplace();
      histories = cache.find(histories_key);
      if (histories) std::ofstream{*folder / histories_file, std::ios::binary} << *histories;
      compiler.emplace(*folder / ".");
      problems = inject(environment, *folder / ".");
      if (request.check) environment.set("CORUN_CHECK", "1");
    }
  } catch (const std::system_error& error) {
    environment = {};
    problems.push_back(text("The program ran as it is: ", error.what(), '.'));
  }

  intercept::Child child{request.command, environment, false, signals};
  if (compiler && !compiler->start(cache, signals)) {
    problems.emplace_back("No CUDA kernel was batched, because no process starts to compile it.");
  }
  const int status = wait_for(child, signals);

  Totals totals;
  bool saw_hooks = false;
  std::error_code gone;
  for (const auto& entry : fs::directory_iterator{folder ? *folder / "." : fs::path{}, gone}) {
    if (!entry.path().filename().string().starts_with(counts_prefix)) continue;
    const fatbin::MappedFile file{entry.path()};
    if (file.bytes().size() != sizeof(Counts)) continue;
    totals.add(*reinterpret_cast<const Counts*>(file.bytes().data()));
    saw_hooks = true;
  }
  if (!totals.histories().empty() && totals.histories() != histories) {
    cache.store(histories_key, totals.histories());
    if (!cache.problem().empty()) {
      problems.push_back(text("Nothing is kept for the next run: ", cache.problem(), '.'));
    }
  }
  if (folder && !saw_hooks) problems.push_back(why_no_hooks_ran());

  Report report = totals.report();
  report.wait_status = status;
  report.problems.insert(report.problems.begin(), problems.begin(), problems.end());
  return report;
}

}  // namespace corun::run
